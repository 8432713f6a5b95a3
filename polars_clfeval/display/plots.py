"""`clf.plot`: the charts' signatures and documentation. Altair loads when one is drawn."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from polars_clfeval.analyses.confusion import Normalize
from polars_clfeval.catalog.lookup import IntoMetrics
from polars_clfeval.catalog.metric import Average
from polars_clfeval.counts.bins import Strategy
from polars_clfeval.display.calls import Call
from polars_clfeval.display.extra import require_plot_extra
from polars_clfeval.inference.interval import Interval, IntoInterval
from polars_clfeval.inputs.columns import IntoColumn, IntoColumns
from polars_clfeval.inputs.labels import Label
from polars_clfeval.inputs.rows import Missing
from polars_clfeval.inputs.scores import IntoScores, IntoThreshold

if TYPE_CHECKING:
    from polars_clfeval.display.figures import Chart

type Predictions = IntoColumn | Sequence[IntoColumn]
type Scores = IntoScores | Sequence[IntoScores]
type Facet = Literal["segment", "model"] | None


class Plots:
    """Altair charts of the verbs' results. Arguments mean what they mean in the verbs.

    A list in `y_pred` or `y_score` draws several models. A chart holds at most 4,000 points, and
    its subtitle says what it left out.

    Examples
    --------
    >>> df = ce.datasets.fraud_log(1000)
    >>> df.clf.plot.roc("y", "score").save("roc.svg")
    """

    def __init__(self, call: Call) -> None:
        self._base = call

    def _call(self, arguments: Mapping[str, Any]) -> Call:
        require_plot_extra("altair")
        return self._base.given(arguments)

    def confusion(
        self,
        y_true: IntoColumn,
        y_pred: Predictions | None = None,
        *,
        y_score: Scores | None = None,
        by: IntoColumns = None,
        normalize: Normalize = "true",
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> Chart:
        """A heat map of the 20 largest classes, with a panel per segment and model.

        Parameters
        ----------
        normalize
            Shade each cell by its share of the `"true"` label, the `"pred"` label or `"all"`
            rows; with None, by its count.

        Examples
        --------
        >>> ce.datasets.fraud_log(1000).clf.plot.confusion("y", "pred", by="channel")
        alt.ConcatChart(...)
        """
        call = self._call(locals())
        from polars_clfeval.display.matrix import confusion

        return confusion(call)[0].chart()

    def roc(
        self,
        y_true: IntoColumn,
        y_score: Scores,
        *,
        by: IntoColumns = None,
        facet: Facet = None,
        log_fpr: bool = False,
        ci: IntoInterval = 0.95,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> Chart:
        """A ROC curve per segment, model and class, with its AUC in the legend.

        Parameters
        ----------
        facet
            What gets a panel of its own instead of a colour. By default segments do, where models
            or classes need the colours.
        log_fpr
            Put the false positive rate on a logarithmic axis.

        Examples
        --------
        >>> ce.datasets.fraud_log(1000).clf.plot.roc("y", ["score", "score_b"], log_fpr=True)
        alt.LayerChart(...)
        """
        call = self._call(locals())
        from polars_clfeval.display.curves import roc

        return roc(call)[0].chart()

    def pr(
        self,
        y_true: IntoColumn,
        y_score: Scores,
        *,
        by: IntoColumns = None,
        facet: Facet = None,
        ci: IntoInterval = 0.95,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> Chart:
        """Precision against recall as steps, with average precision in the legend. See `roc`.

        Examples
        --------
        >>> ce.datasets.fraud_log(1000).clf.plot.pr("y", "score", by="channel")
        alt.LayerChart(...)
        """
        call = self._call(locals())
        from polars_clfeval.display.curves import pr

        return pr(call).chart()

    def sweep(
        self,
        y_true: IntoColumn,
        y_score: Predictions,
        *,
        by: IntoColumns = None,
        metrics: IntoMetrics | None = None,
        thresholds: Iterable[float] | None = None,
        ci: IntoInterval = 0.95,
        pos_label: Label | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> Chart:
        """Metrics against the threshold, with a panel per segment and model.

        Parameters
        ----------
        metrics
            By default precision, recall and F1.
        thresholds
            By default about a hundred round numbers across the scores.

        Examples
        --------
        >>> ce.datasets.fraud_log(1000).clf.plot.sweep("y", "score")
        alt.LayerChart(...)
        """
        call = self._call(locals())
        from polars_clfeval.display.thresholds import sweep

        return sweep(call).chart()

    def calibration(
        self,
        y_true: IntoColumn,
        y_score: Scores,
        *,
        by: IntoColumns = None,
        facet: Facet = None,
        bins: int = 10,
        strategy: Strategy = "uniform",
        ci: IntoInterval = 0.95,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> Chart:
        """The observed rate against the mean score of each bin, with the Brier score. See `roc`.

        Examples
        --------
        >>> ce.datasets.fraud_log(1000).clf.plot.calibration("y", "score", bins=5)
        alt.LayerChart(...)
        """
        call = self._call(locals())
        from polars_clfeval.display.curves import calibration

        return calibration(call).chart()

    def metrics(
        self,
        y_true: IntoColumn | None,
        y_pred: Predictions | None = None,
        *,
        y_score: Scores | None = None,
        by: IntoColumns = None,
        time: IntoColumn | None = None,
        every: str = "1d",
        metrics: IntoMetrics | None = None,
        ci: IntoInterval = 0.95,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        average: Average | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> Chart:
        """A panel per metric: dots with whiskers over segments, or lines with bands over time.

        Parameters
        ----------
        time, every
            A Date or Datetime column, and the length of its periods, such as `"1h"` or `"1w"`.
            A Date or Datetime in `by` is a time axis too.
        metrics
            By default precision, recall and F1, and with scores `roc_auc`.

        Examples
        --------
        >>> ce.datasets.fraud_log(1000).clf.plot.metrics("y", "pred", time="ts", every="1w")
        alt.ConcatChart(...)
        """
        call = self._call(locals())
        from polars_clfeval.display import cohorts

        return cohorts.metrics(call if time is None else call.in_periods()).chart()

    def fairness(
        self,
        y_true: IntoColumn | None,
        y_pred: IntoColumn | None = None,
        *,
        sensitive: IntoColumns,
        y_score: IntoScores | None = None,
        by: IntoColumns = None,
        metrics: IntoMetrics | None = None,
        reference: Any = None,
        favorable: Label | None = None,
        ci: float | Interval = 0.95,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        average: Average | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> Chart:
        """Each group's metrics against the reference group's. Significant gaps stand out.

        Examples
        --------
        >>> ce.datasets.fraud_log(1000).clf.plot.fairness("y", "pred", sensitive="age_band")
        alt.ConcatChart(...)
        """
        call = self._call(locals())
        from polars_clfeval.display.cohorts import fairness

        return fairness(call)[0].chart()
