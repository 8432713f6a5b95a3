"""Probabilities in bins that are closed on the right."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from polars_clfeval.counts.lists import Getter, across, field, increments, struct_of
from polars_clfeval.counts.ranks import Ranking
from polars_clfeval.errors import require_choice, require_whole
from polars_clfeval.inputs.columns import Column
from polars_clfeval.inputs.scores import bounds_passed

Strategy: TypeAlias = Literal["uniform", "quantile"]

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


def quantile_bins(ranking: Ranking, bins: int, amounts: list[str]) -> pl.Expr:
    """A list of structs, lowest first: bins of about equal numbers of rows that never split a tie.

    Rows fall as they do between NumPy's linear percentiles, which scikit-learn uses.
    """

    def table(get: Getter) -> pl.Expr:
        score, rows = get("key").cast(pl.Float64), get("rows").cast(pl.Int128)
        below, gaps = rows.last() - rows, (rows.last() - 1).clip(1)
        index = ((below * bins - 1) // gaps).clip(0)
        top, bottom = (index.ne_missing(index.shift(step)) for step in (1, -1))
        cumulative = {name: get(name) for name in amounts}
        cumulative["score"] = (score * increments(get("tp") + get("fp"))).cum_sum()
        edges = {
            "bin_low": score.filter(top).shift(-1).fill_null(score.last()),
            "bin_high": score.filter(top),
        }
        sums = {name: increments(values.filter(bottom)) for name, values in cumulative.items()}
        return struct_of(edges | sums).reverse()

    return across(ranking.__getitem__, table, scalar=False)
