"""Verbs for charts and the report."""

from collections.abc import Iterable
from typing import Any

from polars_clfeval.display.report import Report
from polars_clfeval.inputs.columns import IntoColumn, IntoColumns
from polars_clfeval.inputs.labels import Label
from polars_clfeval.inputs.rows import Missing
from polars_clfeval.inputs.scores import IntoScores, IntoThreshold
from polars_clfeval.namespace.base import Frame, Verbs


class DisplayVerbs(Verbs[Frame]):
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
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
        ci: Any = 0.95,
        min_size: int = 10,
        title: str = "Classifier evaluation",
    ) -> Report:
        """One HTML page for a reviewer. It shows in a notebook, and has `save(path)`."""
        raise NotImplementedError("The report's sections are not written yet.")
