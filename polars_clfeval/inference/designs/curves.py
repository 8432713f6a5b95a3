"""Metrics of the ROC curve of one score, and their averages over class scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_clfeval.catalog.kinds import RankMetric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.designs.base import (
    Design,
    Layout,
    Sums,
    blocks,
    places,
    typical_weights,
)
from polars_clfeval.inference.designs.curve_runs import curve_sample
from polars_clfeval.inference.draws import PRIOR_ROWS, Floats, Integers
from polars_clfeval.inference.formulas import Formulas
from polars_clfeval.inference.samples import is_plain
from polars_clfeval.inputs.scores import ranked

# Near scores are merged: into this many blocks over all curves, but no fewer than this in each.
_BLOCKS, _FEWEST_BLOCKS = 1024, 64
# An imagined row of each class stands above all scores, and another below them.
_IMAGINED_PLACES, _IMAGINED_NEGATIVE = np.array([0, 1, -2, -1]), np.array([0, 1, 0, 1])


class _Replicate(Curve):
    """A curve that comes with its steps. In a group, shifting would cost most of the time."""

    @property
    def tp_above(self) -> pl.Expr:
        return self.get("tp_above")

    @property
    def fp_above(self) -> pl.Expr:
        return self.get("fp_above")

    def sum(self, term: pl.Expr) -> pl.Expr:
        return (term * self.get("tp_step")).sum()

    def mean(self, term: pl.Expr) -> pl.Expr:
        return self.sum(term) / self.positives


@dataclass(frozen=True, eq=False)
class _Entries:
    """What one curve is made of: for each entry its row in the sample, its class and its score."""

    rows: Integers
    negative: Integers
    score: pl.Series

    def place(self, mass: Floats, most: int) -> Integers:
        """Each entry's block, the highest scores first."""
        place = places(self.score)
        place = int(place.max()) - place
        # Both classes' tails matter, however rare one class is.
        shares = mass[self.rows] / np.bincount(self.negative, mass[self.rows])[self.negative]
        return blocks(np.bincount(place, shares).astype(float), most)[place]


def _column(name: str, sums: Sums, size: int) -> Floats:
    """One column of every replicate's curves, with a row for each curve of each."""

    def steps(power: int) -> Floats:
        return sums(power).reshape(-1, 2, size)

    if name == "rows":
        mass, squared = steps(1), steps(2)
        effective = np.divide(mass * mass, squared, out=np.zeros_like(mass), where=squared > 0)
        return np.cumsum(effective.sum(axis=1), axis=1)
    cell, _, form = name.partition("_")
    own = steps(2 if form == "squared" else 1)[:, int(cell == "fp")]
    if form == "step":
        return own
    # The sample itself has no imagined rows, and no curve may start with an empty entry.
    through = np.empty(own.shape)
    through[:, 0] = 0
    if form == "above":
        np.cumsum(own[:, :-1], axis=1, out=through[:, 1:])
    else:
        np.cumsum(own, axis=1, out=through)
    return np.maximum(through, 1e-300, out=through) if name == "fp" else through


class CurveDesign(Design[RankMetric]):
    def __init__(self, metrics: Sequence[RankMetric], counts: Counts) -> None:
        super().__init__(metrics, counts)
        scores = counts.rows.class_scores
        self._average = metrics[0].average
        self._views = 1 if scores is None else len(scores.labels)
        curve = _Replicate(pl.col, per_positive=False, weighted=True)
        # A replicate that cannot reach a precision finds nothing at it.
        self._formulas = Formulas(
            m.of_curve(curve).fill_null(0) if m.key == "recall_at" else m.of_curve(curve)
            for m in metrics
        )

    @staticmethod
    def apart(metric: Metric) -> object:
        return Design.apart(metric), metric.average

    def columns(self, counts: Counts) -> dict[str, pl.Expr]:
        columns: dict[str, pl.Expr] = {}
        for i in range(self._views):
            rows = (counts if self._average is None else counts.against_rest(i)).rows
            columns |= {f"score{i}": ranked(rows.require_score()), f"true{i}": rows.actual}
        return columns

    def sample(self, models: Sequence[Counts]) -> pl.Expr:
        if is_plain(models) and self._average is None:
            return curve_sample(models[0], every_score="every_score" in self.metrics[0].needs)
        return super().sample(models)

    def _curves(self, sample: pl.DataFrame) -> list[_Entries]:
        rows = np.arange(sample.height)
        curves = [
            _Entries(rows, 1 - sample[f"true{i}"].to_numpy().astype(np.int64), sample[f"score{i}"])
            for i in range(self._views)
        ]
        if self._average == "micro":
            negative = np.concatenate([curve.negative for curve in curves])
            score = pl.concat([curve.score.cast(pl.Float64) for curve in curves])
            return [_Entries(np.tile(rows, len(curves)), negative, score)]
        # A class that no row has is in no average, and imagined rows must not put it there.
        return [curve for curve in curves if not curve.negative.all()] or curves[:1]

    def layout(self, sample: pl.DataFrame, random: np.random.Generator) -> Layout:
        curves, mass = self._curves(sample), sample["mass"].to_numpy()
        found = [curve.place(mass, max(_BLOCKS // len(curves), _FEWEST_BLOCKS)) for curve in curves]
        size = int(max(place.max() for place in found)) + 5
        rows, columns, weights = [], [], []
        for i, (curve, place) in enumerate(zip(curves, found, strict=True)):
            rows += [curve.rows, sample.height + 4 * i + np.arange(4)]
            columns.append((2 * i + curve.negative) * size + place + 2)
            columns.append((2 * i + _IMAGINED_NEGATIVE) * size + _IMAGINED_PLACES % size)
            weights.append(typical_weights(sample, curve.rows, curve.negative, 2))

        def evaluate(sums: Sums) -> Floats:
            frame = pl.DataFrame({n: _column(n, sums, size).ravel() for n in self._formulas.reads})
            values = self._formulas.of_runs(frame, size).reshape(len(self.metrics), -1, len(curves))
            shares = ~np.isnan(values) * 1.0
            if self._average == "weighted":
                shares *= _column("tp_step", sums, size).sum(axis=1).reshape(-1, len(curves))
            with np.errstate(invalid="ignore"):
                return np.asarray(np.nansum(values * shares, axis=2) / shares.sum(axis=2))

        return Layout(
            rows=np.concatenate(rows),
            columns=np.concatenate(columns),
            width=2 * size * len(curves),
            # Rows at the very ends pull a curve much harder than rows in a cell pull a rate.
            prior_rows=np.full(4 * len(curves), PRIOR_ROWS / 8 / len(curves)),
            prior_weights=np.array(weights)[:, _IMAGINED_NEGATIVE].ravel(),
            evaluate=evaluate,
        )
