"""Collects the reductions that formulas ask for, and runs them all in one pass.

Each request returns a reference to its result. `Aggregation` makes the requests one Polars
expression, and `Grouping` makes them one `group_by`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_clfeval.counts.lists import Formula, Getter, across, field, merged, struct_of
from polars_clfeval.inputs.columns import Fault, Reduction, Refusal


@dataclass(frozen=True, eq=False)
class Amount:
    """What rows add to a sum: where `where` holds, `each`, or 1 if that is None."""

    where: pl.Expr
    each: pl.Expr | None = None

    def per_row(self) -> pl.Expr:
        return self.where if self.each is None else pl.when(self.where).then(self.each).otherwise(0)

    def widen(self, total: pl.Expr) -> pl.Expr:
        """Polars sums Booleans as UInt32, whose differences and products wrap."""
        return total.cast(pl.Int64) if self.each is None else total


def reduced(expr: pl.Expr, how: Reduction) -> pl.Expr:
    result: pl.Expr = getattr(expr, how)()
    return result


class Summary(ABC):
    one_segment = False
    """Whether all rows are known to fall in a single segment."""

    def __init__(self) -> None:
        self._faults: list[pl.Expr] = []
        self.refusals: list[Refusal] = []
        self._later: dict[str, Callable[[], pl.Expr]] = {}

    def check(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            if isinstance(fault, Refusal):
                self.refusals.append(fault)
            else:
                self._faults.append(fault)

    def total(self, amount: Amount) -> pl.Expr:
        return amount.widen(self.aggregate(amount.per_row(), "sum"))

    @abstractmethod
    def aggregate(self, expr: pl.Expr, how: Reduction) -> pl.Expr:
        """One value per segment."""

    @abstractmethod
    def length(self) -> pl.Expr:
        """The number of rows in the frame's segment."""

    @abstractmethod
    def gather(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        """A list of the values, in no order."""

    @abstractmethod
    def descending(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        """A list of the values, highest first."""

    @abstractmethod
    def descending_rows(self, key: pl.Expr, where: pl.Expr, **payload: pl.Expr) -> pl.Expr:
        """A list of structs of `key` and the payload, highest key first."""

    @abstractmethod
    def table(self, keys: Mapping[str, pl.Expr], amounts: Mapping[str, Amount]) -> pl.Expr:
        """A list of structs: the amounts summed by key, less all-zero ones. A key may repeat."""

    @abstractmethod
    def derive(self, expr: pl.Expr) -> pl.Expr:
        """A value per segment, made from other results."""

    def across(self, lists: Getter, formula: Formula, *, scalar: bool = True) -> pl.Expr:
        """As `lists.across`, for lists that may be as long as the data."""
        return across(lists, formula, scalar=scalar)

    def padded(self, entries: pl.Expr, keys: pl.DataFrame, values: Sequence[str]) -> pl.Expr:
        """A list of structs with an entry for each row of `keys`: its own, or one of zeros."""
        zeros = keys.with_columns(**dict.fromkeys(values, 0)).to_struct()
        padding = pl.lit(zeros).implode().cast(pl.dtype_of(entries))
        return merged(pl.concat_list(entries, padding), keys.columns, values)

    def sharing(self) -> Summary:
        """The summary to ask when many requests rest on the same costly values of each row."""
        return self

    def share(self, of_rows: pl.Expr) -> pl.Expr:
        """How the requests of a `sharing` summary refer to such a value."""
        return of_rows

    def constant(self, text: str) -> pl.Expr:
        """Text that a formula quotes."""
        return pl.lit(text)

    def later(self, build: Callable[[], pl.Expr]) -> pl.Expr:
        """A value per segment that is made from reductions alone, once all have been requested."""
        name = f"_later{len(self._later)}"
        self._later[name] = build
        return self._reference(name)

    def _reference(self, name: str) -> pl.Expr:
        return field(name)

    def _built_late(self) -> list[pl.Expr]:
        return [build().alias(name) for name, build in self._later.items()]

    def after_checks(self, expr: pl.Expr) -> pl.Expr:
        """As `derive`, for a step that must never see faulty data, or that uses such a step."""
        return self.derive(expr)


def sorted_values(values: pl.Expr) -> pl.Expr:
    return values.sort(descending=True).implode()


def sorted_rows(key: pl.Expr, where: pl.Expr, payload: Mapping[str, pl.Expr]) -> pl.Expr:
    entries = struct_of({"key": key, **payload}).filter(where)
    return entries.sort_by(key.filter(where), descending=True).implode()


def name_among(known: dict[str, pl.Expr], expr: pl.Expr, prefix: str) -> str:
    """The name of an equal expression, or the new one under which this is added."""
    equal = (name for name, other in known.items() if other.meta.eq(expr))
    name = next(equal, f"{prefix}{len(known)}")
    known[name] = expr
    return name
