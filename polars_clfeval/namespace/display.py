"""Verbs for charts and the report."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from polars_clfeval.catalog.metric import Average
from polars_clfeval.display.calls import Call
from polars_clfeval.display.extra import require_plot_extra
from polars_clfeval.display.plots import Plots
from polars_clfeval.display.report import Report
from polars_clfeval.inference.interval import IntoInterval
from polars_clfeval.inputs.columns import IntoColumn, IntoColumns
from polars_clfeval.inputs.labels import Label
from polars_clfeval.inputs.rows import Missing
from polars_clfeval.inputs.scores import IntoScores, IntoThreshold
from polars_clfeval.namespace.base import Verbs


class DisplayVerbs[Frame: (pl.DataFrame, pl.LazyFrame)](Verbs[Frame]):
    @property
    def plot(self) -> Plots:
        """Charts: `confusion`, `roc`, `pr`, `sweep`, `calibration`, `metrics` and `fairness`.

        Examples
        --------
        >>> ce.datasets.fraud_log(1000).clf.plot.roc("y", "score", by="channel")
        alt.LayerChart(...)
        """
        return Plots(Call(self, self._source))

    def report(
        self,
        y_true: IntoColumn,
        y_pred: IntoColumn | None = None,
        *,
        y_score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        by: IntoColumns = None,
        sensitive: IntoColumns = None,
        reference: Any = None,
        favorable: Label | None = None,
        over: IntoColumns = None,
        time: IntoColumn | None = None,
        every: str = "1d",
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        average: Average | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
        ci: IntoInterval = 0.95,
        min_size: int = 20,
        title: str = "Classifier evaluation",
    ) -> Report:
        """One HTML page for a reviewer. It shows in a notebook, and has `save(path)`.

        The page works offline, and holds counts and rates but no rows. Its sections follow from
        the arguments given.

        Parameters
        ----------
        by
            Cohorts to list. All other sections cover the rows as a whole.
        sensitive, reference, favorable
            The groups to audit, as in `fairness`.
        over
            Columns to search for weak slices. By default, those of `by`.
        time, every
            A Date or Datetime column, and the length of its periods, such as `"1h"` or `"1w"`.
        min_size
            No cohort, group, slice, period or bin of fewer rows is shown or named.

        Examples
        --------
        >>> df = ce.datasets.fraud_log(1000)
        >>> df.clf.report("y", y_score="score", threshold=0.3, by="channel").save("report.html")
        """
        call = Call(self, self._source).given(locals())
        require_plot_extra("altair", "jinja2", "vl_convert")
        from polars_clfeval.display.page import report

        return report(call)
