"""The four cells at each threshold, as lists per segment, highest threshold first."""

from collections.abc import Callable

import polars as pl

from polars_clfeval.counts.lists import Getter, increments
from polars_clfeval.counts.ranks import Ranking
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inputs.scores import bounds_passed

_BELOW = {"tp": "fn", "fp": "tn", "selected": "passed"}


def _cells(
    counts: Counts, ranking: Ranking, kept: Callable[[Getter, pl.Expr], pl.Expr] | None
) -> dict[str, pl.Expr]:
    """The amounts at or above each entry, and those below it, for the entries that are `kept`."""

    def above(name: str) -> pl.Expr:
        if kept is None:
            return ranking[name]
        return ranking.transform(lambda get: kept(get, get(name)))

    def below(name: str) -> pl.Expr:
        keep = kept or (lambda _, values: values)
        return ranking.transform(lambda get: keep(get, get(name).last() - get(name)))

    lists = {"threshold": above("key")}
    for name in counts.score_amounts:
        cell, separator, power = name.partition("_")
        if cell in _BELOW:
            lists |= {name: above(name), _BELOW[cell] + separator + power: below(name)}
    return lists


def at_every_score(counts: Counts) -> dict[str, pl.Expr]:
    def of_rows_in_use(get: Getter, values: pl.Expr) -> pl.Expr:
        # A score that only rows without a truth have moves the selection rate, but is no point.
        return values.filter(increments(get("rows")) > 0)

    lists = _cells(counts, counts.ranking, of_rows_in_use if "selection" in counts.needs else None)
    # Arrow has no 128-bit integers, but its decimals hold them.
    if counts.rows.require_score().dtype in (pl.Int128, pl.UInt128):
        lists["threshold"] = lists["threshold"].cast(pl.List(pl.Decimal(38, 0)))
    return lists


def at_thresholds(counts: Counts, descending: pl.Series, *, every: bool) -> dict[str, pl.Expr]:
    """Rows are counted by how many of the thresholds they meet, so nothing is sorted.

    Unless `every` one is wanted, a threshold is left out where a higher one has the same cells.
    """
    met = bounds_passed(counts.rows.require_score(), descending.reverse(), strictly=False)
    listed = pl.int_range(1 if every else len(descending), len(descending) + 1, eager=True)
    keys, amounts = listed.to_frame("key"), list(counts.score_amounts)
    ranking = counts.ranking_by(met, lambda table: counts.summary.padded(table, keys, amounts))
    lists = _cells(counts, ranking, lambda get, values: values.filter(get("key") > 0))
    thresholds = pl.lit(descending).gather(len(descending) - pl.element().cast(pl.Int64))
    return lists | {"threshold": lists["threshold"].list.eval(thresholds)}
