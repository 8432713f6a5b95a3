"""The intervals that need no resampling. Each function gives None for a metric that has none."""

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
from polars_clfeval.catalog.ranking import roc_auc
from polars_clfeval.catalog.rates import fnr, fpr, recall, specificity
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.counts.matrix import Classes, TwoClasses
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.interval import Bounds, Estimate, Interval
from polars_clfeval.inference.proportions import (
    Proportion,
    proportion_bounds,
    ratio_bounds,
    unit_weights,
    weighted_proportion,
    with_half_a_row,
)
from polars_clfeval.inference.score_forms import (
    SKILLS,
    auc_bounds,
    calibration_bounds,
    effective_size,
    loss_bounds,
    skill_bounds,
)
from polars_clfeval.inputs.columns import Bind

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
        n = effective_size(counts)
        return proportion_bounds(Proportion(Share(value * n, (1 - value) * n)), interval, bind)
    if metric.key == "roc_auc":
        return auc_bounds(value, counts, interval)
    if metric.key == "gini":
        auc = bind(counts.ranking.evaluate(roc_auc.of_curve))
        return Bounds(*(2 * end - 1 for end in auc_bounds(auc, counts, interval)))
    if isinstance(metric, MeanMetric):
        return loss_bounds(metric, value, counts, interval)
    if metric.key in SKILLS:
        return skill_bounds(SKILLS[metric.key], value, counts, interval)
    if isinstance(metric, CalibrationMetric):
        return calibration_bounds(metric, counts, interval)
    return None
