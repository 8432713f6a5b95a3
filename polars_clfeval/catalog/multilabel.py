"""Metrics for lists of labels. The cells here count one row's labels."""

import polars as pl

from polars_clfeval.catalog.define import from_label_sets
from polars_clfeval.counts.cells import Cells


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
