"""Metrics that set the scores of the classes against each other."""

import polars as pl

from polars_clfeval.catalog.define import mean_of_rows, with_parameters
from polars_clfeval.catalog.kinds import MeanMetric, ScoreMetric, weighted_mean
from polars_clfeval.catalog.metric import UNBOUNDED
from polars_clfeval.catalog.ranking import roc_auc
from polars_clfeval.counts.pooled import each_against_each
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import require_whole


def _pairwise_auc(name: str, doc: str, *, by_prevalence: bool) -> ScoreMetric:
    return ScoreMetric(
        key=name,
        name=name,
        doc=f"{doc}\n\nUndefined with fewer than two classes in the truth.",
        better="higher",
        of_class_scores=lambda counts: weighted_mean(
            each_against_each(counts, roc_auc.of_curve, by_prevalence=by_prevalence)
        ),
    )


roc_auc_ovo = _pairwise_auc(
    "roc_auc_ovo",
    "Hand and Till's AUC: the mean of `roc_auc` over all ordered pairs of classes in the truth.",
    by_prevalence=False,
)
roc_auc_ovo_weighted = _pairwise_auc(
    "roc_auc_ovo_weighted",
    "As `roc_auc_ovo`, with each pair of classes weighted by its rows.",
    by_prevalence=True,
)


@mean_of_rows(better="lower", bounds=UNBOUNDED)
def hinge_loss(counts: Counts) -> pl.Expr:
    """The mean of `max(0, 1 - margin)`. The margin is the true class's score less the best other
    one; or a single score, negated for a negative row.

    Undefined without rows.
    """
    rows = counts.rows
    if rows.class_scores is None:
        counts.check_binary()
        score = rows.require_score().number()
        margin = pl.when(rows.actual).then(score).otherwise(-score)
    else:
        top = rows.class_scores.vector.list.sort(descending=True).list
        first, second = (top.get(place, null_on_oob=True) for place in (0, 1))
        margin = rows.true_score - pl.when(rows.true_score == first).then(second).otherwise(first)
    return (1 - margin).clip(0)


@with_parameters(k=2)
def top_k_accuracy(k: int) -> MeanMetric:
    """The share of rows whose true class is among the `k` best scored. Of tied classes the later
    one ranks higher, as in scikit-learn.

    Undefined without rows.
    """
    require_whole("k", k, 1)
    return mean_of_rows(binary=False, better="higher", all_or_nothing=True)(
        lambda counts: (counts.rows.classes_above_truth < k).cast(pl.Float64)
    )
