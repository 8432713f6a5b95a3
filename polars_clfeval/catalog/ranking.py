"""Metrics of the order of the scores.

Most are a mean over the positives, of where each one stands on the ROC curve.
"""

import polars as pl

from polars_clfeval.catalog.define import from_curve, with_parameters
from polars_clfeval.catalog.kinds import RankMetric
from polars_clfeval.catalog.metric import SIGNED, UNBOUNDED
from polars_clfeval.counts.lists import increments
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.errors import ClfError, require_number, require_whole

# A rate that equals its bound meets it, whatever rounding did to either.
_SLACK = 1 + 1e-12


def _precision(c: Curve) -> pl.Expr:
    return c.tp / (c.tp + c.fp)


def _share_before(start: pl.Expr, end: pl.Expr, point: pl.Expr | float) -> pl.Expr:
    """How much of each tie lies before a point, along a measure that runs from start to end."""
    return ((point - start) / (end - start)).clip(0, 1)


@from_curve(better="higher")
def roc_auc(c: Curve) -> pl.Expr:
    """The area under the ROC curve: the chance that a positive outranks a negative, ties half.

    Undefined when either class is absent.
    """
    return 1 - c.mean(c.fp + c.fp_above) / (2 * c.negatives)


@from_curve(better="higher")
def average_precision(c: Curve) -> pl.Expr:
    """The mean over positives of the precision at their score, with no interpolation.

    Undefined without positives.
    """
    return c.mean(_precision(c))


@from_curve(better="higher")
def break_even(c: Curve) -> pl.Expr:
    """Precision where it equals recall; inside a tie, its expected value.

    Undefined without positives.
    """
    return c.mean(_share_before(c.tp_above + c.fp_above, c.tp + c.fp, c.positives))


@from_curve(better="higher", bounds=SIGNED)
def gini(c: Curve) -> pl.Expr:
    """The Gini coefficient, or Somers' D: `2 roc_auc - 1`.

    Undefined when either class is absent.
    """
    return 2 * roc_auc.of_curve(c) - 1


@from_curve(better="higher", optimistic=True)
def ks(c: Curve) -> pl.Expr:
    """The Kolmogorov-Smirnov statistic: the largest `|tpr - fpr|` at any threshold.

    Undefined when either class is absent.
    """
    lead = (c.tp * c.negatives - c.fp * c.positives).max()
    lag = (c.fp_above * c.positives - c.tp_above * c.negatives).max()
    return pl.max_horizontal(lead, lag) / (c.positives * c.negatives)


@from_curve(better="lower")
def eer(c: Curve) -> pl.Expr:
    """Equal error rate: `fpr` where it equals `fnr`, on the straight line between points.

    Undefined when either class is absent.
    """
    start = c.tp_above * c.negatives + c.fp_above * c.positives
    end = c.tp * c.negatives + c.fp * c.positives
    return 1 - c.mean(_share_before(start, end, c.positives * c.negatives))


@with_parameters(max_fpr=0.2)
def partial_auc(max_fpr: float) -> RankMetric:
    """The area under the ROC curve up to `max_fpr`, scaled so that chance is 0.5 (McClish).

    Undefined when either class is absent.
    """
    require_number("max_fpr", max_fpr, 1e-12, 1)

    def standardised(c: Curve) -> pl.Expr:
        limit = max_fpr * c.negatives
        start, end = c.fp_above.clip(upper_bound=limit), c.fp.clip(upper_bound=limit)
        inside_tie = ((end - start) ** 2 / (2 * (c.fp - c.fp_above))).fill_nan(0)
        area, chance = c.mean(limit - end + inside_tie) / c.negatives, max_fpr**2 / 2
        return (1 + (area - chance) / (max_fpr - chance)) / 2

    return from_curve(better="higher")(standardised)


@with_parameters(fpr=0.2)
def recall_at(*, fpr: float | None = None, precision: float | None = None) -> RankMetric:
    """The best recall of a real threshold with at most this `fpr`, or at least this `precision`.

    Undefined when a class that it needs is absent, or no threshold reaches the precision.
    """
    if fpr is not None and precision is None:
        require_number("fpr", fpr, 0, 1)

        def within_fpr(c: Curve) -> pl.Expr:
            found = (c.tp * (c.fp <= fpr * _SLACK * c.negatives)).max()
            return pl.when(c.negatives > 0).then(found / c.positives)

        return from_curve(better="higher")(within_fpr)
    if precision is not None and fpr is None:
        require_number("precision", precision, 0, 1)
        return from_curve(better="higher")(
            lambda c: c.tp.filter(_precision(c) * _SLACK >= precision).max() / c.positives
        )
    raise ClfError("recall_at takes one bound: fpr= or precision=.")


@with_parameters(recall=0.8)
def precision_at(*, recall: float | None = None, k: int | None = None) -> RankMetric:
    """The best precision of a real threshold with at least this `recall`; or, with `k`, the
    precision of the lowest threshold that flags at most `k` rows.

    Undefined without positives; with `k`, when more than `k` rows share the top score.
    """
    if recall is not None and k is None:
        require_number("recall", recall, 0, 1)
        return from_curve(better="higher")(
            lambda c: (
                _precision(c).filter((c.tp * _SLACK >= recall * c.positives) & (c.tp > 0)).max()
            )
        )
    if k is not None and recall is None:
        require_whole("k", k, 1)
        return from_curve(better="higher", needs={"every_score"})(
            lambda c: _precision(c).filter(c.rows <= k).last()
        )
    raise ClfError("precision_at takes one bound: recall= or k=.")


def _delong_variance(c: Curve) -> pl.Expr:
    """The variance of the mean placement of the positives, plus that of the negatives."""
    auc, squared = roc_auc.of_curve(c), c.squared
    of_positive = 1 - (c.fp + c.fp_above) / (2 * c.negatives) - auc
    positives = squared.sum(of_positive**2) / (c.positives**2 - squared.positives)

    # The negatives tied with an entry, then those between it and the entry above, then the rest.
    above, through = c.tp_above / c.positives - auc, c.tp / c.positives - auc
    tied = (squared.fp - squared.fp_above) * ((above + through) / 2) ** 2
    between = (squared.fp_above - squared.fp.shift(1, fill_value=0.0)).clip(0) * above**2
    rest = (squared.negatives - squared.fp.last()) * (1 - auc) ** 2
    is_new = increments(c.tp + c.fp) > 0
    negatives = ((tied + between).filter(is_new).sum() + rest) / (
        c.negatives**2 - squared.negatives
    )

    several = (c.positives**2 > squared.positives * _SLACK) & (
        c.negatives**2 > squared.negatives * _SLACK
    )
    return pl.when(several).then(positives + negatives)


@from_curve(bounds=UNBOUNDED, needs={"squared"})
def roc_auc_se(c: Curve) -> pl.Expr:
    """DeLong's standard error of `roc_auc`, exact on ties.

    Undefined with fewer than two rows of either class.
    """
    return _delong_variance(c).sqrt()


@from_curve(bounds=(0.0, 0.5))
def roc_auc_tie_bound(c: Curve) -> pl.Expr:
    """How far `roc_auc` could move if tied scores were told apart: half the share of tied pairs.

    Undefined when either class is absent.
    """
    return c.mean(c.fp - c.fp_above) / (2 * c.negatives)
