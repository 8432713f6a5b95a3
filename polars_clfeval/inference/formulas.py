"""Evaluates the metrics' own Polars formulas on arrays of replicates."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.counts.cells import Cells
from polars_clfeval.inference.draws import Floats


class Formulas:
    """Expressions that are built once, since building them costs more than running them."""

    def __init__(self, values: Iterable[pl.Expr]) -> None:
        self._values = [value.cast(pl.Float64).alias(str(i)) for i, value in enumerate(values)]
        self.reads = sorted({name for value in self._values for name in value.meta.root_names()})

    def __call__(self, frame: pl.DataFrame | pl.LazyFrame) -> Floats:
        """A row per formula."""
        result: Floats = frame.lazy().select(self._values).collect(engine="in-memory").to_numpy().T
        return result

    def of_runs(self, frame: pl.DataFrame, size: int) -> Floats:
        """The same for aggregations, over each run of `size` rows."""
        runs = pl.Series("run", np.arange(frame.height // size, dtype=np.uint32).repeat(size))
        groups = frame.hstack([runs.set_sorted()]).lazy().group_by("run", maintain_order=True)
        result: Floats = groups.agg(self._values).collect(engine="in-memory")[:, 1:].to_numpy().T
        return result


class CellFormulas:
    def __init__(self, metrics: Sequence[CountMetric]) -> None:
        self._formulas = Formulas(metric.of_cells(Cells(pl.col, True)) for metric in metrics)

    def __call__(self, cell: Callable[[str], Floats]) -> Floats:
        """Each metric on arrays of cells; `cell` also gives their `_squared` twins."""
        arrays = {name: cell(name) for name in self._formulas.reads}
        frame = pl.DataFrame({name: array.ravel() for name, array in arrays.items()})
        return self._formulas(frame).reshape(-1, *next(iter(arrays.values())).shape)
