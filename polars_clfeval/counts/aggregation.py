"""The summary behind an expression: every request in one Polars aggregation."""

import re
from collections.abc import Callable, Iterable, Mapping

import polars as pl

from polars_clfeval.counts.lists import field, merged, struct_of
from polars_clfeval.counts.summary import (
    Amount,
    Summary,
    name_among,
    reduced,
    sorted_rows,
    sorted_values,
)
from polars_clfeval.errors import passes
from polars_clfeval.inputs.columns import Reduction, Stages


class FieldStages(Stages):
    """Stages of the fields of a struct."""

    def reference(self, name: str) -> pl.Expr:
        return field(name)

    def referenced(self, expr: pl.Expr) -> Iterable[str]:
        # `root_names` sees columns but not fields.
        return re.findall(rf"{self.prefix}\d+", str(expr))

    def apply_within(self, structs: pl.Expr) -> pl.Expr:
        for stage in self.stages:
            structs = structs.list.eval(pl.element().struct.with_fields(stage))
        return structs


class Aggregation(Summary):
    def __init__(self) -> None:
        super().__init__()
        self._fields: list[pl.Expr] = []
        self._derived = FieldStages("_derived")
        self._shared: dict[str, pl.Expr] = {}

    def sharing(self) -> Summary:
        return _Sharing(self._shared)

    def _bind(self, expr: pl.Expr) -> pl.Expr:
        name = f"_{len(self._fields)}"
        self._fields.append(expr.alias(name))
        return field(name)

    def aggregate(self, expr: pl.Expr, how: Reduction) -> pl.Expr:
        return self._bind(reduced(expr, how))

    def length(self) -> pl.Expr:
        return self._bind(pl.len()).cast(pl.Int64)

    def gather(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        return self._bind(values.filter(where).implode())

    def descending(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        return self._bind(sorted_values(values.filter(where)))

    def descending_rows(self, key: pl.Expr, where: pl.Expr, **payload: pl.Expr) -> pl.Expr:
        return self._bind(sorted_rows(key, where, payload))

    def table(self, keys: Mapping[str, pl.Expr], amounts: Mapping[str, Amount]) -> pl.Expr:
        counted = pl.any_horizontal(amount.where for amount in amounts.values())
        per_row = {name: amount.widen(amount.per_row()) for name, amount in amounts.items()}
        if len(amounts) > 1 or any(amount.each is not None for amount in amounts.values()):
            entries = struct_of({**keys, **per_row}).filter(counted).implode()
            return self._bind(merged(entries, list(keys), amounts))
        # Unlike `value_counts` on the rows, this lets those that are not counted stream past.
        found = struct_of(keys).filter(counted).implode()
        counts = found.list.eval(pl.element().alias("key").value_counts())
        count = field("count").cast(pl.Int64).alias(*amounts)
        entry = pl.struct(*(field("key").struct.field(name) for name in keys), count)
        return self._bind(counts.list.eval(entry))

    def derive(self, expr: pl.Expr) -> pl.Expr:
        return self._derived.bind(expr)

    def evaluate(self, value: pl.Expr, finish: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        """The aggregation that checks the rows and gives `finish(value)`."""
        shared = [struct_of(self._shared).implode().alias("_shared")] if self._shared else []
        # A list of one struct names each aggregate once and, unlike `struct.eval`, still streams.
        bound = pl.list(pl.struct(*self._fields, *shared))
        if late := self._built_late():
            bound = bound.list.eval(pl.element().struct.with_fields(late))
        if self._faults:
            value = pl.when(passes(self._faults)).then(value)
        values = self._derived.apply_within(bound).list.eval(value)
        return values.list.eval(finish(pl.element())).list.first()


class _Sharing(Aggregation):
    """Reduces a list of the rows' shared values, since an expression computes anew what it repeats.

    Without it, each of k classes would read all k scores to see if its row has a null.
    """

    def __init__(self, shared: dict[str, pl.Expr]) -> None:
        super().__init__()
        self._shared = shared

    def share(self, of_rows: pl.Expr) -> pl.Expr:
        return field(name_among(self._shared, of_rows, "_value"))

    def _bind(self, expr: pl.Expr) -> pl.Expr:
        return field("_shared").list.agg(expr)
