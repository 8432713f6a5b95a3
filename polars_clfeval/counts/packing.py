"""A score and its row's mass in one 128-bit integer that sorts as the score does.

Polars sorts one long column of integers about twice as fast as it sorts one column by another.
"""

import polars as pl

from polars_clfeval.inputs.columns import Column

ABOVE_ANY_MASS = pl.lit(2**64 - 1, pl.Int128)
_SCORE_UNIT = pl.lit(2**64, pl.Int128)
_SIGN_BIT = pl.lit(-(2**63), pl.Int64)


def fits(score: Column) -> bool:
    return score.dtype not in (None, pl.UInt64, pl.Int128, pl.UInt128)


def _ordinal(score: Column) -> pl.Expr:
    """An Int64 with the order and the ties of the score."""
    if score.is_a("integer"):
        return score.expr.cast(pl.Int64)
    # A float's bits are a sign and a magnitude. As a signed magnitude, -0.0 also ties with 0.0.
    bits = score.number().reinterpret(dtype=pl.Int64)
    return pl.when(bits < 0).then(_SIGN_BIT - bits).otherwise(bits)


def pack(score: Column, mass: pl.Expr) -> pl.Expr:
    bits = mass.cast(pl.Float64).reinterpret(dtype=pl.UInt64)
    return _ordinal(score).cast(pl.Int128) * _SCORE_UNIT + bits.cast(pl.Int128)


def _mass_bits(packed: pl.Expr) -> pl.Expr:
    return packed.cast(pl.UInt64, wrap_numerical=True)


def mass_of(packed: pl.Expr) -> pl.Expr:
    return _mass_bits(packed).reinterpret(dtype=pl.Float64)


def without_mass(packed: pl.Expr) -> pl.Expr:
    """The least integer that has the same score."""
    return packed - _mass_bits(packed).cast(pl.Int128)
