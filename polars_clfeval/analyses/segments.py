"""What every verb starts from: the rows of a source, and a summary of them by segment."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from polars_clfeval.counts.grouping import Grouping
from polars_clfeval.counts.segment import Counts, Need
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import Table
from polars_clfeval.inputs.models import read_models
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.sources import Source
from polars_clfeval.inputs.weights import Weights


class Segments:
    """Ask `count()` for the counts, build formulas on them, then take `frame()` and `result()`."""

    def __init__(self, source: Source, inputs: Inputs, groups_role: str = "groups") -> None:
        self.source, self.inputs = source, inputs
        self.table = Table(source.frame)
        self.by = self.table.columns(inputs.by, "by")
        self.groups = self.table.columns(inputs.groups, groups_role)
        if both := [name for name in self.groups if name in self.by]:
            raise ClfError(f"{both[0]!r} is in both by and {groups_role}. Keep it in one of them.")
        self.key_names = [*self.by, *self.groups]
        self.keys = [column.expr for column in (*self.by.values(), *self.groups.values())]
        self.models = read_models(self.table, inputs)
        self.rows = next(iter(self.models.values()))
        for rows in self.models.values():
            list(rows.schema_faults())  # These raise, and should before any metric complains.
        self.summary = Grouping(self.table, self.keys)
        if source.in_memory is not None:
            self.summary.most_segments = source.in_memory.height
        self._occupied: pl.Expr | None = None

    def count(self, needs: Collection[Need] = ()) -> Counts:
        if self.rows.score is not None and self.source.repeats_often(
            self.inputs.y_score, self.key_names
        ):
            needs = {*needs, "few_scores"}
        if "two_classes" in needs and self._checks_cost_more_than_grouping():
            weights = Weights(count=self.table.count_duplicates(), counted_by="table")
            self.rows = self.models[""] = replace(self.rows, weights=weights)
        [counts] = self.count_models(needs).values()
        return counts

    def _checks_cost_more_than_grouping(self) -> bool:
        """Whether to count each pair of labels first, and check only the few that occur."""
        rows, dtype = self.rows, self.rows.labels.dtype
        only_labels = rows.weights.plain and rows.score is None and rows.cluster is None
        has_strings = any(column.dtype == pl.String for column in rows.labels.columns)
        return only_labels and dtype != pl.Boolean and bool(self.keys or has_strings)

    def count_models(self, needs: Collection[Need] = ()) -> dict[str, Counts]:
        counts = {
            name: Counts.checked(rows, self.summary, needs) for name, rows in self.models.items()
        }
        if self.keys and self.rows.present is not None:
            self._occupied = next(iter(counts.values())).n_rows > 0
        return counts

    def frame(self) -> pl.LazyFrame:
        """A row per segment, in order, with the columns that the formulas refer to."""
        frame = self.summary.frame(self._occupied)
        return frame.sort(self.keys, nulls_last=True) if self.keys else frame

    def result(self, frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        """The `by` and group columns, then these."""
        names = free_names(self.key_names, columns)
        keys = (key.alias(name) for key, name in zip(self.keys, names, strict=True))
        # Polars would move a user's filter on a bare column ahead of the checks.
        shown = (pl.coalesce(e) if e.meta.is_column() else e for e in columns.values())
        return frame.select(*keys, *map(pl.Expr.alias, shown, columns, strict=False))


def free_names(wanted: Collection[str], taken: Collection[str]) -> list[str]:
    """Users' column names, with `_by` added to any that a column of the result also has."""
    names: list[str] = []
    for given in wanted:
        name = given
        while name in taken or name in names or (name != given and name in wanted):
            name += "_by"
        names.append(name)
    return names
