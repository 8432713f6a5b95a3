"""Scores in order: how many positives and negatives stand at or above each one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from polars_clfeval.counts.lists import Formula, Getter, field, increments


@dataclass(frozen=True, eq=False)
class Curve:
    """The ROC curve in counts, highest score first: the vocabulary of a ranking formula.

    An entry is a real operating point, `tp` and `fp`, with the point just above its score. The
    straight line between the two is a tie. Entries cover at least every score of a positive.
    """

    get: Getter
    per_positive: bool
    weighted: bool = False

    def _value(self, name: str) -> pl.Expr:
        return self.get(name).cast(pl.Float64)

    def _above(self, name: str) -> pl.Expr:
        if self.per_positive:
            return self._value(f"{name}_above")
        return self._value(name).shift(1, fill_value=0.0)

    @property
    def tp(self) -> pl.Expr:
        return self._value("tp")

    @property
    def fp(self) -> pl.Expr:
        return self._value("fp")

    @property
    def tp_above(self) -> pl.Expr:
        return self._above("tp")

    @property
    def fp_above(self) -> pl.Expr:
        return self._above("fp")

    @property
    def rows(self) -> pl.Expr:
        """The number of rows at or above the score, whatever their weights."""
        return self._value("rows")

    @property
    def positives(self) -> pl.Expr:
        return self._value("positives").first() if self.per_positive else self.tp.last()

    @property
    def negatives(self) -> pl.Expr:
        return self._value("negatives").first() if self.per_positive else self.fp.last()

    @property
    def squared(self) -> "Curve":
        """The same curve in sums of squared weights."""
        return Curve(lambda name: self.get(f"{name}_squared"), False) if self.weighted else self

    def sum(self, term: pl.Expr) -> pl.Expr:
        """The sum over positives of a term of their entry."""
        return term.sum() if self.per_positive else (term * increments(self.tp)).sum()

    def mean(self, term: pl.Expr) -> pl.Expr:
        if self.per_positive:
            return term.mean()
        return self.sum(term) / increments(self.tp).sum()


class Workspace(Protocol):
    """Where lists are computed: a `Summary` for those of segments."""

    def derive(self, expr: pl.Expr) -> pl.Expr: ...
    def across(self, lists: Getter, formula: Formula, *, scalar: bool = True) -> pl.Expr: ...


class Ranking:
    """A segment's curve as named lists, each computed when a formula first asks for it."""

    def __init__(
        self, space: Workspace, make: Getter, *, per_positive: bool, weighted: bool
    ) -> None:
        self._space, self._make = space, make
        self._per_positive, self._weighted = per_positive, weighted
        self._lists: dict[str, pl.Expr] = {}

    def __getitem__(self, name: str) -> pl.Expr:
        if name not in self._lists:
            self._lists[name] = self._space.derive(self._make(name))
        return self._lists[name]

    def curve(self, get: Getter) -> Curve:
        return Curve(get, self._per_positive, self._weighted)

    def evaluate(self, formula: Callable[[Curve], pl.Expr], *, scalar: bool = True) -> pl.Expr:
        return self._space.across(
            self.__getitem__, lambda get: formula(self.curve(get)), scalar=scalar
        )

    def transform(self, formula: Formula) -> pl.Expr:
        """Another list, from a formula over these by name."""
        return self._space.across(self.__getitem__, formula, scalar=False)


def rank_positives(space: Workspace, positives: pl.Expr, negatives: pl.Expr) -> Ranking:
    """An entry per positive, from the two classes' descending scores.

    Sorting plain values apart and searching one in the other beats sorting rows several times over.
    """
    sorted_scores = {"tp": positives, "fp": negatives}

    def make(name: str) -> pl.Expr:
        if name in ("positives", "negatives"):
            return pl.list((positives if name == "positives" else negatives).list.len())
        cell, _, above = name.partition("_")

        def search(get: Getter) -> pl.Expr:
            return get(cell).search_sorted(get("tp"), "left" if above else "right", descending=True)

        return space.across(sorted_scores.__getitem__, search, scalar=False)

    return Ranking(space, make, per_positive=True, weighted=False)


def rank_entries(
    space: Workspace, entries: pl.Expr, dtypes: Mapping[str, pl.DataType], *, weighted: bool
) -> Ranking:
    """An entry per distinct `key`, from structs that are sorted by it and hold amounts to add."""

    def make(name: str) -> pl.Expr:
        def at_ends(get: Getter) -> pl.Expr:
            key = get("key")
            values = key if name == "key" else get(name).cast(dtypes[name]).cum_sum()
            return values.filter(key.ne_missing(key.shift(-1)))

        return space.across(lambda part: entries.list.eval(field(part)), at_ends, scalar=False)

    return Ranking(space, make, per_positive=False, weighted=weighted)
