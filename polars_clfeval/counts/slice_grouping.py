"""A summary per slice: rows are counted once by every column, and those counts are rolled up."""

from collections.abc import Sequence

import polars as pl

from polars_clfeval.counts.grouping import Grouping
from polars_clfeval.inputs.columns import Table

type Combination = tuple[int, ...]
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
        # Without the cache, each combination would scan the data again.
        cells = rows.group_by(*self._by, *self._over, *finer).agg(**partial).cache()
        # A request's `combine` gives a partial result again, except that of a table.
        merged = {
            part: pl.col(part).sum() if request.direct is None else request.combine
            for request in requests.values()
            for part in request.partial
        }

        def rolled_up(number: int, combination: Combination) -> pl.LazyFrame:
            keys = [*self._by, *(self._over[i] for i in combination), *finer]
            frame = cells.group_by(keys).agg(**merged) if keys else cells.select(**merged)
            return frame.with_columns(_combination=pl.lit(number, pl.Int32))

        parts = [rolled_up(*numbered) for numbered in enumerate(self._combinations)]
        if not finer:
            return pl.concat(parts, how="diagonal")
        if not self._by:
            # Without segments the whole has a row even if the data has none, as in `metrics`.
            parts.append(rows.clear().select(**partial, _combination=pl.lit(0, pl.Int32)))
        combined = {name: request.combine for name, request in requests.items()}
        return pl.concat(parts, how="diagonal_relaxed").group_by(self.keys).agg(**combined)
