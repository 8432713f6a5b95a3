"""Text becomes times. Only the year-first order is taken without being told."""

from datetime import datetime

import polars as pl

from polars_clfeval.cli.read.wanted import Wanted
from polars_clfeval.cli.series import nameless
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import column, kind_of

TIME_REMEDY = (
    "which is not a time that fits the others. Times are read as in 2026-03-31 or"
    " 2026-03-31T14:30:00, all with an offset or none. For another way pass --time-format, as in"
    " '%d/%m/%Y %H:%M', or %s or ms for seconds or milliseconds since 1970."
)

# Another year comes of a wrong format: %Y for the 26 of 01/02/26, or %s for milliseconds.
_PLAUSIBLE = datetime(1000, 1, 1), datetime.max
_LOCAL = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d", "%Y-%m-%dT%H:%M")
_WITH_OFFSET = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z")
_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"


def parse_times(text: pl.Series, time_format: str | None) -> pl.Series:
    """Null where the text is no time. Times with an offset become UTC, without a zone."""
    if time_format == "ms":
        parsed = text.cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    else:
        parsed = _parsed(text, time_format)
    times = pl.lit(parsed)
    plausible = pl.when(times.is_between(*_PLAUSIBLE)).then(times)
    return pl.select(plausible.cast(pl.Datetime("us"))).to_series()


def _parsed(text: pl.Series, time_format: str | None) -> pl.Series:
    formats: tuple[str, ...] = (time_format or "",)
    if time_format is None:
        text = text.str.replace(" UTC", "Z", literal=True).str.replace(" ", "T", literal=True)
        text = text.str.replace_all("/", "-", literal=True)
        formats = _WITH_OFFSET if text.drop_nulls().head(1).str.contains(_OFFSET).any() else _LOCAL
    times = pl.Series(text.name, dtype=pl.Datetime("us")).extend_constant(None, len(text))
    for pattern in formats:
        if times.null_count() > text.null_count():
            parsed = text.str.to_datetime(pattern, time_unit="us", strict=False)
            times = times.fill_null(parsed.dt.replace_time_zone(None))
    return times


def as_time(name: str, dtype: pl.DataType, wanted: Wanted) -> pl.Expr:
    """A column of a file that has types, as times."""
    title = f"{wanted.columns[name].flag} column {name!r}"
    if isinstance(dtype, pl.Date | pl.Datetime):
        return column(name)
    if kind_of(dtype) not in ("text", "null") and wanted.time_format is None:
        raise ClfError(
            f"{title} has type {dtype}, which holds no times. Say how to read it, as in"
            " --time-format %Y%m%d, or %s or ms for seconds or milliseconds since 1970."
        )

    def parse(text: pl.Series) -> pl.Series:
        text = nameless(text)
        times = parse_times(text, wanted.time_format)
        if not (unread := text.filter(times.is_null() & (text != ""))).is_empty():
            raise ClfError(f"{title} holds {unread[0][:80]!r}, {TIME_REMEDY}")
        return times

    return column(name).cast(pl.String).map_batches(parse, pl.Datetime("us"), is_elementwise=True)
