"""Resamples one segment at a time: its pairs of labels, runs of scores, or clusters of rows."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from polars_clfeval.inference.designs import Design
from polars_clfeval.inference.draws import (
    BATCH,
    Floats,
    bundled,
    effective_rows,
    few_units_factor,
    multipliers,
    percentiles,
)
from polars_clfeval.inference.interval import Interval

MakeDesigns = Callable[[pl.DataFrame, np.random.Generator], Sequence[Design]]

_SUMS = ("mass", "squared")


def _canonical(rows: pl.DataFrame) -> pl.DataFrame:
    """The distinct rows in an order that the order and grouping of the input cannot affect."""
    keys = [name for name in rows.columns if name not in _SUMS]
    sums = pl.col(_SUMS).cast(pl.Float64).sum()
    distinct = rows.lazy().group_by(keys).agg(sums).filter(pl.col("mass") > 0)
    return distinct.sort(keys).collect(engine="in-memory")


def _replicate_values(
    sample: pl.DataFrame, designs: Sequence[Design], interval: Interval, random: np.random.Generator
) -> tuple[list[Floats], float]:
    """Each design's metrics: on the sample, then on each replicate. And the effective number of
    independent units: clusters, or else rows."""
    mass, squared = (sample[name].to_numpy() for name in _SUMS)
    if "cluster" in sample.columns:
        unit = (sample["cluster"].rank("dense") - 1).cast(pl.Int64).to_numpy()
        shapes = np.ones(unit.max() + 1)
    else:
        unit, shapes = np.arange(len(mass)), effective_rows(mass, squared)
    bundle, bundle_shapes = bundled(shapes, random)
    seen = len(bundle_shapes)

    def sums_by_bundle(design: Design, power: int) -> sparse.csr_array:
        prior = design.prior_rows * design.prior_weights**power
        weights = np.concatenate([mass if power == 1 else squared, prior])
        owner = np.concatenate([bundle[unit], seen + np.arange(len(prior))])
        row = np.arange(len(owner)) if design.shared_rows is None else design.shared_rows
        spread = sparse.csr_array((weights, (owner, row)))
        return sparse.csr_array(design.features.T @ spread.T)

    matrices = [[sums_by_bundle(design, power) for power in (1, 2)] for design in designs]
    totals = np.bincount(bundle[unit], mass)
    step = max(BATCH // max(seen, *(design.features.shape[1] for design in designs)), 1)
    values: list[list[Floats]] = [[] for _ in designs]
    for start in range(0, interval.replicates, step):
        shared = multipliers(bundle_shapes, min(step, interval.replicates - start), random)
        for design, (first, second), found in zip(designs, matrices, values, strict=True):
            prior = multipliers(design.prior_rows, len(shared), random)
            # The total is given, so that a count or a cost varies only as its share does.
            prior_totals = design.prior_rows * design.prior_weights
            scale = totals.sum() / (shared @ totals + prior @ prior_totals)
            draws = np.hstack([shared, prior]) * scale[:, None]
            if start == 0:
                draws = np.vstack([np.arange(draws.shape[1]) < seen, draws])
            found.append(design.evaluate((first @ draws.T).T, (second @ draws.T).T))
    return [np.concatenate(found, axis=-1) for found in values], float(shapes.sum())


def margins(
    rows: pl.DataFrame, make: MakeDesigns, interval: Interval
) -> tuple[Floats, Floats] | None:
    """How far below and above its estimate each metric's interval reaches; None without rows.

    With two designs, the metrics are the second's less the first's. The ends are relative, since
    a sample whose scores were merged does not give quite the estimate.
    """
    sample = _canonical(rows)
    if sample.is_empty() or ("used" in sample.columns and not sample["used"].any()):
        return None
    random = np.random.default_rng(interval.seed)
    values, units = _replicate_values(sample, make(sample, random), interval, random)
    with np.errstate(invalid="ignore"):
        replicates = values[0] if len(values) == 1 else values[1] - values[0]
        own = replicates[..., 0]
        low, high = percentiles(replicates[..., 1:], interval.tail)
        down, up = low - own, high - own
        if "cluster" in sample.columns or len(values) == 2:
            # A difference rests on the rows where two models disagree, which are few.
            factor = few_units_factor(
                units if "cluster" in sample.columns else max(units / 2, 2), interval
            )
            down, up = np.minimum(down, -1e-300) * factor, np.maximum(up, 1e-300) * factor
    infinite = np.isinf(own)
    return np.where(infinite, low, down), np.where(infinite, high, up)
