"""Counts."""

from polars_clfeval.catalog.kinds import CellCount, RowCount
from polars_clfeval.catalog.metric import UNBOUNDED, Direction


def _cell(name: str, doc: str, better: Direction) -> CellCount:
    return CellCount(
        key=name,
        name=name,
        doc=doc,
        better=better,
        bounds=UNBOUNDED,
        formula=lambda cells: cells.get(name),
    )


tp = _cell("tp", "True positives: positive, and predicted positive.", "higher")
fp = _cell("fp", "False positives: negative, but predicted positive.", "lower")
fn = _cell("fn", "False negatives: positive, but predicted negative.", "lower")
tn = _cell("tn", "True negatives: negative, and predicted negative.", "higher")

n_missing_true = RowCount(
    key="n_missing_true",
    name="n_missing_true",
    doc="Rows whose truth is null or NaN.",
    better="lower",
    bounds=UNBOUNDED,
    where=lambda rows: ~rows.require_truth().known(),
)
n_missing_pred = RowCount(
    key="n_missing_pred",
    name="n_missing_pred",
    doc="Rows whose prediction is null or NaN; without `y_pred`, those whose score is.",
    better="lower",
    bounds=UNBOUNDED,
    where=lambda rows: ~rows.pred_known,
)
