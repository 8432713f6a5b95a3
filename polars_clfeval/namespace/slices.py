"""Verbs that search slices of the data."""

from collections.abc import Iterable

import polars as pl

from polars_clfeval.analyses.metrics import metrics as metrics_of
from polars_clfeval.analyses.slices import Slices
from polars_clfeval.catalog.lookup import IntoMetric, IntoMetrics
from polars_clfeval.catalog.metric import Average, Direction
from polars_clfeval.inference.interval import IntoInterval, as_interval
from polars_clfeval.inputs.columns import IntoColumn, IntoColumns
from polars_clfeval.inputs.labels import Label
from polars_clfeval.inputs.rows import Missing
from polars_clfeval.inputs.scores import IntoScores, IntoThreshold
from polars_clfeval.namespace.base import Verbs


class SliceVerbs[Frame: (pl.DataFrame, pl.LazyFrame)](Verbs[Frame]):
    def slices(
        self,
        y_true: IntoColumn | None,
        y_pred: IntoColumn | None = None,
        *,
        over: IntoColumns,
        depth: int = 2,
        min_size: int = 0,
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
        """`metrics` for the whole and for every combination of values of a few columns.

        The data is scanned once. A row starts with `slice`, which is for reading, and the lists
        `columns` and `values`, which say exactly what the slice fixes. The whole fixes nothing; a
        null in `values` is the rows whose value is null.

        Parameters
        ----------
        over
            Names, expressions or selectors. Each distinct value is a slice, so pass numbers and
            times through `bin_intervals` or `dt.truncate`.
        depth
            The most columns that one slice fixes.
        min_size
            Leaves out slices whose `n` is smaller.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 1, 1], "pred": [1, 0, 0], "os": ["ios", "ios", None]})
        >>> df.clf.slices("y", "pred", over="os").select("slice", "values", "fn").rows()
        [('all', [], 2), ('os = ios', ['ios'], 1), ('os is null', [None], 1)]
        """
        segments = Slices(*self._read(locals()), depth, min_size)
        return self._finish(metrics_of(segments, metrics, average, zero_division, as_interval(ci)))

    def weak_slices(
        self,
        y_true: IntoColumn | None,
        y_pred: IntoColumn | None = None,
        *,
        over: IntoColumns,
        metric: IntoMetric | None = None,
        depth: int = 2,
        min_size: int = 30,
        alpha: float = 0.05,
        bins: int = 5,
        limit: int = 20,
        better: Direction = None,
        y_score: IntoScores | None = None,
        by: IntoColumns = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        average: Average | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
    ) -> pl.DataFrame:
        """The slices that are significantly worse than the rest of their segment, worst first.

        A row has `slice`, `columns` and `values` as in `slices`, then `n`, the metric's `value`,
        that of the `rest`, their `difference` and `p_adjusted`. Slices that the reported ones
        explain are left out. The search needs the data, so the result is always a DataFrame.

        Parameters
        ----------
        over
            Names, expressions or selectors. Floats, decimals and times with more than 32 values
            are cut into ranges. Integers are categories.
        metric
            By default `error_rate`; `roc_auc` if there are only scores, and `subset_accuracy` for
            lists of labels.
        depth
            The most columns that one slice fixes.
        min_size
            Slices whose `n` is smaller are not tested.
        alpha
            The false discovery rate: the share of reported slices that may be expected to be
            chance, allowing for every slice tested in every segment.
        bins
            How many ranges, of about equal numbers of rows, a continuous column is cut into.
        limit
            The most slices to report for a segment. Those with the strongest evidence are kept.
        better
            `"higher"` or `"lower"`, for a metric with no direction of its own.

        Examples
        --------
        >>> log = ce.datasets.fraud_log()
        >>> weak = log.clf.weak_slices("y", "pred", over=["country", "channel", "age_band"])
        >>> weak.select("slice", "n", pl.col("value", "rest").round(3)).rows()
        [('country = BR & channel = app', 5002, 0.088, 0.053)]
        """
        # It needs NumPy and SciPy, which are slow to import.
        from polars_clfeval.analyses.slice_search import Search
        from polars_clfeval.analyses.weak_slices import choose_metric, weak_slices

        segments = self._segments(locals())
        chosen = choose_metric(segments.rows, metric, better, average)
        search = Search(depth, min_size, alpha, bins, limit)
        return weak_slices(segments, chosen, average, search)
