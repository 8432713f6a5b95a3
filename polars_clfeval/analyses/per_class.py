"""`per_class`: each label against the rest."""

from collections.abc import Sequence

import polars as pl

from polars_clfeval.analyses.cell_tables import (
    DEFAULT_METRICS,
    cell_table,
    four_cells,
    of_cells,
    row_metrics,
    row_needs,
)
from polars_clfeval.analyses.confusion import in_label_order
from polars_clfeval.analyses.metrics import RANKING
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.kinds import ScoreMetric
from polars_clfeval.catalog.lookup import IntoMetrics
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.counts.lists import field, struct_of
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.clustered_tables import Keys
from polars_clfeval.inference.estimates import segment_columns
from polars_clfeval.inference.interval import Interval


def _of_class_scores(
    counts: Counts, metrics: Sequence[ScoreMetric], interval: Interval | None
) -> tuple[pl.Expr, list[str]]:
    """A list with a struct of columns for each class score, and the names of those columns."""
    scores = counts.rows.require_class_scores()
    for metric in metrics:
        if not metric.averageable:
            raise ClfError(f"{metric.name} is not a metric of one class. Ask metrics for it.")
    each = [
        segment_columns(metrics, counts.against_rest(i), interval)
        for i in range(len(scores.labels))
    ]
    return pl.list(struct_of(columns) for columns in each), list(each[0])


def _in_order(counts: Counts) -> pl.Expr:
    """A list of structs: each `label` to show, its `support` and its cells."""
    scores, labels = counts.rows.class_scores, counts.rows.as_labels().labels
    table = counts.class_table(labels.complete if scores is None else labels.series(scores.labels))
    table = table.list.eval(pl.element().struct.with_fields(support=field("tp") + field("fn")))
    return table.list.eval(pl.element().sort_by(in_label_order(labels, field("label"))))


def _supports(counts: Counts) -> pl.Expr:
    """The same with null cells, for lists of labels that have scores but no threshold."""
    labels = counts.rows.labels.series(counts.rows.require_class_scores().labels)
    cells = dict.fromkeys(CELLS, pl.lit(None, pl.Float64 if counts.weighted else pl.Int64))

    def entry(index: int) -> pl.Expr:
        support = counts.mass(counts.against_rest(index).rows.actual & counts.rows.used)
        return struct_of(
            {"label": pl.lit(labels[index], labels.dtype), "support": support, **cells}
        )

    return pl.list(map(entry, range(len(labels))))


def per_class(
    segments: Segments,
    wanted: IntoMetrics | None,
    zero_division: float | None,
    interval: Interval | None,
) -> pl.LazyFrame:
    rows = segments.rows
    only_scores = rows.multilabel and not rows.has_prediction
    default = [] if only_scores else DEFAULT_METRICS
    default = default + (RANKING if rows.class_scores is not None else [])
    metrics = row_metrics(
        "per_class", default if wanted is None else wanted, zero_division, ["label", "support"]
    )
    of_scores = [m for m in metrics if isinstance(m, ScoreMetric)]
    of_counts = [of_cells("per_class", m) for m in metrics if not isinstance(m, ScoreMetric)]
    counts = segments.count(row_needs(metrics, interval))

    classes = _supports(counts) if only_scores and not of_counts else _in_order(counts)
    lists = {"class": segments.summary.derive(classes)}
    values = {}
    if of_scores:
        lists["scored"], names = _of_class_scores(counts, of_scores, interval)
        values = {name: pl.col("scored").struct[index] for index, name in enumerate(names)}
    cells, labels = (
        Cells(pl.col("class").struct.field, counts.weighted),
        lists["class"].list.eval(field("label")),
    )
    frame, of_each = cell_table(
        segments, counts, lists, lambda: Keys.labels(counts, labels), of_counts, cells, interval
    )
    values |= of_each
    columns = {"label": cells.get("label"), "support": cells.get("support")}
    asked = (metric.name + end for metric in metrics for end in ("", "_low", "_high"))
    columns |= four_cells(cells) | {name: values[name] for name in asked if name in values}
    return segments.result(frame, columns)
