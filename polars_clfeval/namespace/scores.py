"""Verbs for scores."""

from collections.abc import Iterable

import polars as pl

from polars_clfeval.analyses.best_threshold import best_threshold
from polars_clfeval.analyses.calibration import calibration
from polars_clfeval.analyses.curves import pr_curve, roc_curve
from polars_clfeval.analyses.dominance import CurveName, dominance
from polars_clfeval.analyses.sweep import sweep
from polars_clfeval.catalog.lookup import IntoMetric, IntoMetrics
from polars_clfeval.counts.bins import Binning, Strategy
from polars_clfeval.inference.interval import IntoInterval, as_interval
from polars_clfeval.inputs.columns import IntoColumn, IntoColumns
from polars_clfeval.inputs.labels import Label
from polars_clfeval.inputs.models import name_models
from polars_clfeval.inputs.rows import Missing
from polars_clfeval.inputs.scores import IntoScores
from polars_clfeval.namespace.base import Verbs


class ScoreVerbs[Frame: (pl.DataFrame, pl.LazyFrame)](Verbs[Frame]):
    def sweep(
        self,
        y_true: IntoColumn,
        y_score: IntoColumn,
        *,
        by: IntoColumns = None,
        metrics: IntoMetrics | None = None,
        thresholds: Iterable[float] | None = None,
        pos_label: Label | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        ci: IntoInterval = None,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> Frame:
        """A row per threshold, highest first: `threshold`, the four cells, and metrics of them.

        The default metrics are precision, recall, specificity and F1.

        Parameters
        ----------
        thresholds
            The thresholds to try. Without it, every distinct score, which takes a sort.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 0, 1], "score": [0.9, 0.6, 0.4]})
        >>> df.clf.sweep("y", "score").select("threshold", "tp", "fp", "recall").rows()
        [(0.9, 1, 0, 0.5), (0.6, 1, 1, 0.5), (0.4, 2, 1, 1.0)]
        """
        return self._finish(
            sweep(self._segments(locals()), metrics, thresholds, zero_division, as_interval(ci))
        )

    def best_threshold(
        self,
        y_true: IntoColumn,
        y_score: IntoColumn,
        *,
        by: IntoColumns = None,
        maximize: IntoMetric | None = None,
        minimize: IntoMetric | None = None,
        subject_to: pl.Expr | Iterable[pl.Expr] | None = None,
        metrics: IntoMetrics | None = None,
        thresholds: Iterable[float] | None = None,
        pos_label: Label | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> Frame:
        """The best row of each segment's `sweep`. Of equals, that with the highest threshold.

        Parameters
        ----------
        maximize, minimize
            The goal: a metric of the four cells, or an expression over them. Give one.
        subject_to
            Conditions on `threshold`, the cells or metrics of them. A segment where no threshold
            meets them gets a row of nulls.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "score": [0.9, 0.6, 0.4, 0.1]})
        >>> cost = (5 * pl.col("fn") + pl.col("fp")).alias("cost")
        >>> df.clf.best_threshold("y", "score", minimize=cost).select("threshold", "cost").row(0)
        (0.4, 1.0)
        """
        segments = self._segments(locals())
        return self._finish(
            best_threshold(
                segments, maximize, minimize, subject_to, metrics, thresholds, zero_division
            )
        )

    def roc_curve(
        self,
        y_true: IntoColumn,
        y_score: IntoScores,
        *,
        by: IntoColumns = None,
        max_points: int | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> Frame:
        """The origin and a point per distinct score: `threshold`, `fpr`, `tpr`.

        Class scores give a curve per class, with a `label` column.

        Parameters
        ----------
        max_points
            Keep at most this many real points of each curve, both ends included.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 0, 1], "score": [0.9, 0.6, 0.6]})
        >>> df.clf.roc_curve("y", "score").rows()
        [(inf, 0.0, 0.0), (0.9, 0.0, 0.5), (0.6, 1.0, 1.0)]
        """
        return self._finish(roc_curve(self._segments(locals()), max_points))

    def pr_curve(
        self,
        y_true: IntoColumn,
        y_score: IntoScores,
        *,
        by: IntoColumns = None,
        max_points: int | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> Frame:
        """A point per distinct score, and no other: `threshold`, `recall`, `precision`.

        It takes class scores and `max_points` as `roc_curve` does.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "score": [0.9, 0.6, 0.6, 0.6]})
        >>> df.clf.pr_curve("y", "score").rows()
        [(0.9, 0.5, 1.0), (0.6, 1.0, 0.5)]
        """
        return self._finish(pr_curve(self._segments(locals()), max_points))

    def dominance(
        self,
        y_true: IntoColumn,
        a: IntoColumn,
        b: IntoColumn,
        *,
        curve: CurveName = "roc",
        by: IntoColumns = None,
        pos_label: Label | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> Frame:
        """Which of two scores has a curve that is nowhere lower, and somewhere higher.

        `dominant` is that score's name, `"equal"` or `"neither"`; null where the curve is
        undefined. Rows that lack either score are left out of both curves.

        Parameters
        ----------
        curve
            `"roc"`, with straight lines between points, or `"pr"`, as steps.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 1, 0], "old": [0.9, 0.2, 0.5], "new": [0.8, 0.7, 0.1]})
        >>> df.clf.dominance("y", "old", "new").item()
        'new'
        """
        segments = self._segments(locals(), models=name_models(None, [a, b]))
        return self._finish(dominance(segments, curve))

    def calibration(
        self,
        y_true: IntoColumn,
        y_score: IntoScores,
        *,
        by: IntoColumns = None,
        bins: int = 10,
        strategy: Strategy = "uniform",
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        ci: IntoInterval = None,
        missing: Missing = "skip",
    ) -> Frame:
        """A row per bin: `bin_low`, `bin_high`, `n`, `mean_score`, `observed_rate`.

        Bins are closed on the right, and the first on the left too. For class scores, the score
        is the highest one and the event is that its class is the true one.

        Parameters
        ----------
        bins
            How many, up to 10,000.
        strategy
            `"uniform"` bins are equally wide, and all listed. `"quantile"` bins hold about equal
            numbers of rows, end at real scores, and are fewer where scores tie.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "score": [0.0, 0.5, 0.25, 1.0]})
        >>> df.clf.calibration("y", "score", bins=2).rows()
        [(0.0, 0.5, 3, 0.25, 0.333...), (0.5, 1.0, 1, 1.0, 1.0)]
        """
        return self._finish(
            calibration(self._segments(locals()), Binning(bins, strategy), as_interval(ci))
        )
