"""`metrics`: a row per segment."""

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.lookup import IntoMetrics, find_metrics, require_distinct
from polars_clfeval.catalog.metric import Average, Metric, adapt, is_binary
from polars_clfeval.counts.cells import CELLS
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.estimates import interval_needs, segment_columns
from polars_clfeval.inference.interval import Interval
from polars_clfeval.inputs.rows import Rows

_BINARY = [
    "tp",
    "fp",
    "fn",
    "tn",
    "accuracy",
    "precision",
    "recall",
    "specificity",
    "f1",
    "kappa",
    "mcc",
]
_MULTICLASS = ["accuracy", "precision", "recall", "f1", "kappa", "mcc"]
_MULTILABEL = ["subset_accuracy", "hamming_loss", "precision", "recall", "f1"]
RANKING = ["roc_auc", "average_precision"]


def default_metrics(rows: Rows, average: Average | None) -> list[str]:
    of_labels = (
        _BINARY if is_binary(rows, average) else _MULTILABEL if rows.multilabel else _MULTICLASS
    )
    if rows.truth is None:
        return ["selection_rate"]
    has_scores = rows.score is not None or rows.class_scores is not None
    return (of_labels if rows.has_prediction else []) + (RANKING if has_scores else [])


def numeric_metrics(what: str, wanted: IntoMetrics) -> list[Metric]:
    asked = find_metrics(wanted)
    require_distinct(asked)
    if not asked:
        raise ClfError(f"{what} needs at least one metric in metrics=.")
    for metric in asked:
        if not metric.numeric:
            raise ClfError(f"{what} needs numbers, and {metric.name} is not one. Use kappa.")
    return asked


def metrics(
    segments: Segments,
    wanted: IntoMetrics | None = None,
    average: Average | None = None,
    zero_division: float | None = None,
    interval: Interval | None = None,
) -> pl.LazyFrame:
    rows = segments.rows
    asked = find_metrics(default_metrics(rows, average) if wanted is None else wanted)
    adapted, needs = adapt(asked, rows, average, zero_division)
    require_distinct(adapted, ["n", "n_missing"])
    counts = segments.count(needs | interval_needs(interval))
    # Among the defaults the four cells are context, and get no intervals.
    context = [metric for metric in adapted if wanted is None and metric.key in CELLS]
    columns = segment_columns(context, counts, None)
    columns |= segment_columns(adapted[len(context) :], counts, interval)
    columns = {"n": counts.n, **columns, "n_missing": counts.n_missing}
    return segments.result(segments.frame(), columns)
