"""The gap between the highest and lowest of several rates, and its interval.

The largest less the smallest of noisy rates is above 0 even where all are truly equal. So the
interval's end towards "no gap" allows for every pair of groups that could have been the extremes.
"""

import polars as pl

from polars_clfeval.counts.lists import Getter, across, field
from polars_clfeval.inference.estimates import contain
from polars_clfeval.inference.interval import Bounds, Estimate, Interval
from polars_clfeval.inference.proportions import difference_bounds, ratio_bounds, wilson
from polars_clfeval.inference.significance import z_exceeded
from polars_clfeval.inputs.columns import Bind

# Pairs are formed among this many groups from each end, so that the cost is not quadratic.
_CANDIDATES = 16


def _widened(groups: pl.Expr, z: float, tail: pl.Expr) -> pl.Expr:
    """The intervals at another level: each end is read as Wilson's for some number of rows."""
    value, sides = pl.field("value"), ("low", "high")

    def rows(bound: pl.Expr) -> pl.Expr:
        return (z * z * bound * (1 - bound) / (bound - value) ** 2).fill_nan(0)

    def end(side: str) -> pl.Expr:
        n = pl.field(f"{side}_rows")
        moved = getattr(wilson(value * n, (1 - value) * n, pl.field("z")), side)
        return pl.when((n > 0) & n.is_finite()).then(moved.clip(0, 1)).otherwise(pl.field(side))

    # In stages, since the plan would otherwise repeat each part hundreds of times.
    rate = pl.struct(*map(field, Estimate._fields), tail=tail)
    known = {f"{side}_rows": rows(pl.field(side)) for side in sides}
    stages = ({"z": z_exceeded(pl.field("tail")), **known}, {side: end(side) for side in sides})
    groups = groups.list.eval(rate)
    for stage in stages:
        groups = groups.list.eval(pl.element().struct.with_fields(**stage))
    return groups


def _estimate(struct: pl.Expr) -> Estimate:
    return Estimate(*(struct.struct[name] for name in Estimate._fields))


def _extreme_pairs(groups: pl.Expr, top_by: str, bottom_by: str, bind: Bind) -> pl.Expr:
    """Structs of `a` and `b`: the groups highest in one field, with those lowest in another."""
    size = groups.list.len().clip(0, _CANDIDATES).cast(pl.Int64)
    pair = pl.int_ranges(size * size)
    ranked = (
        groups.list.eval(field(by).arg_sort(descending=by == top_by).cast(pl.Int64))
        for by in (top_by, bottom_by)
    )
    a, b = (
        bind(order.list.gather(place))
        for order, place in zip(ranked, (pair // size, pair % size), strict=True)
    )
    lists = {"a": groups.list.gather(a), "b": groups.list.gather(b), "apart": a - b}

    def different(get: Getter) -> pl.Expr:
        return pl.struct(a=get("a"), b=get("b")).filter(get("apart") != 0)

    return bind(across(lists.__getitem__, different, scalar=False))


def gap_of(
    groups: pl.Expr, interval: Interval | None, n_rates: int, bind: Bind
) -> dict[str, pl.Expr]:
    """`difference` and `ratio`, and their ends, from a list of the groups' measurements.

    `n_rates` is how many such gaps a criterion takes the worst of.
    """
    value = groups.list.eval(field("value"))
    top, bottom = (
        groups.list.get(place, null_on_oob=True).struct
        for place in (value.list.arg_max(), value.list.arg_min())
    )
    high, low = top["part"] * bottom["whole"], bottom["part"] * top["whole"]
    several = groups.list.len() > 1
    difference = bind(
        pl.when(several).then(((high - low) / (top["whole"] * bottom["whole"])).clip(0, 1))
    )
    ratio = bind(pl.when(several & (high > 0)).then((low / high).clip(0, 1)))
    if interval is None:
        return {"difference": difference, "ratio": ratio}

    size = pl.element().len().cast(pl.Float64)
    tail = 2 * interval.tail / (n_rates * size * (size - 1)).clip(2)
    wide = bind(_widened(groups, interval.z, tail))
    sure = _extreme_pairs(wide, "low", "high", bind)
    possible = _extreme_pairs(groups, "high", "low", bind)
    a, b = _estimate(field("a")), _estimate(field("b"))
    of_difference = Bounds(
        sure.list.eval(difference_bounds(a, b).low).list.max(),
        possible.list.eval(difference_bounds(a, b).high).list.max(),
    )
    of_ratio = Bounds(
        possible.list.eval(ratio_bounds(b, a).low).list.min(),
        sure.list.eval(ratio_bounds(b, a).high).list.min(),
    )
    columns: dict[str, pl.Expr] = {}
    for name, gap, bounds in (
        ("difference", difference, of_difference),
        ("ratio", ratio, of_ratio),
    ):
        ends = contain(gap, Bounds(*map(bind, bounds)), (0.0, 1.0))
        columns |= {name: gap, f"{name}_low": ends.low, f"{name}_high": ends.high}
    return columns
