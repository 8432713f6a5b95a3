"""Decorators that turn a documented formula into a metric.

A docstring's first paragraph defines the metric, and its second says when it is undefined.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import polars as pl

from polars_clfeval.catalog.kinds import (
    CellMetric,
    ClassMetric,
    LabelSetMetric,
    MeanMetric,
    RankMetric,
    ScoreMetric,
    Share,
    weighted_mean,
)
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.matrix import Classes
from polars_clfeval.counts.pooled import within_rows
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import ClfError


def described(formula: Callable[..., object], traits: dict[str, Any]) -> dict[str, Any]:
    name, doc = formula.__name__, inspect.cleandoc(formula.__doc__ or "")
    return {
        "key": name,
        "name": name,
        "doc": doc,
        **traits,
        "needs": frozenset(traits.get("needs", ())),
    }


def from_cells(**traits: Any) -> Callable[[Callable[[Cells], pl.Expr]], CellMetric]:
    return lambda formula: CellMetric(formula=formula, **described(formula, traits))


def share_of_cells(**traits: Any) -> Callable[[Callable[[Cells], Share]], CellMetric]:
    return lambda share: CellMetric(
        formula=lambda cells: share(cells).value, share=share, **described(share, traits)
    )


def from_classes(**traits: Any) -> Callable[[Callable[[Classes], pl.Expr]], ClassMetric]:
    return lambda formula: ClassMetric(formula=formula, **described(formula, traits))


def share_of_classes(**traits: Any) -> Callable[[Callable[[Classes], Share]], ClassMetric]:
    return lambda share: ClassMetric(
        formula=lambda classes: share(classes).value, share=share, **described(share, traits)
    )


def from_label_sets(**traits: Any) -> Callable[[Callable[[Cells], pl.Expr]], LabelSetMetric]:
    return lambda formula: LabelSetMetric(formula=formula, **described(formula, traits))


def from_curve(**traits: Any) -> Callable[[Callable[[Curve], pl.Expr]], RankMetric]:
    return lambda formula: RankMetric(
        formula=lambda counts: counts.ranking.evaluate(formula),
        of_curve=formula,
        **described(formula, traits),
    )


def from_ranked_labels(**traits: Any) -> Callable[[Callable[[Curve, int], pl.Expr]], ScoreMetric]:
    """For the mean over rows of a formula on the curve of a row's own labels, and their number."""

    def define(formula: Callable[[Curve, int], pl.Expr]) -> ScoreMetric:
        def mean(counts: Counts) -> pl.Expr:
            labels = len(counts.rows.require_class_scores().labels)
            return weighted_mean(within_rows(counts, lambda curve: formula(curve, labels)))

        return ScoreMetric(of_class_scores=mean, takes_lists=True, **described(formula, traits))

    return define


def mean_of_rows(
    *, binary: bool = True, **traits: Any
) -> Callable[[Callable[[Counts], pl.Expr]], MeanMetric]:
    """Unless `binary`, the metric takes class scores only."""

    def define(term: Callable[[Counts], pl.Expr]) -> MeanMetric:
        def mean(counts: Counts) -> pl.Expr:
            return counts.sum(counts.per_row(term)) / counts.total

        formula = mean if binary else None
        return MeanMetric(
            formula=formula, of_class_scores=mean, term=term, **described(term, traits)
        )

    return define


def with_parameters[**P, M: Metric](
    **example: object,
) -> Callable[[Callable[P, M]], Callable[P, M]]:
    """For a function that returns a metric. The catalog lists it, and tests it, as `example`.

    The column's name spells out the arguments, as in `fbeta_2` and `recall_at_fpr_0.01`.
    """

    def decorate(make: Callable[P, M]) -> Callable[P, M]:
        @wraps(make)
        def named(*args: P.args, **kwargs: P.kwargs) -> M:
            signature = inspect.signature(make)
            try:
                given = signature.bind(*args, **kwargs).arguments
            except TypeError:
                shown = ", ".join(f"{key}={value!r}" for key, value in example.items())
                raise ClfError(
                    f"{make.__name__} takes parameters, as in {make.__name__}({shown}), and returns"
                    " the metric. Call that with the columns."
                ) from None
            metric = make(*args, **kwargs)
            parts = [make.__name__]
            for name, value in given.items():
                keyword = signature.parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
                text = str(value).removesuffix(".0")
                parts += [] if value is None else [name, text] if keyword else [text]
            doc = inspect.cleandoc(make.__doc__ or "")
            return replace(metric, key=make.__name__, name="_".join(parts), doc=doc)

        named.example = example  # type: ignore[attr-defined]
        return named

    return decorate
