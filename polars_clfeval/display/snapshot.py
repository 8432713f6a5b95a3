"""Reads a source once for the report's many verbs, where what they need fits in memory."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from polars_clfeval.counts.engines import EngineSource, TooManyRowsError, tally_in_engine
from polars_clfeval.display.calls import Call
from polars_clfeval.inputs.columns import Table, column
from polars_clfeval.inputs.engines import EngineTable
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.sources import open_source

# Rows times columns. A value takes 16 bytes at most, unless it is long text.
MAX_VALUES = 64_000_000

_VALUES = ("y_true", "y_pred", "y_score", "threshold", "sample_weight", "count")
_KEYS = ("by", "sensitive", "over", "period")


def snapshot(call: Call) -> Call:
    """The same call on a table in memory; or the call as it is, if that would be too large."""
    if isinstance(call.source, EngineSource):
        return _of_engine(call, call.source.data)
    # Also for a DataFrame, so that a misspelt column is refused before any work.
    needed = _needed_columns(call)
    if call.source.in_memory is not None:
        return call
    most = MAX_VALUES // (len(needed) + call.n_class_scores)
    rows = call.source.collect(call.source.frame.select(map(column, needed)).head(most + 1))
    return call if rows.height > most else _on(call, rows)


def _on(call: Call, table: pl.DataFrame) -> Call:
    return replace(call, verbs=call.on(table), source=open_source(table))


def _cluster(call: Call) -> Any:
    return getattr(call["ci"], "cluster", None)


def _columns_in(given: Any) -> Iterator[str | pl.Expr]:
    if isinstance(given, str | pl.Expr):
        yield given
    elif isinstance(given, Iterable) and not isinstance(given, pl.Series):
        for value in given.values() if isinstance(given, Mapping) else given:
            yield from _columns_in(value)


def _needed_columns(call: Call) -> list[str]:
    table, needed = Table(call.source.frame), set()
    roles = {role: call[role] for role in (*_VALUES, *_KEYS)} | {"cluster": _cluster(call)}
    for role, given in roles.items():
        for value in _columns_in(given):
            table.columns([value], role)
            if isinstance(value, str):
                needed.add(value)
            else:
                # What a selector picks may depend on every column that there is.
                selects = value.meta.has_multiple_outputs()
                needed.update(table.schema if selects else value.meta.root_names())
    return [name for name in table.schema if name in needed] or table.schema.names()


def _of_engine(call: Call, data: Any) -> Call:
    """One tally by every key at once."""
    inputs = Inputs(**{role: call[role] for role in _VALUES}, cluster=_cluster(call))
    table = EngineTable(data, inputs)
    keys = {role: table.read(call[role], role) for role in _KEYS}
    try:
        counted, inputs = tally_in_engine(table, None)
    except TooManyRowsError:
        return call
    ci = call["ci"] if inputs.cluster is None else replace(call["ci"], cluster=inputs.cluster)
    values = {role: getattr(inputs, role) for role in _VALUES}
    return _on(call, counted).but(**values, **keys, ci=ci)
