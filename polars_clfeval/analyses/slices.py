"""`slices`: a row per segment and slice."""

from collections.abc import Mapping

import polars as pl

from polars_clfeval.analyses.segments import Segments, free_names
from polars_clfeval.analyses.slice_names import NAMING, Condition, combinations, naming, value_text
from polars_clfeval.counts.slice_grouping import SliceGrouping, fixes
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
        by, over = ([c.expr for c in columns.values()] for columns in (self.by, self.groups))
        self.summary = grouping = SliceGrouping(self.table, by, over, self._combinations)
        self.keys = grouping.keys

    def result(self, frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        if taken := [name for name in NAMING if name in columns]:
            raise ClfError(f"Two columns would be named {taken[0]!r}. Rename one with .alias.")
        conditions = [
            Condition(name, fixes(position, self._combinations), value_text(c.expr, c.dtype))
            for position, (name, c) in enumerate(self.groups.items())
        ]
        shown = naming(conditions) | dict(columns)
        by = zip(free_names(self.by, shown), (c.expr for c in self.by.values()), strict=True)
        return frame.filter(columns["n"] >= self._min_size).select(
            expr.alias(name) for name, expr in (*by, *shown.items())
        )
