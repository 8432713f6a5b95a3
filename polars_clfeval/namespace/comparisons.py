"""Verbs that set models or groups against each other."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from polars_clfeval.analyses.compare import compare
from polars_clfeval.analyses.contrast import AUDIT_METRICS, contrast
from polars_clfeval.analyses.favorable import with_favorable
from polars_clfeval.analyses.gaps import fairness_gaps
from polars_clfeval.catalog.lookup import IntoMetrics
from polars_clfeval.catalog.metric import Average
from polars_clfeval.inference.interval import IntoInterval, as_interval
from polars_clfeval.inputs.columns import IntoColumn, IntoColumns
from polars_clfeval.inputs.labels import Label
from polars_clfeval.inputs.models import name_models
from polars_clfeval.inputs.rows import Missing
from polars_clfeval.inputs.scores import IntoScores, IntoThreshold
from polars_clfeval.namespace.base import Verbs


class ComparisonVerbs[Frame: (pl.DataFrame, pl.LazyFrame)](Verbs[Frame]):
    def compare(
        self,
        y_true: IntoColumn,
        y_pred: Iterable[IntoColumn] | Mapping[str, IntoColumn] | None = None,
        *,
        y_score: Iterable[IntoScores] | Mapping[str, IntoScores] | None = None,
        by: IntoColumns = None,
        metrics: IntoMetrics | None = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        average: Average | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        ci: IntoInterval = 0.95,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> Frame:
        """Models on the same rows: a row per metric and model after the first, the baseline.

        `difference` is the model's `value` less the `baseline`'s, with an interval and a p-value
        from the paired `test`. `p_adjusted` is Holm's, over the whole result. A row that is missing
        for one model is left out for all.

        Parameters
        ----------
        y_pred, y_score
            A list with a column per model, or a dict from each model's name to its column.

        Examples
        --------
        >>> log = ce.datasets.fraud_log(20_000)
        >>> result = log.clf.compare("y", y_score=["score", "score_b"], metrics="roc_auc")
        >>> result.select("model", "test", better=pl.col("difference_low") > 0).row(0)
        ('score_b', 'delong', True)
        """
        interval, models = as_interval(ci), name_models(y_pred, y_score)
        segments = self._segments(locals(), y_pred=None, y_score=None, models=models)
        return self._finish(compare(segments, metrics, average, zero_division, interval))

    def contrast(
        self,
        y_true: IntoColumn | None,
        y_pred: IntoColumn | None = None,
        *,
        across: IntoColumns,
        reference: Any = None,
        min_size: int = 1,
        y_score: IntoScores | None = None,
        by: IntoColumns = None,
        metrics: IntoMetrics | None = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        average: Average | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        ci: IntoInterval = 0.95,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> Frame:
        """Groups of different rows: a row per group and metric, against a reference group.

        `value`, and its `difference` from and `ratio` to the `reference` group's, have intervals.
        `p_adjusted` is Holm's, over the whole result. `ci=None` leaves out intervals and p-values.

        Parameters
        ----------
        across
            The columns whose combinations of values are the groups.
        reference
            A group's value; a tuple or dict of values for several columns; `(None,)` for the null
            group; or `ce.HIGHEST`. By default, each segment's largest group.
        min_size
            A group with fewer rows is still listed, but `ce.HIGHEST` passes over it.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1] * 5, "pred": [1, 0, 1, 1, 1], "arm": list("AABBB")})
        >>> result = df.clf.contrast("y", "pred", across="arm", reference="A", metrics="recall")
        >>> result.select("arm", "value", "difference", "ratio").rows()
        [('A', 0.5, 0.0, 1.0), ('B', 1.0, 0.5, 2.0)]
        """
        segments, interval = self._segments(locals()), as_interval(ci)
        return self._finish(
            contrast(segments, metrics, reference, min_size, average, zero_division, interval)
        )

    def fairness(
        self,
        y_true: IntoColumn | None,
        y_pred: IntoColumn | None = None,
        *,
        sensitive: IntoColumns,
        reference: Any = None,
        min_size: int = 1,
        favorable: Label | None = None,
        y_score: IntoScores | None = None,
        by: IntoColumns = None,
        metrics: IntoMetrics | None = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        average: Average | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        ci: IntoInterval = 0.95,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> Frame:
        """`contrast` for an audit: selection rate, recall, `fpr`, `fnr` and precision by default.

        The selection rate counts rows whose outcome is unknown, and with `y_true=None` it is the
        only metric.

        Parameters
        ----------
        sensitive
            The columns whose combinations of values are the groups.
        favorable
            The prediction that counts as selected; by default the positive one. It changes only
            the selection rate, except that a text label is also positive if no `pos_label` is.

        Examples
        --------
        >>> df = pl.DataFrame({"denied": [0, 0, 0, 1], "sex": list("ffmm")})
        >>> result = df.clf.fairness(None, "denied", sensitive="sex", favorable=0)
        >>> result.select("sex", "metric", "value", "ratio").rows()
        [('f', 'selection_rate', 1.0, 1.0), ('m', 'selection_rate', 0.5, 0.5)]
        """
        two_labels = with_favorable(favorable, pos_label, labels, threshold)
        segments = self._segments(
            locals(), pos_label=two_labels.pos_label, labels=two_labels.labels
        )
        if metrics is None:
            metrics = AUDIT_METRICS if y_true is not None else "selection_rate"
        plan = contrast(
            segments,
            metrics,
            reference,
            min_size,
            average,
            zero_division,
            as_interval(ci),
            negatives_selected=two_labels.negatives_selected,
        )
        return self._finish(plan)

    def fairness_gaps(
        self,
        y_true: IntoColumn | None,
        y_pred: IntoColumn | None = None,
        *,
        sensitive: IntoColumns,
        min_size: int = 1,
        favorable: Label | None = None,
        y_score: IntoColumn | None = None,
        by: IntoColumns = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        ci: IntoInterval = 0.95,
        missing: Missing = "skip",
    ) -> Frame:
        """A row per segment: the gap between the highest and the lowest group, by four criteria.

        `demographic_parity` (selection rate), `equal_opportunity` (recall), `equalized_odds` (the
        worse of recall and `fpr`) and `predictive_parity` (precision) each have a `_difference` and
        a `_ratio`, with intervals. With `y_true=None` there is only the first. A gap is over the
        groups where its rate is defined, and `unmeasured` names the others.

        Parameters
        ----------
        min_size
            Groups with fewer predictions are left out, and named in `unmeasured`.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 0, 0, 0], "pred": [1, 0, 0, 0], "g": list("aabb")})
        >>> gaps = df.clf.fairness_gaps("y", "pred", sensitive="g")
        >>> gaps.select("equal_opportunity_difference", "unmeasured").row(0)
        (None, ['b'])
        """
        two_labels = with_favorable(favorable, pos_label, None, threshold)
        segments = self._segments(
            locals(), pos_label=two_labels.pos_label, labels=two_labels.labels
        )
        flipped = two_labels.negatives_selected
        return self._finish(
            fairness_gaps(segments, min_size, as_interval(ci), negatives_selected=flipped)
        )
