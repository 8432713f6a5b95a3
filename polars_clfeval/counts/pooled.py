"""Curves that pool the scores of several classes."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from polars_clfeval.counts.lists import across, field
from polars_clfeval.counts.ranks import BY_KEY, Curve, Ranking, rank_entries
from polars_clfeval.counts.segment import Counts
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


def _ranking(counts: Counts, entries: pl.Expr) -> Ranking:
    entries = counts.summary.derive(entries.list.eval(BY_KEY))
    return rank_entries(counts.summary, entries, _DTYPES, weighted=False)


def _entry(one: Rows, mass: pl.Expr, size: pl.Expr) -> pl.Expr:
    score = one.require_score().number()
    return pl.struct(key=score, tp=mass * one.actual, fp=mass * ~one.actual, rows=size)


def _mass(counts: Counts) -> pl.Expr:
    mass = counts.rows.weights.mass()
    return (counts.rows.used if mass is None else mass).cast(pl.Float64)


def every_class(counts: Counts) -> Ranking:
    """One curve for all pairs of a row and a class, as a micro average takes."""
    rows, mass = counts.rows, _mass(counts)
    size = rows.used.cast(pl.Float64) if rows.weights.size is None else rows.weights.size

    def entries(index: int) -> pl.Expr:
        return counts.summary.gather(_entry(counts.against_rest(index).rows, mass, size), rows.used)

    classes = range(len(rows.require_class_scores().labels))
    return _ranking(counts, pl.concat_list(entries(index) for index in classes))


def within_rows(counts: Counts, formula: Callable[[Curve], pl.Expr]) -> pl.Expr:
    """A list of structs: each row's `weight`, and the `value` of the curve of its own labels."""
    rows, once = counts.rows, pl.lit(1.0)
    entries = pl.list(
        _entry(counts.against_rest(index).rows, once, once)
        for index in range(len(rows.require_class_scores().labels))
    )
    space = _RowSpace(rows.context)
    ranking = rank_entries(space, space.derive(entries.list.eval(BY_KEY)), _DTYPES, weighted=False)
    return counts.summary.gather(
        pl.struct(value=ranking.evaluate(formula), weight=_mass(counts)), rows.used
    )


def each_against_each(counts: Counts, *, by_prevalence: bool) -> list[tuple[Ranking, pl.Expr]]:
    """Per class, its curve against every other class in turn, and that curve's weight in a mean.

    The mean of a class's AUCs against each other class is one AUC in which each of them weighs
    the same, so there is a curve per class and not per pair. `by_prevalence` weighs a pair by
    its rows.
    """
    counts.check_scored_classes()
    rows, summary = counts.rows, counts.summary
    scores = rows.require_class_scores()
    row = pl.struct(true=rows.true_position, mass=_mass(counts), scores=scores.vector)
    true, mass = field("true"), field("mass")
    with_share = pl.element().struct.with_fields(share=mass / mass.sum().over(true))
    table = summary.derive(summary.gather(row, rows.used).list.eval(with_share))

    def curve(index: int) -> tuple[Ranking, pl.Expr]:
        own = true == index
        other = field("share") * mass.filter(own).sum() + mass if by_prevalence else field("share")
        score = field("scores").list.get(index, null_on_oob=True)
        entries = table.list.eval(pl.struct(key=score, tp=mass * own, fp=other * ~own))
        return _ranking(counts, entries), table.list.agg((other * ~own).sum())

    return [curve(index) for index in range(len(scores.labels))]
