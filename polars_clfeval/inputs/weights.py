"""What a row counts for: `sample_weight` and `count`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_clfeval.errors import message
from polars_clfeval.inputs.columns import NUMBERS, Aggregate, Bind, Column, Refusal

# MCC multiplies four sums of weights, and that product must stay inside Float64.
WEIGHT_LIMIT = 1e60
# Counts are summed as Int64 and divided as Float64, which is exact up to here.
COUNT_LIMIT = 2**53


@dataclass(frozen=True, eq=False)
class Weights:
    weight: Column | None = None
    count: Column | None = None
    counted_by: Literal["user", "table", "bootstrap"] = "user"
    """The table's own counts need no checks, and a bootstrap's rows count for fractions."""

    @property
    def weighted(self) -> bool:
        return self.weight is not None

    @property
    def plain(self) -> bool:
        """Whether every row counts once."""
        return self.weight is None and self.count is None

    @property
    def size(self) -> pl.Expr | None:
        """How many rows this row stands for; None for one."""
        if self.count is None:
            return None
        return self.count.number().cast(
            pl.Float64 if self.counted_by == "bootstrap" else pl.Int64, strict=False
        )

    def mass(self, power: int = 1) -> pl.Expr | None:
        """The sum of the weights, or of their squares, of those rows; None for one."""
        if self.weight is None:
            return self.size
        weight = self.weight.number()
        each = weight if power == 1 else weight * weight
        return each if self.count is None else each * self.count.number()

    def through(self, share: Bind) -> Weights:
        weight, count = (
            None if column is None else Column(share(column.number()), column.title, pl.Float64())
            for column in (self.weight, self.count)
        )
        return Weights(weight, count, self.counted_by)

    def present(self) -> pl.Expr | None:
        """False where a zero makes the row absent; None if nothing can."""
        if self.counted_by == "table":
            return None
        given = [column for column in (self.weight, self.count) if column is not None]
        return pl.all_horizontal(c.number().ne_missing(0.0) for c in given) if given else None

    def schema_faults(self) -> Iterator[Refusal]:
        for column in (self.weight, self.count):
            if column is not None:
                yield from column.require(*NUMBERS, remedy="Cast it to a number.")

    def faults(self, aggregate: Aggregate) -> Iterator[pl.Expr]:
        if self.weight is not None:
            weight = self.weight.number()
            if self.count is not None:
                weight = pl.when(self.count.number() != 0).then(weight)
            low, high = aggregate(weight, "min"), aggregate(weight, "max")
            yield message(
                f"{self.weight.title} holds ",
                pl.when(low < 0).then(low).when(high.is_infinite()).then(high),
                ". Weights must be finite and not negative: correct those rows or filter them out.",
            )
            extreme = (high > WEIGHT_LIMIT) | ((high > 0) & (high < 1 / WEIGHT_LIMIT))
            yield message(
                f"The largest value of {self.weight.title} is ",
                pl.when(extreme & high.is_not_nan()).then(high),
                f". Rescale the weights so that it lies between {1 / WEIGHT_LIMIT:g} and"
                f" {WEIGHT_LIMIT:g}; their scale changes no rate.",
            )
        if self.count is not None and self.counted_by == "user":
            count, title = self.count.number(), self.count.title
            whole = (count >= 0) & (count <= COUNT_LIMIT) & (count == count.floor())
            yield message(
                f"{title} holds ",
                aggregate(pl.when(~whole).then(count), "max"),
                ". Counts must be whole, not negative and at most 2**53; pass the importance of a"
                " row as sample_weight= instead.",
            )
            yield pl.when(aggregate(self.count.expr.is_null(), "any")).then(
                message(
                    f"{title} holds null. Fill in how many rows it stands for, or filter it out."
                )
            )
            yield pl.when(aggregate(count, "sum") > COUNT_LIMIT).then(
                message(f"{title} sums to more than 2**53 rows. Pass it as sample_weight= instead.")
            )
