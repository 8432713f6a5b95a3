"""P-values across many tests."""

import polars as pl

from polars_clfeval.inference.interval import two_sided_p


def holm(p: pl.Expr) -> pl.Expr:
    """Holm's adjustment over a whole column. A null is no test."""
    remaining = p.count().cast(pl.Float64) - p.sort(nulls_last=True).cum_count() + 1
    adjusted = (p.sort(nulls_last=True) * remaining).cum_max().clip(0, 1)
    return adjusted.gather(p.rank("ordinal") - 1)


def z_exceeded(tail: pl.Expr) -> pl.Expr:
    """The value that a standard normal exceeds with this probability, which is at most a half."""
    # Hastings' approximation (Abramowitz and Stegun, 26.2.22), then a step of Newton's method.
    t = (-2 * tail.log()).sqrt()
    z = t - (2.30753 + 0.27061 * t) / (1 + 0.99229 * t + 0.04481 * t**2)
    density = (-(z**2) / 2).exp() / 2.5066282746310002
    return z + (two_sided_p(z) / 2 - tail) / density
