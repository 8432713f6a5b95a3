"""Chooses the few points of a long curve that keep its shape."""

import math
import sys
from collections.abc import Sequence

import polars as pl

# Rates down to this one get a fair share of the points on a logarithmic axis.
_SMALLEST_RATE = 1e-6


def logarithmic(rate: pl.Expr) -> pl.Expr:
    """A rate from 0 to 1 on a scale that spreads out the small ones, and also ends at 1."""
    return (rate / _SMALLEST_RATE).log1p() / math.log1p(1 / _SMALLEST_RATE)


def rate_of(cumulative: pl.Expr, total: pl.Expr) -> pl.Expr:
    """A rate along the curve; 0 throughout where its class is absent."""
    return cumulative / total.cast(pl.Float64).clip(sys.float_info.min)


def kept_places(measures: Sequence[pl.Expr], length: pl.Expr, most: int) -> pl.Expr:
    """Which points to keep, given measures that each grow along the curve from 0 to 1.

    The mean of the measures is cut into equal stretches, and the first and last point of each are
    kept. So two kept points are either neighbours or within one stretch of each other.
    """
    stretches, length = most // 2, length.cast(pl.Int64)
    cuts = pl.Series([len(measures) * i / stretches for i in range(stretches)] + [math.inf])
    starts = sum(measures[1:], measures[0]).search_sorted(pl.lit(cuts), "left").cast(pl.Int64)
    around = (
        starts.repeat_by(2).list.eval(pl.element() - pl.int_range(2)).explode(empty_as_null=False)
    )
    every = pl.int_range(length * (length <= most))
    return around.clip(0, length - 1).append(every).unique().sort().head(length)
