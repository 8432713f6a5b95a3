"""The report's figures for all rows together, beside those of a classifier with no skill."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from polars_clfeval.analyses.metrics import RANKING
from polars_clfeval.counts.cells import CELLS
from polars_clfeval.display.calls import Call, Result
from polars_clfeval.display.cohorts import metric_columns
from polars_clfeval.display.lines import MAX_RESAMPLED
from polars_clfeval.errors import ClfError

Kind = Literal["binary", "multiclass", "multilabel"]

PROBABILITY = ["brier", "log_loss", "ece"]
# Resampling an average takes a fraction of a millisecond for each class in each segment.
MAX_AVERAGED = 5000
_PROPORTIONS = ("accuracy", "subset_accuracy")


@dataclass(frozen=True, eq=False)
class Headline:
    """`row` has the `metrics` that the verb shows by default, and the further ones that a report
    puts into words. `result` is the same row as the verb returns it."""

    kind: Kind
    metrics: list[str]
    result: Result
    n_classes: int

    @classmethod
    def of(cls, call: Call) -> Headline:
        n_classes = _count_classes(call)
        table = _default_metrics(call, n_classes)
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
        return cls(kind, metrics, Result(table.hstack(more), []), n_classes)

    @property
    def row(self) -> dict[str, Any]:
        return self.result.table.row(0, named=True)


def _count_classes(call: Call) -> int:
    if call["y_pred"] is None or call.has_class_scores:
        return call.n_class_scores or 2
    return call.run("per_class", "label", y_score=None, metrics="recall", ci=None).table.height


def _default_metrics(call: Call, n_classes: int) -> pl.DataFrame:
    """With many classes, the metrics that are slow to resample get no intervals."""
    if call["ci"] is None or (call.n_class_scores <= MAX_RESAMPLED and n_classes <= MAX_AVERAGED):
        return call.run("metrics", "n").table
    table = call.run("metrics", "n", ci=None).table
    quick = [
        name
        for name in metric_columns(table)
        if name in _PROPORTIONS
        or (n_classes <= MAX_AVERAGED and not name.startswith(tuple(RANKING)))
    ]
    if not quick:
        return table
    bounds = call.run("metrics", "n", metrics=quick).table.drop(table.columns, strict=False)
    return table.drop("n_missing").hstack(bounds).hstack(table.select("n_missing"))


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
    scores = dict.fromkeys(supports["label"], "score") if call.has_class_scores else "score"
    row: dict[str, Any] = constant.metrics(
        "label",
        "commonest",
        y_score=scores if call["y_score"] is not None else None,
        sample_weight="support",
        metrics=headline.metrics,
    ).row(0, named=True)
    return row
