"""Any metric as a loss per row, which can be summed over slices, and as its own value.

A proportion or a mean has such a loss by nature. For other metrics it is the row's influence: how
far one more row like it would worsen the metric. Every number here comes from `metrics`.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.analyses.slice_kinds import evaluate, label_kinds, score_kinds
from polars_clfeval.catalog.kinds import MeanMetric, RankMetric, ScoreMetric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.catalog.ranking import roc_auc
from polars_clfeval.counts.slice_sums import Codes, Floats, Terms
from polars_clfeval.inference.slice_tests import SliceTest, normal_tail
from polars_clfeval.inputs.rows import Inputs, Rows


class Reading:
    """The columns that a metric needs, under fixed names, and the inputs that name them."""

    def __init__(self, segments: Segments, metric: Metric) -> None:
        rows = segments.rows if metric.reads_scores else segments.rows.as_labels()
        self.metric = metric
        self.counted = rows.decided if "selection" in metric.needs else rows.used
        self.columns: dict[str, pl.Expr] = {}
        if rows.truth is not None:
            truth = rows.truth.expr
            self.columns["y_true"] = (
                truth if self.counted is rows.used else pl.when(rows.used).then(truth)
            )
        self.inputs = Inputs(
            None if rows.truth is None else "y_true",
            pos_label=rows.labels.pos_label,
            labels=rows.labels.declared,
        )
        self.n_views = 0
        if metric.reads_scores:
            self._read_scores(rows)
        elif metric.key in ("accuracy", "error_rate") and not rows.pos_label_given:
            # Only agreement matters, which makes two kinds of row however many classes there are.
            true, pred = map(rows.labels.canonical, (rows.require_truth(), rows.require_pred()))
            self.columns = {"y_true": true.is_not_null(), "y_pred": true == pred}
            self.inputs = Inputs("y_true", "y_pred")
        else:
            self.columns["y_pred"] = rows.require_pred().expr
            self.inputs = replace(self.inputs, y_pred="y_pred")
        if isinstance(metric, MeanMetric) and self.is_mean:
            self.columns["term"] = segments.count().per_row(metric.term)
        if rows.weights.weight is not None:
            self.columns["sample_weight"] = rows.weights.weight.number()
        if rows.weights.size is not None:
            self.columns["count"] = rows.weights.size

    @property
    def is_share(self) -> bool:
        return self.metric.average is None and getattr(self.metric, "share", None) is not None

    @property
    def is_mean(self) -> bool:
        """Whether the metric is a mean over some of the rows, and so needs no influence."""
        is_mean = isinstance(self.metric, MeanMetric) and self.metric.average is None
        return is_mean or self.is_share or self.metric.all_or_nothing

    def _read_scores(self, rows: Rows) -> None:
        """Influence is measured on binary views of class scores."""
        views, scores = [rows], rows.class_scores
        if scores is None:
            self.columns["y_score"] = rows.require_score().expr
            self.inputs = replace(self.inputs, y_score="y_score")
        else:
            names = {label: f"y_score{i}" for i, label in enumerate(scores.labels)}
            self.columns |= {name: scores.column(i).expr for i, name in enumerate(names.values())}
            self.inputs = replace(self.inputs, y_score=names)
            of_top_label = self.metric.average is None and self.metric.averageable
            views = (
                [rows.top_label()]
                if of_top_label
                else list(map(rows.against_rest, range(len(names))))
            )
        for view in () if self.is_mean else views:
            self.columns[f"actual{self.n_views}"] = view.actual
            self.columns[f"score{self.n_views}"] = view.require_score().number()
            self.n_views += 1


class Losses:
    """The rows that a metric counts, in memory."""

    def __init__(self, reading: Reading, frame: pl.DataFrame) -> None:
        self._reading, self._metric = reading, reading.metric
        self._frame = frame = frame.select(list(reading.columns))
        self._sign = 1 if self._metric.better == "lower" else -1
        counts, weights = (
            frame.get_column(name, default=None) for name in ("count", "sample_weight")
        )
        self._count = None if counts is None else counts.cast(pl.Float64).to_numpy()
        self._weight = None if weights is None else (weights / weights.max()).to_numpy()
        self.test = SliceTest(weights is not None, reading.is_share or self._metric.all_or_nothing)
        if isinstance(self._metric, ScoreMetric):
            binary = replace(self._metric, average=None) if self._metric.averageable else roc_auc
            self._views = [
                score_kinds(binary, frame[f"actual{i}"], frame[f"score{i}"], counts)
                for i in range(reading.n_views)
            ]
        else:
            labels = frame.select(name for name in ("y_true", "y_pred") if name in frame.schema)
            self._views = [label_kinds(self._metric, reading.inputs, labels)]

    def terms(self) -> Terms:
        """What each row adds to the sums that the test reads."""
        kinds = self._views[0].codes if len(self._views) == 1 else None
        if "term" in self._frame.schema:
            loss = self._frame["term"].to_numpy()
        elif self._reading.is_mean:
            loss = self._views[0].alone["value"].to_numpy()
        else:
            loss = self._influence()
        loss = loss if self._sign == 1 else 1 - loss if self.test.proportion else -loss
        # A selection rate reads rows without a truth, which `n` leaves out.
        size = np.ones(1)
        if "selection" in self._metric.needs:
            size = self._views[0].alone["n"].to_numpy()
        size, count = np.broadcast_to(size, loss.shape), self._count
        if kinds is not None and (count is not None or self._weight is not None):
            loss, size, kinds = loss[kinds], size[kinds], None
        count = np.ones(1) if count is None else count
        return Terms(self.test.terms(loss, self._weight, size * count, count), kinds)

    def _masses(self, rows: slice) -> list[Floats | None]:
        """Each row's count, weight and squared weight; None for ones."""
        count = None if self._count is None else self._count[rows]
        if self._weight is None:
            return [count] * 3
        mass = self._weight[rows] * (1 if count is None else count)
        return [count, mass, mass * self._weight[rows]]

    def _histogram(self, cells: Codes, size: int, rows: slice = slice(None)) -> list[Floats]:
        """Those three masses, summed by cell."""
        masses = self._masses(rows)
        if self._weight is None:
            return [np.bincount(cells, masses[0], size).astype(float)] * 3
        return [np.bincount(cells, mass, size).astype(float) for mass in masses]

    def _influence(self) -> Floats:
        """That of each kind of row; or with several views, that of each row on their average."""
        histograms = [self._histogram(view.codes, view.table.height) for view in self._views]
        found = [view.influence(*sums) for view, sums in zip(self._views, histograms, strict=True)]
        if len(found) == 1:
            return found[0]
        support = np.array([mass[1::2].sum() for _, mass, _ in histograms])
        shares = support if self._metric.average == "weighted" else support > 0
        parts = zip(found, self._views, shares / (shares.sum() or 1), strict=True)
        return np.asarray(sum(own[view.codes] * share for own, view, share in parts))

    def variance(self) -> float:
        """That of the metric on these rows, by the delta method."""
        squares, weights = self._influence() ** 2, self._masses(slice(None))[2]
        if len(self._views) == 1:
            weights = self._histogram(self._views[0].codes, len(squares))[2]
        return float(squares.sum() if weights is None else squares @ weights)

    def _by_kind(self, rows: slice, inside: NDArray[np.bool_]) -> Floats:
        """The metric of the rest and of the slice: exact for labels, and near for scores."""
        [view] = self._views
        size = view.table.height
        cells = view.codes[rows] + inside * np.int32(size)
        counts, masses, _ = (
            sums.reshape(2, size) for sums in self._histogram(cells, 2 * size, rows)
        )
        return view.values(np.arange(size), counts, masses)

    def compare(self, rows: slice, inside: NDArray[np.bool_]) -> tuple[float, float, float] | None:
        """A slice's value, that of the rest of these rows, and a p-value; None if it is no worse.

        Influence describes the metric only near the whole's value, so a slice that it singles out
        must also differ in the metric itself. A mean needs no such test, and its p-value is 0.
        """

        def is_worse(rest: float, value: float) -> bool:
            return bool(self._sign * (value - rest) > 0)

        frame = self._frame[rows]
        if not self._metric.reads_scores:
            rest, value = self._by_kind(rows, inside)
        else:
            # Where cohorts' scores differ widely many slices fail, and bins show it without a sort.
            binned = isinstance(self._metric, RankMetric) and len(self._views) == 1
            if binned and not is_worse(*self._by_kind(rows, inside)):
                return None
            sides = evaluate(self._metric, self._reading.inputs, frame.with_columns(part=inside))
            rest, value = sides["value"].to_numpy()
        if not is_worse(rest, value):
            return None
        if self._reading.is_mean:
            return value, rest, 0.0
        variance = sum(
            Losses(self._reading, frame.filter(side)).variance() for side in (inside, ~inside)
        )
        return value, rest, float(normal_tail(self._sign * (value - rest), np.sqrt(variance)))
