"""Adds the resampling of segments to a plan. NumPy and SciPy load only when it runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_clfeval.catalog.counts import tp
from polars_clfeval.catalog.kinds import CountMetric, RowCount
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.interval import Bounds, Interval
from polars_clfeval.inference.samples import (
    Kind,
    columns_for,
    curve_sample,
    kind_of,
    pair_sample,
    row_sample,
)
from polars_clfeval.inputs.columns import Bind

if TYPE_CHECKING:
    import numpy as np

    from polars_clfeval.inference.designs import Design

# A table's rows times the distinct rows of its sample, when clusters are resampled.
MAX_CLUSTERED_CELLS = 20_000_000


def _ends_dtype(metrics: int) -> pl.Struct:
    return pl.Struct({f"{end}{i}": pl.Float64 for i in range(metrics) for end in ("low", "high")})


def _unpack(ends: pl.Expr, metrics: Sequence[Metric]) -> dict[str, Bounds]:
    return {
        m.name: Bounds(ends.struct[f"low{i}"], ends.struct[f"high{i}"])
        for i, m in enumerate(metrics)
    }


def around(value: pl.Expr, margins: Bounds) -> Bounds:
    """Margins are relative to the estimate, unless that is infinite."""
    start = pl.when(value.cast(pl.Float64).is_infinite()).then(0).otherwise(value)
    return Bounds(start + margins.low, start + margins.high)


def resample_cells(
    metrics: Sequence[CountMetric], cells: Cells, units: Cells, interval: Interval, bind: Bind
) -> dict[str, Bounds]:
    """Bounds for every row of a frame of cells."""

    def run(tables: pl.Series) -> pl.Series:
        from polars_clfeval.inference.cell_bootstrap import cell_bounds

        return cell_bounds(tables, metrics, interval)

    selection = any("selection" in metric.needs for metric in metrics)
    fields = []
    for name in (*CELLS, "selected", "passed") if selection else CELLS:
        unit = units.get(name) if cells.weighted else pl.lit(1.0)
        fields += [cells.get(name).cast(pl.Float64).alias(name), unit.alias(f"{name}_unit")]
    ends = pl.struct(fields).map_batches(run, _ends_dtype(len(metrics)), is_elementwise=True)
    return _unpack(bind(ends), metrics)


def _design_maker(
    kind: Kind, metrics: Any, counts: Counts, *, in_blocks: bool
) -> Callable[[pl.DataFrame, "np.random.Generator"], "Design"]:
    labels = counts.rows.as_labels().labels
    declared = labels.declared if counts.rows.class_scores or counts.rows.multilabel else None

    def make(sample: pl.DataFrame, random: "np.random.Generator") -> "Design":
        from polars_clfeval.inference import designs

        if kind == "cells":
            actual, predicted = (sample[side].to_numpy()[:, None] for side in ("true", "pred"))
            counted = [tp if isinstance(metric, RowCount) else metric for metric in metrics]
            return designs.cell_design(actual, predicted, sample, counted)
        if kind == "classes":
            return designs.class_design(sample, metrics, labels)
        if kind == "label sets":
            return designs.label_set_design(sample, metrics, labels)
        if kind == "curve":
            return designs.curve_design(sample, metrics, in_blocks=in_blocks)
        return designs.row_design(sample, metrics, declared, random)

    return make


def _sample(
    kind: Kind, metrics: Sequence[Metric], models: Sequence[Counts]
) -> tuple[pl.Expr, bool]:
    """The sample, with each model's columns prefixed if there are two; and if it is in blocks."""
    counts, rows = models[0], models[0].rows
    selection = any("selection" in metric.needs for metric in metrics)
    if len(models) == 1 and rows.cluster is None:
        if kind == "curve":
            return curve_sample(counts, every_score="every_score" in metrics[0].needs), True
        if kind in ("classes", "label sets") and not selection:
            return pair_sample(counts), False
    columns = {
        f"{index}:{name}" if len(models) > 1 else name: expr
        for index, model in enumerate(models)
        for name, expr in columns_for(kind, metrics, model).items()
    }
    if isinstance(metrics[0], RowCount):
        present = rows.used_or_missing
        return row_sample(counts, columns | {"used": present}, present, weighted=False), False
    if kind in ("cells", "classes"):
        columns["used"] = rows.used
    where = rows.decided if "used" in columns and selection else rows.used
    return row_sample(counts, columns, where), False


def _of_model(sample: pl.DataFrame, index: int) -> pl.DataFrame:
    return sample.rename(lambda name: name.removeprefix(f"{index}:"))


def _resample_alike(
    kind: Kind, metrics: Sequence[Metric], models: Sequence[Counts], interval: Interval
) -> dict[str, Bounds]:
    sample, in_blocks = _sample(kind, metrics, models)
    makers = [_design_maker(kind, metrics, model, in_blocks=in_blocks) for model in models]
    dtype = _ends_dtype(len(metrics))

    def make(rows: pl.DataFrame, random: "np.random.Generator") -> list["Design"]:
        return [maker(_of_model(rows, index), random) for index, maker in enumerate(makers)]

    def run(samples: pl.Series) -> pl.Series:
        from polars_clfeval.inference.row_bootstrap import margins

        found = (margins(rows.struct.unnest(), make, interval) for rows in samples)
        return pl.Series([ends and _as_structs(*ends)[0] for ends in found], dtype=dtype)

    bind = models[0].summary.after_checks
    return _unpack(bind(sample.map_batches(run, dtype, is_elementwise=True)), metrics)


def _as_structs(down: Any, up: Any) -> list[dict[str, float]]:
    """From arrays with a row per metric, and perhaps a column per row of a table."""
    down, up = (ends.reshape(len(ends), -1) for ends in (down, up))
    return [
        {
            f"{end}{i}": value
            for end, ends in (("low", low), ("high", high))
            for i, value in enumerate(ends)
        }
        for low, high in zip(down.T.tolist(), up.T.tolist(), strict=True)
    ]


def resample_segments(
    metrics: Sequence[Metric], models: Sequence[Counts], interval: Interval
) -> dict[str, Bounds]:
    """Margins for one model's metrics, or for a second model's less the first's."""
    alike: dict[tuple[Kind, object], list[Metric]] = {}
    for metric in metrics:
        apart = (
            metric.name
            if isinstance(metric, RowCount)
            else (metric.reads_scores, metric.needs & {"every_score", "selection"})
        )
        alike.setdefault((kind_of(metric, models[0]), apart), []).append(metric)
    margins: dict[str, Bounds] = {}
    for (kind, _), some in alike.items():
        margins |= _resample_alike(kind, some, models, interval)
    return margins


def resample_table(
    metrics: Sequence[CountMetric],
    counts: Counts,
    columns: Mapping[str, pl.Expr],
    keys: pl.Expr,
    actual: pl.Expr,
    predicted: pl.Expr,
    interval: Interval,
    round_score: Callable[[pl.Series, pl.Series], pl.Series] | None = None,
) -> tuple[pl.Expr, dict[str, Bounds]]:
    """Resamples clusters for a table with several rows of cells per segment, named by `keys`.

    `actual` and `predicted` are over the sample's `columns` and one `key`. `round_score` maps the
    scores to the few that the keys tell apart. Gives a list to explode with the table, and the
    margins once that is a column named `_margins`.
    """
    rows, dtype = counts.rows, _ends_dtype(len(metrics))
    where = rows.decided if any("selection" in metric.needs for metric in metrics) else rows.used
    sample = row_sample(counts, {**columns, "used": rows.used}, where)

    def one(segment: pl.DataFrame, table: pl.Series) -> list[Any]:
        from polars_clfeval.inference.designs import table_design
        from polars_clfeval.inference.row_bootstrap import margins

        if round_score is not None and len(table):
            segment = segment.with_columns(score=round_score(segment["score"], table))
        if segment.n_unique(list(columns)) * len(table) > MAX_CLUSTERED_CELLS:
            raise ClfError(
                f"Resampling clusters for {len(table):,} rows of one segment would take too long."
                " Ask for fewer, as with thresholds=, or drop cluster=."
            )
        ends = len(table) and margins(
            segment,
            lambda rows, _: [table_design(rows, list(columns), table, actual, predicted, metrics)],
            interval,
        )
        return _as_structs(*ends) if ends else [None] * len(table)

    def run(both: pl.Series) -> pl.Series:
        pairs = zip(both.struct["sample"], both.struct["keys"], strict=True)
        return pl.Series([one(s.struct.unnest(), k) for s, k in pairs], dtype=pl.List(dtype))

    ends = pl.struct(sample=sample, keys=keys).map_batches(run, pl.List(dtype), is_elementwise=True)
    return counts.summary.after_checks(ends), _unpack(pl.col("_margins"), metrics)
