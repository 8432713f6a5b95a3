"""Verbs whose every row is a binary confusion matrix: `per_class` and `sweep` share this."""

from collections.abc import Sequence

import polars as pl

from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.catalog.lookup import IntoMetrics, find_metrics, require_distinct
from polars_clfeval.catalog.metric import Metric, with_zero_division
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import Stages

DEFAULT_METRICS = ["precision", "recall", "specificity", "f1"]


def row_metrics(
    verb: str, wanted: IntoMetrics, zero_division: float | None, reserved: Sequence[str]
) -> list[Metric]:
    """The metrics to show after the four cells, which are always there."""
    found = with_zero_division(find_metrics(wanted), zero_division)
    metrics = [m for m in found if not (m.name == m.key and m.key in CELLS)]
    require_distinct(metrics, [*reserved, *CELLS])
    for metric in metrics:
        if metric.average is not None:
            raise ClfError(f"{verb} does not average: ask for {metric.key}, or use metrics.")
    return metrics


def of_cells(verb: str, metric: Metric) -> CountMetric:
    if not isinstance(metric, CountMetric):
        raise ClfError(
            f"{verb} shows metrics of tp, fp, fn and tn, and {metric.name} is not one."
            " Ask metrics for it."
        )
    return metric


def cell_columns(
    metrics: Sequence[CountMetric], cells: Cells, stages: Stages
) -> dict[str, pl.Expr]:
    columns = {name: cells.get(name) for name in CELLS}
    return columns | {m.name: m.finish(stages.bind(m.of_cells(cells))) for m in metrics}
