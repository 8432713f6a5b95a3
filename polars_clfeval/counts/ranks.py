"""Scores in order: how many positives and negatives stand at or above each one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import polars as pl

from polars_clfeval.counts.lists import Formula, Getter, field, increments
from polars_clfeval.counts.packing import ABOVE_ANY_MASS, mass_of, without_mass

BY_KEY = pl.element().sort_by(field("key"), descending=True)
"""Puts a list of entries in the order that `rank_entries` takes."""


@dataclass(frozen=True, eq=False)
class Curve:
    """The ROC curve in counts, highest score first: the vocabulary of a ranking formula.

    An entry is a real operating point, `tp` and `fp`, with the point just above its score. The
    straight line between the two is a tie. Entries cover at least every score of a positive.
    """

    get: Getter
    per_positive: bool
    weighted: bool = False
    own_mass: bool = False
    """Whether the positive behind each entry has a `mass` other than 1."""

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
    def squared(self) -> Curve:
        """The same curve in sums of squared weights."""
        return Curve(lambda name: self.get(f"{name}_squared"), False) if self.weighted else self

    @property
    def _mass(self) -> pl.Expr | None:
        """Of each entry's positives; None for 1."""
        if not self.per_positive:
            return increments(self.tp)
        return self.get("mass") if self.own_mass else None

    def sum(self, term: pl.Expr) -> pl.Expr:
        """The sum over positives of a term of their entry."""
        return term.sum() if self._mass is None else (term * self._mass).sum()

    def mean(self, term: pl.Expr) -> pl.Expr:
        return term.mean() if self._mass is None else self.sum(term) / self._mass.sum()


class Workspace(Protocol):
    """Where lists are computed: a `Summary` for those of segments."""

    def derive(self, expr: pl.Expr) -> pl.Expr: ...
    def across(self, lists: Getter, formula: Formula, *, scalar: bool = True) -> pl.Expr: ...


class Ranking:
    """A segment's curve as named lists, each computed when a formula first asks for it."""

    def __init__(self, space: Workspace, make: Getter, curve: Callable[[Getter], Curve]) -> None:
        self._space, self._make, self.curve = space, make, curve
        self._lists: dict[str, pl.Expr] = {}

    def __getitem__(self, name: str) -> pl.Expr:
        if name not in self._lists:
            self._lists[name] = self._space.derive(self._make(name))
        return self._lists[name]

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

    return Ranking(space, make, partial(Curve, per_positive=True))


def rank_packed_positives(space: Workspace, positives: pl.Expr, negatives: pl.Expr) -> Ranking:
    """The same where each score is packed with its row's mass."""
    packed, one = {"tp": positives, "fp": negatives}, pl.element()

    def make(name: str) -> pl.Expr:
        cell, _, part = name.partition("_")
        if name in ("mass", "score"):
            return positives.list.eval(mass_of(one) if name == "mass" else without_mass(one))
        if name in ("positives", "negatives"):
            return pl.list(ranking["tp_sums" if name == "positives" else "fp_sums"].list.last())
        if part == "sums":
            return packed[cell].list.eval(pl.lit(0.0).append(mass_of(one)).cum_sum())

        def search(get: Getter) -> pl.Expr:
            least = get("score") + ABOVE_ANY_MASS if part == "above" else get("score")
            return get("sums").gather(get(cell).search_sorted(least, "right", descending=True))

        lists = packed | {"sums": ranking[f"{cell}_sums"], "score": ranking["score"]}
        return space.across(lists.__getitem__, search, scalar=False)

    ranking = Ranking(space, make, partial(Curve, per_positive=True, own_mass=True))
    return ranking


def rank_scores(space: Workspace, scores: pl.Expr, positives: pl.Expr) -> Ranking:
    """An entry per distinct `key`, from all descending scores and those of the positives."""

    def lists(name: str) -> pl.Expr:
        return scores if name == "scores" else positives if name == "positives" else ranking[name]

    formulas: dict[str, Formula] = {
        "key": lambda get: get("scores").filter(_ends_tie(get("scores"))),
        "rows": lambda get: _ends_tie(get("scores")).arg_true().cast(pl.Int64) + 1,
        "tp": lambda get: (
            get("positives").search_sorted(get("key"), "right", descending=True).cast(pl.Int64)
        ),
        "fp": lambda get: get("rows") - get("tp"),
    }
    ranking = Ranking(
        space,
        lambda name: space.across(lists, formulas[name], scalar=False),
        partial(Curve, per_positive=False),
    )
    return ranking


def _ends_tie(descending: pl.Expr) -> pl.Expr:
    return descending.ne_missing(descending.shift(-1))


def rank_entries(
    space: Workspace, entries: pl.Expr, dtypes: Mapping[str, pl.DataType], *, weighted: bool
) -> Ranking:
    """An entry per distinct `key`, from structs that are sorted by it and hold amounts to add."""

    def make(name: str) -> pl.Expr:
        def at_ends(get: Getter) -> pl.Expr:
            key = get("key")
            values = key if name == "key" else get(name).cast(dtypes[name]).cum_sum()
            return values.filter(_ends_tie(key))

        return space.across(lambda part: entries.list.eval(field(part)), at_ends, scalar=False)

    return Ranking(space, make, partial(Curve, per_positive=False, weighted=weighted))
