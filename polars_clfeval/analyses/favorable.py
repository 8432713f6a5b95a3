"""`favorable=`: which of two outcomes an audit counts as selected."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from polars_clfeval.catalog.kinds import CellMetric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.inputs.labels import Label, as_label


class TwoLabels(NamedTuple):
    pos_label: Label | None
    labels: Iterable[Label] | None
    negatives_selected: bool


def with_favorable(
    favorable: Label | None,
    pos_label: Label | None,
    labels: Iterable[Label] | None,
    threshold: object,
) -> TwoLabels:
    """Which of two labels `favorable` is. Declaring both has the data checked against them."""
    label = None if favorable is None else as_label(favorable, "favorable")
    if label is None or label == (1 if pos_label is None else pos_label):
        return TwoLabels(pos_label, labels, False)
    if label in (0, -1) and (pos_label is None or threshold is not None):
        return TwoLabels(pos_label, labels, True)
    if pos_label is None:
        return TwoLabels(label, labels, False)
    return TwoLabels(pos_label, [pos_label, label], True)


def selecting_negatives(metric: Metric) -> Metric:
    """A selection rate turned round, so that a negative prediction counts as selected."""
    if metric.key != "selection_rate" or not isinstance(metric, CellMetric) or metric.share is None:
        return metric
    share = metric.share
    return replace(
        metric, share=lambda c: share(c.flipped), formula=lambda c: share(c.flipped).value
    )
