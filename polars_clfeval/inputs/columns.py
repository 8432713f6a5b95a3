"""Users' names and expressions become columns whose kind the rules can ask about.

A verb knows its frame's schema, and an expression does not. `Column.is_a` answers with a `bool`
in the first case and with an expression that Polars folds in the second, so that each rule is
written once.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl
import polars.selectors as cs

from polars_clfeval.errors import ClfError, listing, message, suggestion

type IntoColumn = str | pl.Expr
type IntoColumns = IntoColumn | Iterable[IntoColumn] | None
type Kind = Literal["boolean", "integer", "fraction", "text", "list", "null"]
type Condition = bool | pl.Expr
type Reduction = Literal["sum", "min", "max", "any"]
type Aggregate = Callable[[pl.Expr, Reduction], pl.Expr]
"""Reduces an expression over rows to a value per segment."""

type Bind = Callable[[pl.Expr], pl.Expr]
"""Has a value computed once, and gives a reference to it."""

NUMBERS: tuple[Kind, ...] = ("boolean", "integer", "fraction")

_SELECTORS: dict[Kind, cs.Selector] = {
    "boolean": cs.boolean(),
    "integer": cs.integer(),
    "fraction": cs.float() | cs.decimal(),
    "text": cs.string(include_categorical=True) | cs.enum(),
    "list": cs.list() | cs.array(),
    "null": cs.by_dtype(pl.Null),
}


def kind_of(dtype: pl.DataType) -> Kind | None:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "fraction"
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return "text"
    if isinstance(dtype, pl.List | pl.Array):
        return "list"
    return "boolean" if dtype == pl.Boolean else "null" if dtype == pl.Null else None


def column(name: str) -> pl.Expr:
    """The column of exactly this name, even where `pl.col` would read it as a pattern."""
    return cs.by_name(name).as_expr() if name == "*" or name.startswith("^") else pl.col(name)


def choose(condition: Condition, then: pl.Expr, otherwise: pl.Expr) -> pl.Expr:
    if isinstance(condition, bool):
        return then if condition else otherwise
    return pl.when(condition).then(then).otherwise(otherwise)


def all_of(conditions: Sequence[Condition]) -> pl.Expr:
    """For conditions on dtypes. Polars settles `&` while planning, but not `all_horizontal`."""
    if len(conditions) < 2:
        only = conditions[0] if conditions else True
        return pl.lit(only) if isinstance(only, bool) else only
    half = len(conditions) // 2
    return all_of(conditions[:half]) & all_of(conditions[half:])


def unchanged(expr: pl.Expr) -> pl.Expr:
    return expr


def negate(condition: Condition) -> Condition:
    return not condition if isinstance(condition, bool) else ~condition


@dataclass(frozen=True, eq=False)
class Refusal:
    """A fault in a schema that is not known yet. Polars settles its condition while planning."""

    condition: pl.Expr
    text: pl.Expr


type Fault = pl.Expr | Refusal
"""A fault in the data is text, which is null where the data is sound."""


def refuse(condition: Condition, *parts: str | pl.Expr) -> Iterator[Refusal]:
    """A fault in the schema: raised now where the schema is known, else left to the plan."""
    if condition is True:
        raise ClfError("".join(part for part in parts if isinstance(part, str)))
    if condition is not False:
        yield Refusal(condition, message(*parts))


@dataclass(frozen=True, eq=False)
class Column:
    """An expression, what messages call it, and its dtype if the schema is known."""

    expr: pl.Expr
    title: str
    dtype: pl.DataType | None
    came_as: Mapping[pl.DataType, pl.Expr] | None = None
    """Where an expression has widened floats: whether they were given in each narrower dtype."""

    def is_a(self, *kinds: Kind) -> Condition:
        if self.dtype is not None:
            return kind_of(self.dtype) in kinds
        selector = _SELECTORS[kinds[0]]
        for kind in kinds[1:]:
            selector = selector | _SELECTORS[kind]
        return pl.dtype_of(self.expr).matches(selector)

    def has_dtype(self, *dtypes: type[pl.DataType]) -> Condition:
        if self.dtype is not None:
            return self.dtype in dtypes
        return pl.dtype_of(self.expr).matches(cs.by_dtype(*dtypes))

    def could_be(self, *kinds: Kind) -> bool:
        return self.is_a(*kinds) is not False

    def require(self, *kinds: Kind, remedy: str) -> Iterator[Refusal]:
        dtype = pl.dtype_of(self.expr).display() if self.dtype is None else str(self.dtype)
        wrong = negate(self.is_a(*kinds, "null"))
        return refuse(wrong, f"{self.title} has dtype ", dtype, f". {remedy}")

    def known(self) -> pl.Expr:
        """Neither null nor NaN."""
        is_float = self.has_dtype(pl.Float16, pl.Float32, pl.Float64)
        present = self.expr.is_not_null()
        return choose(is_float, present & self.expr.is_not_nan(), present)

    def never(self) -> pl.Expr:
        """False for each row. Polars drops a dead branch only if the other has its length."""
        return self.expr.is_null() & pl.lit(False)

    def number(self) -> pl.Expr:
        return self.expr.cast(pl.Float64)


class Stages:
    """Named intermediate columns, each computed once, in as few `with_columns` as possible."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.stages: list[list[pl.Expr]] = []
        self._depths: dict[str, int] = {}

    def bind(self, expr: pl.Expr) -> pl.Expr:
        name = f"{self.prefix}{len(self._depths)}"
        depth = 1 + max((self._depths.get(root, -1) for root in self.referenced(expr)), default=-1)
        if depth == len(self.stages):
            self.stages.append([])
        self.stages[depth].append(expr.alias(name))
        self._depths[name] = depth
        return self.reference(name)

    def reference(self, name: str) -> pl.Expr:
        return pl.col(name)

    def referenced(self, expr: pl.Expr) -> Iterable[str]:
        return expr.meta.root_names()

    def apply(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        for stage in self.stages:
            frame = frame.with_columns(stage)
        return frame


class Context:
    """Where an expression finds its columns: a frame that is not known yet."""

    def column(self, value: IntoColumn, role: str) -> Column:
        if isinstance(value, str):
            return Column(column(value), f"{role} column {value!r}", None)
        if not isinstance(value, pl.Expr):
            raise ClfError(
                f"{role} must be a column name or a Polars expression, not {type(value).__name__}."
                " Put the values in the frame and name their column."
            )
        name = value.meta.output_name(raise_if_undetermined=False)
        return Column(value, f"{role} expression" + (f" {name!r}" if name else ""), None)

    def label_column(self, value: IntoColumn, role: str) -> Column:
        return self.column(value, role)

    def holds_lists(self, labels: Column) -> bool:
        return labels.is_a("list") is True

    def bind(self, expr: pl.Expr) -> pl.Expr:
        """A costly value per row, to be computed once if the context can."""
        return expr


class Table(Context):
    """Where a verb finds its columns. They get names of ours, so users' names never collide."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame
        self.schema = frame.collect_schema()
        self._selected: list[pl.Expr] = []
        self._stages = Stages("_row")
        self._distinct = False

    def column(self, value: IntoColumn, role: str) -> Column:
        given = super().column(value, role)
        found = self._outputs(value, role)
        if len(found) != 1:
            raise ClfError(f"{role} must give one column, but gives {len(found)}: {value}.")
        return self._select(given.expr, given.title, *found.values())

    def columns(self, values: IntoColumns, role: str) -> dict[str, Column]:
        """Names, expressions or selectors, by the name that each has in a result."""
        if values is None:
            return {}
        several = isinstance(values, Iterable) and not isinstance(values, str | pl.Expr | pl.Series)
        found: dict[str, Column] = {}
        for value in values if several else [values]:  # type: ignore[union-attr]
            expr = super().column(value, role).expr  # type: ignore[arg-type]
            outputs = self._outputs(value, role)  # type: ignore[arg-type]
            for name, dtype in outputs.items():
                if name in found:
                    raise ClfError(f"{role} gives {name!r} twice. Rename one with `.alias`.")
                if dtype == pl.Object:
                    raise ClfError(f"{role} column {name!r} has dtype Object. Cast it to String.")
                one = expr if len(outputs) == 1 else pl.struct(expr).struct[[*outputs].index(name)]
                if len(outputs) > 1 and expr.meta.is_column_selection():
                    one = column(name)
                found[name] = self._select(one, f"{role} column {name!r}", dtype)
        return found

    def bind(self, expr: pl.Expr) -> pl.Expr:
        return self._stages.bind(expr)

    def count_duplicates(self) -> Column:
        """Has `rows` give each distinct row once, with this column saying how often it occurs."""
        self._distinct = True
        return Column(pl.col("_times").cast(pl.Int64), "count", pl.Int64())

    def rows(self) -> pl.LazyFrame:
        """Every column that was asked for, and no other."""
        # `with_columns` stretches a literal to the frame's height, and `select` would not.
        names = [expr.meta.output_name() for expr in self._selected]
        rows = self.frame.with_columns(self._selected).select(names)
        return self._stages.apply(rows.group_by(names).len("_times") if self._distinct else rows)

    def _select(self, expr: pl.Expr, title: str, dtype: pl.DataType) -> Column:
        name = f"_in{len(self._selected)}"
        self._selected.append(expr.alias(name))
        return Column(pl.col(name), title, dtype)

    def _outputs(self, value: IntoColumn, role: str) -> dict[str, pl.DataType]:
        for name in [value] if isinstance(value, str) else value.meta.root_names():
            if name not in self.schema:
                hint = suggestion(name, self.schema, f"The columns are {listing(self.schema)}.")
                raise ClfError(f"{role}: there is no column {name!r}. {hint}")
        if isinstance(value, str):
            return {value: self.schema[value]}
        return dict(self.frame.select(value).collect_schema())
