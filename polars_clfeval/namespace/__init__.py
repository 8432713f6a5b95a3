"""The `clf` namespace: the verbs' signatures and documentation. Each hands its work on."""

from typing import Any, overload

import polars as pl

from polars_clfeval.inputs.sources import ArrowDataset, ArrowStream, EngineFrame
from polars_clfeval.namespace.comparisons import ComparisonVerbs
from polars_clfeval.namespace.display import DisplayVerbs
from polars_clfeval.namespace.labels import LabelVerbs
from polars_clfeval.namespace.scores import ScoreVerbs
from polars_clfeval.namespace.slices import SliceVerbs
from polars_clfeval.namespace.tallies import TallyVerbs


class Clf[Frame: (pl.DataFrame, pl.LazyFrame)](
    LabelVerbs[Frame],
    ScoreVerbs[Frame],
    ComparisonVerbs[Frame],
    SliceVerbs[Frame],
    TallyVerbs[Frame],
    DisplayVerbs[Frame],
):
    """The verbs, as `df.clf` and `ce.clf(source)` give them.

    Examples
    --------
    >>> isinstance(pl.DataFrame().clf, ce.Clf)
    True
    """


@overload
def clf(source: pl.LazyFrame | ArrowDataset) -> Clf[pl.LazyFrame]: ...
@overload
def clf(source: pl.DataFrame | ArrowStream | EngineFrame) -> Clf[pl.DataFrame]: ...
def clf(source: Any) -> Clf[Any]:
    """The `clf` namespace of any table, in a form that type checkers understand.

    Data in memory (Polars, pandas, an Arrow table or stream) gives DataFrames. A LazyFrame or an
    Arrow dataset gives LazyFrames. A DuckDB relation, a Dask DataFrame or a PySpark DataFrame is
    counted in its engine, at the call, and gives DataFrames; its columns are given as names or
    Narwhals expressions.

    Examples
    --------
    >>> import pyarrow as pa
    >>> table = pa.table({"y": [1, 0], "pred": [1, 1]})
    >>> ce.clf(table).metrics("y", "pred")["precision"].item()
    0.5
    """
    return Clf(source)


def register() -> None:
    """Add `.clf` to frames.

    Polars' own registration caches the namespace on the frame. That makes a reference cycle, which
    keeps the frame's memory, and a stale view of a frame that is later changed in place.
    """
    for frame in (pl.DataFrame, pl.LazyFrame):
        setattr(frame, "clf", property(Clf, doc=Clf.__doc__))  # noqa: B010
