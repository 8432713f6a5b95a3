"""Scores: one per row, or one per class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl
import polars.selectors as cs

from polars_clfeval.errors import ClfError, message
from polars_clfeval.inputs.columns import (
    NUMBERS,
    Aggregate,
    Column,
    Context,
    IntoColumn,
    choose,
)
from polars_clfeval.inputs.labels import element_of

IntoScores: TypeAlias = IntoColumn | Mapping[Any, IntoColumn]
IntoThreshold: TypeAlias = float | IntoColumn

_REMEDY = "Scores are numbers: cast it."


def score_faults(score: Column) -> Iterator[pl.Expr]:
    remedy = "If these are class scores, name their classes with labels=."
    return score.require(
        *NUMBERS, remedy=remedy if score.is_a("list") is True else f"{_REMEDY} {remedy}"
    )


def ranked(score: Column) -> pl.Expr:
    """The score in a dtype that sorts and searches, with its order and ties unchanged."""
    if score.dtype is None:
        # Sorting must not fail before the check of the dtype does. Nulls suit any other branch.
        return choose(score.is_a(*NUMBERS), score.expr, pl.when(score.expr.is_null()).then(None))
    return (
        score.expr if ranked_dtype(score) == score.dtype else score.expr.cast(ranked_dtype(score))
    )


def ranked_dtype(score: Column) -> pl.DataType:
    dtype = score.dtype
    if dtype == pl.Boolean:
        return pl.UInt8()
    if dtype is not None and (dtype.is_float() or dtype.is_integer()):
        return dtype
    return pl.Float64()


def on_scale(score: Column, bounds: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """A score and bounds on it, both at the score's own precision.

    A Float32 score of 0.7 lies below the Float64 0.7, and must still meet a threshold of 0.7.
    """
    if score.dtype is None:
        is_float = pl.dtype_of(score.expr).matches(cs.float())
        rounded = bounds.cast(pl.dtype_of(score.expr), strict=False).cast(pl.Float64, strict=False)
        return score.number(), choose(is_float, rounded, bounds.cast(pl.Float64, strict=False))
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

    if score.dtype is not None:
        whole = score.dtype.is_integer() and ascending.dtype.is_integer()
        return at(pl.Int128() if whole else score.dtype if score.dtype.is_float() else pl.Float64())
    passed = at(pl.Float64())
    for narrow in (pl.Float32(), pl.Float16()):
        passed = choose(pl.dtype_of(score.expr) == narrow, at(narrow), passed)
    return passed


def probability_fault(title: str, low: pl.Expr, high: pl.Expr) -> pl.Expr:
    return message(
        f"{title} holds ",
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
            if self.given.dtype is None:
                # A single score must reach the check that refuses it, and a cast would fail first.
                is_array = pl.dtype_of(vector).matches(cs.array())
                as_list = pl.concat_list(vector).cast(pl.List(pl.Float64), strict=False)
                vector = choose(is_array, vector.cast(pl.List(pl.Float64), strict=False), as_list)
        else:
            vector = pl.concat_arr(column.number() for column in self.given)
        return self.context.bind(vector.cast(pl.List(pl.Float64), strict=False))

    def column(self, index: int) -> Column:
        if not isinstance(self.given, Column):
            return self.given[index]
        score = self.vector.list.get(index, null_on_oob=True)
        inner = element_of(self.given).dtype
        dtype = inner if inner is not None and inner.is_float() else pl.Float64()
        return Column(score.cast(dtype), self.title, dtype)

    @cached_property
    def best(self) -> pl.Expr:
        """The position of the highest score; of equal ones, the first."""
        return self.context.bind(self.vector.list.arg_max())

    def count_above(self, score: pl.Expr, position: pl.Expr) -> pl.Expr:
        """How many of a row's scores are higher than this one, or equal and later."""
        if not isinstance(self.given, Column):
            columns = enumerate(column.number() for column in self.given)
            return pl.sum_horizontal(
                (c > score) | ((c == score) & (position < i)) for i, c in columns
            )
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

    def schema_faults(self) -> Iterator[pl.Expr]:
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
        low = aggregate(pl.when(used).then(self.vector.list.min()), "min")
        high = aggregate(pl.when(used).then(self.vector.list.max()), "max")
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
