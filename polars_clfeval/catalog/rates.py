"""Rates: each is one part of the rows as a share of that part and a rest."""

from polars_clfeval.catalog.define import share_of_cells, share_of_classes
from polars_clfeval.catalog.kinds import Share
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.matrix import Classes


@share_of_classes(better="higher")
def accuracy(classes: Classes) -> Share:
    """The share of predictions that are right: `(tp + tn) / n`.

    Undefined without rows.
    """
    return Share(classes.sum(lambda c: c.tp), rest=classes.sum(lambda c: c.fn))


@share_of_classes(better="lower")
def error_rate(classes: Classes) -> Share:
    """The share of predictions that are wrong: `(fp + fn) / n`.

    Undefined without rows.
    """
    return Share(classes.sum(lambda c: c.fn), rest=classes.sum(lambda c: c.tp))


@share_of_cells(better="higher", fillable=True, zero_in_average=True)
def precision(c: Cells) -> Share:
    """The share of positive predictions that are right: `tp / (tp + fp)`.

    Undefined when nothing is predicted positive.
    """
    return Share(c.tp, rest=c.fp)


@share_of_cells(better="higher", fillable=True, zero_in_average=True)
def recall(c: Cells) -> Share:
    """The share of positives that are found: `tp / (tp + fn)`.

    Undefined without positives.
    """
    return Share(c.tp, rest=c.fn)


@share_of_cells(better="higher")
def specificity(c: Cells) -> Share:
    """The share of negatives that are cleared: `tn / (tn + fp)`.

    Undefined without negatives.
    """
    return Share(c.tn, rest=c.fp)


@share_of_cells(better="higher")
def npv(c: Cells) -> Share:
    """The share of negative predictions that are right: `tn / (tn + fn)`.

    Undefined when nothing is predicted negative.
    """
    return Share(c.tn, rest=c.fn)


@share_of_cells(better="lower")
def fpr(c: Cells) -> Share:
    """False positive rate: `fp / (fp + tn)`.

    Undefined without negatives.
    """
    return Share(c.fp, rest=c.tn)


@share_of_cells(better="lower")
def fnr(c: Cells) -> Share:
    """False negative rate: `fn / (fn + tp)`.

    Undefined without positives.
    """
    return Share(c.fn, rest=c.tp)


@share_of_cells(better="lower")
def fdr(c: Cells) -> Share:
    """False discovery rate: `fp / (fp + tp)`.

    Undefined when nothing is predicted positive.
    """
    return Share(c.fp, rest=c.tp)


@share_of_cells(better="lower")
def false_omission_rate(c: Cells) -> Share:
    """The share of negative predictions that are wrong: `fn / (fn + tn)`.

    Undefined when nothing is predicted negative.
    """
    return Share(c.fn, rest=c.tn)


@share_of_cells()
def prevalence(c: Cells) -> Share:
    """The share of rows that are positive: `(tp + fn) / n`.

    Undefined without rows.
    """
    return Share(c.positives, rest=c.negatives)


@share_of_cells(needs={"selection"})
def selection_rate(c: Cells) -> Share:
    """The share of predictions that are positive, rows with no truth included.

    Undefined without predictions.
    """
    return Share(c.selected, rest=c.passed)


ppv = precision.alias("ppv")
sensitivity = recall.alias("sensitivity")
tpr = recall.alias("tpr")
tnr = specificity.alias("tnr")
