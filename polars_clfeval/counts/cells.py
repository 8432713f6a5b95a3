"""The four cells of a binary confusion matrix."""

from dataclasses import dataclass

import polars as pl

from polars_clfeval.counts.lists import Getter

CELLS = ("tp", "fp", "fn", "tn")
_OPPOSITE = {
    "tp": "tn",
    "fp": "fn",
    "fn": "fp",
    "tn": "tp",
    "selected": "passed",
    "passed": "selected",
}


@dataclass(frozen=True, eq=False)
class Cells:
    """Counts, or sums of weights, as Float64: the vocabulary of a count metric's formula."""

    get: Getter
    weighted: bool = False
    as_float: Getter | None = None
    """The same cells already cast, which keeps a plan with many formulas small."""

    def _value(self, name: str) -> pl.Expr:
        return self.get(name).cast(pl.Float64) if self.as_float is None else self.as_float(name)

    @property
    def tp(self) -> pl.Expr:
        return self._value("tp")

    @property
    def fp(self) -> pl.Expr:
        return self._value("fp")

    @property
    def fn(self) -> pl.Expr:
        return self._value("fn")

    @property
    def tn(self) -> pl.Expr:
        return self._value("tn")

    @property
    def selected(self) -> pl.Expr:
        """Predicted positive, whether the truth is known or not."""
        return self._value("selected")

    @property
    def passed(self) -> pl.Expr:
        """Predicted negative, whether the truth is known or not."""
        return self._value("passed")

    @property
    def positives(self) -> pl.Expr:
        return self.tp + self.fn

    @property
    def negatives(self) -> pl.Expr:
        return self.fp + self.tn

    @property
    def flagged(self) -> pl.Expr:
        return self.tp + self.fp

    @property
    def total(self) -> pl.Expr:
        return self.positives + self.negatives

    @property
    def squared(self) -> Cells:
        """The sums of squared weights, which say how unequal the weights are."""
        return Cells(lambda name: self.get(f"{name}_squared")) if self.weighted else self

    @property
    def flipped(self) -> Cells:
        """The same matrix with the other class as the positive one."""

        def swapped(get: Getter) -> Getter:
            def other(name: str) -> pl.Expr:
                cell, separator, power = name.partition("_")
                return get(_OPPOSITE[cell] + separator + power)

            return other

        return Cells(swapped(self.get), self.weighted, swapped(self._value))
