"""`per_class`: each label against the rest."""

from collections.abc import Sequence

import polars as pl

from polars_clfeval.analyses.cell_tables import DEFAULT_METRICS, cell_columns, of_cells, row_metrics
from polars_clfeval.analyses.confusion import in_label_order
from polars_clfeval.analyses.metrics import RANKING
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.kinds import ScoreMetric
from polars_clfeval.catalog.lookup import IntoMetrics
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.lists import field
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import Stages


def _class_values(counts: Counts, metrics: Sequence[ScoreMetric]) -> list[pl.Expr]:
    """For each metric, a list of its values in the order of the class scores."""
    if metrics and counts.rows.class_scores is None:
        counts.rows.require_class_scores()
    for metric in metrics:
        if not metric.averageable:
            raise ClfError(f"{metric.name} is not a metric of one class. Ask metrics for it.")
    classes = range(len(counts.rows.labels.declared or ()))
    derive = counts.summary.derive
    return [
        derive(pl.list(derive(m.value(counts.against_rest(i))) for i in classes)) for m in metrics
    ]


def per_class(
    segments: Segments, wanted: IntoMetrics | None, zero_division: float | None
) -> pl.LazyFrame:
    rows = segments.rows
    default = DEFAULT_METRICS + (RANKING if rows.class_scores is not None else [])
    metrics = row_metrics(
        "per_class", default if wanted is None else wanted, zero_division, ["label", "support"]
    )
    of_scores = [m for m in metrics if isinstance(m, ScoreMetric)]
    of_counts = [of_cells("per_class", m) for m in metrics if not isinstance(m, ScoreMetric)]
    counts = segments.count({need for m in metrics for need in m.needs} - {"order"})

    labels = rows.as_labels().labels
    listed = (
        labels.complete if rows.class_scores is None else labels.series(rows.class_scores.labels)
    )
    in_order = pl.element().sort_by(in_label_order(labels, field("label")))
    lists = {"class": counts.class_table(listed).list.eval(in_order)}
    lists |= {f"score{i}": values for i, values in enumerate(_class_values(counts, of_scores))}
    frame = (
        segments.frame().select(*segments.keys, **lists).explode(list(lists), empty_as_null=False)
    )

    stages, cells = Stages("_value"), Cells(pl.col("class").struct.field, counts.weighted)
    columns = {"label": cells.get("label"), "support": cells.get("tp") + cells.get("fn")}
    columns |= cell_columns([], cells, stages)
    values = cell_columns(of_counts, cells, stages)
    values |= {m.name: m.finish(pl.col(f"score{i}")) for i, m in enumerate(of_scores)}
    columns |= {m.name: values[m.name] for m in metrics}
    return segments.result(stages.apply(frame), columns)
