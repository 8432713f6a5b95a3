"""What kind of interval is asked for, and what one is."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import polars as pl

from polars_clfeval.errors import ClfError, require_choice, require_number, require_whole
from polars_clfeval.inputs.columns import IntoColumn

MAX_REPLICATES = 100_000


@dataclass(frozen=True, eq=False)
class Interval:
    """How to compute confidence intervals: pass it as `ci=`.

    Parameters
    ----------
    level
        The share of intervals that should hold the true value.
    method
        `"auto"` takes the best cheap method for each metric. `"exact"` does too, but with
        Clopper-Pearson for proportions. `"bootstrap"` resamples for every metric.
    replicates, seed
        For the metrics that are resampled. The same seed gives the same intervals.
    cluster
        A column, such as a user's id, whose rows are not independent and are resampled whole.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1] * 6, "pred": [1] * 6})
    >>> result = df.clf.metrics("y", "pred", metrics="recall", ci=ce.Interval(0.95, "exact"))
    >>> round(result["recall_low"].item(), 6)
    0.540742
    """

    level: float = 0.95
    method: Literal["auto", "exact", "bootstrap"] = "auto"
    replicates: int = 1000
    seed: int = 0
    cluster: IntoColumn | None = None

    def __post_init__(self) -> None:
        require_number("The level of ci", self.level, 0, 1, strict=True)
        require_choice("method", self.method, ("auto", "exact", "bootstrap"))
        require_whole("replicates", self.replicates, 20, MAX_REPLICATES)
        require_whole("seed", self.seed, 0)
        if self.method == "exact" and self.cluster is not None:
            raise ClfError('Clusters are resampled, so no interval is exact. Drop method="exact".')

    @property
    def tail(self) -> float:
        return (1 - self.level) / 2

    @cached_property
    def z(self) -> float:
        return normal_quantile(self.tail)

    @property
    def always_resamples(self) -> bool:
        return self.method == "bootstrap" or self.cluster is not None


type IntoInterval = float | Interval | None


def as_interval(ci: IntoInterval) -> Interval | None:
    return ci if ci is None or isinstance(ci, Interval) else Interval(ci)


def normal_quantile(tail: float) -> float:
    """The value that a standard normal exceeds with this probability."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf(tail)


def two_sided_p(z: pl.Expr) -> pl.Expr:
    return (z.abs() / math.sqrt(2)).erfc()


class Bounds(NamedTuple):
    low: pl.Expr
    high: pl.Expr

    @classmethod
    def of(cls, struct: pl.Expr) -> Bounds:
        return cls(struct.struct["low"], struct.struct["high"])


class Estimate(NamedTuple):
    value: pl.Expr
    low: pl.Expr
    high: pl.Expr
