"""Verbs whose every row is a binary confusion matrix: `per_class` and `sweep` share this."""

from collections.abc import Sequence

import polars as pl

from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.catalog.lookup import IntoMetrics, find_metrics, require_distinct
from polars_clfeval.catalog.metric import Metric, with_zero_division
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.counts.segment import Need
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.estimates import interval_needs
from polars_clfeval.inference.interval import Interval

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


def four_cells(cells: Cells) -> dict[str, pl.Expr]:
    return {name: cells.get(name) for name in CELLS}
