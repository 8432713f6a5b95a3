"""Scores rounded down to a grid of decimals, for `tally(decimals=)`."""

import polars as pl

from polars_clfeval.inputs.columns import Column
from polars_clfeval.inputs.labels import element_of

MAX_DECIMALS = 12


def resolution(dtype: object) -> float:
    """The relative distance within which scores of this dtype cannot be told from a grid point."""
    # Float64 is also the dtype of the arithmetic, which costs a few of its 52 bits.
    return 2.0 ** -(10 if dtype == pl.Float16 else 23 if dtype == pl.Float32 else 48)


def rounded_down(score: Column, decimals: int) -> pl.Expr:
    """The highest point of the grid that the score meets as a threshold, at its own precision.

    `floor(0.57 * 100)` is 56, so this takes the nearest point and steps down if that is too high.
    """
    if score.is_a("list"):
        each = rounded_down(element_of(score), decimals)
        is_array = isinstance(score.dtype, pl.Array)
        return score.expr.arr.eval(each) if is_array else score.expr.list.eval(each)
    if score.dtype is None or not score.is_a("fraction"):
        return score.expr
    dtype = score.dtype if score.dtype.is_float() else pl.Float64()
    own, step = score.expr.cast(dtype), 10.0**-decimals
    nearest = score.number().round(decimals)
    below = (nearest - step * (nearest.cast(dtype) > own).cast(pl.Float64)).round(decimals)
    # Where the dtype is no finer than the grid, there is nothing to round.
    finer = score.number().abs() < step / resolution(dtype)
    return pl.when(finer).then(below.cast(dtype)).otherwise(own)
