"""Resamples one segment at a time: its pairs of labels, runs of scores, or clusters of rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np
import polars as pl
from scipy import sparse

from polars_clfeval.inference.designs.base import AnyDesign, Layout, Matrix, places
from polars_clfeval.inference.draws import (
    BATCH,
    Floats,
    Integers,
    bundled,
    effective_rows,
    few_units_factor,
    multipliers,
    percentiles,
)
from polars_clfeval.inference.interval import Interval
from polars_clfeval.inference.samples import of_model

MakeLayouts = Callable[[np.random.Generator], Sequence[Layout | None]]

_SUMS = ("mass", "squared")
# A dense product is this many times quicker per number than a sparse one.
_DENSE_GAIN = 20
# But on fewer numbers than this its threads only take the cores from Polars.
_DENSE_FROM = 50_000


def canonical(samples: pl.Series) -> tuple[pl.DataFrame, Iterator[slice]]:
    """Every segment's distinct rows, in an order that the order and grouping of the input cannot
    affect; and where each segment's lie."""
    rows = samples.to_frame("row").lazy().with_row_index("segment")
    rows = rows.explode("row", empty_as_null=False).unnest("row")
    keys = [name for name in rows.collect_schema() if name not in _SUMS]
    rows = rows.group_by(keys).agg(pl.col(_SUMS).cast(pl.Float64).sum()).filter(pl.col("mass") > 0)
    found = rows.sort(keys).collect(engine="in-memory").rechunk()
    starts = np.searchsorted(found["segment"].to_numpy(), np.arange(len(samples) + 1))
    return found.drop("segment"), (slice(*ends) for ends in pairwise(starts.tolist()))


class _Bundles:
    """The features of a layout, summed over the rows that share a random weight."""

    def __init__(self, sample: pl.DataFrame, layout: Layout, bundle: Integers, seen: int) -> None:
        self._sample, self._layout = sample, layout
        self._owner = np.concatenate([bundle, seen + np.arange(len(layout.prior_rows))])
        self._shape = (layout.width, seen + len(layout.prior_rows))
        self._matrices: dict[int, Matrix] = {}

    def _matrix(self, power: int) -> Matrix:
        layout, size = self._layout, self._shape[0] * self._shape[1]
        prior = layout.prior_rows * layout.prior_weights**power
        weights = np.concatenate([self._sample[_SUMS[power - 1]].to_numpy(), prior])[layout.rows]
        owner = self._owner[layout.rows]
        matrix: Matrix
        if len(weights) >= _DENSE_FROM and size <= min(_DENSE_GAIN * len(weights), 8 * BATCH):
            cells = np.bincount(layout.columns * self._shape[1] + owner, weights, size)
            matrix = cells.reshape(self._shape).astype(float, copy=False)
        else:
            matrix = sparse.csr_array((weights, (layout.columns, owner)), shape=self._shape)
        return matrix if layout.features is None else layout.features @ matrix

    def sums(self, draws: Floats, power: int) -> Floats:
        if power not in self._matrices:
            self._matrices[power] = self._matrix(power)
        return np.ascontiguousarray((self._matrices[power] @ draws).T)


def _replicate_values(
    sample: pl.DataFrame, layouts: Sequence[Layout], interval: Interval, random: np.random.Generator
) -> tuple[list[Floats], float]:
    """Each layout's metrics: on the sample, then on each replicate. And the effective number of
    independent units: clusters, or else rows."""
    mass, squared = (sample[name].to_numpy() for name in _SUMS)
    if "cluster" in sample.columns:
        unit = places(sample["cluster"])
        shapes = np.ones(unit.max() + 1)
    else:
        unit, shapes = np.arange(len(mass)), effective_rows(mass, squared)
    bundle, bundle_shapes = bundled(shapes, random)
    bundle, seen = bundle[unit], len(bundle_shapes)
    totals = np.bincount(bundle, mass)
    summed = [_Bundles(sample, layout, bundle, seen) for layout in layouts]
    widths = (one.width if one.features is None else one.features.shape[0] for one in layouts)
    step = max(BATCH // max(seen, *widths), 1)
    values: list[list[Floats]] = [[] for _ in layouts]
    for start in range(0, interval.replicates, step):
        shared = multipliers(bundle_shapes, min(step, interval.replicates - start), random)
        for layout, bundles, found in zip(layouts, summed, values, strict=True):
            prior = multipliers(layout.prior_rows, shared.shape[1], random)
            draws = np.vstack([shared, prior])
            # The total is given, so that a count or a cost varies only as its share does.
            masses = np.concatenate([totals, layout.prior_rows * layout.prior_weights])
            draws *= totals.sum() / np.einsum("u,ur->r", masses, draws)
            if start == 0:
                draws = np.column_stack([np.arange(len(draws)) < seen, draws])
            found.append(layout.evaluate(cache(partial(bundles.sums, draws))))
    return [np.concatenate(found, axis=-1) for found in values], float(shapes.sum())


def margins(sample: pl.DataFrame, make: MakeLayouts, interval: Interval) -> Floats | None:
    """How far below and above its estimate each metric's interval reaches; None without rows.

    With two layouts, the metrics are the second's less the first's. The ends are relative, since
    a sample whose scores were merged does not give quite the estimate.
    """
    if sample.is_empty() or ("used" in sample.columns and not sample["used"].any()):
        return None
    random = np.random.default_rng(interval.seed)
    made = make(random)
    layouts = [layout for layout in made if layout is not None]
    if len(layouts) < len(made):
        return None
    values, units = _replicate_values(sample, layouts, interval, random)
    with np.errstate(invalid="ignore"):
        replicates = values[0] if len(values) == 1 else values[1] - values[0]
        own = replicates[..., 0]
        ends = percentiles(replicates[..., 1:], interval.tail)
        down, up = ends - own
        if "cluster" in sample.columns or len(values) == 2:
            # A difference rests on the rows where two models disagree, which are few.
            factor = few_units_factor(
                units if "cluster" in sample.columns else max(units / 2, 2), interval
            )
            down, up = np.minimum(down, -1e-300) * factor, np.maximum(up, 1e-300) * factor
    return np.where(np.isinf(own), ends, [down, up])


def segment_margins(
    samples: pl.Series, designs: Sequence[AnyDesign], interval: Interval
) -> pl.Series:
    """For each segment an array of the metrics' lower margins, then their upper ones."""
    rows, segments = canonical(samples)
    models = [of_model(rows, index) for index in range(len(designs))]
    found = np.full((len(samples), 2 * len(designs[0].metrics)), np.nan)
    # Small segments often have the very same counts.
    hashes, first_with = rows.hash_rows().to_numpy(), dict[bytes, int]()

    def resample(own: slice) -> Floats | None:
        parts = [model[own] for model in models]

        def make(random: np.random.Generator) -> list[Layout | None]:
            return [one.layout(part, random) for one, part in zip(designs, parts, strict=True)]

        return margins(parts[0], make, interval)

    for index, own in enumerate(segments):
        if (first := first_with.setdefault(hashes[own].tobytes(), index)) < index:
            found[index] = found[first]
        elif (ends := resample(own)) is not None:
            found[index] = ends.ravel()
    return pl.Series(found)
