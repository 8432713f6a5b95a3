"""A summary per slice: rows are counted once by every column, and those counts are rolled up."""

from collections.abc import Sequence
from typing import TypeAlias

import polars as pl

from polars_clfeval.counts.summary import Grouping
from polars_clfeval.inputs.columns import Table

Combination: TypeAlias = tuple[int, ...]
"""The positions, among the `over` columns, of those that a slice fixes."""

COMBINATION = pl.col("_combination")
"""Which combination a slice has. It tells a null value from a column that is not fixed."""


def fixes(position: int, combinations: Sequence[Combination]) -> pl.Expr:
    """Whether a slice fixes the column at this position."""
    return COMBINATION.is_in([number for number, one in enumerate(combinations) if position in one])


class SliceGrouping(Grouping):
    """Its `keys` are the segment, the combination, and the values, null where not fixed."""

    def __init__(
        self,
        table: Table,
        by: Sequence[pl.Expr],
        over: Sequence[pl.Expr],
        combinations: Sequence[Combination],
    ) -> None:
        self._by, self._over, self._combinations = by, over, combinations
        self.keys = [*by, COMBINATION, *over]
        super().__init__(table, self.keys)

    def _reduced(self) -> pl.LazyFrame:
        requests, finer = self._requests, self._finer_keys
        partial = {n: e for request in requests.values() for n, e in request.partial.items()}
        rows = self._table.rows().with_columns(**finer)
        numbers = pl.LazyFrame({"_combination": range(len(self._combinations))})
        # A query per combination would either scan again or keep filters from reaching the scan.
        spread = (
            rows.group_by(*self._by, *self._over, *finer)
            .agg(**partial)
            .join(numbers, how="cross")
            .with_columns(
                pl.when(fixes(position, self._combinations)).then(column)
                for position, column in enumerate(self._over)
            )
        )
        if not self._by:
            # Without segments the whole has a row even if the data has none, as in `metrics`.
            nothing = rows.clear().select(**partial, _combination=pl.lit(0, pl.Int64))
            spread = pl.concat([spread, nothing], how="diagonal")
        if finer:
            # Merging the cells' tables here keeps each slice's list as short as a segment's.
            merged = {
                part: pl.col(part).sum() if request.direct is None else request.combine
                for request in requests.values()
                for part in request.partial
            }
            spread = spread.group_by(*self.keys, *finer).agg(**merged)
        return spread.group_by(self.keys).agg(**{n: r.combine for n, r in requests.items()})
