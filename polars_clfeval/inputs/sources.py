"""Any table that users have becomes a LazyFrame."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from polars_clfeval.errors import ClfError, plan_faults
from polars_clfeval.inputs.rows import Inputs

# Below this many rows, setting up the streaming engine costs more than it saves.
_STREAMING_ROWS = 100_000
_SAMPLE_ROWS = 20_000
# These speak Arrow too, but are not tables.
_COLUMNS = [("polars", "Series"), ("pandas", "Series"), ("pyarrow", "ChunkedArray")]


class ArrowStream(Protocol):
    """A table in memory, or a stream of batches, that speaks the Arrow C stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class ArrowDataset(Protocol):
    """A `pyarrow.dataset.Dataset`."""

    def scanner(self, *args: Any, **kwargs: Any) -> Any: ...


class EngineFrame(Protocol):
    """A DuckDB relation, a Dask DataFrame or a PySpark DataFrame."""

    @property
    def columns(self) -> Any: ...

    def explain(self, *args: Any, **kwargs: Any) -> Any: ...


@dataclass(frozen=True, eq=False)
class Source:
    """The data that a verb reads. If it is `in_memory`, results are collected."""

    frame: pl.LazyFrame
    in_memory: pl.DataFrame | None = None

    def read(self, inputs: Inputs) -> tuple[Source, Inputs]:
        """The Polars source that holds these inputs, and how to find them in it."""
        return self, inputs

    def repeats_often(self, score: object, by: Collection[str]) -> bool:
        """Whether a sample shows so few scores that counting them beats sorting them."""
        frame = self.in_memory
        if frame is None or frame.height < _STREAMING_ROWS or not isinstance(score, str):
            return False
        if not all(name in frame.schema for name in by):
            return False
        sample = frame[:: frame.height // _SAMPLE_ROWS, list({score, *by})]
        return sample.n_unique() < sample.height / 2

    def collect(self, plan: pl.LazyFrame) -> pl.DataFrame:
        small = self.in_memory is not None and self.in_memory.height < _STREAMING_ROWS
        with plan_faults():
            return plan.collect(engine="in-memory" if small else "auto")

    def finish(self, plan: pl.LazyFrame) -> pl.DataFrame | pl.LazyFrame:
        return plan if self.in_memory is None else self.collect(plan)


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` without importing the module: if it is not loaded, nothing is its instance."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _from_pandas(values: Any) -> pl.Series:
    """A column of mixed objects is no fault until a verb reads it."""
    import pyarrow as pa

    try:
        return pl.Series(str(values.name), pl.from_pandas(values))
    except pa.ArrowException, TypeError, OverflowError:
        return pl.Series(str(values.name), values.tolist(), dtype=pl.Object)


def open_source(data: Any) -> Source:
    if isinstance(data, pl.LazyFrame):
        return Source(data)
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return Source(pl.scan_pyarrow_dataset(data))
    if isinstance(data, pl.DataFrame):
        frame = data
    elif is_instance(data, "pandas", "DataFrame"):
        frame = pl.DataFrame([_from_pandas(values) for _, values in data.items()])
    elif hasattr(data, "__arrow_c_stream__") and not any(is_instance(data, *c) for c in _COLUMNS):
        frame = pl.DataFrame(data)
    else:
        raise ClfError(
            f"Cannot evaluate a {type(data).__name__}. Pass a Polars, pandas, Arrow, DuckDB, Dask"
            " or PySpark table; for a file, pass pl.scan_parquet(path) or its like."
        )
    return Source(frame.lazy(), frame)
