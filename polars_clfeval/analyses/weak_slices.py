"""`weak_slices`: a row per slice that is significantly worse than the rest of its segment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from polars_clfeval.analyses.metrics import metrics
from polars_clfeval.analyses.segments import Segments, free_names
from polars_clfeval.analyses.slice_levels import FEW_VALUES, Ranges, Values, cut, is_continuous
from polars_clfeval.analyses.slice_losses import Losses, Reading
from polars_clfeval.analyses.slice_names import Condition, combinations, naming
from polars_clfeval.analyses.slice_selection import Finding, Selection
from polars_clfeval.catalog.kinds import CountMetric, RowCount
from polars_clfeval.catalog.lookup import IntoMetric, find_metric
from polars_clfeval.catalog.metric import Average, Direction, Metric, adapt
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.counts.slice_sums import Lattice
from polars_clfeval.errors import ClfError, require_choice, require_number, require_whole
from polars_clfeval.inference.slice_tests import false_discovery_rates
from polars_clfeval.inputs.rows import Rows

MAX_PER_COMBINATION = 100_000
MAX_SLICES = 2_000_000
_HEAD_ROWS = 10_000


@dataclass(frozen=True)
class Search:
    depth: int
    min_size: int
    alpha: float
    bins: int
    limit: int

    def __post_init__(self) -> None:
        require_whole("min_size", self.min_size, 0)
        require_number("alpha", self.alpha, 0, 1, strict=True)
        require_whole("bins", self.bins, 2, FEW_VALUES)
        require_whole("limit", self.limit, 1, 200)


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


def _levels(
    segments: Segments, rows: pl.LazyFrame, count: pl.Expr | None, bins: int
) -> list[Values | Ranges]:
    """Each `over` column's levels."""
    collect, over = segments.source.collect, list(segments.groups.values())
    # The first rows usually show that a column must be cut, and spare listing its values.
    head = collect(rows.head(_HEAD_ROWS).select(c.expr.n_unique() for c in over)).row(0)
    listed = [
        c for c, n in zip(over, head, strict=True) if n <= FEW_VALUES or not is_continuous(c.dtype)
    ]
    distinct = collect(rows.select(c.expr.unique().implode() for c in listed))
    levels: list[Values | Ranges] = []
    for column in over:
        found = distinct.get_column(column.expr.meta.output_name(), default=None)
        if found is None or (is_continuous(column.dtype) and len(found[0]) > FEW_VALUES):
            read = collect(
                rows.select(column.expr, *([] if count is None else [count.alias("count")]))
            )
            levels.append(cut(read.to_series(), read.get_column("count", default=None), bins))
        else:
            levels.append(Values.of(found[0]))
    return levels


def _require_searchable(lattice: Lattice, names: Sequence[str], n_segments: int) -> None:
    possible = [math.prod(lattice.shape(one)) for one in lattice.combinations]
    if max(possible) <= MAX_PER_COMBINATION and sum(possible) * n_segments <= MAX_SLICES:
        return
    size, name = max(zip(lattice.sizes, names, strict=True))
    in_segments = f" in each of the {n_segments:,} segments of by" if n_segments > 1 else ""
    raise ClfError(
        f"over column {name!r} has {size:,} values, and the search would cover {sum(possible):,}"
        f" possible slices{in_segments}. The limits are {MAX_PER_COMBINATION:,} for one combination"
        f" of columns and {MAX_SLICES:,} in all. Leave the column out, group its values, or lower"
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
    levels = _levels(segments, rows, segments.rows.weights.size, search.bins)
    lattice = Lattice([len(one) for one in levels], searched)
    _require_searchable(lattice, names, n_segments)

    by = [column.expr for column in segments.by.values()]
    codes = [
        one.encode(c.expr).alias(f"code{i}")
        for i, (one, c) in enumerate(zip(levels, segments.groups.values(), strict=True))
    ]
    rows = rows.select(*by, *codes, **reading.columns)
    frame = collect(rows.sort(by, nulls_last=True) if by else rows)
    found = [] if frame.is_empty() else _search(frame, by, Losses(reading, frame), lattice, search)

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


def _search(
    frame: pl.DataFrame, by: Sequence[pl.Expr], losses: Losses, lattice: Lattice, search: Search
) -> list[tuple[int, Finding]]:
    """Each weak slice with its adjusted p-value, after the row at which its segment starts."""
    columns = [frame[f"code{i}"].to_numpy() for i in range(len(lattice.sizes))]
    segment, bounds = np.zeros(frame.height, np.int8), np.array([0, frame.height])
    if by:
        segment = frame.select(pl.struct(by).rle_id().cast(pl.Int32)).to_series().to_numpy()
        bounds = np.searchsorted(segment, np.arange(segment[-1] + 2))
    terms, test = losses.terms(), losses.test
    sums = lattice.sums(terms, columns, segment, len(bounds) - 1, np.arange(lattice.starts[-1]))

    large = sums[0] >= search.min_size
    owners, numbers = np.nonzero(large & test.testable(sums[:, None], sums[:, None, :, :1]))
    p = test.against_rest(sums[:, None, owners, numbers], sums[:, None, owners, 0], search.alpha)
    weak = false_discovery_rates(p, len(p)) <= search.alpha
    if not weak.any():
        return []
    # No slice with a larger p-value than this can be reported.
    room = search.limit * len(np.unique(owners[weak]))
    threshold = search.alpha * min(weak.sum(), room) / len(p)

    selections = {}
    for owner in np.unique(owners[weak]):
        rows, own = slice(*bounds[owner : owner + 2]), weak & (owners == owner)
        selection = Selection(
            lattice, [c[rows] for c in columns], terms.take(rows), test, threshold
        )
        candidates, compare = np.append(0, numbers[own]), partial(losses.compare, rows)
        selection.choose(
            candidates, sums[:, owner, candidates], np.append(1, p[own]), compare, search.limit
        )
        selections[int(rows.start)] = selection

    def significant(found: list[tuple[int, Finding]]) -> list[tuple[int, Finding]]:
        """Adjusted as a list of its own: dropped slices, true as they are, must not dilute it."""
        rates = false_discovery_rates(np.array([finding.p for _, finding in found]), len(p))
        pairs = zip(found, rates, strict=True)
        return [(start, f._replace(p=rate)) for (start, f), rate in pairs if rate <= search.alpha]

    chosen = significant([(start, f) for start, one in selections.items() for f in one.findings])
    kept = {(start, finding.number) for start, finding in chosen}
    return significant(
        [
            (start, finding)
            for start, one in selections.items()
            for finding in one.unexplained(
                [i for i, f in enumerate(one.findings) if (start, f.number) in kept]
            )
        ]
    )
