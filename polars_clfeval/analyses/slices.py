"""`slices`: a row per segment and slice."""

from collections.abc import Collection, Mapping

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.analyses.slice_names import NAMING, Condition, combinations, naming, value_text
from polars_clfeval.counts.segment import Counts, Need
from polars_clfeval.counts.slice_grouping import COMBINATION, SliceGrouping, fixes
from polars_clfeval.errors import ClfError, require_whole
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.sources import Source


class Slices(Segments):
    """Segments that overlap, one for each slice. `metrics` runs on them as on any others."""

    def __init__(self, source: Source, inputs: Inputs, depth: int, min_size: int) -> None:
        super().__init__(source, inputs, "over")
        require_whole("min_size", min_size, 0)
        self._min_size = min_size
        self._combinations = combinations(self.groups, depth)
        self.key_names, self.keys = list(self.by), [column.expr for column in self.by.values()]
        over = [column.expr for column in self.groups.values()]
        self.summary = self._grouping = SliceGrouping(
            self.table, self.keys, over, self._combinations
        )

    def count(self, needs: Collection[Need] = ()) -> Counts:
        counts = super().count(needs)
        occupied = counts.n_rows > 0 if self.by else (counts.n_rows > 0) | (COMBINATION == 0)
        self._occupied = occupied & (counts.n >= self._min_size)
        return counts

    def frame(self) -> pl.LazyFrame:
        return self.summary.frame(self._occupied).sort(self._grouping.keys, nulls_last=True)

    def result(self, frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        if taken := [name for name in NAMING if name in columns]:
            raise ClfError(f"Two columns would be named {taken[0]!r}. Rename one with .alias.")
        conditions = [
            Condition(name, fixes(position, self._combinations), value_text(c.expr, c.dtype))
            for position, (name, c) in enumerate(self.groups.items())
        ]
        return super().result(frame, naming(conditions) | dict(columns))
