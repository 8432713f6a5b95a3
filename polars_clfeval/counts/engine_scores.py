"""How much of a score another engine must keep, so that few distinct values come back.

The engine replaces each score by a stand-in that lies on the same side of every cut that the verb
will make. The verb then applies its own rules to the stand-ins, so they are written only once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from polars_clfeval.inputs.grids import resolution

if TYPE_CHECKING:
    import narwhals as nw

# Each listed cut costs a comparison in the engine's plan.
_MAX_LISTED = 256
# How far, in steps, an evenly spaced cut may lie from its place.
_EVENNESS = 2.0**-32


@dataclass(frozen=True)
class EvenCuts:
    """A cut at `origin + k * step` for each whole k from 0 to `last`, or for every whole k."""

    step: float
    origin: float = 0.0
    last: int | None = None
    keep_mean: bool = False
    """Whether the verb also reads the mean score between two cuts."""

    def stand_in(self, score: nw.Expr, dtype: pl.DataType) -> nw.Expr:
        """The middle between two cuts. A score too near a cut to be sure of its side stays."""
        import narwhals as nw

        step, origin, scale = self.step, self.origin, 1 / self.step
        if self.last is None:
            # Spark's floor gives an Int64, and fails on what does not fit.
            held = score.clip(-step * 2.0**52, step * 2.0**52)
            places = [held * (scale * (1 + side * resolution(dtype))) for side in (-1, 1)]
            low, high = (place.floor() for place in places)
            sure = low == high
        else:
            top = origin + self.last * step
            doubt = max(-origin, top) * resolution(dtype) + step * _EVENNESS * 2
            held = score.clip(origin - step / 2, top + step / 2)
            low, high = (((held - (origin + d)) * scale).floor() for d in (doubt, -doubt))
            sure = (low == high) & ~score.is_nan()
        return nw.when(sure).then(low * step + (origin + step / 2)).otherwise(score)


@dataclass(frozen=True)
class ListedCuts:
    """Any thresholds, ascending."""

    thresholds: Sequence[float]

    def stand_in(self, score: nw.Expr, dtype: pl.DataType) -> nw.Expr:
        """The highest threshold that the score meets."""
        import narwhals as nw

        def search(cuts: list[float]) -> nw.Expr:
            half = len(cuts) // 2
            if not half:
                return nw.lit(cuts[0])
            return (
                nw.when(score >= cuts[half])
                .then(search(cuts[half:]))
                .otherwise(search(cuts[:half]))
            )

        own = pl.Series(self.thresholds, dtype=pl.Float64).cast(dtype, strict=False)
        return nw.when(~score.is_nan()).then(search([-math.inf, *own]))


@dataclass(frozen=True)
class RowCuts:
    """The threshold that each row has in a column."""

    def stand_in_at(self, score: nw.Expr, threshold: nw.Expr, dtype: pl.DataType) -> nw.Expr:
        import narwhals as nw

        own = threshold.cast(nw.Float32) if dtype == pl.Float32 else threshold
        side = nw.when(score >= own.cast(nw.Float64)).then(math.inf).otherwise(-math.inf)
        return nw.when(~score.is_nan()).then(side)


Cuts = EvenCuts | ListedCuts | RowCuts


def cuts_at(thresholds: Sequence[float]) -> Cuts | None:
    """The cheapest cuts that include these thresholds; None if the scores must stay exact."""
    cuts = sorted(set(thresholds))
    last = len(cuts) - 1
    if last > 3 and math.isfinite(span := cuts[-1] - cuts[0]):
        step = span / last
        if all(abs(cuts[0] + k * step - cut) < step * _EVENNESS for k, cut in enumerate(cuts)):
            return EvenCuts(step, cuts[0], last)
    return ListedCuts(cuts) if len(cuts) <= _MAX_LISTED else None
