"""The report's figures for all rows together, beside those of a classifier with no skill."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from polars_clfeval.counts.cells import CELLS
from polars_clfeval.display.calls import Call, Result
from polars_clfeval.display.cohorts import metric_columns
from polars_clfeval.errors import ClfError

Kind = Literal["binary", "multiclass", "multilabel"]

PROBABILITY = ["brier", "log_loss", "ece"]


@dataclass(frozen=True, eq=False)
class Headline:
    """`row` has the `metrics` that the verb shows by default, and the further ones that a report
    puts into words. `result` is the same row as the verb returns it."""

    kind: Kind
    metrics: list[str]
    result: Result

    @classmethod
    def of(cls, call: Call) -> "Headline":
        table = call.run("metrics", "n").table
        kind: Kind = (
            "multilabel"
            if "subset_accuracy" in table or ("accuracy" not in table and call.has_class_scores)
            else "multiclass"
            if "accuracy" in table and "tp" not in table
            else "binary"
        )
        further = ["n_missing_true", "n_missing_pred"]
        if "kappa" in table:
            further += ["kappa_band", *["fpr"] * (kind == "binary")]
        more = _with_probabilities(call.but(ci=None), further, kind).drop("_key", "n", "n_missing")
        metrics = [name for name in metric_columns(table) if name not in CELLS]
        return cls(kind, metrics, Result(table.hstack(more), []))

    @property
    def row(self) -> dict[str, Any]:
        return self.result.table.row(0, named=True)


def _with_probabilities(call: Call, metrics: list[str], kind: Kind) -> pl.DataFrame:
    """These metrics, and those of probabilities unless the verb finds that the scores are none."""
    if call["y_score"] is not None and kind != "multilabel":
        try:
            return call.run("metrics", "n", metrics=[*metrics, *PROBABILITY]).table
        except ClfError:
            pass
    return call.run("metrics", "n", metrics=metrics).table


def binary_supports(cells: Mapping[str, Any]) -> pl.DataFrame:
    support = [cells["fp"] + cells["tn"], cells["tp"] + cells["fn"]]
    return pl.DataFrame({"label": [False, True], "support": support})


def baseline(call: Call, headline: Headline, supports: pl.DataFrame) -> dict[str, Any]:
    """The headline metrics of always predicting the commonest class, with one score for all."""
    constant = call.on(
        supports.select(
            "label",
            "support",
            commonest=pl.col("label").get(pl.col("support").arg_max()),
            score=0.5,
        )
    )
    scored = headline.kind == "binary"
    # Averages over class scores would need a column per class. Their AUC is 0.5 all the same.
    names = [name for name in headline.metrics if scored or not name.startswith(_OF_SCORES)]
    row: dict[str, Any] = constant.metrics(
        "label",
        "commonest",
        y_score="score" if scored else None,
        sample_weight="support",
        metrics=names,
    ).row(0, named=True)
    return {"roc_auc_macro": 0.5} | row


_OF_SCORES = ("roc_auc", "average_precision")
