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

    Equal steps are marked off along the sum of the measures, and the point nearest to each mark
    is kept. So two kept points are about a step apart, and never over two unless they are
    neighbours.
    """
    length, longest = length.cast(pl.Int64), 2 * len(measures) / (most - 1)
    # Both ends of a leap of two steps are kept, so further marks on it would be wasted.
    ahead = (-sum(measures[1:], measures[0]).diff(-1)).clip(upper_bound=longest).fill_null(0)
    halfway = ahead.cum_sum() - ahead / 2
    # Only a curve that is too long gets marks, so that short ones cost no more than their points.
    marks = pl.int_range(1, 1 + (most - 2) * (length > most)) * (ahead.sum() / (most - 1))
    nearest = halfway.search_sorted(marks, "left").cast(pl.Int64)
    ends, every = pl.int_range(2) * (length - 1), pl.int_range(length * (length <= most))
    return nearest.append(ends).append(every).unique().sort().head(length)
