"""Cuts a time column into periods, in the expressions of the source's own engine."""

from typing import Any

import polars as pl

from polars_clfeval.counts.engines import EngineSource
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import Context, Table
from polars_clfeval.inputs.engines import EngineTable
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.sources import Source

_NAME = "start of period"


def require_period(every: str) -> None:
    try:
        # Polars takes "0d" and "" too, and then leaves each time as it is.
        cuts = pl.Series([1], dtype=pl.Datetime).dt.truncate(every).dt.epoch().item() != 1
    except pl.exceptions.PolarsError, TypeError:
        cuts = False
    if not cuts:
        raise ClfError(
            f"every must be a length of time such as 15m, 1h, 1d, 1w or 1mo, not {every!r}."
        )


def period_start(source: Source, time: Any, every: str) -> Any:
    """For `by`: the start of each row's period."""
    require_period(every)
    if isinstance(source, EngineSource):
        return _in_engine(source, time, every)
    given = Table(source.frame).column(time, "time")
    if not isinstance(given.dtype, pl.Date | pl.Datetime):
        raise _not_a_time(given.title, given.dtype)
    return Context().column(time, "time").expr.dt.truncate(every).alias(_NAME)


def _in_engine(source: EngineSource, time: Any, every: str) -> Any:
    table = EngineTable(source.data, Inputs(None))
    table.read(time, "time")
    import narwhals as nw

    [dtype] = table.rows().collect_schema().dtypes()
    if not isinstance(dtype, nw.Date | nw.Datetime):
        raise _not_a_time(f"time column {time!r}", dtype)
    times: Any = table.named(time, "time") if isinstance(time, str) else time
    start = times.dt.truncate(every).alias(_NAME)
    try:
        EngineTable(source.data, Inputs(None, by=start))
    except ValueError, NotImplementedError:
        raise ClfError(
            f'Narwhals cannot make periods of {every!r} in {table.engine}. Use "1h" or "1d";'
            " or tally by day, and draw the tally."
        ) from None
    return start


def _not_a_time(title: str, dtype: object) -> ClfError:
    return ClfError(f"{title} has dtype {dtype}. Parse or cast it to a Date or a Datetime.")
