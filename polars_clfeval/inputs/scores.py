"""Scores: one per row, or one per class."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl
import polars.selectors as cs

from polars_clfeval.errors import ClfError, message
from polars_clfeval.inputs.columns import (
    NUMBERS,
    Aggregate,
    Bind,
    Column,
    Context,
    IntoColumn,
    Refusal,
    all_of,
    choose,
    unchanged,
)
from polars_clfeval.inputs.labels import element_of

type IntoScores = IntoColumn | Mapping[Any, IntoColumn]
type IntoThreshold = float | IntoColumn

_REMEDY = "Scores are numbers: cast it."
_NARROW_FLOATS = (pl.Float32(), pl.Float16())


def score_faults(score: Column) -> Iterator[Refusal]:
    remedy = "If these are class scores, name their classes with labels=."
    return score.require(
        *NUMBERS, remedy=remedy if score.is_a("list") is True else f"{_REMEDY} {remedy}"
    )


def ranked(score: Column) -> pl.Expr:
    """The score in a dtype that sorts and searches, with its order and ties unchanged."""
    if score.dtype is None or score.dtype == ranked_dtype(score):
        return score.expr
    return score.expr.cast(ranked_dtype(score))


def ranked_dtype(score: Column) -> pl.DataType:
    dtype = score.dtype
    if dtype == pl.Boolean:
        return pl.UInt8()
    if dtype is not None and (dtype.is_float() or dtype.is_integer()):
        return dtype
    return pl.Float64()


def _at_own_precision(score: Column, at: Callable[[pl.DataType], pl.Expr]) -> pl.Expr:
    """`at` the score's dtype if that is a float, and otherwise at Float64."""
    if score.dtype is not None:
        return at(score.dtype if score.dtype.is_float() else pl.Float64())
    found = at(pl.Float64())
    for narrow in _NARROW_FLOATS:
        applies = score.came_as[narrow] if score.came_as else pl.dtype_of(score.expr) == narrow
        found = choose(applies, at(narrow), found)
    return found


def on_scale(score: Column, bounds: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """A score and bounds on it, both at the score's own precision.

    A Float32 score of 0.7 lies below the Float64 0.7, and must still meet a threshold of 0.7.
    """
    if score.dtype is None:
        return score.number(), _at_own_precision(
            score, lambda dtype: bounds.cast(dtype, strict=False).cast(pl.Float64)
        )
    dtype = score.dtype if score.dtype.is_float() else pl.Float64()
    return score.expr.cast(dtype), bounds.cast(dtype, strict=False)


def at_least(score: Column, threshold: Column) -> pl.Expr:
    values, bound = on_scale(score, threshold.expr)
    # Float64 cannot tell large integers apart.
    both_whole = score.is_a("integer") & threshold.is_a("integer")
    return choose(both_whole, score.expr >= threshold.expr, values >= bound)


def bounds_passed(score: Column, ascending: pl.Series, *, strictly: bool) -> pl.Expr:
    """How many of the bounds each score meets, or `strictly` exceeds, at its own precision."""

    def at(dtype: pl.DataType) -> pl.Expr:
        rounded = ascending.cast(dtype)
        distinct = rounded.unique(maintain_order=True)
        values = (score.number() if score.dtype is None else score.expr).cast(dtype)
        passed = values.bin_intervals(distinct, labels=False, right_closed=strictly)
        if len(distinct) == len(rounded):
            return passed
        counted = rounded.search_sorted(distinct, "right")
        return passed.replace(pl.int_range(1, len(distinct) + 1, eager=True), counted)

    whole = score.is_a("integer") is True and ascending.dtype.is_integer()
    return at(pl.Int128()) if whole else _at_own_precision(score, at)


def probability_fault(title: str | pl.Expr, low: pl.Expr, high: pl.Expr) -> pl.Expr:
    return message(
        title,
        " holds ",
        pl.when(low < 0).then(low).when(high > 1).then(high),
        ", but this needs probabilities from 0 to 1. Apply a sigmoid or softmax to raw scores"
        " first, and divide percentages by 100.",
    )


@dataclass(frozen=True, eq=False)
class ClassScores:
    """A score per label, given as separate columns or as one Array or List column."""

    labels: Sequence[str | int]
    given: Sequence[Column] | Column
    context: Context

    @property
    def title(self) -> str:
        return self.given.title if isinstance(self.given, Column) else "y_score"

    @cached_property
    def vector(self) -> pl.Expr:
        """Each row's scores as a list of Float64."""
        if isinstance(self.given, Column):
            vector = self.given.expr
        else:
            vector = pl.concat_arr(column.number() for column in self.given)
        return self.context.bind(vector.cast(pl.List(pl.Float64), strict=False))

    def column(self, index: int, share: Bind = unchanged) -> Column:
        """One class's scores. What several classes use passes through `share`."""
        if not isinstance(self.given, Column):
            return replace(self.given[index], expr=share(self.given[index].expr))
        return self.as_given(share(self.vector).list.get(index, null_on_oob=True), share)

    def as_given(self, score: pl.Expr, share: Bind = unchanged) -> Column:
        """A score out of `vector`, at the precision that the scores were given in."""
        columns = [self.given] if isinstance(self.given, Column) else self.given
        if columns[0].dtype is None:

            def all_in(narrow: pl.DataType) -> pl.Expr:
                one = cs.by_dtype(narrow)
                kinds = one | cs.list(one) | cs.array(one)
                return all_of([pl.dtype_of(c.expr).matches(kinds) for c in columns])

            return Column(score, self.title, None, {d: share(all_in(d)) for d in _NARROW_FLOATS})
        dtypes = {(element_of(c) if c.is_a("list") else c).dtype for c in columns}
        dtype = next((d for d in _NARROW_FLOATS if dtypes == {d}), pl.Float64())
        return Column(score.cast(dtype), self.title, dtype)

    @cached_property
    def best(self) -> pl.Expr:
        """The position of the highest score; of equal ones, the first."""
        return self.context.bind(self.vector.list.arg_max())

    def is_best(self, score: pl.Expr, position: pl.Expr, top: pl.Expr) -> pl.Expr:
        """As `position == best`, for a finite `score` there and the `top` one.

        `arg_max` is ten times slower than `max`, so it sees only rows with a tie at the top.
        """
        tied = (self.vector - top).list.eval(pl.element() == 0).list.sum() > 1
        first = pl.when(tied).then(self.vector).list.arg_max()
        return (score == top) & (first == position).fill_null(True)

    def count_above(self, score: pl.Expr, position: pl.Expr) -> pl.Expr:
        """How many of a row's scores are higher than this one, or equal and later."""
        # A difference is NaN only between equal infinities.
        gaps, gap = self.context.bind(self.vector - score), pl.element()
        higher = gaps.list.eval((gap > 0) & gap.is_not_nan()).list.sum()
        equal = gaps.list.eval((gap == 0) | gap.is_nan())
        return higher + equal.list.slice(position.fill_null(0) + 1).list.sum()

    def known(self) -> pl.Expr:
        if not isinstance(self.given, Column):
            return pl.all_horizontal(column.known() for column in self.given)
        sound = self.vector.list.eval(pl.element().is_not_nan().fill_null(False)).list.all()
        return sound.fill_null(False)

    def schema_faults(self) -> Iterator[Refusal]:
        if len(self.labels) < 2:
            raise ClfError("y_score needs a score for each of at least two classes.")
        if not isinstance(self.given, Column):
            for column in self.given:
                yield from column.require(*NUMBERS, remedy=_REMEDY)
            return
        remedy = "With labels= it holds a score per label; for a single score pass pos_label=."
        yield from self.given.require("list", remedy=remedy)
        if self.given.dtype is not None:
            yield from element_of(self.given).require(*NUMBERS, remedy=_REMEDY)
        if isinstance(self.given.dtype, pl.Array) and self.given.dtype.size != len(self.labels):
            raise ClfError(f"{self.title} has {self.given.dtype.size}{self._expected_length}")

    def length_faults(self, present: pl.Expr | None, aggregate: Aggregate) -> Iterator[pl.Expr]:
        if isinstance(self.given, Column) and not isinstance(self.given.dtype, pl.Array):
            length = self.vector.list.len()
            wrong = length != len(self.labels)
            witness = pl.when(wrong if present is None else wrong & present).then(length)
            yield message(f"{self.title} has ", aggregate(witness, "max"), self._expected_length)

    def probability_faults(
        self, used: pl.Expr, aggregate: Aggregate, *, exclusive: bool
    ) -> Iterator[pl.Expr]:
        """`exclusive` classes must also sum to 1; the labels of a multilabel row need not."""
        # A list's ends take four times as long as this test, so only faulty rows show theirs.
        sound = self.vector.list.eval(pl.element().is_between(0, 1)).list.all()
        faulty = self.context.bind(pl.when(used & ~sound).then(self.vector))
        low, high = aggregate(faulty.list.min(), "min"), aggregate(faulty.list.max(), "max")
        yield probability_fault(self.title, low, high)
        if exclusive:
            # Exports rounded to two decimals are off by up to 0.005 a class.
            tolerance = min(0.005 * len(self.labels), 0.05) + 1e-6
            total = self.context.bind(self.vector.list.sum())
            yield message(
                f"A row of {self.title} sums to ",
                aggregate(pl.when(used & ((total - 1).abs() > tolerance)).then(total), "max"),
                ", but class probabilities must sum to 1. Include every class, or normalise them.",
            )

    @property
    def _expected_length(self) -> str:
        return f" scores in a row, but labels= lists {len(self.labels)}. Give one score per label."
