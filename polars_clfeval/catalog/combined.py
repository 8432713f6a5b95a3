"""Metrics that combine several rates."""

import polars as pl

from polars_clfeval.catalog.define import from_cells, from_classes, share_of_cells, with_parameters
from polars_clfeval.catalog.kinds import CellMetric, Share
from polars_clfeval.catalog.metric import SIGNED, UNBOUNDED
from polars_clfeval.catalog.rates import fnr, fpr, recall, specificity
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.matrix import Classes
from polars_clfeval.errors import require_number


def determinant(c: Cells) -> pl.Expr:
    """Zero where predictions are independent of the truth."""
    return c.tp * c.tn - c.fp * c.fn


def _f_score(c: Cells, beta: float) -> pl.Expr:
    weighted_tp = (1 + beta**2) * c.tp
    return weighted_tp / (weighted_tp + beta**2 * c.fn + c.fp)


@from_cells(better="higher", fillable=True)
def f1(c: Cells) -> pl.Expr:
    """The harmonic mean of precision and recall: `2 tp / (2 tp + fp + fn)`.

    Undefined when no row is positive or predicted positive.
    """
    return _f_score(c, 1)


@with_parameters(beta=2)
def fbeta(beta: float) -> CellMetric:
    """F-score with recall `beta` times as important: `(1 + β²) tp / ((1 + β²) tp + β² fn + fp)`.

    Undefined when no row is positive or predicted positive.
    """
    require_number("beta", beta, 1e-6, 1e6)
    return from_cells(better="higher", fillable=True)(lambda c: _f_score(c, beta))


@share_of_cells(better="higher", fillable=True)
def jaccard(c: Cells) -> Share:
    """Intersection over union of true and predicted positives: `tp / (tp + fp + fn)`.

    Undefined when no row is positive or predicted positive.
    """
    return Share(c.tp, rest=c.fp + c.fn)


@from_classes(better="higher", numbers_are_binary=True)
def balanced_accuracy(classes: Classes) -> pl.Expr:
    """The mean recall of the classes in the truth; for two, `(recall + specificity) / 2`.

    Undefined for binary labels when either class is absent.
    """
    return classes.mean(recall.formula)


@from_classes(better="higher", bounds=SIGNED, fillable=True)
def mcc(classes: Classes) -> pl.Expr:
    """Matthews' correlation: `(tp tn - fp fn) / √((tp + fp)(tp + fn)(tn + fp)(tn + fn))`.

    Undefined when truth or prediction has only one class.
    """
    true_spread = classes.sum(lambda c: c.positives * c.negatives)
    predicted_spread = classes.sum(lambda c: c.flagged * (c.fn + c.tn))
    return classes.sum(determinant) / (true_spread * predicted_spread).sqrt()


@from_cells(better="higher", bounds=SIGNED)
def youden_j(c: Cells) -> pl.Expr:
    """Informedness: `recall + specificity - 1`.

    Undefined when either class is absent.
    """
    return determinant(c) / (c.positives * c.negatives)


@from_cells(better="higher", bounds=SIGNED)
def markedness(c: Cells) -> pl.Expr:
    """How much a prediction tells: `precision + npv - 1`.

    Undefined when all predictions are the same.
    """
    return determinant(c) / (c.flagged * (c.fn + c.tn))


@from_cells(better="higher")
def g_mean(c: Cells) -> pl.Expr:
    """The geometric mean `√(recall · specificity)`.

    Undefined when either class is absent.
    """
    return (recall.formula(c) * specificity.formula(c)).sqrt()


@from_cells(better="higher", bounds=UNBOUNDED)
def lift(c: Cells) -> pl.Expr:
    """How many times better than picking at random: `precision / prevalence`.

    Undefined without positives, or when nothing is predicted positive.
    """
    return c.tp * c.total / (c.flagged * c.positives)


@from_cells(better="higher", bounds=UNBOUNDED)
def lr_positive(c: Cells) -> pl.Expr:
    """Positive likelihood ratio: `recall / fpr`. Infinite when only `fpr` is 0.

    Undefined when either class is absent, or nothing is predicted positive.
    """
    return c.tp * c.negatives / (c.fp * c.positives)


@from_cells(better="lower", bounds=UNBOUNDED)
def lr_negative(c: Cells) -> pl.Expr:
    """Negative likelihood ratio: `fnr / specificity`. Infinite when only specificity is 0.

    Undefined when either class is absent, or nothing is predicted negative.
    """
    return c.fn * c.negatives / (c.tn * c.positives)


@from_cells(better="higher", bounds=UNBOUNDED)
def diagnostic_odds_ratio(c: Cells) -> pl.Expr:
    """The odds ratio `tp tn / (fp fn)`. Infinite when only the divisor is 0.

    Undefined when both products are 0.
    """
    return c.tp * c.tn / (c.fp * c.fn)


@from_classes(optimistic=True)
def majority_accuracy(classes: Classes) -> pl.Expr:
    """The accuracy of always predicting the commonest true class: the baseline to beat.

    Undefined without rows.
    """
    return classes.max(lambda c: c.positives) / classes.total


@with_parameters(prevalence=0.1)
def ppv_at(prevalence: float) -> CellMetric:
    """Precision where the prevalence is `p`: `p recall / (p recall + (1 - p) fpr)`.

    Undefined when either class is absent, or nothing is predicted positive.
    """
    require_number("prevalence", prevalence, 0, 1, strict=True)
    return from_cells(better="higher")(
        lambda c: Share(prevalence * recall.formula(c), (1 - prevalence) * fpr.formula(c)).value
    )


@with_parameters(prevalence=0.1)
def npv_at(prevalence: float) -> CellMetric:
    """NPV where the prevalence is `p`: `(1 - p) specificity / ((1 - p) specificity + p fnr)`.

    Undefined when either class is absent, or nothing is predicted negative.
    """
    require_number("prevalence", prevalence, 0, 1, strict=True)
    return from_cells(better="higher")(
        lambda c: (
            Share((1 - prevalence) * specificity.formula(c), prevalence * fnr.formula(c)).value
        )
    )
