"""Metrics that read scores as probabilities."""

import math
import sys
from collections.abc import Callable
from typing import Literal

import polars as pl

from polars_clfeval.catalog.define import described, mean_of_rows, with_parameters
from polars_clfeval.catalog.kinds import CalibrationMetric, MeanMetric, ScoreMetric
from polars_clfeval.catalog.metric import UNBOUNDED
from polars_clfeval.counts.bins import Binning, Bins, Strategy
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import require_choice

_EPSILON = sys.float_info.epsilon


def _probability_of_truth(counts: Counts) -> pl.Expr:
    counts.check_probabilities()
    rows = counts.rows
    if rows.class_scores is not None:
        return rows.true_score
    score = rows.require_score().number()
    return pl.when(rows.actual).then(score).otherwise(1 - score)


@mean_of_rows(better="lower", bounds=UNBOUNDED)
def log_loss(counts: Counts) -> pl.Expr:
    """The mean of `-ln p`, with `p` the probability of the true class, kept 2.2e-16 from 0 and 1.

    Undefined without rows.
    """
    return -_probability_of_truth(counts).clip(_EPSILON, 1 - _EPSILON).log()


@mean_of_rows(better="lower", bounds=(0.0, 2.0))
def brier(counts: Counts) -> pl.Expr:
    """The mean of `(y - score)²`, at most 1. For three or more class scores, its sum over classes.

    Undefined without rows.
    """
    own, scores = _probability_of_truth(counts), counts.rows.class_scores
    if scores is None:
        return (1 - own) ** 2
    total = scores.vector.list.eval(pl.element() * pl.element()).list.sum() - 2 * own + 1
    return total / 2 if len(scores.labels) == 2 else total


def _skill(loss: MeanMetric, baseline: Callable[[pl.Expr], pl.Expr], name: str) -> ScoreMetric:
    """`baseline` gives a class's part in the loss of always forecasting the classes' shares."""

    def skill(counts: Counts) -> pl.Expr:
        rows, scores = counts.rows, counts.rows.class_scores
        if scores is None:
            classes = pl.list(counts.mass(own & rows.used) for own in (rows.actual, ~rows.actual))
        else:
            classes = counts.of_each_class(lambda one: one.support)
        parts = classes.list.eval(pl.element() / pl.element().sum())
        chance = parts.list.eval(baseline(pl.element()).fill_nan(0)).list.sum()
        chance /= 2 if loss is brier and (scores is None or len(scores.labels) == 2) else 1
        several = classes.list.eval(pl.element() > 0).list.sum() > 1
        return pl.when(several).then(1 - loss.value(counts) / chance)

    doc = (
        f"The share of `{loss.name}` saved over always forecasting the classes' shares."
        "\n\nUndefined when the truth has only one class."
    )
    return ScoreMetric(
        key=name,
        name=name,
        doc=doc,
        better="higher",
        bounds=(-math.inf, 1.0),
        formula=skill,
        of_class_scores=skill,
    )


d2_log_loss = _skill(log_loss, lambda share: -share * share.log(), "d2_log_loss")
d2_brier = _skill(brier, lambda share: share * (1 - share), "d2_brier")


@with_parameters(bins=5, strategy="quantile", norm="l2")
def calibration_error(
    bins: int = 10, strategy: Strategy = "uniform", norm: Literal["l1", "l2", "max"] = "l1"
) -> CalibrationMetric:
    """The gap between a bin's mean score and its observed rate: the mean over rows (`l1`), the root
    mean square (`l2`) or the largest (`max`). For class scores, that of the top label.

    Undefined without rows.
    """
    binning = Binning(bins, strategy)
    require_choice("norm", norm, ("l1", "l2", "max"))

    def error(counts: Counts) -> pl.Expr:
        b = Bins()
        gap, power = (b.observed_rate - b.mean_score).abs(), 2 if norm == "l2" else 1
        mean = ((b.mass * gap**power).sum() / b.mass.sum()) ** (1 / power)
        return counts.bins(binning).list.agg(gap.max() if norm == "max" else mean)

    traits = {
        "better": "lower",
        "optimistic": True,
        "needs": {"every_score"} if strategy == "quantile" else (),
    }
    return CalibrationMetric(
        formula=error, of_class_scores=error, binning=binning, norm=norm, **described(error, traits)
    )


ece = calibration_error().redefined(
    "ece",
    """Expected calibration error: `calibration_error` with 10 uniform bins and the `l1` norm.

Undefined without rows.""",
)
