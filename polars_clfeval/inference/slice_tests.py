"""One-sided tests of a slice against the rest, and control of false discoveries.

Each row has a loss and a weight. A test reads sums of their powers, from arrays with axes for the
sum, the stratum and the slice, and compares a slice with the other rows of the same strata.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from polars_clfeval.counts.slice_sums import Floats

# The sums, after that of the rows, as powers of the weight and of the loss.
_POWERS = [(weight, loss) for weight in (1, 2, 3) for loss in range(weight + 1)]
# A variance this small beside the squared loss is rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class SliceTest:
    weighted: bool
    proportion: bool
    """Whether every loss is 0 or 1."""

    @property
    def exact(self) -> bool:
        return self.proportion and not self.weighted

    def _key(self, weight: int, loss: int) -> tuple[int, int]:
        """Powers that give the same sum share a key, and are summed once."""
        return weight if self.weighted else 1, min(loss, 1) if self.proportion else loss

    @cached_property
    def _keys(self) -> list[tuple[int, int]]:
        return sorted({self._key(*powers) for powers in _POWERS})

    def terms(self, loss: Floats, weight: Floats | None, size: Floats, count: Floats) -> Floats:
        """What rows add to each sum. They add `size` to `n`, and stand for `count` rows.

        A loss of NaN marks a row that the metric ignores, as recall does a negative.
        """
        counted = ~np.isnan(loss)
        loss = np.where(counted, loss, 0.0)
        weight = np.ones(1) if weight is None else weight / weight.max()
        lines = np.empty((1 + len(self._keys), len(loss)))
        lines[0] = size
        for line, (of_weight, of_loss) in zip(lines[1:], self._keys, strict=True):
            np.multiply(counted, count, out=line)
            for factor in [weight] * (of_weight * self.weighted) + [loss] * of_loss:
                line *= factor
        return lines

    def _sum(self, sums: Floats, weight: int, loss: int = 0) -> Floats:
        return np.asarray(sums[1 + self._keys.index(self._key(weight, loss))])

    def _about(self, sums: Floats, centre: Floats, power: int) -> Floats:
        """The sum of (weight * (loss - centre)) ** power."""
        parts = (
            special.comb(power, k) * self._sum(sums, power, k) * (-centre) ** (power - k)
            for k in range(power + 1)
        )
        return np.asarray(sum(parts))

    def _mean(self, sums: Floats) -> Floats:
        return _ratio(self._sum(sums, 1, 1), self._sum(sums, 1))

    def testable(self, inside: Floats, whole: Floats) -> np.ndarray:
        """Whether both a slice and the rest have rows that the metric reads."""
        mass, total = self._sum(inside, 1).sum(0), self._sum(whole, 1).sum(0)
        return np.asarray((mass > 0) & (total - mass > total * _ROUNDING))

    def run(self, inside: Floats, whole: Floats) -> tuple[Floats, Floats]:
        """Each slice's excess loss in standard errors, and its p-value.

        The normal curve is far too thin where errors are rare or losses are skewed, so the tail is
        that of a gamma with the excess's own skew. That assumes that the slice and the rest are
        spread alike. Welch's test does not, and the larger of the two p-values counts.
        """
        outside, mean = whole - inside, self._mean(whole)
        share = _ratio(self._sum(inside, 1), self._sum(whole, 1))
        excess = (self._sum(inside, 1, 1) - mean * self._sum(inside, 1)).sum(0)

        def mixed(of_inside: Floats, of_outside: Floats, power: int) -> Floats:
            return np.asarray(of_inside * (1 - share) ** power + of_outside * (-share) ** power)

        def cumulant(power: int) -> Floats:
            moment = _ratio(self._about(whole, mean, power), self._sum(whole, power))
            sizes = mixed(self._sum(inside, power), self._sum(outside, power), power)
            return np.asarray((moment * sizes).sum(0))

        variance = cumulant(2)
        varies = variance > _ROUNDING * self._sum(inside, 2, 2).sum(0)
        error = np.sqrt(np.where(varies, variance, 0.0))
        strength = _ratio(excess, error)
        skew = _ratio(cumulant(3), error**3)
        if self.exact:
            p = _gamma_tail(_ratio(excess - 0.5, error), skew)
        else:
            own, other = (self._about(side, self._mean(side), 2) for side in (inside, outside))
            own_error = np.sqrt(mixed(own, other, 2).sum(0).clip(0))
            p = np.maximum(_gamma_tail(strength, skew), normal_tail(excess, own_error))
        return strength, np.where(strength > 0, p, 1.0)

    def against_rest(self, inside: Floats, whole: Floats, alpha: float) -> Floats:
        """The p-values for one stratum. For a proportion they are those of Fisher's exact test."""
        _, p = self.run(inside, whole)
        if not self.exact:
            return p
        from scipy.stats import hypergeom

        # The exact tail is slow, and matters only where a slice could be significant.
        near = p < max(4 * alpha, 0.2)
        bad, size, all_bad, total = (
            self._sum(side, 1, power)[0, near] for side in (inside, whole) for power in (1, 0)
        )
        p[near] = hypergeom.sf(bad - 1, total, all_bad, size)
        return p


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """Zero where the bottom is not positive."""
    return np.where(bottom > 0, top, 0.0) / np.where(bottom > 0, bottom, 1.0)


def _gamma_tail(z: Floats, skew: Floats) -> Floats:
    """The tail above `z` of a standardised gamma, or of the normal if the skew is negative."""
    shape = 4 / skew.clip(1e-3) ** 2
    return np.asarray(special.gammaincc(shape, shape + z.clip(0) * np.sqrt(shape)))


def normal_tail(excess: Floats | float, error: Floats | float) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.nan_to_num(special.ndtr(-excess / error), nan=1.0))


def false_discovery_rates(p: Floats, searched: int) -> Floats:
    """Benjamini and Hochberg's adjustment, where all other `searched` slices have p = 1."""
    order = np.argsort(p)
    scaled = p[order] * searched / np.arange(1, len(p) + 1)
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return adjusted
