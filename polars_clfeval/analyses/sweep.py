"""`sweep` and `best_threshold`: the confusion matrix at every threshold."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real

import polars as pl

from polars_clfeval.analyses.cell_tables import (
    DEFAULT_METRICS,
    four_cells,
    of_cells,
    row_metrics,
    row_needs,
)
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.catalog.lookup import IntoMetric, IntoMetrics, find_metric
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.operating_points import at_every_score, at_thresholds
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.estimates import cell_columns
from polars_clfeval.inference.interval import Bounds, Interval
from polars_clfeval.inference.resampling import resample_table
from polars_clfeval.inputs.columns import Column, Stages
from polars_clfeval.inputs.scores import on_scale


def _descending(thresholds: Iterable[float], score: Column) -> pl.Series:
    given = list(thresholds) if isinstance(thresholds, Iterable) else []
    if not given or not all(isinstance(t, Real) and not math.isnan(t) for t in given):
        raise ClfError(f"thresholds must be a list of numbers, not {thresholds!r}.")
    # Float64 cannot tell large integers apart.
    whole = all(isinstance(t, Integral) and abs(int(t)) < 2**63 for t in given)
    if whole and score.is_a("integer"):
        return pl.Series(sorted({int(t) for t in given}, reverse=True), dtype=pl.Int64)
    return pl.Series(sorted({float(t) for t in given}, reverse=True), dtype=pl.Float64)


def _points(counts: Counts, thresholds: Iterable[float] | None) -> dict[str, pl.Expr]:
    if thresholds is None:
        return at_every_score(counts)
    return at_thresholds(counts, _descending(thresholds, counts.rows.require_score()))


def _resample_clusters(
    metrics: Sequence[CountMetric], counts: Counts, thresholds: pl.Expr, interval: Interval
) -> tuple[pl.Expr, dict[str, Bounds]]:
    def highest_met(scores: pl.Series, descending: pl.Series) -> pl.Series:
        place = descending.search_sorted(scores, "left", descending=True)
        return descending.gather(place, null_on_oob=True)

    given = counts.rows.require_score()
    score, key = on_scale(given, pl.element())
    columns = {"true": counts.rows.actual, "score": score}
    predicted, keys = pl.col("score") >= pl.col("key"), thresholds.list.eval(key)
    return resample_table(
        metrics, counts, columns, keys, pl.col("true"), predicted, interval, highest_met
    )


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
    lists, margins = _points(counts, thresholds), None
    if metrics and interval is not None and interval.cluster is not None:
        lists["_margins"], margins = _resample_clusters(
            metrics, counts, lists["threshold"], interval
        )
    frame = (
        segments.frame().select(*segments.keys, **lists).explode(list(lists), empty_as_null=False)
    )
    stages, cells = Stages("_value"), Cells(pl.col, counts.weighted)
    columns = {"threshold": pl.col("threshold"), **four_cells(cells)}
    columns |= cell_columns(metrics, cells, interval, stages.bind, margins)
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
    counts = segments.count({"all_points", *row_needs(metrics, None)})
    point, cells = _points(counts, thresholds), Cells(pl.col, counts.weighted)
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


def _first_best(point: pl.Expr, score: pl.Expr) -> pl.Expr:
    """Thresholds descend, so the first of the best is the highest. Rounding breaks no tie."""
    top = score.max()
    slack = pl.when(top.is_finite()).then(top.abs() * 1e-14).otherwise(0)
    return point.filter(score >= top - slack).first()
