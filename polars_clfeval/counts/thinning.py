"""Chooses the few points of a long curve that keep its shape."""

import math
from collections.abc import Sequence

import polars as pl

# Rates down to this one get a fair share of the points on a logarithmic axis.
_SMALLEST_RATE = 1e-6


def logarithmic(rate: pl.Expr) -> pl.Expr:
    """A rate from 0 to 1 on a scale that spreads out the small ones, and also ends at 1."""
    return (rate / _SMALLEST_RATE).log1p() / math.log1p(1 / _SMALLEST_RATE)


def is_kept(measures: Sequence[pl.Expr], most: int) -> pl.Expr:
    """Which points to keep, given measures that each grow along the curve from 0 to 1.

    The mean of the measures is cut into equal stretches, and the first and last point of each are
    kept. So two kept points are either neighbours or within one stretch of each other.
    """
    stretches = most // 2
    progress = pl.mean_horizontal(measure.fill_nan(0) for measure in measures)
    stretch = (progress * stretches).floor().clip(0, stretches - 1)
    # A change before or after a point, written so that `stretch` is computed only once.
    at_an_end = (
        stretch.diff().abs().fill_null(1).reverse().rolling_max(2).reverse().fill_null(1) > 0
    )
    return at_an_end | (measures[0].len() <= most)
