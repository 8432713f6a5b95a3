"""`sweep`: the confusion matrix at every threshold."""

import math
from collections.abc import Iterable
from functools import partial
from numbers import Integral, Real

import polars as pl

from polars_clfeval.analyses.cell_tables import (
    DEFAULT_METRICS,
    cell_table,
    four_cells,
    of_cells,
    row_metrics,
    row_needs,
)
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.lookup import IntoMetrics
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.operating_points import at_every_score, at_thresholds
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.clustered_tables import Keys
from polars_clfeval.inference.interval import Interval
from polars_clfeval.inputs.columns import Column


def _descending(thresholds: Iterable[float], score: Column) -> pl.Series:
    given = list(thresholds) if isinstance(thresholds, Iterable) else []
    if not given or not all(isinstance(t, Real) and not math.isnan(t) for t in given):
        raise ClfError(f"thresholds must be a list of numbers, not {thresholds!r}.")
    # Float64 cannot tell large integers apart.
    whole = all(isinstance(t, Integral) and abs(int(t)) < 2**63 for t in given)
    if whole and score.is_a("integer"):
        return pl.Series(sorted({int(t) for t in given}, reverse=True), dtype=pl.Int64)
    return pl.Series(sorted({float(t) for t in given}, reverse=True), dtype=pl.Float64)


def points(
    counts: Counts, thresholds: Iterable[float] | None, *, every: bool = True
) -> dict[str, pl.Expr]:
    """Lists of `threshold` and of the cells there."""
    if thresholds is None:
        return at_every_score(counts)
    return at_thresholds(counts, _descending(thresholds, counts.rows.require_score()), every=every)


def sweep(
    segments: Segments,
    wanted: IntoMetrics | None,
    thresholds: Iterable[float] | None,
    zero_division: float | None,
    interval: Interval | None,
) -> pl.LazyFrame:
    found = row_metrics(
        "sweep", DEFAULT_METRICS if wanted is None else wanted, zero_division, ["threshold"]
    )
    metrics = [of_cells("sweep", metric) for metric in found]
    counts = segments.count({"all_points", *row_needs(metrics, interval)})
    lists, cells = points(counts, thresholds), Cells(pl.col, counts.weighted)
    keys = partial(Keys.thresholds, counts, lists["threshold"])
    frame, values = cell_table(segments, counts, lists, keys, metrics, cells, interval)
    return segments.result(frame, {"threshold": pl.col("threshold"), **four_cells(cells), **values})
