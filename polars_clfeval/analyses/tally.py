"""`tally`: the distinct combinations of the columns given, and how many rows have each."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from polars_clfeval.analyses.segments import free_names
from polars_clfeval.counts.batches import count_in_batches
from polars_clfeval.counts.tallies import COUNT, WEIGHT, count_combinations
from polars_clfeval.errors import ClfError, require_whole
from polars_clfeval.inputs.columns import Column, Table, column
from polars_clfeval.inputs.grids import MAX_DECIMALS, rounded_down
from polars_clfeval.inputs.labels import element_of
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.scores import score_faults
from polars_clfeval.inputs.sources import Source
from polars_clfeval.inputs.weights import Weights


def tally_roles(y_pred: Any, y_score: Any, decimals: int | None) -> dict[str, Any]:
    """`y_pred` and `y_score`. What `decimals` rounds is a score, wherever it stands."""
    if y_pred is None and y_score is None:
        raise ClfError("There is nothing to tally. Pass y_pred, y_score or both.")
    if decimals is not None:
        require_whole("decimals", decimals, 0, MAX_DECIMALS)
        if y_score is None:
            y_pred, y_score = None, y_pred
    return {"y_pred": y_pred, "y_score": y_score}


def _each(given: Any) -> Iterator[Any]:
    """The columns of one argument: one, or those of several models or classes."""
    if isinstance(given, Iterable) and not isinstance(given, str | pl.Expr | pl.Series):
        for value in given.values() if isinstance(given, Mapping) else given:
            yield from _each(value)
    elif given is not None:
        yield given


def _score(given: Column, decimals: int | None) -> pl.Expr:
    """A missing score is null, whichever engine counted it."""
    list(score_faults(element_of(given) if given.is_a("list") else given))
    score = given.expr if decimals is None else rounded_down(given, int(decimals))
    return pl.when(given.known()).then(score)


class _Kept:
    """The columns of a tally by name. One that plays several roles is kept once."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._origins: dict[str, tuple[pl.Expr, int | None]] = {}
        self.columns: dict[str, Column] = {}

    def add(self, value: Any, role: str, decimals: int | None = None) -> bool:
        """Whether the value gave a column that was not there yet."""
        before = len(self.columns)
        for name, found in self._table.columns([value], role).items():
            as_it_is = isinstance(value, str) or value.meta.is_column_selection()
            origin = column(name) if as_it_is else value
            first, first_decimals = self._origins.setdefault(name, (origin, decimals))
            if not first.meta.eq(origin) or first_decimals != decimals:
                raise ClfError(
                    f"{role} gives a column {name!r}, and the tally has another of that name."
                    " Rename one with `.alias`."
                )
            if role == "y_score":
                found = replace(found, expr=self._table.bind(_score(found, decimals)))
            self.columns.setdefault(name, found)
        return len(self.columns) > before


def tally(source: Source, inputs: Inputs, decimals: int | None) -> pl.LazyFrame:
    table = Table(source.frame)
    kept = _Kept(table)
    for role in ("by", "y_true", "y_pred", "y_score"):
        for value in _each(getattr(inputs, role)):
            kept.add(value, role, decimals if role == "y_score" else None)
    keys = [found.expr for found in kept.columns.values()]
    if not keys:
        raise ClfError("The arguments select no column. Pass y_pred, y_score or both.")

    weight, columns = None, [*keys]
    if inputs.sample_weight is not None:
        weight = table.column(inputs.sample_weight, "sample_weight")
        # A weight that is also a key is the same in all the rows of a combination.
        if kept.add(inputs.sample_weight, "sample_weight"):
            columns.append(pl.col(WEIGHT))
    count = None if inputs.count is None else table.column(inputs.count, "count")
    bounded = decimals is not None and source.in_memory is None
    counted = (count_in_batches if bounded else count_combinations)(
        table, keys, Weights(weight, count)
    )
    names = free_names(kept.columns, ["count"])
    return counted.sort(columns, nulls_last=True).select(
        *(expr.alias(name) for expr, name in zip(columns, names, strict=True)), count=COUNT
    )
