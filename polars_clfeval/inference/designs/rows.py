"""Any metric of scores: the replicates are weighted rows, counted as users' rows are."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.grouping import Grouping
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.designs.base import (
    Design,
    Layout,
    Sums,
    blocks,
    distinct,
    places,
    typical_weights,
)
from polars_clfeval.inference.draws import PRIOR_ROWS, Floats, Integers
from polars_clfeval.inference.formulas import Formulas
from polars_clfeval.inputs.arguments import read_rows
from polars_clfeval.inputs.columns import Table
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.scores import ranked

_STAND_INS = 1024
_RECOMBINED_ROWS = 32


def _stand_ins(sample: pl.DataFrame) -> tuple[pl.DataFrame, Integers]:
    """A few rows, and which stands in for each of the sample's: one near in class and `order`."""
    single = not isinstance(sample["true"].dtype, pl.List)
    keys = ["true", "order", "score"] if single else ["order", "true", "score"]
    rows, place = distinct(sample.select(keys))
    if rows.height > _STAND_INS:
        mass = np.bincount(place, sample["mass"].to_numpy()).astype(float)
        starts = np.flatnonzero(rows["true"].is_first_distinct()) if single else np.array([0])
        most = max(_STAND_INS // len(starts), 8)
        parts = np.split(mass, starts[1:])
        run = np.concatenate([i * most + blocks(part, most) for i, part in enumerate(parts)])
        _, first, block, lengths = np.unique(run, True, True, True)
        rows, place = rows[first + lengths // 2], block[place]
    return rows.select("true", "score"), place


class RowDesign(Design[Metric]):
    def __init__(self, metrics: Sequence[Metric], counts: Counts) -> None:
        super().__init__(metrics, counts)
        self._declared = self.labels.declared if counts.rows.class_scores else None

    def columns(self, counts: Counts) -> dict[str, pl.Expr]:
        rows = counts.rows
        if rows.class_scores is None:
            score = ranked(rows.require_score())
            return {"true": rows.actual, "score": score, "order": score}
        vector = rows.class_scores.vector
        if rows.multilabel:
            true = rows.labels.canonical_sets(rows.require_truth()).list.sort()
            return {"true": true, "score": vector, "order": vector.list.sum()}
        true = rows.labels.canonical(rows.require_truth())
        return {"true": true, "score": vector, "order": rows.true_score}

    def layout(self, sample: pl.DataFrame, random: np.random.Generator) -> Layout:
        seen, place = _stand_ins(sample)
        # Imagined rows pair the truth of one row with the prediction of another. With class scores
        # nearly all of them are wrong and pull one way, so there they count for less.
        prior_rows = PRIOR_ROWS if self._declared is None else PRIOR_ROWS / 4
        like, other = random.integers(0, sample.height, (2, _RECOMBINED_ROWS))
        rows = seen.vstack(pl.DataFrame([sample["true"][like], sample["score"][other]]))
        true = places(sample["true"])
        return Layout(
            rows=np.arange(sample.height + _RECOMBINED_ROWS),
            columns=np.concatenate([place, np.arange(seen.height, rows.height)]),
            width=rows.height,
            prior_rows=np.full(_RECOMBINED_ROWS, prior_rows / _RECOMBINED_ROWS),
            prior_weights=typical_weights(sample, slice(None), true, int(true.max()) + 1)[
                true[like]
            ],
            evaluate=lambda sums: self._evaluate(rows, sums),
        )

    def _evaluate(self, rows: pl.DataFrame, sums: Sums) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            weight = np.nan_to_num(sums(2) / sums(1)).ravel()
            count = np.nan_to_num(sums(1).ravel() / weight)
        replicate, row = np.divmod(np.arange(len(weight)), rows.height)
        table = Table(
            rows[row].with_columns(weight=weight, count=count, replicate=replicate).lazy()
        )
        inputs = Inputs(
            "true", None, "score", labels=self._declared, sample_weight="weight", count="count"
        )
        key = table.column("replicate", "by").expr
        summary = Grouping(table, [key])
        needs = {need for metric in self.metrics for need in metric.needs}
        counts = Counts(read_rows(table, inputs).with_fractional_counts(), summary, needs)
        formulas = Formulas(metric.value(counts) for metric in self.metrics)
        return formulas(summary.frame().sort(key))
