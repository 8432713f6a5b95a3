"""Metrics for lists of labels. The cells and the curve here count one row's labels."""

import math
from itertools import accumulate

import polars as pl

from polars_clfeval.catalog.define import (
    from_label_sets,
    from_ranked_labels,
    mean_of_rows,
    with_parameters,
)
from polars_clfeval.catalog.kinds import ScoreMetric
from polars_clfeval.catalog.metric import UNBOUNDED
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import require_whole


@from_label_sets(better="higher", all_or_nothing=True)
def subset_accuracy(row: Cells) -> pl.Expr:
    """The share of rows whose predicted set of labels is exactly the true one.

    Undefined without rows.
    """
    return (row.fp + row.fn == 0).cast(pl.Float64)


@from_label_sets(better="lower")
def hamming_loss(row: Cells) -> pl.Expr:
    """The share of wrong decisions, over all rows and all labels: those declared, or else seen.

    Undefined without rows or labels.
    """
    return (row.fp + row.fn) / row.total


@mean_of_rows(binary=False, takes_lists=True, better="lower", bounds=UNBOUNDED)
def coverage_error(counts: Counts) -> pl.Expr:
    """How many of a row's best-scored labels it takes, on average, to include all its true ones.

    Undefined without rows.
    """
    return counts.rows.classes_to_cover_truth.cast(pl.Float64)


def _worth(places: pl.Expr, labels: int, k: int | None) -> pl.Expr:
    """What the first so many places are worth together. Those after the `k`th add nothing."""
    each = (1 / math.log2(place + 1) for place in range(1, min(labels, k or labels) + 1))
    together = pl.Series(accumulate(each, initial=0.0))
    return pl.lit(together).gather(places.clip(upper_bound=len(together) - 1).cast(pl.Int64))


def _gain(row: Curve, labels: int, k: int | None) -> pl.Expr:
    above, through = row.tp_above + row.fp_above, row.tp + row.fp
    return row.sum((_worth(through, labels, k) - _worth(above, labels, k)) / (through - above))


@with_parameters(k=2)
def dcg(k: int | None = None) -> ScoreMetric:
    """Discounted cumulative gain: the mean over rows of the sum of `1 / log2(1 + place)` over the
    true labels among the `k` best scored. Tied labels share their places.

    Undefined without rows.
    """
    require_whole("k", 1 if k is None else k, 1)
    return from_ranked_labels(better="higher", bounds=UNBOUNDED)(
        lambda row, labels: _gain(row, labels, k)
    )


@with_parameters(k=2)
def ndcg(k: int | None = None) -> ScoreMetric:
    """As `dcg`, with each row's gain as a share of the most that it could be.

    Undefined without a row that has a true label.
    """
    require_whole("k", 1 if k is None else k, 1)
    return from_ranked_labels(better="higher")(
        lambda row, labels: _gain(row, labels, k) / _worth(row.tp, labels, k).last()
    )
