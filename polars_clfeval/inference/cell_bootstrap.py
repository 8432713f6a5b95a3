"""Resamples tables of four cells, many tables at a time."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.counts.cells import CELLS
from polars_clfeval.inference.draws import BATCH, PRIOR_ROWS, Floats, effective_rows, percentiles
from polars_clfeval.inference.formulas import CellFormulas
from polars_clfeval.inference.interval import Interval

# Rows with a prediction and no truth, which only a selection rate counts.
_PENDING = {"selected": ("tp", "fp"), "passed": ("fn", "tn")}


def _replicates(tables: Mapping[str, Floats], interval: Interval) -> Callable[[str], Floats]:
    """For each cell, an array with a row per table and a column per replicate."""
    names = [name for name in (*CELLS, *_PENDING) if name in tables]
    mass, units = (
        np.stack([tables[name + suffix] for name in names], 1) for suffix in ("", "_unit")
    )
    for pending, known in _PENDING.items():
        if pending in names:
            rest = tables[pending] - sum(tables[name] for name in known)
            mass[:, names.index(pending)] = np.where(rest > tables[pending] * 1e-12, rest, 0)
    shapes = effective_rows(mass, mass * units)
    shapes[:, :4] += PRIOR_ROWS / 4
    random = np.random.default_rng(interval.seed)
    start = random.bit_generator.state
    draws = np.empty((len(names), len(mass), interval.replicates))
    for table, row in enumerate(shapes.tolist()):
        random.bit_generator.state = start
        for index, shape in enumerate(row):
            random.standard_gamma(shape, out=draws[index, table])
    draws *= units.T[:, :, None]
    # The number of rows is given, so that a count or a cost varies only as its share does.
    draws *= mass[:, :4].sum(axis=1)[:, None] / draws[:4].sum(axis=0)

    def cell(name: str) -> Floats:
        own, _, squared = name.partition("_")
        index = names.index(own)
        values: Floats = draws[index] + sum(draws[names.index(n)] for n in _PENDING.get(own, ()))
        return values * units[:, [index]] if squared else values

    return cell


def cell_bounds(tables: pl.Series, metrics: Sequence[CountMetric], interval: Interval) -> pl.Series:
    """Arrays of the lower ends and then the upper, from structs of cells and `_unit` weights."""
    frame = tables.struct.unnest().fill_nan(None)
    frame = frame.with_columns(pl.col("^.*_unit$").fill_null(1.0)).fill_null(0.0)
    distinct, place = np.unique(frame.to_numpy(), axis=0, return_inverse=True)
    formulas, ends = CellFormulas(metrics), np.empty((2, len(metrics), len(distinct)))
    step = max(BATCH // (8 * interval.replicates), 1)
    for start in range(0, len(distinct), step):
        some = slice(start, start + step)
        cell = _replicates(dict(zip(frame.columns, distinct[some].T, strict=True)), interval)
        ends[..., some] = percentiles(formulas(cell), interval.tail)
    return pl.Series(ends.reshape(2 * len(metrics), -1).T[place.reshape(-1)])
