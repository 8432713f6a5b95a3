"""`sweep` and `best_threshold`: the confusion matrix at every threshold."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real

import polars as pl

from polars_clfeval.analyses.cell_tables import DEFAULT_METRICS, cell_columns, of_cells, row_metrics
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.catalog.lookup import IntoMetric, IntoMetrics, find_metric
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.operating_points import at_every_score, at_thresholds
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import Stages


def _descending(thresholds: Iterable[float]) -> pl.Series:
    given = list(thresholds) if isinstance(thresholds, Iterable) else []
    if not given or not all(isinstance(t, Real) and not math.isnan(t) for t in given):
        raise ClfError(f"thresholds must be a list of numbers, not {thresholds!r}.")
    return pl.Series(sorted({float(t) for t in given}, reverse=True), dtype=pl.Float64)


def _points(
    segments: Segments,
    metrics: Sequence[CountMetric],
    thresholds: Iterable[float] | None,
    *,
    keep_empty: bool = False,
) -> tuple[pl.LazyFrame, Cells]:
    """A row per segment and threshold. `keep_empty` gives a segment without any a row of nulls."""
    counts = segments.count(
        {"all_points", *(need for m in metrics for need in m.needs)} - {"order"}
    )
    lists = (
        at_every_score(counts)
        if thresholds is None
        else at_thresholds(counts, _descending(thresholds))
    )
    frame = (
        segments.frame()
        .select(*segments.keys, **lists)
        .explode(list(lists), empty_as_null=keep_empty)
    )
    return frame, Cells(pl.col, counts.weighted)


def sweep(
    segments: Segments,
    wanted: IntoMetrics | None,
    thresholds: Iterable[float] | None,
    zero_division: float | None,
) -> pl.LazyFrame:
    found = row_metrics(
        "sweep", DEFAULT_METRICS if wanted is None else wanted, zero_division, ["threshold"]
    )
    metrics = [of_cells("sweep", metric) for metric in found]
    frame, cells = _points(segments, metrics, thresholds)
    stages = Stages("_value")
    columns = {"threshold": pl.col("threshold"), **cell_columns(metrics, cells, stages)}
    return segments.result(stages.apply(frame), columns)


def best_threshold(
    segments: Segments,
    maximize: IntoMetric | None,
    minimize: IntoMetric | None,
    subject_to: pl.Expr | Iterable[pl.Expr] | None,
    wanted: IntoMetrics | None,
    thresholds: Iterable[float] | None,
    zero_division: float | None,
) -> pl.LazyFrame:
    goal = maximize if minimize is None else minimize
    if goal is None or (maximize is not None and minimize is not None):
        raise ClfError('best_threshold takes one goal, as in maximize="f1" or minimize=cost.')
    if isinstance(goal, pl.Expr) and goal.meta.undo_aliases().meta.eq(goal):
        goal = goal.meta.output_name() if goal.meta.is_column() else goal.alias("objective")
    objective = find_metric(goal)
    conditions = (
        []
        if subject_to is None
        else [subject_to]
        if isinstance(subject_to, pl.Expr | str)
        else list(subject_to)
    )
    if not all(isinstance(condition, pl.Expr) for condition in conditions):
        raise ClfError(
            f'subject_to takes expressions, as in pl.col("precision") >= 0.9, not {subject_to!r}.'
        )

    shown = row_metrics("best_threshold", DEFAULT_METRICS if wanted is None else wanted, None, [])
    named = {root for condition in conditions for root in condition.meta.root_names()}
    asked = {m.name: m for m in [*shown, objective]}
    asked |= {name: find_metric(name) for name in sorted(named - {"threshold", *asked})}
    found = row_metrics("best_threshold", asked.values(), zero_division, ["threshold"])
    metrics = [of_cells("best_threshold", metric) for metric in found]
    frame, cells = _points(segments, metrics, thresholds, keep_empty=True)
    point = [name for name in frame.collect_schema() if not name.startswith("_")]

    # Only what decides is computed for every threshold; the rest, for the winner.
    stages = Stages("_value")
    deciding = cell_columns(
        [m for m in metrics if m.name in {objective.name, *named}], cells, stages
    )
    candidates = stages.apply(frame).select(
        *segments.keys, _point=pl.struct(point), threshold="threshold", **deciding
    )
    score = pl.col(objective.name).to_physical().cast(pl.Float64) * (1 if minimize is None else -1)
    score = pl.when(pl.all_horizontal(True, *conditions)).then(score)
    candidates = candidates.select(*segments.keys, "_point", _score=score)
    best = _first_best(pl.col("_point"), pl.col("_score"))
    if segments.keys:
        winners = candidates.group_by(segments.keys).agg(best).sort(segments.keys, nulls_last=True)
    else:
        winners = candidates.select(best)

    stages = Stages("_value")
    columns = {"threshold": pl.col("threshold"), **cell_columns(metrics, cells, stages)}
    return segments.result(stages.apply(winners.unnest("_point")), columns)


def _first_best(point: pl.Expr, score: pl.Expr) -> pl.Expr:
    """Thresholds descend, so the first of the best is the highest. Rounding breaks no tie."""
    top = score.max()
    slack = pl.when(top.is_finite()).then(top.abs() * 1e-14).otherwise(0)
    return point.filter(score >= top - slack).first()
