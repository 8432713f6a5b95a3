"""Parts of a segment, such as its classes, that ask for the same results of different columns.

Each step of a plan costs Polars time in proportion to the columns before it. So the parts'
reductions are stacked in one list, and the steps that follow are planned once, for its elements.
"""

from collections.abc import Mapping

import polars as pl

from polars_clfeval.counts.aggregation import FieldStages
from polars_clfeval.counts.lists import field
from polars_clfeval.counts.summary import Amount, Summary
from polars_clfeval.inputs.columns import Reduction


class Part(Summary):
    """Passes requests on, and refers to their results as the fields of a struct."""

    def __init__(self, whole: Summary) -> None:
        super().__init__()
        self._whole = whole
        self.results: list[pl.Expr] = []
        self.derived = FieldStages("_step")

    def _kept(self, result: pl.Expr) -> pl.Expr:
        name = f"_{len(self.results)}"
        self.results.append(result.alias(name))
        return field(name)

    def share(self, of_rows: pl.Expr) -> pl.Expr:
        return self._whole.share(of_rows)

    def constant(self, text: str) -> pl.Expr:
        return self._kept(pl.lit(text))

    def aggregate(self, expr: pl.Expr, how: Reduction) -> pl.Expr:
        return self._kept(self._whole.aggregate(expr, how))

    def length(self) -> pl.Expr:
        return self._kept(self._whole.length())

    def gather(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        return self._kept(self._whole.gather(values, where))

    def descending(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        return self._kept(self._whole.descending(values, where))

    def descending_rows(self, key: pl.Expr, where: pl.Expr, **payload: pl.Expr) -> pl.Expr:
        return self._kept(self._whole.descending_rows(key, where, **payload))

    def table(self, keys: Mapping[str, pl.Expr], amounts: Mapping[str, Amount]) -> pl.Expr:
        return self._kept(self._whole.table(keys, amounts))

    def derive(self, expr: pl.Expr) -> pl.Expr:
        return self.derived.bind(expr)


def stacked(whole: Summary, size: int) -> tuple[list[Part], pl.Expr]:
    """Parts that must all be asked the same, and a list with a struct of results for each."""
    parts = [Part(whole.sharing()) for _ in range(size)]
    first = parts[0]

    def build() -> pl.Expr:
        if first._faults:
            faults = structs.list.eval(pl.coalesce(first._faults))
            whole.check([faults.list.drop_nulls().list.first()])
        return first.derived.apply_within(pl.list(pl.struct(part.results) for part in parts))

    structs = whole.later(build)
    return parts, structs
