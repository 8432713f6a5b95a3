"""Widens percentile intervals for the metrics whose estimates are biased in small samples.

A bootstrap repeats an estimate's bias on top of it, so the truth lies on the far side from the
replicates. The coverage benchmark measures each rule here.
"""

from collections.abc import Callable

import polars as pl

from polars_clfeval.catalog.define import from_curve
from polars_clfeval.catalog.kinds import RankMetric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.interval import Bounds, Interval
from polars_clfeval.inference.samples import is_of_cells
from polars_clfeval.inference.score_forms import SKILLS


def _mirrored(value: pl.Expr, bounds: Bounds, reach: float = 1) -> pl.Expr:
    """A lower end that lies at least as far from the estimate as the upper one."""
    return pl.min_horizontal(bounds.low, value - reach * (bounds.high - value))


def for_optimism(metric: Metric, value: pl.Expr, bounds: Bounds) -> Bounds:
    return Bounds(_mirrored(value, bounds), bounds.high) if metric.optimistic else bounds


def for_segment(
    metric: Metric, value: pl.Expr, bounds: Bounds, counts: Counts, interval: Interval
) -> Bounds:
    ranks = isinstance(metric, RankMetric) or (metric.reads_scores and metric.better == "higher")
    if (scores := counts.rows.class_scores) and ranks:
        # A class of one row hardly varies between replicates, so it needs the most widening.
        bounds = _for_small_classes(metric, value, bounds, counts.n / len(scores.labels), 1.1)
        if metric.average not in ("macro", "weighted"):
            return bounds
    over_classes = metric.average == "macro" or metric.key == "balanced_accuracy"
    if over_classes and not metric.reads_scores and not is_of_cells(metric, counts):
        return _for_small_classes(metric, value, bounds, counts.n / counts.classes.list.len())
    if metric.key in SKILLS and scores is None:
        positives = counts.size(counts.rows.actual & counts.rows.used)
        rarer = pl.min_horizontal(positives, counts.n - positives).cast(pl.Float64)
        return _for_small_classes(metric, value, bounds, rarer)
    if metric.key == "ks":
        return _for_chance_gaps(value, bounds, _averaged(_gap_scale, metric, counts), interval)
    if metric.key == "average_precision":
        return _for_counting_itself(metric, value, bounds, counts)
    return for_optimism(metric, value, bounds)


def _averaged(term: Callable[[Curve], pl.Expr], metric: Metric, counts: Counts) -> pl.Expr:
    """A term of the curve, averaged over classes if the metric is."""
    own = from_curve()(term)
    return (own if metric.average is None else own.averaged(metric.average)).value(counts)


def _positives(c: Curve) -> pl.Expr:
    return c.positives**2 / c.squared.positives


def _for_counting_itself(metric: Metric, value: pl.Expr, bounds: Bounds, counts: Counts) -> Bounds:
    """Each positive counts itself in its own precision, a bias of about log(P) / P.

    It matters most with few positives, and over classes, where the noise averages out.
    """
    low = _mirrored(value, bounds)
    if metric.average is None:
        low = pl.when(counts.ranking.evaluate(_positives) < 20).then(low).otherwise(bounds.low)
    scale = _averaged(lambda c: _positives(c).log1p() / _positives(c), metric, counts)
    return Bounds(low - value * (1 - value) * scale, bounds.high)


def _for_small_classes(
    metric: Metric, value: pl.Expr, bounds: Bounds, rows: pl.Expr, fewest: float = 2
) -> Bounds:
    """A mean over classes of `m` rows: its replicates lack variance by (m - 1) / (m + 1), and the
    biases of its terms add up where their noise averages out."""
    rows = rows.clip(fewest)
    factor = ((rows + 1) / (rows - 1)).sqrt()
    down, up = value - bounds.low, bounds.high - value
    wider = pl.max_horizontal(down, up)
    down, up = (wider, up) if metric.better == "lower" else (down, wider)
    return Bounds(value - down * factor, value + up * factor)


def _gap_scale(c: Curve) -> pl.Expr:
    return 1 / _positives(c) + c.squared.negatives / c.negatives**2


def _for_chance_gaps(ks: pl.Expr, bounds: Bounds, scale: pl.Expr, interval: Interval) -> Bounds:
    """Two samples of one distribution already have a largest gap, on the scale of √(1/P + 1/N)."""
    beyond_chance = (ks**2 - interval.z**2 * scale).clip(0).sqrt()
    # Replicates show only part of the bias of a maximum along a curve.
    return Bounds(pl.min_horizontal(_mirrored(ks, bounds, 1.35), beyond_chance), bounds.high)
