"""Intervals for a proportion, and for the difference and ratio of independent estimates."""

from typing import NamedTuple

import polars as pl

from polars_clfeval.catalog.kinds import Share
from polars_clfeval.counts.cells import Cells
from polars_clfeval.inference.interval import Bounds, Estimate, Interval, two_sided_p
from polars_clfeval.inputs.columns import Bind

_SAME_TRUTH = {"tp": "fn", "fn": "tp", "fp": "tn", "tn": "fp"}
_SAME_PREDICTION = {"tp": "fp", "fp": "tp", "fn": "tn", "tn": "fn"}


class Proportion(NamedTuple):
    """A share, with the typical weight of a row on each side of it, or None without weights."""

    share: Share
    units: Share | None = None


def unit_weights(cells: Cells) -> Cells:
    """The typical weight of a row in each cell: its sum of squared weights over its sum.

    An empty cell's is inferred from the others, as if rows were sampled by truth and by
    prediction. So with negatives down-sampled, an unseen false positive is known to be heavy.
    """

    def seen(name: str) -> pl.Expr:
        return pl.when(cells.get(name) > 0).then(cells.squared.get(name) / cells.get(name))

    def unit(name: str) -> pl.Expr:
        if name not in _SAME_TRUTH:
            return pl.coalesce(seen(name), seen("passed" if name == "selected" else "selected"))
        row, column = seen(_SAME_TRUTH[name]), seen(_SAME_PREDICTION[name])
        opposite = seen(_SAME_TRUTH[_SAME_PREDICTION[name]])
        return pl.coalesce(seen(name), row * column / opposite, row, column, opposite)

    return Cells(unit)


def with_half_a_row(cells: Cells, units: Cells, power: int) -> Cells:
    """Sums of weights, or of their squares, with half a typical row more in each cell."""
    sums = cells if power == 1 else cells.squared
    return Cells(lambda name: sums.get(name) + units.get(name) ** power / 2)


def weighted_proportion(share: Share, padded: Share, padded_squares: Share) -> Proportion:
    units = Share(padded_squares.part / padded.part, padded_squares.rest / padded.rest)
    return Proportion(share, units)


def wilson(hits: pl.Expr, misses: pl.Expr, z: float | pl.Expr) -> Bounds:
    n = hits + misses
    centre, spread = 2 * hits + z * z, z * (z * z + 4 * hits * misses / n).sqrt()
    return Bounds((centre - spread) / (2 * (n + z * z)), (centre + spread) / (2 * (n + z * z)))


def clopper_pearson(hits: pl.Expr, misses: pl.Expr, tail: float, bind: Bind) -> Bounds:
    def quantiles(counts: pl.Series) -> pl.Series:
        import numpy as np
        from scipy.special import betaincinv

        a, b = (side.to_numpy() for side in counts.struct.unnest())
        low = np.where(a > 0, betaincinv(a, b + 1, tail), 0.0)
        high = np.where(b > 0, betaincinv(a + 1, b, 1 - tail), 1.0)
        return pl.DataFrame({"low": low, "high": high}).to_struct()

    dtype = pl.Struct({"low": pl.Float64, "high": pl.Float64})
    counts = pl.struct(hits=hits, misses=misses)
    return Bounds.of(bind(counts.map_batches(quantiles, dtype, is_elementwise=True)))


def proportion_bounds(proportion: Proportion, interval: Interval, bind: Bind) -> Bounds:
    """Wilson's interval, or Clopper and Pearson's.

    With weights, each side counts as its effective number of rows, and the bounds' odds are then
    scaled back. Weights that are equal on both sides so change nothing.
    """
    hits, misses = (bind(side.cast(pl.Float64)) for side in proportion.share)
    units = None if proportion.units is None else Share(*map(bind, proportion.units))
    if units is not None:
        hits, misses = bind(hits / units.part), bind(misses / units.rest)
    if interval.method == "exact":
        bounds = clopper_pearson(hits, misses, interval.tail, bind)
    else:
        bounds = wilson(hits, misses, interval.z)
    if units is None:
        return bounds
    ends = (bind(end.clip(0, 1)) for end in bounds)
    return Bounds(*(Share(end * units.part, (1 - end) * units.rest).value for end in ends))


def difference_bounds(a: Estimate, b: Estimate) -> Bounds:
    """For `a - b`, from their own intervals (MOVER). On Wilson's, this is Newcombe's interval."""
    down = ((a.value - a.low) ** 2 + (b.high - b.value) ** 2).sqrt()
    up = ((a.high - a.value) ** 2 + (b.value - b.low) ** 2).sqrt()
    return Bounds(a.value - b.value - down, a.value - b.value + up)


def _ratio_low(a: Estimate, b: Estimate) -> pl.Expr:
    """The smallest ratio `r` for which the interval of `a - r b` still reaches 0."""
    product, below = a.value * b.value, a.low * (2 * a.value - a.low)
    root = (product**2 - below * b.high * (2 * b.value - b.high)).clip(0).sqrt()
    return pl.when(a.low > 0).then(below / (product + root)).when(a.low <= 0).then(0.0)


def ratio_bounds(a: Estimate, b: Estimate) -> Bounds:
    """For `a / b` where neither is negative, by the same reasoning (Donner and Zou's MOVER-R)."""
    return Bounds(_ratio_low(a, b), 1 / _ratio_low(b, a))


def p_from_bounds(difference: Estimate, z: float) -> pl.Expr:
    """The p-value that agrees with an interval: its side towards 0 is read as `z` errors."""
    value = difference.value
    margin = pl.when(value > 0).then(value - difference.low).otherwise(difference.high - value)
    return pl.when(value == 0).then(1.0).otherwise(two_sided_p(z * value / margin)).fill_nan(None)
