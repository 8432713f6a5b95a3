"""Rows reduced to their distinct combinations, in a form that every verb reads as rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_clfeval.counts.grouping import Grouping
from polars_clfeval.inputs.columns import Reduction, Table
from polars_clfeval.inputs.weights import WEIGHT_LIMIT, Weights

COUNT, WEIGHT = "_count", "_weight"


@dataclass(frozen=True, eq=False)
class WeightSums:
    """What is known of the weights of one combination's rows."""

    total: pl.Expr
    squares: pl.Expr
    least: pl.Expr
    most: pl.Expr


def with_weights(frame: pl.LazyFrame, sums: WeightSums) -> pl.LazyFrame:
    """Add `WEIGHT`, in at most two rows that keep `COUNT`, the sum and the sum of squares.

    Metrics and intervals depend on weights through those three alone. With mean m and variance v,
    one row of weight m + sqrt(v (n - 1)) and n - 1 rows of weight m - sqrt(v / (n - 1)) match them.
    Missing, zero and faulty weights must come in combinations of their own, and stay as they are.
    """
    n = pl.col(COUNT)
    mean = sums.total / n
    variance = (sums.squares / n - mean * mean).clip(0)
    # In exact arithmetic this is never below the least weight. Rounding must not make it zero.
    light = pl.max_horizontal(mean - (variance / (n - 1)).sqrt(), sums.least)
    heavy = pl.max_horizontal(sums.total - (n - 1) * light, light)
    split = (sums.least > 0) & (sums.least < sums.most) & (sums.most <= WEIGHT_LIMIT) & (n > 1)
    lists = {
        WEIGHT: pl.when(split).then(pl.list(light, heavy)).otherwise(pl.list(sums.most)),
        COUNT: pl.when(split).then(pl.list(n - 1, n // n)).otherwise(pl.list(n)),
    }
    return frame.with_columns(**lists).explode(list(lists), empty_as_null=False)


def count_combinations(table: Table, keys: Sequence[pl.Expr], weights: Weights) -> pl.LazyFrame:
    """The keys, `COUNT` and, if the rows are weighted, `WEIGHT`. Absent rows are left out."""
    list(weights.schema_faults())
    weight, size = weights.weight, weights.size
    if weight is None:
        summary = Grouping(table, keys)
    else:
        sign = table.bind(weight.number().fill_nan(None).sign().cast(pl.Int8))
        summary = Grouping(table, [*keys, sign])
    aggregate = summary.aggregate
    summary.check(Weights(count=weights.count).faults(aggregate))
    count = (summary.length() if size is None else aggregate(size, "sum")).alias(COUNT)
    # Polars may filter before it checks, so what is filtered out must be free of faults.
    occupied = pl.lit(True)
    if weights.count is not None:
        occupied = aggregate(weights.count.number().ne_missing(0.0), "any")
    if weight is None:
        return summary.frame().filter(occupied).select(*keys, count)

    def of_present(values: pl.Expr, how: Reduction) -> pl.Expr:
        return aggregate(values if size is None else pl.when(size != 0).then(values), how)

    def at_any_scale(values: pl.Expr, how: Reduction) -> pl.Expr:
        # Whether weights are all too small is a question about a segment, which a verb asks.
        return of_present(values, how).clip(1) if how == "max" else of_present(values, how)

    summary.check(Weights(weight).faults(at_any_scale))
    known = weight.number().fill_nan(None)
    total, squares = (
        of_present(known**power * (1 if size is None else size), "sum") for power in (1, 2)
    )
    sums = WeightSums(total, squares, of_present(known, "min"), of_present(known, "max"))
    frame = with_weights(summary.frame().filter(occupied).with_columns(count), sums)
    return frame.filter(pl.col(WEIGHT).ne_missing(0.0)).select(*keys, WEIGHT, COUNT)
