"""Widens percentile intervals for the metrics whose estimates are biased in small samples.

A bootstrap repeats an estimate's bias on top of it, so the truth lies on the far side from the
replicates. The coverage benchmark measures each rule here.
"""

import polars as pl

from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.interval import Bounds, Interval
from polars_clfeval.inference.samples import is_of_cells


def _mirrored(value: pl.Expr, bounds: Bounds, reach: float = 1) -> pl.Expr:
    """A lower end that lies at least as far from the estimate as the upper one."""
    return pl.min_horizontal(bounds.low, value - reach * (bounds.high - value))


def for_optimism(metric: Metric, value: pl.Expr, bounds: Bounds) -> Bounds:
    return Bounds(_mirrored(value, bounds), bounds.high) if metric.optimistic else bounds


def for_segment(
    metric: Metric, value: pl.Expr, bounds: Bounds, counts: Counts, interval: Interval
) -> Bounds:
    if (scores := counts.rows.class_scores) and metric.reads_scores and metric.better == "higher":
        return _for_small_classes(value, bounds, counts.n / len(scores.labels))
    over_classes = metric.average == "macro" or metric.key == "balanced_accuracy"
    if over_classes and not metric.reads_scores and not is_of_cells(metric, counts):
        return _for_small_classes(value, bounds, counts.n / counts.classes.list.len())
    if metric.key == "ks":
        return _for_chance_gaps(value, bounds, counts, interval)
    if metric.key == "average_precision":
        # Each positive counts itself in its own precision, which matters only if there are few.
        few = counts.ranking.evaluate(lambda c: c.positives**2 / c.squared.positives) < 20
        return Bounds(
            pl.when(few).then(_mirrored(value, bounds)).otherwise(bounds.low), bounds.high
        )
    return for_optimism(metric, value, bounds)


def _for_small_classes(value: pl.Expr, bounds: Bounds, rows: pl.Expr) -> Bounds:
    """A mean over classes of `m` rows: its replicates lack variance by (m - 1) / (m + 1), and the
    biases of its terms add up where their noise averages out."""
    rows = rows.clip(2)
    factor = ((rows + 1) / (rows - 1)).sqrt()
    down, up = value - bounds.low, bounds.high - value
    return Bounds(value - down * factor, value + pl.max_horizontal(down, up) * factor)


def _for_chance_gaps(ks: pl.Expr, bounds: Bounds, counts: Counts, interval: Interval) -> Bounds:
    """Two samples of one distribution already have a largest gap, on the scale of √(1/P + 1/N)."""
    scale = counts.ranking.evaluate(
        lambda c: c.squared.positives / c.positives**2 + c.squared.negatives / c.negatives**2
    )
    beyond_chance = (ks**2 - interval.z**2 * scale).clip(0).sqrt()
    # Replicates show only part of the bias of a maximum along a curve.
    return Bounds(pl.min_horizontal(_mirrored(ks, bounds, 1.35), beyond_chance), bounds.high)
