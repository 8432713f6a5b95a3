"""The columns of a metric: its value and, where asked for, its interval."""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.segment import Counts, Need
from polars_clfeval.errors import ClfError
from polars_clfeval.inference import closed_forms, corrections
from polars_clfeval.inference.interval import Bounds, Interval
from polars_clfeval.inference.proportions import unit_weights
from polars_clfeval.inference.resampling import around, resample_cells, resample_segments, unpack
from polars_clfeval.inference.samples import is_of_cells
from polars_clfeval.inputs.columns import Bind


def interval_needs(interval: Interval | None) -> set[Need]:
    return set() if interval is None else {"squared"}


def _bound_once(cells: Cells, bind: Bind) -> Cells:
    bound: dict[str, pl.Expr] = {}

    def get(name: str) -> pl.Expr:
        if name not in bound:
            bound[name] = bind(cells.get(name))
        return bound[name]

    return Cells(get)


def _cell_bounds(
    metrics: Sequence[CountMetric], cells: Cells, interval: Interval, bind: Bind
) -> dict[str, Bounds]:
    units = _bound_once(unit_weights(cells), bind)
    bounds: dict[str, Bounds] = {}
    for metric in metrics if interval.method != "bootstrap" else ():
        if closed := closed_forms.of_cells(metric, cells, units, interval, bind):
            bounds[metric.name] = closed
    if rest := [metric for metric in metrics if metric.name not in bounds]:
        resampled = resample_cells(rest, cells, units, interval, bind)
        bounds |= {
            m.name: corrections.for_optimism(m, m.of_cells(cells), resampled[m.name]) for m in rest
        }
    return bounds


def _columns(
    metrics: Sequence[Metric],
    values: Mapping[str, pl.Expr],
    bounds: Mapping[str, Bounds],
    bind: Bind,
) -> dict[str, pl.Expr]:
    columns: dict[str, pl.Expr] = {}
    for metric in metrics:
        value = values[metric.name]
        own = {metric.name: metric.finish(value)}
        if metric.name in bounds:
            low, high = contain(value, Bounds(*map(bind, bounds[metric.name])), metric.bounds)
            own |= {f"{metric.name}_low": low, f"{metric.name}_high": high}
        if taken := own.keys() & columns.keys():
            raise ClfError(f"Two columns would be named {min(taken)!r}. Rename one with .alias.")
        columns |= own
    return columns


def contain(
    value: pl.Expr, bounds: Bounds, limits: tuple[float, float] = (-math.inf, math.inf)
) -> Bounds:
    """An interval that holds its estimate, stays in range, and is null where the estimate is.

    An end that could not be computed says nothing, so it is the limit.
    """
    value = value.cast(pl.Float64)
    ends = (
        extreme(end.fill_nan(None).fill_null(limit), value).clip(*limits)
        for extreme, end, limit in zip(
            (pl.min_horizontal, pl.max_horizontal), bounds, limits, strict=True
        )
    )
    return Bounds(*(pl.when(value.is_not_nan()).then(end) for end in ends))


def cell_columns(
    metrics: Sequence[CountMetric],
    cells: Cells,
    interval: Interval | None,
    bind: Bind,
    margins: pl.Expr | None = None,
) -> dict[str, pl.Expr]:
    """For a frame with four cells in each row. With clusters, `margins` are already resampled."""
    values = {metric.name: bind(metric.of_cells(cells)) for metric in metrics}
    numeric, bounds = [metric for metric in metrics if metric.numeric], {}
    if margins is not None:
        for metric, own in zip(numeric, unpack(margins, numeric).values(), strict=True):
            value = values[metric.name]
            bounds[metric.name] = corrections.for_optimism(metric, value, around(value, own))
    elif interval is not None:
        bounds = _cell_bounds(numeric, cells, interval, bind)
    return _columns(metrics, values, bounds, bind)


def segment_columns(
    metrics: Sequence[Metric], counts: Counts, interval: Interval | None
) -> dict[str, pl.Expr]:
    """For a frame with a row per segment."""
    bind = counts.summary.after_checks
    values = {metric.name: counts.summary.derive(metric.value(counts)) for metric in metrics}
    bounds: dict[str, Bounds] = {}
    if interval is not None:
        numeric = [metric for metric in metrics if metric.numeric]
        of_cells = [m for m in numeric if isinstance(m, CountMetric) and is_of_cells(m, counts)]
        no_cells = counts.rows.truth is None and interval.always_resamples
        if of_cells and interval.cluster is None and not no_cells:
            bounds = _cell_bounds(of_cells, counts.cells, interval, bind)
        for metric in () if interval.always_resamples else numeric:
            if metric.name not in bounds and (
                closed := closed_forms.of_segment(metric, values[metric.name], counts, interval)
            ):
                bounds[metric.name] = closed
        rest = [metric for metric in numeric if metric.name not in bounds]
        margins = resample_segments(rest, [counts], interval)
        for metric in rest:
            value = values[metric.name]
            resampled = around(value, margins[metric.name])
            bounds[metric.name] = corrections.for_segment(
                metric, value, resampled, counts, interval
            )
    return _columns(metrics, values, bounds, bind)
