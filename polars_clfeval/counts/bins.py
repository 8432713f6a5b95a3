"""Probabilities in bins that are closed on the right."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_clfeval.counts.lists import Getter, field, increments, struct_of
from polars_clfeval.counts.ranks import Ranking, Workspace
from polars_clfeval.errors import require_choice, require_whole
from polars_clfeval.inputs.columns import Bind, Column
from polars_clfeval.inputs.scores import bounds_passed

type Strategy = Literal["uniform", "quantile"]

MAX_BINS = 10_000


@dataclass(frozen=True)
class Binning:
    bins: int
    strategy: Strategy

    def __post_init__(self) -> None:
        require_whole("bins", self.bins, 1, MAX_BINS)
        require_choice("strategy", self.strategy, ("uniform", "quantile"))

    @property
    def edges(self) -> pl.Series:
        """Of uniform bins. Python divides exactly, where Polars multiplies by an inverse."""
        return pl.Series([i / self.bins for i in range(self.bins + 1)])

    def uniform_bin(self, score: Column) -> pl.Expr:
        return bounds_passed(score, self.edges[1:-1], strictly=True)


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins that hold rows, inside a list aggregation: a calibration formula's vocabulary."""

    get: Getter = field

    @property
    def mass(self) -> pl.Expr:
        return (self.get("tp") + self.get("fp")).cast(pl.Float64)

    @property
    def observed_rate(self) -> pl.Expr:
        return self.get("tp") / self.mass

    @property
    def mean_score(self) -> pl.Expr:
        return self.get("score") / self.mass


def _quantile_table(
    score: pl.Expr,
    n: pl.Expr,
    entry_of: Bind,
    sums: Callable[[pl.Expr], dict[str, pl.Expr]],
    bins: int,
) -> pl.Expr:
    """Structs, lowest first: bins of about equal numbers of rows that never split a tie.

    Rows fall as they do between NumPy's linear percentiles, which scikit-learn uses. `score`
    descends, `entry_of` finds the first entry with the score of the row at some place from the
    top, and `sums` adds up the entries through some places.
    """
    n = n.cast(pl.Int128).fill_null(0)
    from_top = n - pl.lit(pl.int_range(1, bins + 1, eager=True)) * (n - 1) // bins
    top = entry_of(from_top.cast(pl.Int64).filter(n > 0)).cast(pl.Int64).unique().sort()
    bottom = top.shift(-1).fill_null(score.len()) - 1
    high = score.gather(top).cast(pl.Float64)
    edges = {"bin_low": high.shift(-1).fill_null(score.last()), "bin_high": high}
    return struct_of(edges | {name: increments(s) for name, s in sums(bottom).items()}).reverse()


def quantile_bins(ranking: Ranking, bins: int, amounts: list[str]) -> pl.Expr:
    def table(get: Getter) -> pl.Expr:
        score, rows = get("key"), get("rows")
        cumulative = {name: get(name) for name in amounts}
        cumulative["score"] = (score.cast(pl.Float64) * increments(get("tp") + get("fp"))).cum_sum()
        return _quantile_table(
            score,
            rows.last(),
            lambda place: rows.search_sorted(place.cast(pl.Float64), "left"),
            lambda through: {name: values.gather(through) for name, values in cumulative.items()},
            bins,
        )

    return ranking.transform(table)


def plain_quantile_bins(
    space: Workspace, scores: pl.Expr, positives: pl.Expr, bins: int
) -> pl.Expr:
    """The same where each row counts once, from two lists of descending scores: all, and the
    positives'. Plain values sort much faster than rows."""

    def table(get: Getter) -> pl.Expr:
        score = get("scores")

        def sums(through: pl.Expr) -> dict[str, pl.Expr]:
            tp = get("positives").search_sorted(score.gather(through), "right", descending=True)
            total = score.cast(pl.Float64).cum_sum().gather(through)
            return {
                "tp": tp.cast(pl.Int64),
                "fp": through + 1 - tp,
                "rows": through + 1,
                "score": total,
            }

        def entry_of(place: pl.Expr) -> pl.Expr:
            return score.search_sorted(score.gather(place - 1), "left", descending=True)

        return _quantile_table(score, score.len(), entry_of, sums, bins)

    return space.across({"scores": scores, "positives": positives}.__getitem__, table, scalar=False)
