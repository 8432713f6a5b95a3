"""Chooses the segments and classes that there is room for, names them, and says what is left."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from polars_clfeval.display.calls import KEYS, Result, matching
from polars_clfeval.display.text import chart_text, counted, distinct, printable, value_text

_NAME_LENGTH = 28
# A column is taken for an identifier if it has more values than this, and most rows are in
# groups too small to show.
_FEW_GROUPS = 50


@dataclass(frozen=True, eq=False)
class Choice:
    """What is shown: a row each, in the verb's order, with its name in a column called `noun`."""

    table: pl.DataFrame
    noun: str
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return self.table.height

    @property
    def names(self) -> list[str]:
        return self.table[self.noun].to_list()

    def of(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of a table that are shown, with their names."""
        return matching(table.lazy(), self.table.lazy()).collect()


def identifies(sizes: pl.Series, min_size: int) -> bool:
    """Whether groups of these sizes are individuals, such as customers, rather than cohorts."""
    return len(sizes) > _FEW_GROUPS and sizes.filter(sizes < min_size).sum() > sizes.sum() / 2


def largest(
    table: pl.DataFrame, keys: pl.Expr, size: str, noun: str, limit: int, min_size: int = 0
) -> Choice:
    """The `limit` combinations of the keys with the greatest `size`, if that is `min_size`."""
    groups = table.group_by(keys, maintain_order=True).agg(_size=pl.col(size).max())
    large, notes = groups.filter(pl.col("_size") >= min_size), []
    if identifies(groups["_size"], min_size):
        large = large.clear()
        notes.append(
            f"None of the {counted(groups.height, noun)} is named: most rows are in one of fewer"
            f" than {min_size:,} rows, so they may be individuals."
        )
    elif small := groups.height - large.height:
        notes.append(f"Left out: {counted(small, noun)} of fewer than {min_size:,} rows.")
    if large.height > limit:
        notes.insert(0, f"Showing the {limit:,} largest of {counted(groups.height, noun)}.")
    shown = large.filter(pl.col("_size").rank("ordinal", descending=True) <= limit).drop("_size")
    return Choice(_named(shown, noun), noun, notes)


def _named(keys: pl.DataFrame, noun: str) -> pl.DataFrame:
    """Adds distinct names for the rows of keys: short ones for charts, and `<noun>_in_full`."""
    own = [place for place, name in enumerate(keys.columns) if name != "_key"]
    rows = [[value_text(row[place]) for place in own] for row in keys.iter_rows()]

    def names(fit: Callable[[str, int], str], limit: int) -> pl.Series:
        joined = (" · ".join(fit(value, limit) for value in row) for row in rows)
        return pl.Series(distinct(joined), dtype=pl.String)

    short = names(chart_text, _NAME_LENGTH if len(own) < 2 else 19)
    return keys.with_columns(short.alias(noun), names(printable, 60).alias(f"{noun}_in_full"))


def largest_segments(result: Result, limit: int, min_size: int, noun: str = "segment") -> Choice:
    return largest(result.table, KEYS, "n", noun, limit, min_size if result.names else 0)


def key_title(result: Result) -> str:
    return " · ".join(chart_text(name, 40) for name in result.names)
