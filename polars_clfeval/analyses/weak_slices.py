"""`weak_slices`: a row per slice that is significantly worse than the rest of its segment."""

import math
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_clfeval.analyses.metrics import metrics
from polars_clfeval.analyses.segments import Segments, free_names
from polars_clfeval.analyses.slice_levels import levels_of
from polars_clfeval.analyses.slice_losses import Losses, Reading
from polars_clfeval.analyses.slice_names import Condition, combinations, naming
from polars_clfeval.analyses.slice_search import Search, find_weak
from polars_clfeval.catalog.kinds import CountMetric, RowCount
from polars_clfeval.catalog.lookup import IntoMetric, find_metric
from polars_clfeval.catalog.metric import Average, Direction, Metric, adapt
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.counts.slice_sums import Lattice
from polars_clfeval.errors import ClfError, require_choice
from polars_clfeval.inputs.rows import Rows

MAX_PER_COMBINATION = 100_000
MAX_SLICES = 2_000_000


def choose_metric(
    rows: Rows, wanted: IntoMetric | None, better: Direction, average: Average | None
) -> Metric:
    require_choice("better", better, (None, "higher", "lower"))
    if wanted is None:
        of_labels = "subset_accuracy" if rows.multilabel else "error_rate"
        wanted = of_labels if rows.has_prediction else "roc_auc"
    [metric], _ = adapt([find_metric(wanted)], rows, average, None)
    if not metric.numeric:
        raise ClfError(f"{metric.name} is not a number, so it cannot be tested. Ask for kappa.")
    if _grows_with_rows(metric):
        raise ClfError(
            f"{metric.name} depends on the number of rows, so a slice cannot be set against the"
            " rest. Ask for a rate, such as fnr in place of fn."
        )
    if better is None and metric.better is None:
        raise ClfError(
            f'{metric.name} has no better direction. Give one with better="higher" or "lower".'
        )
    return replace(metric, better=better or metric.better)


def _grows_with_rows(metric: Metric) -> bool:
    if not isinstance(metric, CountMetric):
        top_k = metric.key == "precision_at" and "every_score" in metric.needs
        return top_k or isinstance(metric, RowCount)
    names = (*CELLS, "selected", "passed")
    doubled = pl.DataFrame({name: [3.0 + i * i, 6.0 + 2 * i * i] for i, name in enumerate(names)})
    once, twice = doubled.select(
        metric.of_cells(Cells(pl.col)).fill_nan(0).fill_null(0)
    ).to_series()
    return not math.isclose(once, twice)


def _require_searchable(lattice: Lattice, names: Sequence[str], n_segments: int) -> None:
    possible = [math.prod(lattice.shape(one)) for one in lattice.combinations]
    if max(possible) <= MAX_PER_COMBINATION and sum(possible) * n_segments <= MAX_SLICES:
        return
    size, name = max(zip(lattice.sizes, names, strict=True))
    limits = (
        f"The limits are {MAX_PER_COMBINATION:,} for one combination of columns and"
        f" {MAX_SLICES:,} in all."
    )
    if max(possible) <= MAX_PER_COMBINATION and n_segments > size:
        raise ClfError(
            f"by makes {n_segments:,} segments, and the search would cover {sum(possible):,}"
            f" possible slices in each. {limits} Search fewer segments, or lower depth."
        )
    in_segments = f" in each of the {n_segments:,} segments of by" if n_segments > 1 else ""
    raise ClfError(
        f"over column {name!r} has {size:,} values, and the search would cover {sum(possible):,}"
        f" possible slices{in_segments}. {limits} Leave the column out, group its values, or lower"
        " depth. To cut whole numbers into ranges, cast them to Float64."
    )


def weak_slices(
    segments: Segments, metric: Metric, average: Average | None, search: Search
) -> pl.DataFrame:
    collect, names = segments.source.collect, list(segments.groups)
    searched = combinations(segments.groups, search.depth)
    # `metrics` checks the data, so that faults read as they do in every other verb.
    whole = Segments(segments.source, replace(segments.inputs, groups=None))
    n_segments = collect(metrics(whole, [metric], average)).height

    reading = Reading(segments, metric)
    rows = segments.table.rows()
    if collect(rows.select(~reading.counted.fill_null(False).all())).item():
        rows = rows.filter(reading.counted)
    levels = levels_of(segments, rows, segments.rows.weights.size, search.bins)
    lattice = Lattice([len(one) for one in levels], searched)
    _require_searchable(lattice, names, n_segments)

    by = [column.expr for column in segments.by.values()]
    codes = [
        one.encode(c.expr).alias(f"code{i}")
        for i, (one, c) in enumerate(zip(levels, segments.groups.values(), strict=True))
    ]
    rows = rows.select(*by, *codes, **reading.columns)
    frame = collect(rows.sort(by, nulls_last=True) if by else rows)
    found = (
        [] if frame.is_empty() else find_weak(frame, by, Losses(reading, frame), lattice, search)
    )

    table = pl.DataFrame(
        [(start, float(f.n), f.value, f.rest, f.p) for start, f in found],
        {"start": pl.Int64, **dict.fromkeys(["n", "value", "rest", "p"], pl.Float64)},
        orient="row",
    )
    fixed = [lattice.codes(finding.number) for _, finding in found]
    conditions = []
    for position, (name, one) in enumerate(zip(names, levels, strict=True)):
        code = pl.Series([own.get(position) for own in fixed], dtype=pl.Int64)
        texts = one.texts().gather(code)
        conditions.append(Condition(name, pl.lit(code.is_not_null()), pl.lit(texts)))
    difference = pl.col("value") - pl.col("rest")
    shown = naming(conditions) | {
        "n": pl.col("n").round().cast(pl.Int64),
        "value": pl.col("value"),
        "rest": pl.col("rest"),
        "difference": difference,
        "p_adjusted": pl.col("p"),
    }
    keys = zip(free_names(segments.by, shown), by, strict=True)
    result = table.hstack(frame[table["start"]].select(by)).select(
        expr.alias(name) for name, expr in (*keys, *shown.items())
    )
    worst_first = table.select(pl.arg_sort_by("start", -difference.abs(), "p", maintain_order=True))
    return result[worst_first.to_series()]
