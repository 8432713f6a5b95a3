"""Random weights for a Bayesian bootstrap, and the interval that its replicates give.

A unit that stands for `k` rows gets a Gamma(k) weight, the sum of what its rows would get one by
one. So the cost follows the table of counts and not the rows. Every segment starts from the same
seed, so that no segment's interval depends on which others are present.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from polars_clfeval.inference.interval import Interval

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]

# Rows imagined beyond those seen, in all: they keep a small perfect sample from looking certain.
PRIOR_ROWS = 2.0
# Of units of one size, no more than this many get weights of their own.
_BUNDLES = 1024
_NEARLY_NORMAL = 30
# Replicates are evaluated in batches of about this many numbers.
BATCH = 2_000_000


def effective_rows(mass: Floats, squared: Floats) -> Floats:
    """Rounded, since the sampler changes its algorithm at exactly 1, and sums carry noise."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(mass > 0, mass * (mass / squared), 0).astype(np.float32).astype(np.float64)


def bundled(shapes: Floats, random: np.random.Generator) -> tuple[Integers, Floats]:
    """Each unit's bundle, and each bundle's shape.

    Units of about the same size that share a weight, chosen at random, leave the variance of any
    sum unbiased (the method of random groups), while the number of draws stays bounded.
    """
    if len(shapes) <= _BUNDLES:
        return np.arange(len(shapes)), shapes
    size = np.round(8 * np.log2(shapes)).astype(np.int64)
    shuffled = random.permutation(len(shapes))
    order = shuffled[np.argsort(size[shuffled].astype(np.int16), kind="stable")]
    sizes, starts, lengths = np.unique(size[order], return_index=True, return_counts=True)
    used = np.minimum(lengths, _BUNDLES)
    level = np.repeat(np.arange(len(sizes)), lengths)
    bundle = np.empty(len(shapes), np.int64)
    bundle[order] = (np.cumsum(used) - used)[level] + (
        np.arange(len(order)) - starts[level]
    ) % _BUNDLES
    return bundle, np.bincount(bundle, shapes) / np.bincount(bundle)


def multipliers(shapes: Floats, replicates: int, random: np.random.Generator) -> Floats:
    """A row per unit and a column per replicate, of weights with mean 1."""
    draws, large = np.empty((len(shapes), replicates)), shapes >= _NEARLY_NORMAL
    small = shapes[~large, None]
    draws[~large] = random.standard_gamma(small, (len(small), replicates)) / small
    # Wilson and Hilferty's cube of a normal, each used with both signs, is several times quicker.
    spread = 1 / (9 * shapes[large, None])
    half = random.standard_normal((len(spread), (replicates + 1) // 2)) * np.sqrt(spread)
    root = np.hstack([half, -half[:, : replicates // 2]]) + (1 - spread)
    draws[large] = root * root * root
    return draws


def few_units_factor(units: float, interval: Interval) -> float:
    """How much wider than its replicates an interval is, for the few units behind them."""
    if units < 2:
        return float("inf")
    t = float(stdtrit(units - 1, 1 - interval.tail))
    return t / interval.z * float(np.sqrt((units + 1) / (units - 1)))


def percentiles(replicates: Floats, tail: float) -> Floats:
    """The lower and upper end along the last axis, less undefined replicates."""
    ordered = np.sort(replicates, axis=-1)
    defined = (~np.isnan(ordered)).sum(axis=-1, keepdims=True)
    outer = np.maximum(np.floor(tail * (defined + 1)).astype(np.int64) - 1, 0)
    chosen = np.maximum(np.concatenate([outer, defined - 1 - outer], axis=-1), 0)
    return np.moveaxis(np.take_along_axis(ordered, chosen, axis=-1), -1, 0)
