"""Metrics that are the mean of a value that each row has."""

import numpy as np
import polars as pl

from polars_clfeval.catalog.kinds import CellMetric, LabelSetMetric, MeanMetric
from polars_clfeval.counts.classes import sample_cells
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.designs.base import Design, LabelDesign, Layout, Sums
from polars_clfeval.inference.draws import PRIOR_ROWS, Floats
from polars_clfeval.inference.formulas import Formulas
from polars_clfeval.inference.score_forms import worst_loss

# Imagined rows get one label right, or miss it, or add it.
_IMAGINED_SETS = pl.DataFrame({"true": [[0], [0], []], "pred": [[0], [], [0]]})


def _layout(sample: pl.DataFrame, values: Floats, prior_rows: Floats) -> Layout:
    """`values` has a row per row, the imagined ones too, and a column per metric. NaN is none."""

    def evaluate(sums: Sums) -> Floats:
        parts, totals = np.split(sums(1).T, 2)
        return np.divide(parts, totals, out=np.full_like(parts, np.nan), where=totals > 0)

    weight = sample["squared"].to_numpy().sum() / sample["mass"].to_numpy().sum()
    every, known = np.arange(len(values)), ~np.isnan(values)
    features = np.hstack([np.where(known, values, 0), known]).T
    weights = np.full(len(prior_rows), weight)
    return Layout(every, every, len(values), prior_rows, weights, evaluate, features)


class MeanDesign(Design[MeanMetric]):
    """As in the closed form, half a row is imagined at the worst loss; and half at none."""

    def columns(self, counts: Counts) -> dict[str, pl.Expr]:
        return {f"term{i}": counts.per_row(metric.term) for i, metric in enumerate(self.metrics)}

    def layout(self, sample: pl.DataFrame, random: np.random.Generator) -> Layout:
        n = pl.col("mass").sum() ** 2 / pl.col("squared").sum()
        worst = Formulas(worst_loss(metric, n) for metric in self.metrics)(sample).T
        terms = sample.select(f"term{i}" for i in range(len(self.metrics))).to_numpy()
        return _layout(sample, np.vstack([terms, worst, 0 * worst]), np.full(2, PRIOR_ROWS / 4))


class LabelSetDesign(LabelDesign[CellMetric | LabelSetMetric]):
    """The value is a formula on a row's two lists of labels."""

    def layout(self, sample: pl.DataFrame, random: np.random.Generator) -> Layout:
        sets = pl.concat(sample.filter("used").select("true", "pred").get_columns())
        n_labels = len(self.labels.order or sets.explode(empty_as_null=False).unique())
        cells = sample_cells(pl.struct("true", "pred"), pl.lit(n_labels))
        formulas = Formulas(metric.formula(cells) for metric in self.metrics)
        values = np.hstack([formulas(sample), formulas(_IMAGINED_SETS)]).T
        fills = [m.fill_in_average if isinstance(m, CellMetric) else None for m in self.metrics]
        values = np.where(np.isnan(values), np.array(fills, float), values)
        values[np.flatnonzero(~sample["used"].to_numpy())] = np.nan
        return _layout(sample, values, np.array([2, 1, 1]) * PRIOR_ROWS / 8)
