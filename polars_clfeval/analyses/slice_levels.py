"""A column's values, or ranges of them, as small whole numbers."""

import math
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.analyses.slice_names import value_text

# A float or time column with no more values than this, such as a month of days, is not cut.
FEW_VALUES = 32
_LOOKUP_SPAN = 2**16
_HEAD_ROWS = 10_000


def code_dtype(size: int) -> pl.DataType:
    return pl.Int8() if size < 2**7 else pl.Int16() if size < 2**15 else pl.Int32()


@dataclass(frozen=True, eq=False)
class Values:
    """Each distinct value is a level. They are sorted, and a null is the last."""

    values: pl.Series

    @classmethod
    def of(cls, distinct: pl.Series) -> Values:
        return cls(distinct.sort(nulls_last=True))

    def __len__(self) -> int:
        return len(self.values)

    def texts(self) -> pl.Series:
        return pl.select(value_text(pl.lit(self.values), self.values.dtype)).to_series()

    def encode(self, column: pl.Expr) -> pl.Expr:
        known, dtype = self.values.drop_nulls(), code_dtype(len(self))
        places = pl.int_range(len(known), eager=True).cast(dtype)
        if known.is_empty():
            return column.is_not_null().cast(dtype)
        if known.dtype == pl.Boolean:
            codes = column.ne(known[0])
        elif known.dtype in (pl.String, pl.Categorical):
            codes = column.cast(pl.Enum(known.cast(pl.String))).to_physical()
        elif known.dtype.is_nested():
            codes = column.rank("dense") - 1
        elif (lookup := _lookup(known.to_physical(), places)) is not None:
            codes = pl.lit(lookup).gather(
                column.to_physical().cast(pl.Int64) - known.to_physical()[0]
            )
        else:
            codes = column.replace_strict(known, places, default=None)
        codes = codes.cast(dtype)
        return codes.fill_null(len(known)) if self.values.has_nulls() else codes


def _lookup(numbers: pl.Series, places: pl.Series) -> pl.Series | None:
    """For integers that lie close together, each one's place by its distance from the least."""
    if not numbers.dtype.is_integer():
        return None
    low, high = numbers[0], numbers[-1]
    if high - low >= _LOOKUP_SPAN or max(-low, high) >= 2**63:
        return None
    table = pl.zeros(high - low + 1, places.dtype, eager=True)
    return table.scatter(numbers.cast(pl.Int64) - low, places)


@dataclass(frozen=True, eq=False)
class Ranges:
    """The levels are the ranges between edges, closed on the right, then NaN, then null."""

    edges: pl.Series

    def __len__(self) -> int:
        return len(self.edges) + 3

    def texts(self) -> pl.Series:
        edges = Values(self.edges).texts()
        if self.edges.dtype.is_float():
            edges = edges.str.strip_suffix(".0")
        ends = zip(["-inf", *edges], [*edges, "inf"], strict=True)
        return pl.Series([*(f"({low}, {high}]" for low, high in ends), "NaN", None])

    def encode(self, column: pl.Expr) -> pl.Expr:
        dtype, edges = code_dtype(len(self)), self.edges
        # A few comparisons are several times quicker than a binary search.
        passed = [
            (column > pl.lit(edges[i : i + 1]).first()).cast(dtype) for i in range(len(edges))
        ]
        if edges.dtype.is_float():
            passed.append(column.is_nan().cast(dtype))  # NaN is above every edge.
        zero = column.is_null().cast(dtype)
        return sum(passed, zero).fill_null(len(self) - 1)


def _is_continuous(dtype: pl.DataType | None) -> bool:
    return dtype is not None and (dtype.is_float() or dtype.is_decimal() or dtype.is_temporal())


def quantiles(values: pl.Series, counts: pl.Series | None, *parts: int) -> list[pl.Series]:
    """For each number of `parts`, the distinct values that end as many equal runs of the rows."""
    rows = pl.DataFrame({"value": values} | ({} if counts is None else {"count": counts}))
    rows = rows.filter(values.is_not_nan() if values.dtype.is_float() else values.is_not_null())
    rows = rows.sort("value")
    through = None if counts is None else rows["count"].cum_sum()
    total = rows.height if through is None or rows.is_empty() else through[-1]

    def ends(runs: int) -> pl.Series:
        ranks = pl.Series([-(-total * run // runs) for run in range(1, runs + 1)])
        places = ranks - 1 if through is None else through.search_sorted(ranks, "left")
        return rows["value"].gather(places).unique(maintain_order=True)

    return [ends(runs) if total else rows["value"] for runs in parts]


def _cut(values: pl.Series, counts: pl.Series | None, bins: int) -> Ranges:
    ends, marks = quantiles(values, counts, bins, 50 * bins)
    edges = ends[:-1]
    if not edges.dtype.is_float():
        return Ranges(edges)
    # An edge is rounded for reading, but not past the next mark, so that few rows change range.
    marks = marks.cast(pl.Float64)
    rounded = [
        _shortest(edge, marks.filter(marks > edge).min()) for edge in edges if math.isfinite(edge)
    ]
    return Ranges(pl.Series(rounded, dtype=edges.dtype).unique(maintain_order=True))


def _shortest(low: float, high: object) -> float:
    """The number with the fewest digits from `low` up to, and short of, `high`."""
    exact = Decimal(repr(low))
    for digits in range(17):
        unit = Decimal(1).scaleb(exact.adjusted() - digits)
        candidate = float(exact.quantize(unit, "ROUND_CEILING")) + 0.0
        if isinstance(high, float) and candidate < high:
            return candidate
    return low


def levels_of(
    segments: Segments, rows: pl.LazyFrame, count: pl.Expr | None, bins: int
) -> list[Values | Ranges]:
    """Each `over` column's levels."""
    collect, over = segments.source.collect, list(segments.groups.values())
    # The first rows usually show that a column must be cut, and spare listing its values.
    head = collect(rows.head(_HEAD_ROWS).select(c.expr.n_unique() for c in over)).row(0)
    listed = [
        c for c, n in zip(over, head, strict=True) if n <= FEW_VALUES or not _is_continuous(c.dtype)
    ]
    distinct = collect(rows.select(c.expr.unique().implode() for c in listed))
    levels: list[Values | Ranges] = []
    for column in over:
        found = distinct.get_column(column.expr.meta.output_name(), default=None)
        if found is None or (_is_continuous(column.dtype) and len(found[0]) > FEW_VALUES):
            read = collect(
                rows.select(column.expr, *([] if count is None else [count.alias("count")]))
            )
            levels.append(_cut(read.to_series(), read.get_column("count", default=None), bins))
        else:
            levels.append(Values.of(found[0]))
    return levels
