"""A score and its row's mass in one 128-bit integer that sorts as the score does.

Polars sorts plain integers up to twice as fast as it sorts one column by another.
"""

from collections.abc import Iterator

import polars as pl

from polars_clfeval.counts.lists import field
from polars_clfeval.counts.summary import Summary
from polars_clfeval.errors import message
from polars_clfeval.inputs.columns import Column, choose
from polars_clfeval.inputs.rows import Rows

ABOVE_ANY_MASS = pl.lit(2**64 - 1, pl.Int128)
_SCORE_UNIT = pl.lit(2**64, pl.Int128)
_SIGN_BIT = pl.lit(-(2**63), pl.Int64)
_TOO_WIDE = (pl.Int128, pl.UInt128)


def fits(score: Column) -> bool:
    """An expression, which does not know its dtype, checks the values instead."""
    return score.dtype not in _TOO_WIDE


def descending(rows: Rows, summary: Summary, mass: pl.Expr, *sets: pl.Expr) -> Iterator[pl.Expr]:
    """For each set of rows, a list of their packed scores, highest first."""
    score = rows.require_score()
    ordinal = _ordinal(score)
    if summary.one_segment:
        packed = rows.context.bind(_pack(ordinal, mass))
        return (summary.descending(packed, where) for where in sets)
    if score.dtype is None:
        wide = choose(score.has_dtype(*_TOO_WIDE), rows.used & ordinal.is_null(), score.never())
        text = message(
            f"{score.title} holds an integer beyond 64 bits, which an expression with weights or"
            " counts cannot rank. Cast it to Float64, or use clf.metrics."
        )
        summary.check([pl.when(summary.aggregate(wide, "any")).then(text)])
    row = pl.struct(ordinal=rows.context.bind(ordinal), mass=mass)
    packed = _pack(field("ordinal"), field("mass"))
    lists = (summary.gather(row, where).list.eval(packed) for where in sets)
    return (summary.derive(values.list.sort(descending=True)) for values in lists)


def _ordinal(score: Column) -> pl.Expr:
    """An Int64 with the order and the ties of the score."""
    centred = (score.expr.cast(pl.Int128) + _SIGN_BIT).cast(pl.Int64)
    whole = choose(score.has_dtype(pl.UInt64), centred, score.expr.cast(pl.Int64, strict=False))
    # A float's bits are a sign and a magnitude. As a signed magnitude, -0.0 also ties with 0.0.
    bits = score.number().reinterpret(dtype=pl.Int64)
    signed = pl.when(bits < 0).then(_SIGN_BIT - bits).otherwise(bits)
    return choose(score.is_a("integer"), whole, signed)


def _pack(ordinal: pl.Expr, mass: pl.Expr) -> pl.Expr:
    bits = mass.cast(pl.Float64).reinterpret(dtype=pl.UInt64)
    return ordinal.cast(pl.Int128) * _SCORE_UNIT + bits.cast(pl.Int128)


def _mass_bits(packed: pl.Expr) -> pl.Expr:
    return packed.cast(pl.UInt64, wrap_numerical=True)


def mass_of(packed: pl.Expr) -> pl.Expr:
    return _mass_bits(packed).reinterpret(dtype=pl.Float64)


def without_mass(packed: pl.Expr) -> pl.Expr:
    """The least integer that has the same score."""
    return packed - _mass_bits(packed).cast(pl.Int128)
