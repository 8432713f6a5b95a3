"""Adds resampling to a plan. NumPy and SciPy load only if something is resampled."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.interval import Bounds, Interval
from polars_clfeval.inference.samples import reads_selection
from polars_clfeval.inputs.columns import Bind


def ends_dtype(metrics: Sequence[Metric]) -> pl.Array:
    """The metrics' lower ends, then their upper ones."""
    return pl.Array(pl.Float64, 2 * len(metrics))


def unpack(ends: pl.Expr, metrics: Sequence[Metric]) -> dict[str, Bounds]:
    return {
        metric.name: Bounds(
            *(ends.arr.get(place).fill_nan(None) for place in (i, len(metrics) + i))
        )
        for i, metric in enumerate(metrics)
    }


def around(value: pl.Expr, margins: Bounds) -> Bounds:
    """Margins are relative to the estimate, unless that is infinite."""
    start = pl.when(value.cast(pl.Float64).is_infinite()).then(0).otherwise(value)
    return Bounds(start + margins.low, start + margins.high)


def resample_cells(
    metrics: Sequence[CountMetric], cells: Cells, units: Cells, interval: Interval, bind: Bind
) -> dict[str, Bounds]:
    """Bounds for every row of a frame of cells."""
    from polars_clfeval.inference.cell_bootstrap import cell_bounds

    fields = []
    for name in (*CELLS, "selected", "passed") if reads_selection(metrics) else CELLS:
        unit = units.get(name) if cells.weighted else pl.lit(1.0)
        fields += [cells.get(name).cast(pl.Float64).alias(name), unit.alias(f"{name}_unit")]
    run = partial(cell_bounds, metrics=metrics, interval=interval)
    ends = pl.struct(fields).map_batches(run, ends_dtype(metrics), is_elementwise=True)
    return unpack(bind(ends), metrics)


def resample_segments(
    metrics: Sequence[Metric], models: Sequence[Counts], interval: Interval
) -> dict[str, Bounds]:
    """Margins for one model's metrics, or for a second model's less the first's."""
    if not metrics:
        return {}
    from polars_clfeval.inference.designs import sharing_draws
    from polars_clfeval.inference.row_bootstrap import segment_margins

    margins: dict[str, Bounds] = {}
    for design, some in sharing_draws(metrics, models[0]):
        designs = [design(some, model) for model in models]
        run = partial(segment_margins, designs=designs, interval=interval)
        ends = designs[0].sample(models).map_batches(run, ends_dtype(some), is_elementwise=True)
        margins |= unpack(models[0].summary.after_checks(ends), some)
    return margins
