"""How each kind of metric is resampled, a kind per file. Importing this loads NumPy and SciPy."""

from collections.abc import Sequence

from polars_clfeval.catalog.kinds import CountMetric, MeanMetric, RankMetric, RowCount
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.designs.base import AnyDesign
from polars_clfeval.inference.designs.cells import CellDesign, RowCountDesign
from polars_clfeval.inference.designs.classes import ClassDesign
from polars_clfeval.inference.designs.curves import CurveDesign
from polars_clfeval.inference.designs.means import LabelSetDesign, MeanDesign
from polars_clfeval.inference.designs.rows import RowDesign
from polars_clfeval.inference.samples import is_of_cells


def _design_for(metric: Metric, counts: Counts) -> type[AnyDesign]:
    if isinstance(metric, RowCount):
        return RowCountDesign
    if is_of_cells(metric, counts):
        return CellDesign
    if isinstance(metric, CountMetric) and metric.average != "samples":
        return ClassDesign
    if not metric.reads_scores:
        return LabelSetDesign
    if isinstance(metric, RankMetric) and metric.average != "samples":
        return CurveDesign
    return MeanDesign if isinstance(metric, MeanMetric) and metric.average is None else RowDesign


def sharing_draws(
    metrics: Sequence[Metric], counts: Counts
) -> list[tuple[type[AnyDesign], list[Metric]]]:
    """The metrics in groups that one sample serves, each with its design."""
    alike: dict[tuple[type[AnyDesign], object], list[Metric]] = {}
    for metric in metrics:
        design = _design_for(metric, counts)
        alike.setdefault((design, design.apart(metric)), []).append(metric)
    return [(design, some) for (design, _), some in alike.items()]
