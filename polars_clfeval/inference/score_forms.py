"""Closed-form intervals for metrics of scores: the AUC, mean losses and calibration error."""

import math
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from polars_clfeval.catalog.kinds import CalibrationMetric, MeanMetric, Share
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.catalog.probability import brier, log_loss
from polars_clfeval.catalog.ranking import roc_auc_se
from polars_clfeval.counts.bins import Bins
from polars_clfeval.counts.lists import field
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.interval import Bounds, Interval, normal_quantile
from polars_clfeval.inference.proportions import wilson

_HANDFUL = 9.5


class Skill(NamedTuple):
    loss: MeanMetric
    baseline: Callable[[pl.Expr, int], pl.Expr]
    """From the classes' shares and number: the loss of a row of each, if those are forecast."""


SKILLS = {
    "d2_log_loss": Skill(log_loss, lambda share, _: -share.log()),
    "d2_brier": Skill(
        brier, lambda share, classes: (1 - 2 * share + (share**2).sum()) / (1 + (classes == 2))
    ),
}


def effective_size(counts: Counts) -> pl.Expr:
    if not counts.weighted:
        return counts.n.cast(pl.Float64)
    return counts.total**2 / counts.mass(counts.rows.used, 2)


def smaller_class(counts: Counts) -> pl.Expr:
    """The effective number of positives or of negatives, whichever is less."""
    return counts.ranking.evaluate(
        lambda c: pl.min_horizontal(
            c.positives**2 / c.squared.positives, c.negatives**2 / c.squared.negatives
        )
    )


def auc_bounds(auc: pl.Expr, counts: Counts, interval: Interval) -> Bounds:
    """DeLong's interval on the logit scale.

    Where the sample shows no variance, as at an AUC of 1, the variance is taken at its largest
    possible: that of a proportion of the smaller class. A handful of rows in a class shows too
    little, so there it is taken to be at least half of that.
    """
    bind = counts.summary.after_checks
    error, rows = bind(counts.ranking.evaluate(roc_auc_se.of_curve)), bind(smaller_class(counts))
    usable = bind((error > 1e-9 / rows) & error.is_finite())
    factor = bind((interval.z * error / (auc * (1 - auc))).clip(0, 500).exp())
    logit = Bounds(Share(auc, (1 - auc) * factor).value, Share(auc * factor, 1 - auc).value)
    n = bind(pl.when(usable).then(2 * rows).otherwise(rows))
    floor = wilson(auc * n, (1 - auc) * n, interval.z)
    low, high = (
        extreme(
            pl.when(usable).then(own),
            pl.when(~usable.fill_null(False) | (rows < _HANDFUL)).then(least),
        )
        for extreme, own, least in zip(
            (pl.min_horizontal, pl.max_horizontal), logit, floor, strict=True
        )
    )
    return Bounds(low, high)


def _gamma_quantile(mean: pl.Expr, variance: pl.Expr, z: float) -> pl.Expr:
    """Wilson and Hilferty's approximation."""
    spread = variance / (9 * mean**2)
    return pl.when(mean > 0).then(mean * (1 - spread + z * spread.sqrt()).clip(0) ** 3).otherwise(0)


def worst_loss(loss: Metric, n: pl.Expr) -> pl.Expr:
    """The loss of a confidently wrong row.

    The worst of n calibrated predictions gives the truth a probability near 1 / n.
    """
    return (n + 1).log() + 1 if math.isinf(loss.bounds[1]) else pl.lit(1.0)


def _gamma_bounds(
    value: pl.Expr, variance: pl.Expr, unseen: pl.Expr, n: pl.Expr, z: float
) -> Bounds:
    """The upper end allows for half a row not yet seen, where a whole one would add `unseen`."""
    high = _gamma_quantile(value + unseen / 2, variance + unseen**2 / 2, z)
    return Bounds(_gamma_quantile(value, variance + (value / n) ** 2, -z), high)


def loss_bounds(metric: MeanMetric, mean: pl.Expr, counts: Counts, interval: Interval) -> Bounds:
    bind = counts.summary.after_checks
    loss, n = counts.per_row(metric.term), effective_size(counts)
    squares = counts.mass(counts.rows.used, 2) if counts.weighted else counts.n
    scatter = counts.sum(loss * loss, 2) - 2 * mean * counts.sum(loss, 2) + mean**2 * squares
    variance = bind(scatter.clip(0) / counts.total**2)
    unseen = bind(pl.max_horizontal(worst_loss(metric, n) - mean, 0) / n)
    return _gamma_bounds(mean, variance, unseen, n, interval.z)


def skill_bounds(skill: Skill, value: pl.Expr, counts: Counts, interval: Interval) -> Bounds:
    """As `loss_bounds`, for the ratio of a loss to its baseline's, by the delta method."""
    rows, bind = counts.rows, counts.summary.after_checks
    loss, n = counts.per_row(skill.loss.term), effective_size(counts)
    if rows.class_scores is None:
        classes = [rows.actual, ~rows.actual]
    else:
        classes = [rows.true_position == i for i in range(len(rows.class_scores.labels))]
    table = pl.list(
        pl.struct(
            share=counts.mass(own & rows.used) / counts.total,
            squares=counts.mass(own & rows.used, 2),
            loss=counts.sum(loss * own, 2),
        )
        for own in classes
    )
    baseline = skill.baseline(field("share"), len(classes))
    sums = pl.struct(
        chance=(baseline * field("share")).sum(),
        cross=(baseline * field("loss")).sum(),
        square=(baseline**2 * field("squares")).sum(),
    )
    of = bind(table.list.filter(field("share") > 0).list.agg(sums)).struct
    ratio = bind((1 - value).clip(0))
    scatter = counts.sum(loss * loss, 2) - 2 * ratio * of["cross"] + ratio**2 * of["square"]
    variance = bind(scatter.clip(0) / (counts.total * of["chance"]) ** 2)
    unseen = bind(pl.max_horizontal(worst_loss(skill.loss, n) / of["chance"] - ratio, 0) / n)
    low, high = _gamma_bounds(ratio, variance, unseen, n, interval.z)
    return Bounds(1 - high, 1 - low)


def calibration_bounds(metric: CalibrationMetric, counts: Counts, interval: Interval) -> Bounds:
    """Normal theory in each bin. Noise inflates the estimate, so the lower end takes that out."""
    bins, z = Bins(), interval.z
    gap, weight = (bins.observed_rate - bins.mean_score).abs(), bins.mass / bins.mass.sum()
    rows = (
        bins.mass**2 / (bins.get("tp_squared") + bins.get("fp_squared"))
        if counts.weighted
        else bins.mass
    )
    # Halfway to the forecast, so that a bin whose outcomes are all alike does not look certain.
    rate = (bins.observed_rate + bins.mean_score) / 2
    variance = (rate * (1 - rate) + 1 / (4 * bins.mass.sum() * rows / bins.mass)) / rows
    error = variance.sqrt()
    if metric.norm == "max":
        low = (gap - normal_quantile(interval.tail / metric.binning.bins) * error).max()
        high = (gap + z * error).max()
    elif metric.norm == "l2":
        square = (weight * gap**2).sum()
        margin = z * (weight**2 * (4 * gap**2 * variance + 2 * variance**2)).sum().sqrt()
        low, high = (
            (square - (weight * variance).sum() - margin).clip(0).sqrt(),
            (square + margin).sqrt(),
        )
    else:
        # Where a bin is calibrated, this has the mean of its gap; it fades as the gap stands out.
        noise = 2 / math.sqrt(math.pi) * error * (-(gap**2) / (2 * variance)).exp()
        margin = z * (weight**2 * variance).sum().sqrt()
        low, high = (weight * (gap - noise)).sum() - margin, (weight * gap).sum() + margin
    table = counts.bins(metric.binning)
    return Bounds.of(counts.summary.after_checks(table.list.agg(pl.struct(low=low, high=high))))
