"""What the verbs share whose every row is a binary confusion matrix."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.catalog.lookup import IntoMetrics, find_metrics, require_distinct
from polars_clfeval.catalog.metric import Metric, with_zero_division
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.counts.segment import Counts, Need
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.clustered_tables import Keys, table_margins
from polars_clfeval.inference.estimates import cell_columns, interval_needs
from polars_clfeval.inference.interval import Interval
from polars_clfeval.inputs.columns import Stages

DEFAULT_METRICS = ["precision", "recall", "specificity", "f1"]


def row_metrics(
    verb: str, wanted: IntoMetrics, zero_division: float | None, reserved: Sequence[str]
) -> list[Metric]:
    """The metrics to show beside the four cells, which are always there."""
    metrics = with_zero_division(find_metrics(wanted), zero_division)
    require_distinct([m for m in metrics if not m.name == m.key in CELLS], [*reserved, *CELLS])
    for metric in metrics:
        if metric.average is not None:
            raise ClfError(f"{verb} does not average: ask for {metric.key}, or use metrics.")
    return metrics


def row_needs(metrics: Sequence[Metric], interval: Interval | None) -> set[Need]:
    """One class against the rest needs no order of the labels."""
    return {need for m in metrics for need in m.needs} - {"order"} | interval_needs(interval)


def of_cells(verb: str, metric: Metric) -> CountMetric:
    if not isinstance(metric, CountMetric):
        raise ClfError(
            f"{verb} shows metrics of tp, fp, fn and tn, and {metric.name} is not one."
            " Ask metrics for it."
        )
    return metric


def cell_table(
    segments: Segments,
    counts: Counts,
    lists: Mapping[str, pl.Expr],
    keys: Callable[[], Keys],
    metrics: Sequence[CountMetric],
    cells: Cells,
    interval: Interval | None,
) -> tuple[pl.LazyFrame, dict[str, pl.Expr]]:
    """A row per entry of the segments' `lists`, and the metrics of the `cells` in those rows."""
    numeric, margins = [metric for metric in metrics if metric.numeric], None
    if numeric and interval is not None and interval.cluster is not None:
        lists = {**lists, "_margins": table_margins(numeric, counts, keys(), interval)}
        margins = pl.col("_margins")
    frame = segments.frame().select(*segments.keys, **lists)
    stages = Stages("_value")
    columns = cell_columns(metrics, cells, interval, stages.bind, margins)
    return stages.apply(frame.explode(list(lists), empty_as_null=False)), columns


def four_cells(cells: Cells) -> dict[str, pl.Expr]:
    return {name: cells.get(name) for name in CELLS}
