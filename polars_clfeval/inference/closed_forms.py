"""The intervals that need no resampling. Each function gives None for a metric that has none."""

import math
from collections.abc import Callable

import polars as pl

from polars_clfeval.catalog.combined import jaccard
from polars_clfeval.catalog.kinds import (
    CalibrationMetric,
    CellCount,
    CellMetric,
    ClassMetric,
    CountMetric,
    MeanMetric,
    RowCount,
    Share,
)
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.catalog.ranking import roc_auc, roc_auc_se
from polars_clfeval.catalog.rates import fnr, fpr, recall, specificity
from polars_clfeval.counts.bins import Bins
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.counts.matrix import Classes, TwoClasses
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.interval import Bounds, Estimate, Interval, normal_quantile
from polars_clfeval.inference.proportions import (
    Proportion,
    proportion_bounds,
    ratio_bounds,
    unit_weights,
    weighted_proportion,
    wilson,
    with_half_a_row,
)
from polars_clfeval.inputs.columns import Bind

_HANDFUL = 9.5
_LIKELIHOOD_RATIOS = {"lr_positive": (recall, fpr), "lr_negative": (fnr, specificity)}


def _share_of(metric: Metric) -> Callable[[Cells], Share] | None:
    if isinstance(metric, CellCount):
        others = [name for name in CELLS if name != metric.key]
        return lambda c: Share(c.get(metric.key), pl.sum_horizontal(map(c.get, others)))
    if isinstance(metric, ClassMetric) and (of_classes := metric.share) is not None:
        return lambda cells: of_classes(TwoClasses(cells))
    return metric.share if isinstance(metric, CellMetric) else None


def cell_proportion(share: Callable[[Cells], Share], cells: Cells, units: Cells) -> Proportion:
    if not cells.weighted:
        return Proportion(share(cells))
    padded = (share(with_half_a_row(cells, units, power)) for power in (1, 2))
    return weighted_proportion(share(cells), *padded)


def of_cells(
    metric: CountMetric, cells: Cells, units: Cells, interval: Interval, bind: Bind
) -> Bounds | None:
    """`units` are the cells' `unit_weights`."""

    def bounds_of(other: Metric) -> Bounds | None:
        share = _share_of(other)
        return share and proportion_bounds(cell_proportion(share, cells, units), interval, bind)

    def estimate_of(rate: CellMetric) -> Estimate:
        value, bounds = bind(rate.of_cells(cells)), bounds_of(rate)
        assert bounds is not None
        return Estimate(value, *(bind(end.clip(0, 1)) for end in bounds))

    if metric.key == "f1":
        return Bounds(*(2 * end / (1 + end) for end in estimate_of(jaccard)[1:]))
    if metric.key in _LIKELIHOOD_RATIOS:
        return ratio_bounds(*map(estimate_of, _LIKELIHOOD_RATIOS[metric.key]))
    if metric.key == "diagnostic_odds_ratio":
        return _odds_ratio(cells, units, interval, bind)
    bounds = bounds_of(metric)
    if bounds is not None and isinstance(metric, CellCount):
        return Bounds(*(end * cells.total for end in bounds))
    return bounds


def _odds_ratio(cells: Cells, units: Cells, interval: Interval, bind: Bind) -> Bounds:
    def exact(tables: pl.Series) -> pl.Series:
        from polars_clfeval.inference.odds_ratio import exact_odds_bounds

        return exact_odds_bounds(tables, interval.tail)

    # With weights, the table is of effective rows, and the bounds are scaled back.
    rows = {
        n: (cells.get(n) / units.get(n)).round() if cells.weighted else cells.get(n) for n in CELLS
    }
    scale: pl.Expr | float = 1.0
    if cells.weighted:
        each = {
            n: pl.when(rows[n] > 0).then(cells.get(n) / rows[n]).otherwise(units.get(n))
            for n in CELLS
        }
        scale = each["tp"] * each["tn"] / (each["fp"] * each["fn"])
    table = pl.struct(count.cast(pl.Float64).alias(name) for name, count in rows.items())
    dtype = pl.Struct({"low": pl.Float64, "high": pl.Float64})
    bounds = Bounds.of(bind(table.map_batches(exact, dtype, is_elementwise=True)))
    return Bounds(bounds.low * scale, bounds.high * scale)


def share_in(metric: Metric, counts: Counts) -> Share | None:
    """The two sides of a metric that is a proportion of a segment's rows."""
    if isinstance(metric, CellMetric) and metric.share is not None and metric.average is None:
        return metric.share(counts.cells)
    if isinstance(metric, ClassMetric) and (share := metric.share) is not None:
        return _over_classes(counts, share)
    return None


def _over_classes(counts: Counts, share: Callable[[Classes], Share]) -> Share:
    return Share(
        counts.over_classes(lambda c: share(c).part), counts.over_classes(lambda c: share(c).rest)
    )


def _of_classes(counts: Counts, share: Callable[[Classes], Share]) -> Proportion:
    if not counts.weighted:
        return Proportion(_over_classes(counts, share))

    def padded(power: int) -> Share:
        return _over_classes(
            counts,
            lambda classes: share(
                classes.viewed(lambda c: with_half_a_row(c, unit_weights(c), power))
            ),
        )

    return weighted_proportion(_over_classes(counts, share), padded(1), padded(2))


def of_segment(metric: Metric, value: pl.Expr, counts: Counts, interval: Interval) -> Bounds | None:
    """For what is not a metric of one table of four cells."""
    bind = counts.summary.after_checks
    if metric.average is not None:
        return None
    if isinstance(metric, ClassMetric) and metric.share is not None:
        return proportion_bounds(_of_classes(counts, metric.share), interval, bind)
    if isinstance(metric, RowCount):
        bounds = proportion_bounds(Proportion(Share(value, counts.n_rows - value)), interval, bind)
        return Bounds(*(end * counts.n_rows for end in bounds))
    if metric.all_or_nothing:
        n = _effective_rows(counts)
        return proportion_bounds(Proportion(Share(value * n, (1 - value) * n)), interval, bind)
    if metric.key == "roc_auc":
        return _auc(value, counts, interval)
    if metric.key == "gini":
        auc = bind(counts.ranking.evaluate(roc_auc.of_curve))
        return Bounds(*(2 * end - 1 for end in _auc(auc, counts, interval)))
    if isinstance(metric, MeanMetric):
        return _mean_loss(metric, value, counts, interval)
    if isinstance(metric, CalibrationMetric):
        return _calibration_error(metric, counts, interval)
    return None


def _effective_rows(counts: Counts) -> pl.Expr:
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


def _auc(auc: pl.Expr, counts: Counts, interval: Interval) -> Bounds:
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


def _mean_loss(metric: MeanMetric, mean: pl.Expr, counts: Counts, interval: Interval) -> Bounds:
    """A gamma interval, whose upper end allows for half a confidently wrong row not yet seen."""
    bind, loss, n = (
        counts.summary.after_checks,
        counts.per_row(metric.term),
        _effective_rows(counts),
    )
    squares = counts.mass(counts.rows.used, 2) if counts.weighted else counts.n
    scatter = counts.sum(loss * loss, 2) - 2 * mean * counts.sum(loss, 2) + mean**2 * squares
    variance = bind(scatter.clip(0) / counts.total**2)
    # The worst of n calibrated predictions gives the truth a probability near 1 / n.
    worst = (n + 1).log() + 1 if math.isinf(metric.bounds[1]) else pl.lit(1.0)
    unseen = bind(pl.max_horizontal(worst - mean, 0) / n)
    high = _gamma_quantile(mean + unseen / 2, variance + unseen**2 / 2, interval.z)
    return Bounds(_gamma_quantile(mean, variance + (mean / n) ** 2, -interval.z), high)


def _calibration_error(metric: CalibrationMetric, counts: Counts, interval: Interval) -> Bounds:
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
