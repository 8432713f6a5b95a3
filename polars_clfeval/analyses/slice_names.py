"""Which combinations of columns make slices, and what a slice is called."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from polars_clfeval.counts.slice_grouping import Combination
from polars_clfeval.errors import ClfError, require_whole
from polars_clfeval.inputs.columns import Column

MAX_COMBINATIONS = 5_000
NAMING = ("slice", "columns", "values")


def combinations(over: Mapping[str, Column], depth: int) -> list[Combination]:
    """Every choice of up to `depth` columns, the fewest first; so the whole is the first."""
    require_whole("depth", depth, 1)
    if not over:
        raise ClfError("over gives no column. Name the columns to slice by.")
    for column in over.values():
        if column.dtype is not None and column.dtype.is_nested():
            raise ClfError(
                f"{column.title} has dtype {column.dtype}, and a slice needs one plain value per"
                " row. Pass an expression that picks one."
            )
    sizes = range(min(depth, len(over)) + 1)
    if (total := sum(math.comb(len(over), size) for size in sizes)) > MAX_COMBINATIONS:
        raise ClfError(
            f"{len(over)} columns at depth {depth} make {total:,} combinations, and the limit is"
            f" {MAX_COMBINATIONS:,}. Lower depth, or pass fewer columns in over."
        )
    return [one for size in sizes for one in itertools.combinations(range(len(over)), size)]


def value_text(values: pl.Expr, dtype: pl.DataType | None) -> pl.Expr:
    if dtype == pl.Binary:
        return values.bin.encode("hex")
    if dtype == pl.Duration:
        return values.dt.to_string("polars")
    if dtype == pl.Datetime:
        zone = "%:z" if getattr(dtype, "time_zone", None) else ""
        return values.dt.to_string(f"%F %T%.f{zone}")
    if dtype == pl.Time:
        return values.dt.to_string("%T%.f")
    return values.cast(pl.String)


class Condition(NamedTuple):
    """What slices say about one column: whether they fix it, and to which value, as text."""

    name: str
    fixed: pl.Expr
    text: pl.Expr


def naming(conditions: Sequence[Condition]) -> dict[str, pl.Expr]:
    """The columns `slice`, `columns` and `values`."""

    def clause(one: Condition) -> pl.Expr:
        is_range = one.text.str.contains(r"^[(\[].+, .+[)\]]$")
        relation = pl.when(is_range).then(pl.lit(" in ")).otherwise(pl.lit(" = "))
        said = pl.when(one.fixed).then((relation + one.text).fill_null(" is null"))
        return pl.lit(one.name) + said

    text = pl.concat_str(map(clause, conditions), separator=" & ", ignore_nulls=True)
    names = pl.list([pl.when(one.fixed).then(pl.lit(one.name)) for one in conditions])
    nothing = pl.lit([], pl.List(pl.String))
    values = (pl.when(one.fixed).then(pl.list(one.text)).otherwise(nothing) for one in conditions)
    parts = text.replace("", "all"), names.list.drop_nulls(), pl.concat_list(values)
    return dict(zip(NAMING, parts, strict=True))
