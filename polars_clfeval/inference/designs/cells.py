"""Metrics of four cells, where clusters or a second model rule out resampling the cells alone."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from polars_clfeval.catalog.counts import tp
from polars_clfeval.catalog.kinds import CountMetric, RowCount
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.designs.base import (
    Design,
    Layout,
    Matrix,
    Sums,
    distinct,
    typical_weights,
)
from polars_clfeval.inference.draws import PRIOR_ROWS, Floats, Integers
from polars_clfeval.inference.formulas import CellFormulas
from polars_clfeval.inference.samples import row_sample, side_by_side

_SUMS = ("tp", "fp", "fn", "tn", "selected", "passed")
# Whether the imagined row in each cell is positive, and whether it is predicted so.
_IMAGINED = np.array([[1, 1], [0, 1], [1, 0], [0, 0]], bool)


class _Tables:
    """Tables of four cells over a few kinds of row.

    `actual` and `predicted` have a row per kind and a column per table. `used` says which kinds
    are in the cells; the others only have a prediction.
    """

    def __init__(
        self,
        formulas: CellFormulas,
        actual: NDArray[np.bool_],
        predicted: NDArray[np.bool_],
        used: NDArray[np.bool_],
    ) -> None:
        self._formulas, (self._kinds, self._tables) = formulas, actual.shape
        self._positive = actual[:, 0].astype(np.int64)
        imagined = np.ones((4, self._tables), bool)
        actual = np.vstack([actual, imagined & _IMAGINED[:, :1]])
        predicted = np.vstack([predicted, imagined & _IMAGINED[:, 1:]])
        used = np.vstack([used, imagined[:, :1]])
        cells = [(actual == true) & (predicted == pred) & used for true, pred in _IMAGINED]
        self._features: Matrix = sparse.csr_array(np.hstack([*cells, predicted, ~predicted]).T)

    def layout(self, sample: pl.DataFrame, kind: Integers) -> Layout:
        weights = typical_weights(sample, slice(None), self._positive[kind], 2)
        return Layout(
            rows=np.arange(len(kind) + 4),
            columns=np.concatenate([kind, self._kinds + np.arange(4)]),
            width=self._kinds + 4,
            prior_rows=np.full(4, PRIOR_ROWS / 4),
            prior_weights=weights[_IMAGINED[:, 0].astype(np.int64)],
            evaluate=self._evaluate,
            features=self._features,
        )

    def _evaluate(self, sums: Sums) -> Floats:
        def cell(name: str) -> Floats:
            own, _, squared = name.partition("_")
            start = _SUMS.index(own) * self._tables
            return sums(2 if squared else 1)[:, start : start + self._tables].T

        return self._formulas(cell)


class CellDesign(Design[CountMetric]):
    """One table. Its eight kinds of row are numbered by the bits `true`, `pred` and `used`."""

    def __init__(self, metrics: Sequence[CountMetric], counts: Counts) -> None:
        super().__init__(metrics, counts)
        bits = (np.arange(8)[:, None] & bit > 0 for bit in (1, 2, 4))
        self._table = _Tables(CellFormulas(metrics), *bits)

    def columns(self, counts: Counts) -> dict[str, pl.Expr]:
        rows = counts.rows
        actual = rows.predicted if rows.truth is None else rows.actual
        return {"true": actual.fill_null(False), "pred": rows.predicted, "used": rows.used}

    def layout(self, sample: pl.DataFrame, random: np.random.Generator) -> Layout:
        true, pred, used = (sample[name].to_numpy() for name in ("true", "pred", "used"))
        return self._table.layout(sample, true + 2 * pred + 4 * used)


class RowCountDesign(CellDesign):
    """A number of rows is the `tp` of a table in which just those rows are positive."""

    def __init__(self, metrics: Sequence[RowCount], counts: Counts) -> None:
        super().__init__([tp] * len(metrics), counts)
        self._where = metrics[0].where

    @staticmethod
    def apart(metric: Metric) -> object:
        return metric.key

    def columns(self, counts: Counts) -> dict[str, pl.Expr]:
        counted = self._where(counts.rows)
        return {"true": counted, "pred": counted, "used": counts.rows.used_or_missing}

    def sample(self, models: Sequence[Counts]) -> pl.Expr:
        columns, present = side_by_side(map(self.columns, models)), models[0].rows.used_or_missing
        return row_sample(models[0], columns, present, weighted=False)


def table_layout(
    sample: pl.DataFrame,
    columns: Sequence[str],
    keys: pl.Series,
    actual: pl.Expr,
    predicted: pl.Expr,
    formulas: CellFormulas,
) -> Layout:
    """Four cells for each key; `actual` and `predicted` are over the `columns` and a `key`."""
    kinds, kind = distinct(sample.select(*columns, "used"))
    pairs = kinds.join(keys.to_frame("key"), how="cross", maintain_order="left_right")
    masks = pairs.select(actual=actual, predicted=predicted).fill_null(False)
    is_actual, is_predicted = (mask.to_numpy().reshape(kinds.height, -1) for mask in masks)
    tables = _Tables(formulas, is_actual, is_predicted, kinds["used"].to_numpy()[:, None])
    return tables.layout(sample, kind)
