"""Curves that pool the scores of several classes."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from polars_clfeval.counts.lists import across, field, flat
from polars_clfeval.counts.ranks import BY_KEY, Curve, Ranking, rank_entries
from polars_clfeval.counts.segment import Counts
from polars_clfeval.counts.summary import Summary
from polars_clfeval.inputs.columns import Context
from polars_clfeval.inputs.rows import Rows

_DTYPES = {"tp": pl.Float64(), "fp": pl.Float64(), "rows": pl.Float64()}


@dataclass(frozen=True)
class _RowSpace:
    """A workspace for lists that each row has."""

    context: Context
    across = staticmethod(across)

    def derive(self, expr: pl.Expr) -> pl.Expr:
        return self.context.bind(expr)


def _ranking(summary: Summary, entries: pl.Expr) -> Ranking:
    return rank_entries(summary, summary.derive(entries.list.eval(BY_KEY)), _DTYPES, weighted=False)


def _entry(one: Rows, mass: pl.Expr, size: pl.Expr) -> pl.Expr:
    score = one.require_score().number()
    return pl.struct(key=score, tp=mass * one.actual, fp=mass * ~one.actual, rows=size)


def _mass(counts: Counts) -> pl.Expr:
    mass = counts.rows.weights.mass()
    return (counts.rows.used if mass is None else mass).cast(pl.Float64)


def every_class(counts: Counts) -> Ranking:
    """One curve for all pairs of a row and a class, as a micro average takes."""

    def entries(one: Counts) -> pl.Expr:
        used, size = one.rows.used, one.rows.weights.size
        entry = _entry(one.rows, _mass(one), used.cast(pl.Float64) if size is None else size)
        return one.summary.gather(entry, used)

    return _ranking(counts.summary, counts.of_each_class(entries).list.eval(flat(pl.element())))


def within_rows(counts: Counts, formula: Callable[[Curve], pl.Expr]) -> pl.Expr:
    """A list of structs: each row's `weight`, and the `value` of the curve of its own labels."""
    counts.check_scored_classes()
    rows, once = counts.rows, pl.lit(1.0)
    entries = pl.list(
        _entry(rows.against_rest(index), once, once)
        for index in range(len(rows.require_class_scores().labels))
    )
    space = _RowSpace(rows.context)
    ranking = rank_entries(space, space.derive(entries.list.eval(BY_KEY)), _DTYPES, weighted=False)
    return counts.summary.gather(
        pl.struct(value=ranking.evaluate(formula), weight=_mass(counts)), rows.used
    )


def each_against_each(
    counts: Counts, formula: Callable[[Curve], pl.Expr], *, by_prevalence: bool
) -> pl.Expr:
    """A list of structs: the `value` of each class's curve against every other class in turn, and
    its `weight` in a mean.

    The mean of a class's AUCs against each other class is one AUC in which each of them weighs
    the same, so there is a curve per class and not per pair. `by_prevalence` weighs a pair by
    its rows.
    """
    true, mass, own = field("true"), field("mass"), field("own")
    share = mass / mass.sum().over(true)
    other = share * mass.filter(own).sum() + mass if by_prevalence else share
    entry = pl.struct(field("key"), tp=mass * own, fp=other * ~own)

    def term(one: Counts) -> pl.Expr:
        summary, rows = one.summary, one.rows
        row = pl.struct(
            key=rows.require_score().number(),
            true=summary.share(counts.rows.true_position),
            own=rows.actual,
            mass=_mass(one),
        )
        ranking = _ranking(summary, summary.gather(row, rows.used).list.eval(entry))
        value = summary.derive(ranking.evaluate(formula))
        return pl.struct(value=value, weight=ranking["fp"].list.last())

    return counts.of_each_class(term)
