"""Verbs for predicted labels."""

from collections.abc import Iterable

import polars as pl

from polars_clfeval.analyses.confusion import Normalize, confusion, confusion_matrix
from polars_clfeval.analyses.metrics import metrics as metrics_of
from polars_clfeval.analyses.per_class import per_class
from polars_clfeval.catalog.lookup import IntoMetrics
from polars_clfeval.catalog.metric import Average
from polars_clfeval.inference.interval import IntoInterval, as_interval
from polars_clfeval.inputs.columns import IntoColumn, IntoColumns
from polars_clfeval.inputs.labels import Label
from polars_clfeval.inputs.rows import Missing
from polars_clfeval.inputs.scores import IntoScores, IntoThreshold
from polars_clfeval.namespace.base import Verbs


class LabelVerbs[Frame: (pl.DataFrame, pl.LazyFrame)](Verbs[Frame]):
    def metrics(
        self,
        y_true: IntoColumn | None,
        y_pred: IntoColumn | None = None,
        *,
        y_score: IntoScores | None = None,
        by: IntoColumns = None,
        metrics: IntoMetrics | None = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        average: Average | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        ci: IntoInterval = None,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> Frame:
        """Metrics for each segment, between `n` and `n_missing`.

        The other verbs' arguments mean what they mean here.

        Parameters
        ----------
        y_true, y_pred
            The true and the predicted label: a column name or an expression.
        y_score
            The score of the positive class. Or class scores: `{label: column}`, or an Array or
            List column with `labels`. Adds `roc_auc` and `average_precision` to the defaults.
        by
            Names, expressions or selectors. Each combination of their values is a segment.
        metrics
            Replaces the default metrics: names, metrics such as `ce.fbeta(2)`, or expressions
            over `tp`, `fp`, `fn` and `tn`.
        threshold
            Predict positive where `y_score >= threshold`. A number, or an expression.
        pos_label
            The positive one of two labels. Without it, that is True or 1.
        labels
            Every class, in order. Makes the labels multiclass.
        average
            How rates are averaged over classes: `"macro"`, `"micro"`, `"weighted"` or, for lists
            of labels, `"samples"`. Multiclass labels default to `"macro"`.
        sample_weight
            The importance of each row.
        count
            How many identical rows each row stands for.
        ci
            A level such as 0.95, or a `ce.Interval`. Adds `<metric>_low` and `<metric>_high`.
        missing
            `"skip"` leaves out and counts rows with a null or NaN; `"raise"` refuses them.
        zero_division
            A number in place of an undefined precision, recall, F-score, Jaccard index or MCC.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 1, 0, 1], "pred": [1, 0, 0, 1], "g": list("aaab")})
        >>> df.clf.metrics("y", "pred", by="g", metrics=["recall", "specificity"])
        shape: (2, 5)
        ┌─────┬─────┬────────┬─────────────┬───────────┐
        │ g   ┆ n   ┆ recall ┆ specificity ┆ n_missing │
        │ --- ┆ --- ┆ ---    ┆ ---         ┆ ---       │
        │ str ┆ i64 ┆ f64    ┆ f64         ┆ i64       │
        ╞═════╪═════╪════════╪═════════════╪═══════════╡
        │ a   ┆ 3   ┆ 0.5    ┆ 1.0         ┆ 0         │
        │ b   ┆ 1   ┆ 1.0    ┆ null        ┆ 0         │
        └─────┴─────┴────────┴─────────────┴───────────┘
        """
        return self._finish(
            metrics_of(self._segments(locals()), metrics, average, zero_division, as_interval(ci))
        )

    def confusion(
        self,
        y_true: IntoColumn,
        y_pred: IntoColumn | None = None,
        *,
        y_score: IntoScores | None = None,
        by: IntoColumns = None,
        normalize: Normalize = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> Frame:
        """A row per pair of labels: `y_true`, `y_pred`, `count`.

        Only pairs that occur are listed, unless the labels are Boolean or declared (up to 1,000
        of them). With `threshold`, both labels are Boolean: positive or not.

        Parameters
        ----------
        normalize
            Adds `share`: of the `"true"` label's rows, of the `"pred"` label's, or of `"all"`.

        Examples
        --------
        >>> df = pl.DataFrame({"y": ["cat", "cat", "dog"], "pred": ["cat", "dog", "dog"]})
        >>> df.clf.confusion("y", "pred", normalize="true").rows()
        [('cat', 'cat', 1, 0.5), ('cat', 'dog', 1, 0.5), ('dog', 'dog', 1, 1.0)]
        """
        return self._finish(confusion(self._segments(locals()), normalize))

    def confusion_matrix(
        self,
        y_true: IntoColumn,
        y_pred: IntoColumn | None = None,
        *,
        y_score: IntoScores | None = None,
        by: IntoColumns = None,
        normalize: Normalize = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> pl.DataFrame:
        """`confusion` for reading: a row per true label and a column per predicted one.

        Its columns depend on the data, so it is always a DataFrame.

        Examples
        --------
        >>> df = pl.DataFrame({"y": ["cat", "cat", "dog"], "pred": ["cat", "dog", "dog"]})
        >>> df.clf.confusion_matrix("y", "pred")
        shape: (2, 3)
        ┌────────┬─────┬─────┐
        │ y_true ┆ cat ┆ dog │
        │ ---    ┆ --- ┆ --- │
        │ str    ┆ i64 ┆ i64 │
        ╞════════╪═════╪═════╡
        │ cat    ┆ 1   ┆ 1   │
        │ dog    ┆ 0   ┆ 1   │
        └────────┴─────┴─────┘
        """
        return confusion_matrix(self._segments(locals()), normalize)

    def per_class(
        self,
        y_true: IntoColumn,
        y_pred: IntoColumn | None = None,
        *,
        y_score: IntoScores | None = None,
        by: IntoColumns = None,
        metrics: IntoMetrics | None = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        ci: IntoInterval = None,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> Frame:
        """A row per label, against the rest: `label`, `support`, the four cells, and metrics.

        The default metrics are precision, recall, specificity and F1, and with class scores
        `roc_auc` and `average_precision`.

        Examples
        --------
        >>> df = pl.DataFrame({"y": ["cat", "cat", "dog"], "pred": ["cat", "dog", "dog"]})
        >>> df.clf.per_class("y", "pred").select("label", "support", "recall").rows()
        [('cat', 2, 0.5), ('dog', 1, 1.0)]
        """
        return self._finish(
            per_class(self._segments(locals()), metrics, zero_division, as_interval(ci))
        )
