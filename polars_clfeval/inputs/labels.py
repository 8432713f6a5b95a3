"""What labels mean: which one is positive, how they compare, and their order."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any

import polars as pl

from polars_clfeval.errors import ClfError, listing
from polars_clfeval.inputs.columns import (
    NUMBERS,
    Column,
    Condition,
    Refusal,
    all_of,
    choose,
    kind_of,
    refuse,
)

type Label = str | int | float | bool

# Results list every declared label, even absent ones, up to this many. Beyond it they are sparse.
COMPLETE_LIMIT = 1000


def as_label(value: Any, argument: str) -> str | int:
    """Text as it is; a Boolean or whole number as the integer that it equals."""
    value = value.item() if hasattr(value, "item") and not hasattr(value, "__len__") else value
    if isinstance(value, str):
        return str.__str__(value)
    number: Any = value
    whole = isinstance(value, Number) and math.isfinite(number) and number == int(number)
    if whole and abs(int(number)) < 2**63:
        return value if isinstance(value, bool) else int(number)
    raise ClfError(f"{argument} takes text, Booleans or whole numbers, not {value!r}.")


def as_labels(values: Iterable[Label], argument: str) -> tuple[str | int, ...]:
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise ClfError(f"{argument} must be a list of labels, in their order, not {values!r}.")
    labels = tuple(as_label(value, argument) for value in values)
    if not labels:
        raise ClfError(f"{argument} is empty. List the labels, or leave the argument out.")
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ClfError(f"{argument} mixes text and numbers: {listing(labels)}. Use one kind.")
    if len(set(labels)) < len(labels):
        raise ClfError(f"{argument} repeats a label: {listing(labels)}. List each once.")
    return labels


def element_of(column: Column) -> Column:
    """The values inside a column of lists, for use in a list expression."""
    inner = column.dtype.inner if isinstance(column.dtype, pl.List | pl.Array) else None
    return Column(pl.element(), column.title, inner() if isinstance(inner, type) else inner)


def first_of(column: Column) -> Column:
    """The first value of each list: a stand-in with the dtype of them all."""
    return Column(column.expr.list.first(), column.title, element_of(column).dtype)


def equals(column: Column, label: str | int) -> pl.Expr:
    """Whether each value is this label. Values of another kind, which are refused, are not."""
    never = column.never()
    if isinstance(label, str):
        return choose(column.is_a("text"), column.expr == label, never)
    flag = column.expr if column.dtype is not None else column.expr.cast(pl.Boolean)
    return choose(
        column.is_a("boolean"),
        flag if label == 1 else ~flag if label == 0 else never,
        choose(column.is_a("integer", "fraction"), column.expr == int(label), never),
    )


def as_text(column: Column) -> pl.Expr:
    """One spelling per label, whatever its dtype: True, 1 and 1.0 are all "1"."""
    text = column.expr.cast(pl.String, strict=False)
    whole = column.expr.cast(pl.Int128, strict=False).cast(pl.String)
    if column.dtype is not None:
        return whole if column.is_a(*NUMBERS) else text
    # Inside a list expression Polars runs dead branches too, so both must accept any label.
    flag = text.replace({"true": "1", "false": "0"})
    number = text.cast(pl.Float64, strict=False).cast(pl.Int128, strict=False).cast(pl.String)
    return choose(column.is_a("boolean"), flag, choose(column.is_a("fraction"), number, text))


@dataclass(frozen=True, eq=False)
class Labels:
    """The label columns of one call, with its `pos_label` and `labels`."""

    columns: Sequence[Column]
    pos_label: str | int | None = None
    declared: tuple[str | int, ...] | None = None

    @property
    def positive(self) -> str | int:
        return 1 if self.pos_label is None else self.pos_label

    @cached_property
    def dtypes(self) -> list[pl.DataType] | None:
        """The labels' dtypes, less those of all-null columns; None if the schema is unknown."""
        dtypes = [column.dtype for column in self.columns]
        known = [dtype for dtype in dtypes if dtype is not None]
        return [d for d in known if d != pl.Null] if len(known) == len(dtypes) else None

    @cached_property
    def dtype(self) -> pl.DataType:
        """The dtype in which these labels compare, and which results show."""
        if self.dtypes is None:
            return pl.String()
        given = self.declared or (self.positive,)
        if not self.dtypes:
            return pl.String() if isinstance(given[0], str) else pl.Int64()
        first = self.dtypes[0]
        alike = all(dtype == first for dtype in self.dtypes)
        if kind_of(first) == "text":
            if alike and isinstance(first, pl.Enum):
                return first if set(self.declared or ()) <= set(first.categories) else pl.String()
            return pl.String()
        if alike and first == pl.Boolean and set(self.declared or ()) <= {0, 1}:
            return first
        narrow = first.is_integer() and first not in (pl.Int128, pl.UInt128)
        return first if alike and narrow and self.declared is None else pl.Int64()

    @cached_property
    def order(self) -> tuple[str | int, ...] | None:
        """Every possible label in order, where `labels=` or an Enum says so."""
        if self.declared is not None:
            return self.declared
        enums = [dtype for dtype in self.dtypes or () if isinstance(dtype, pl.Enum)]
        return tuple(enums[0].categories) if enums else None

    @cached_property
    def complete(self) -> pl.Series | None:
        """The labels that a result lists even where they do not occur."""
        order = (False, True) if self.order is None and self.dtype == pl.Boolean else self.order
        if order is None or len(order) > COMPLETE_LIMIT:
            return None
        return self.series(order)

    def series(self, labels: Sequence[str | int]) -> pl.Series:
        plain = [label if isinstance(label, str) else int(label) for label in labels]
        return pl.Series(plain, dtype=None if plain else pl.String).cast(self.dtype)

    def canonical(self, column: Column) -> pl.Expr:
        """A column's labels in the common dtype."""
        if self.dtypes is None:
            return as_text(column)
        return column.expr.cast(self.dtype, strict=False)

    def canonical_sets(self, lists: Column) -> pl.Expr:
        """A column's lists of labels in the common dtype, without nulls or repeats."""
        labels = lists.expr.list.eval(self.canonical(element_of(lists)))
        return labels.list.drop_nulls().list.unique()

    def position(self, canonical: pl.Expr) -> pl.Expr:
        """Where each label stands in `order`; null for any other."""
        order = self.order or ()
        places = pl.int_range(len(order), eager=True)
        return canonical.replace_strict(self.series(order), places, default=None)

    def is_numeric(self) -> Condition:
        """Whether the labels are Boolean or numbers, and so binary unless something says not."""
        if self.dtypes is not None:
            return all(kind_of(dtype) in NUMBERS for dtype in self.dtypes)
        return all_of([column.is_a(*NUMBERS, "null") for column in self.columns])

    def schema_faults(self) -> Iterator[Refusal]:
        columns = self.columns
        for column in columns:
            remedy = "Labels are Boolean, whole numbers or text: cast it."
            yield from column.require(*NUMBERS, "text", remedy=remedy)
        if len(columns) == 2:
            for text, number in (columns, columns[::-1]):
                yield from refuse(
                    text.is_a("text") & number.is_a(*NUMBERS),
                    f"{text.title} holds text and {number.title} holds numbers or Booleans, which"
                    " never match. Map one to the other's labels, or pass scores as y_score=.",
                )
        given = {"pos_label": self.pos_label, "labels": self.declared and self.declared[0]}
        for argument, label in given.items():
            for column in columns if isinstance(label, str | int) else ():
                is_text = isinstance(label, str)
                yield from refuse(
                    column.is_a(*NUMBERS) if is_text else column.is_a("text"),
                    f"{argument} gives {label!r}, but {column.title} holds"
                    f" {'numbers or Booleans' if is_text else 'text'}. Give it in the same kind.",
                )
        self._check_pos_label()

    def _check_pos_label(self) -> None:
        if self.pos_label is None:
            return
        only_booleans = self.dtypes and all(dtype == pl.Boolean for dtype in self.dtypes)
        possible = self.declared or ((False, True) if only_booleans else self.order)
        if possible is not None and self.pos_label not in possible:
            raise ClfError(
                f"pos_label {self.pos_label!r} is not among the labels {listing(possible)}."
                " Choose one of them."
            )
        if self.declared is not None and len(self.declared) > 2:
            raise ClfError(
                f"pos_label makes the labels binary, but there are {len(self.declared)}:"
                f" {listing(self.declared)}. Drop pos_label, or use per_class."
            )
