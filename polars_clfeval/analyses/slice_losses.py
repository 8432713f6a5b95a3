"""Any metric as a loss per row, which can be summed over slices, and as its own value.

A proportion or a mean has such a loss by nature. For other metrics it is the row's influence: how
far one more row like it would worsen the metric. Every number here comes from `metrics`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_clfeval.analyses.metrics import metrics
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.analyses.slice_levels import Ranges, Values, quantiles
from polars_clfeval.catalog.kinds import MeanMetric, ScoreMetric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.catalog.ranking import roc_auc
from polars_clfeval.counts.slice_sums import Codes, Floats, Terms
from polars_clfeval.inference.slice_tests import SliceTest, normal_tail
from polars_clfeval.inputs.rows import Inputs, Rows
from polars_clfeval.inputs.sources import Source

# Influence is measured on scores in this many quantile bins of each class.
_SCORE_BINS = 32
# Measuring each kind of row costs their number squared. Past this, like kinds are measured together.
_MAX_KINDS = 1_000


def _evaluate(metric: Metric, inputs: Inputs, frame: pl.DataFrame) -> pl.DataFrame:
    """`n` and `value` for each `part` of the frame."""
    given = {name: name for name in ("sample_weight", "count") if name in frame.schema}
    source = Source(frame.lazy(), frame)
    segments = Segments(source, replace(inputs, by="part", **given))  # type: ignore[arg-type]
    return source.collect(metrics(segments, [metric.alias("value")]))


@dataclass(frozen=True, eq=False)
class Kinds:
    """The few kinds of row that a metric tells apart: a `table` of them, and each row's."""

    metric: Metric
    inputs: Inputs
    table: pl.DataFrame
    codes: Codes

    @cached_property
    def alone(self) -> pl.DataFrame:
        """The metric of one row of each kind."""
        return _evaluate(self.metric, self.inputs, self.table.with_row_index("part"))

    def values(self, kinds: Codes, rows: Floats, masses: Floats) -> Floats:
        """The metric for each line of `masses`, the weight that these kinds of row have in it."""
        part, place = np.nonzero(masses)
        counts = np.broadcast_to(rows, masses.shape)[part, place]
        frame = self.table[kinds[place]].with_columns(
            part=part, count=counts, sample_weight=masses[part, place] / counts
        )
        return _evaluate(self.metric, self.inputs, frame)["value"].to_numpy()

    def influence(self, rows: Floats, mass: Floats, squared: Floats) -> Floats:
        """The change in the metric per unit of each kind's weight."""
        kinds = np.flatnonzero(mass)
        group = np.arange(len(kinds))
        if len(kinds) > _MAX_KINDS:
            alike = self.alone["value"].round(1).fill_null(np.inf).to_numpy()[kinds]
            group = np.unique(alike, return_inverse=True)[1]
        # A step the size of the sampling error also serves metrics that move in jumps.
        step = np.sqrt(np.bincount(group, squared[kinds])) / 2
        change = (group == np.arange(len(step))[:, None]) * mass[kinds]
        change *= (step / change.sum(1))[:, None]
        trials = np.vstack([mass[kinds] + change, mass[kinds] - change])
        up, down = np.split(self.values(kinds, rows[kinds], trials), 2)
        influence = np.zeros(len(mass))
        with np.errstate(invalid="ignore"):
            influence[kinds] = np.nan_to_num((up - down) / (2 * step), posinf=0, neginf=0)[group]
        return influence


def _label_kinds(metric: Metric, inputs: Inputs, labels: pl.DataFrame) -> Kinds:
    """A kind for each pair of labels that occurs."""
    distinct = labels.lazy().select(pl.all().unique().implode()).collect()
    levels = {column.name: Values.of(column[0]) for column in distinct}
    sizes = [len(one) for one in levels.values()]
    cell = pl.lit(0, pl.Int16 if np.prod(sizes) < 2**15 else pl.Int64)
    for name, one in levels.items():
        cell = cell * len(one) + one.encode(pl.col(name))
    cells = labels.lazy().select(cell=cell).collect()
    found = Values.of(cells["cell"].unique())
    places = np.unravel_index(found.values.to_numpy(), sizes)
    table = pl.DataFrame(one.values[at] for one, at in zip(levels.values(), places, strict=True))
    codes = cells.select(found.encode(pl.col("cell"))).to_series().to_numpy()
    return Kinds(
        metric, inputs, table.select(pl.nth(i).alias(n) for i, n in enumerate(levels)), codes
    )


def _score_kinds(
    metric: Metric, actual: pl.Series, score: pl.Series, counts: pl.Series | None
) -> Kinds:
    """A kind for each class and bin of scores. The bin's middle score stands for it."""
    marks = [
        quantiles(score.filter(side), None if counts is None else counts.filter(side), parts)
        for parts in (_SCORE_BINS, 2 * _SCORE_BINS)
        for side in (actual, ~actual)
    ]
    edges, finer = (pl.concat(pair).unique().sort() for pair in (marks[:2], marks[2:]))
    bins = Ranges(edges[:-1]).encode(pl.col("score"))
    middles = (
        finer.to_frame("score")
        .group_by(bins.alias("bin"))
        .agg(pl.col("score").sort().gather((pl.len() - 1) // 2).first())
        .sort("bin")
    )
    table = middles.select("score").join(
        pl.DataFrame({"y_true": [False, True]}), how="cross", maintain_order="left_right"
    )
    rows = pl.LazyFrame({"score": score, "actual": actual})
    codes = rows.select(bins.cast(pl.Int16) * 2 + pl.col("actual")).collect().to_series()
    return Kinds(metric, Inputs("y_true", y_score="score"), table, codes.to_numpy())


class Reading:
    """Which columns a metric needs of the rows, under fixed names, and the inputs that name them."""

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
                _score_kinds(binary, frame[f"actual{i}"], frame[f"score{i}"], counts)
                for i in range(reading.n_views)
            ]
        else:
            labels = frame.select(name for name in ("y_true", "y_pred") if name in frame.schema)
            self._views = [_label_kinds(self._metric, reading.inputs, labels)]

    def terms(self) -> Terms:
        """What each row adds to the sums that the test reads."""
        kinds = self._views[0].codes if len(self._views) == 1 else None
        if "term" in self._frame.schema:
            loss = self._frame["term"].to_numpy()
        elif self._reading.is_mean:
            loss = self._views[0].alone["value"].to_numpy()
        else:
            [found] = self._influences(slice(None), None)
            loss = found[0] if kinds is not None else self._per_row(found, slice(None))
        loss = loss if self._sign == 1 else 1 - loss if self.test.proportion else -loss
        # A selection rate reads rows without a truth, which `n` leaves out.
        size = (
            self._views[0].alone["n"].to_numpy()
            if "selection" in self._metric.needs
            else np.ones(1)
        )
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

    def _histograms(self, view: Kinds, rows: slice, inside: NDArray[np.bool_] | None) -> Floats:
        """By side (the rest, the slice; or else all rows), the three masses of each kind."""
        size, sides = view.table.height, 1 if inside is None else 2
        cells = view.codes[rows] if inside is None else view.codes[rows] + inside * np.int32(size)
        masses = self._masses(rows)
        sums = [
            np.bincount(cells, m, sides * size)
            for m in (masses if self.test.weighted else masses[:1])
        ]
        return (
            np.broadcast_to(np.array(sums, float), (3, sides * size))
            .reshape(3, sides, size)
            .swapaxes(0, 1)
        )

    def _influences(self, rows: slice, inside: NDArray[np.bool_] | None) -> list[list[Floats]]:
        """By side and view, the influence of each kind on the average of the views."""
        histograms = [self._histograms(view, rows, inside) for view in self._views]
        sides = []
        for side in zip(*histograms, strict=True):
            support = np.array([mass[1::2].sum() for _, mass, _ in side])
            shares = support if self._metric.average == "weighted" else support > 0
            shares = shares / shares.sum() if len(side) > 1 and shares.any() else np.ones(len(side))
            parts = zip(self._views, side, shares, strict=True)
            sides.append([view.influence(*histogram) * share for view, histogram, share in parts])
        return sides

    def _per_row(self, influences: list[Floats], rows: slice) -> Floats:
        parts = zip(influences, self._views, strict=True)
        return np.asarray(sum(influence[view.codes[rows]] for influence, view in parts))

    def compare(self, rows: slice, inside: NDArray[np.bool_]) -> tuple[float, float, float]:
        """The metric of a slice of these rows and of their rest, and a p-value for the difference.

        Influence describes the metric only near the whole's value, so a slice that it singles out
        must also differ in the metric itself. A mean needs no such test, and its p-value is 0.
        """
        if self._metric.reads_scores:
            frame = self._frame[rows].with_columns(part=inside)
            rest, value = _evaluate(self._metric, self._reading.inputs, frame)["value"].to_numpy()
        else:
            [view] = self._views
            sizes, masses, _ = self._histograms(view, rows, inside).swapaxes(0, 1)
            rest, value = view.values(np.arange(view.table.height), sizes, masses)
        if self._reading.is_mean:
            return value, rest, 0.0
        of_rest, of_slice = (self._per_row(side, rows) for side in self._influences(rows, inside))
        squares, weights = np.where(inside, of_slice, of_rest) ** 2, self._masses(rows)[2]
        error = np.sqrt(squares.sum() if weights is None else squares @ weights)
        return value, rest, float(normal_tail(self._sign * (value - rest), error))
