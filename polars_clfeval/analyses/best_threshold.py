"""`best_threshold`: the best row of each segment's sweep."""

from collections.abc import Iterable

import polars as pl

from polars_clfeval.analyses.cell_tables import (
    DEFAULT_METRICS,
    four_cells,
    of_cells,
    row_metrics,
    row_needs,
)
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.analyses.sweep import points
from polars_clfeval.catalog.lookup import IntoMetric, IntoMetrics, find_metric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.cells import Cells
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.estimates import cell_columns
from polars_clfeval.inputs.columns import Stages


def _objective(maximize: IntoMetric | None, minimize: IntoMetric | None) -> Metric:
    goal = maximize if minimize is None else minimize
    if goal is None or (maximize is not None and minimize is not None):
        raise ClfError('best_threshold takes one goal, as in maximize="f1" or minimize=cost.')
    if isinstance(goal, pl.Expr) and goal.meta.undo_aliases().meta.eq(goal):
        goal = goal.meta.output_name() if goal.meta.is_column() else goal.alias("objective")
    return find_metric(goal)


def _conditions(subject_to: pl.Expr | Iterable[pl.Expr] | None) -> list[pl.Expr]:
    if subject_to is None:
        return []
    conditions = list(subject_to) if isinstance(subject_to, Iterable) else [subject_to]
    if not all(isinstance(condition, pl.Expr) for condition in conditions):
        raise ClfError(
            f'subject_to takes expressions, as in pl.col("precision") >= 0.9, not {subject_to!r}.'
        )
    return conditions


def _first_best(point: pl.Expr, score: pl.Expr) -> pl.Expr:
    """Thresholds descend, so the first of the best is the highest. Rounding breaks no tie."""
    top = score.max()
    slack = pl.when(top.is_finite()).then(top.abs() * 1e-14).otherwise(0)
    return point.filter(score >= top - slack).first()


def best_threshold(
    segments: Segments,
    maximize: IntoMetric | None,
    minimize: IntoMetric | None,
    subject_to: pl.Expr | Iterable[pl.Expr] | None,
    wanted: IntoMetrics | None,
    thresholds: Iterable[float] | None,
    zero_division: float | None,
) -> pl.LazyFrame:
    objective, conditions = _objective(maximize, minimize), _conditions(subject_to)
    shown = row_metrics("best_threshold", DEFAULT_METRICS if wanted is None else wanted, None, [])
    named = {root for condition in conditions for root in condition.meta.root_names()}
    asked = {m.name: m for m in [*shown, objective]}
    asked |= {name: find_metric(name) for name in sorted(named - {"threshold", *asked})}
    found = row_metrics("best_threshold", asked.values(), zero_division, ["threshold"])
    metrics = [of_cells("best_threshold", metric) for metric in found]
    counts = segments.count({"all_points", *row_needs(metrics, None)})
    # Of thresholds with the same cells the highest wins, unless a condition tells them apart.
    point = points(counts, thresholds, every="threshold" in named)
    cells = Cells(pl.col, counts.weighted)
    frame = (
        segments.frame().select(*segments.keys, **point).explode(list(point), empty_as_null=True)
    )

    # Only what decides is computed for every threshold; the rest, for the winner.
    stages = Stages("_value")
    decisive = [metric for metric in metrics if metric.name in {objective.name, *named}]
    deciding = four_cells(cells) | cell_columns(decisive, cells, None, stages.bind)
    candidates = stages.apply(frame).select(
        *segments.keys, _point=pl.struct(list(point)), threshold="threshold", **deciding
    )
    for condition in conditions:
        if candidates.select(condition).collect_schema().dtypes() != [pl.Boolean]:
            raise ClfError(f"subject_to takes comparisons, such as {condition} >= 0.9.")
    score = pl.col(objective.name).to_physical().cast(pl.Float64) * (1 if minimize is None else -1)
    score = pl.when(pl.all_horizontal(True, *conditions)).then(score)
    candidates = candidates.select(*segments.keys, "_point", _score=score)
    best = _first_best(pl.col("_point"), pl.col("_score"))
    if segments.keys:
        winners = candidates.group_by(segments.keys).agg(best).sort(segments.keys, nulls_last=True)
    else:
        winners = candidates.select(best)

    stages = Stages("_value")
    columns = {"threshold": pl.col("threshold"), **four_cells(cells)}
    columns |= cell_columns(metrics, cells, None, stages.bind)
    return segments.result(stages.apply(winners.unnest("_point")), columns)
