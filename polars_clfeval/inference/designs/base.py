"""What a design is, and the tools that several share.

A sample is one segment's distinct rows, in a fixed order, with their `mass` and `squared` mass.
Its rows add up to a metric's counts, so that replicates are a matrix product.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.draws import Floats, Integers
from polars_clfeval.inference.samples import (
    counted_rows,
    is_plain,
    label_columns,
    pair_sample,
    reads_selection,
    row_sample,
    side_by_side,
)

type Matrix = Floats | sparse.csr_array
type Sums = Callable[[int], Floats]
"""The features' sums of weights to the power 1 or 2, with a row per replicate."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Row `rows[i]` adds its weight to column `columns[i]`. Imagined rows follow the sample's."""

    rows: Integers
    columns: Integers
    width: int
    prior_rows: Floats
    prior_weights: Floats
    """How many rows each imagined row counts for, and the weight of one of them."""
    evaluate: Callable[[Sums], Floats]
    """An array with a row per metric, and the replicates along its last axis."""
    features: Matrix | None = None
    """A row per feature, of what each column adds to it. By default, the columns themselves."""


class Design[M: Metric](ABC):
    """Resamples one model's metrics. A plan holds it, so it keeps no reference to the data."""

    def __init__(self, metrics: Sequence[M], counts: Counts) -> None:
        self.metrics, self.labels = metrics, counts.rows.as_labels().labels

    @staticmethod
    def apart(metric: Metric) -> object:
        """Metrics share a sample only where this is equal."""
        return metric.needs & {"every_score", "selection"}

    @abstractmethod
    def columns(self, counts: Counts) -> dict[str, pl.Expr]:
        """What it reads of each row."""

    def sample(self, models: Sequence[Counts]) -> pl.Expr:
        """A list of rows per segment, with the columns of each of these models."""
        columns = side_by_side(map(self.columns, models))
        where = counted_rows(models[0], self.metrics)
        return row_sample(models[0], columns, where, of_scores=self.metrics[0].reads_scores)

    @abstractmethod
    def layout(self, sample: pl.DataFrame, random: np.random.Generator) -> Layout | None:
        """None if the metrics have no value on this sample or any replicate."""


type AnyDesign = Design[Any]


class LabelDesign[M: Metric](Design[M]):
    """Reads the labels, or lists of labels, `true` and `pred`."""

    def columns(self, counts: Counts) -> dict[str, pl.Expr]:
        return label_columns(counts) | {"used": counts.rows.used}

    def sample(self, models: Sequence[Counts]) -> pl.Expr:
        if is_plain(models) and not reads_selection(self.metrics):
            return pair_sample(models[0])
        return super().sample(models)


def typical_weights(sample: pl.DataFrame, rows: Any, classes: Any, size: int) -> Floats:
    """For each class the typical weight of its `rows`, or of all rows if it has none."""
    mass, squared = (sample[name].to_numpy() for name in ("mass", "squared"))
    own, own_squared = (np.bincount(classes, sums[rows], size) for sums in (mass, squared))
    typical = np.full(size, squared.sum() / mass.sum())
    np.divide(own_squared, own, out=typical, where=own > 0)
    return typical


def places(values: pl.Series) -> Integers:
    """Each value's place among the distinct ones, in ascending order. Nulls come last."""
    ranks = values.rank("dense")
    ranks = ranks.fill_null(ranks.n_unique()) if ranks.has_nulls() else ranks
    return np.asarray(ranks.to_numpy(), np.int64) - 1


def distinct(rows: pl.DataFrame) -> tuple[pl.DataFrame, Integers]:
    """The distinct rows in order, and which of them each row is."""
    place = places(rows.to_struct())
    return rows[np.unique(place, return_index=True)[1]], place


def blocks(mass: Floats, most: int) -> Integers:
    """Merges ordered masses into at most this many runs, which are finest at the two ends."""
    if len(mass) <= most:
        return np.arange(len(mass))
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    logit = np.log(np.maximum(middle, 1e-300) / np.maximum(1 - middle, 1e-17))
    progress = (middle + (logit - logit[0]) / (logit[-1] - logit[0])) / 2
    run = np.minimum(progress * most, most - 1).astype(np.int64)
    return np.cumsum(np.diff(run, prepend=run[0]) > 0)
