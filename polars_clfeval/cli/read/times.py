"""Text becomes times. Only the year-first order is taken without being told."""

import polars as pl

TIME_REMEDY = (
    "which is not a time that fits the others. Times are read as in 2026-03-31 or"
    " 2026-03-31T14:30:00, all with an offset or none; for another way pass --time-format, as in"
    " --time-format '%d/%m/%Y %H:%M'."
)

_LOCAL = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d", "%Y-%m-%dT%H:%M")
_WITH_OFFSET = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z")
_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"


def parse_times(text: pl.Series, time_format: str | None) -> pl.Series:
    """Null where the text is no time. Times with an offset become UTC, without a zone."""
    formats: tuple[str, ...] = (time_format or "",)
    if time_format is None:
        # %Y alone would take the 01 of 01/02/03 for a year.
        text = text.set(~text.str.contains(r"^\d{4}[-/]").fill_null(False), None)
        text = text.str.replace(" UTC", "Z", literal=True).str.replace(" ", "T", literal=True)
        text = text.str.replace_all("/", "-", literal=True)
        formats = _WITH_OFFSET if text.drop_nulls().head(1).str.contains(_OFFSET).any() else _LOCAL
    times = pl.Series(text.name, dtype=pl.Datetime("us")).extend_constant(None, len(text))
    for pattern in formats:
        if times.null_count() > text.null_count():
            parsed = text.str.to_datetime(pattern, time_unit="us", strict=False)
            times = times.fill_null(parsed.dt.replace_time_zone(None))
    return times
