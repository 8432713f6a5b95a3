"""A whole confusion matrix: the vocabulary of formulas that treat all classes alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import polars as pl

from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.lists import Getter, across
from polars_clfeval.inputs.labels import Labels

type PerClass = Callable[[Cells], pl.Expr]


@dataclass(frozen=True, eq=False)
class Pair:
    """A cell of the matrix, with the classes of its row and its column."""

    count: pl.Expr
    squared: Callable[[], pl.Expr]
    """The sum of squared weights, which is counted only if asked for."""
    agrees: pl.Expr
    distance: pl.Expr
    true: Cells
    pred: Cells


@dataclass(frozen=True, eq=False)
class TwoClasses:
    cells: Cells

    def sum(self, term: PerClass) -> pl.Expr:
        return term(self.cells) + term(self.cells.flipped)

    def max(self, term: PerClass) -> pl.Expr:
        return pl.max_horizontal(term(self.cells), term(self.cells.flipped))

    def mean(self, term: PerClass) -> pl.Expr:
        return self.sum(term) / 2

    @property
    def total(self) -> pl.Expr:
        return self.cells.total

    def sum_pairs(self, term: Callable[[Pair], pl.Expr]) -> pl.Expr:
        zero, one = pl.lit(0.0), pl.lit(1.0)

        def row(c: Cells) -> pl.Expr:
            hit = Pair(c.tp, lambda: c.squared.tp, one, zero, c, c)
            return term(hit) + term(Pair(c.fn, lambda: c.squared.fn, zero, one, c, c.flipped))

        return self.sum(row)

    def chance_distance(self, power: Literal[1, 2]) -> pl.Expr:
        return self.sum(lambda c: c.positives * (c.fn + c.tn))

    def viewed(self, view: Callable[[Cells], Cells]) -> Self:
        return replace(self, cells=view(self.cells))


@dataclass(frozen=True, eq=False)
class ManyClasses:
    """The classes that occur in a segment, inside a list aggregation."""

    cells: Cells
    get: Getter
    labels: Labels

    def sum(self, term: PerClass) -> pl.Expr:
        return term(self.cells).sum()

    def max(self, term: PerClass) -> pl.Expr:
        return term(self.cells).max()

    def mean(self, term: PerClass) -> pl.Expr:
        """Over the classes where the term is defined."""
        return term(self.cells).drop_nans().mean()

    @property
    def total(self) -> pl.Expr:
        return self.cells.positives.sum()

    def sum_pairs(self, term: Callable[[Pair], pl.Expr]) -> pl.Expr:
        pairs = self.get("pairs").struct
        true, pred, count = pairs["true"], pairs["pred"], pairs["mass"].cast(pl.Float64)
        distance = (self._position(true) - self._position(pred)).abs()
        agrees = (true == pred).cast(pl.Float64)
        squared = pairs["mass_squared"] if self.cells.weighted else count
        pair = Pair(count, lambda: squared, agrees, distance, self._of(true), self._of(pred))
        return term(pair).sum()

    def chance_distance(self, power: Literal[1, 2]) -> pl.Expr:
        """The sum of |true - predicted| ** power over every pairing of a truth with a prediction.

        It takes one pass over the classes, not one over their pairs.
        """
        position = self._position(self._label)
        true, pred = (side.sort_by(position) for side in (self.cells.positives, self.cells.flagged))
        place = position.sort() - position.min()
        if power == 2:
            gap = place - (true * place).sum() / true.sum()
            return ((true + pred) * gap * gap).sum() * true.sum()
        crossing = true.cum_sum().shift(1) * pred.cum_sum(reverse=True)
        crossing += pred.cum_sum().shift(1) * true.cum_sum(reverse=True)
        return (place.diff() * crossing).sum()

    def viewed(self, view: Callable[[Cells], Cells]) -> Self:
        return replace(self, cells=view(self.cells))

    @property
    def _label(self) -> pl.Expr:
        return self.get("classes").struct["label"]

    def _position(self, label: pl.Expr) -> pl.Expr:
        place = label if self.labels.order is None else self.labels.position(label)
        return place.cast(pl.Float64, strict=False)

    def _of(self, label: pl.Expr) -> Cells:
        """The cells of each of these labels' class."""

        def get(name: str) -> pl.Expr:
            place = self._label.sort().search_sorted(label, "left")
            return self.cells.get(name).sort_by(self._label).gather(place, null_on_oob=True)

        return Cells(get)


type Classes = TwoClasses | ManyClasses


def over_classes(
    pairs: pl.Expr,
    classes: pl.Expr,
    labels: Labels,
    formula: Callable[[Classes], pl.Expr],
    *,
    weighted: bool,
) -> pl.Expr:
    def evaluate(get: Getter) -> pl.Expr:
        cells = Cells(lambda name: get("classes").struct[name], weighted)
        return formula(ManyClasses(cells, get, labels))

    return across({"pairs": pairs, "classes": classes}.__getitem__, evaluate)
