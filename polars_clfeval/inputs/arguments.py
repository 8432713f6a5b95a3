"""Resolves a call's arguments into `Rows`."""

import math
from collections.abc import Mapping
from numbers import Integral, Number
from typing import Any

import polars as pl

from polars_clfeval.errors import ClfError, listing, require_choice
from polars_clfeval.inputs.columns import Column, Context, IntoColumn, Table
from polars_clfeval.inputs.labels import Labels, as_label, as_labels, first_of
from polars_clfeval.inputs.rows import Inputs, Rows
from polars_clfeval.inputs.scores import ClassScores, IntoScores, at_least
from polars_clfeval.inputs.weights import Weights


def read_rows(context: Context, inputs: Inputs) -> Rows:
    """Resolve the arguments. Faults in them raise here."""
    require_choice("missing", inputs.missing, ("skip", "raise"))
    y_pred, y_score = inputs.y_pred, inputs.y_score
    if inputs.threshold is not None and y_score is None:
        y_pred, y_score = None, y_pred
    if isinstance(y_pred, Mapping):
        raise ClfError("y_pred is one column of labels. Pass class scores as y_score=.")

    def read(value: IntoColumn | None, role: str) -> Column | None:
        return None if value is None else context.column(value, role)

    truth, pred = _both_lists_or_neither(
        None if inputs.y_true is None else context.label_column(inputs.y_true, "y_true"),
        None if y_pred is None else context.label_column(y_pred, "y_pred"),
    )
    multilabel = any(context.holds_lists(c) for c in (truth, pred) if c is not None)
    pos_label = None if inputs.pos_label is None else as_label(inputs.pos_label, "pos_label")
    declared = None if inputs.labels is None else as_labels(inputs.labels, "labels")
    score, class_scores = _read_scores(context, y_score, declared, pos_label)
    weights = Weights(read(inputs.sample_weight, "sample_weight"), read(inputs.count, "count"))

    known = {c.title: c.known() for c in (truth, pred, score, weights.weight) if c is not None}
    deciding = pred or score
    pred_known = pl.lit(False) if deciding is None else known[deciding.title]
    flagged = threshold = None
    if class_scores is not None:
        declared = tuple(class_scores.labels)
        known[class_scores.title] = context.bind(class_scores.known())
        if pred is None and not multilabel:
            pred, pred_known = _highest_scored(class_scores), known[class_scores.title]
    if inputs.threshold is not None:
        if y_pred is not None or (score is None and not multilabel):
            raise ClfError(
                "threshold turns y_score into predictions: pass it without y_pred. Of class scores"
                " the highest is the prediction, unless the truth is lists of labels."
            )
        threshold = _read_threshold(context, inputs.threshold)
        if isinstance(inputs.threshold, str | pl.Expr):
            known[threshold.title] = threshold.known()
        if score is not None:
            flagged = at_least(score, threshold)
        elif class_scores is not None:
            pred, pred_known = _meeting(class_scores, threshold), known[class_scores.title]
        if threshold.title in known:
            pred_known &= known[threshold.title]
    if pred is None and y_score is None:
        raise ClfError("There is nothing to evaluate. Pass y_pred, y_score or both.")

    columns = [first_of(c) if multilabel else c for c in (truth, pred) if c is not None]
    labels = Labels(columns, pos_label, declared)
    if multilabel and (pos_label is not None or score is not None):
        raise ClfError(
            f"{columns[0].title} holds lists of labels, which take no pos_label and no single"
            " score. Pass lists as y_pred, or a score per label as y_score={label: column, ...}."
        )
    return Rows(
        context,
        truth,
        pred,
        flagged,
        threshold,
        score,
        class_scores,
        labels,
        weights,
        known,
        pred_known,
        multilabel,
        inputs.missing,
        read(inputs.cluster, "cluster"),
    )


def _both_lists_or_neither(
    truth: Column | None, pred: Column | None
) -> tuple[Column | None, Column | None]:
    if truth and pred and truth.dtype and pred.dtype and truth.is_a("list") != pred.is_a("list"):
        raise ClfError(
            f"{truth.title} has dtype {truth.dtype} and {pred.title} has {pred.dtype}."
            " Multilabel data needs lists of labels in both; class scores go in y_score=."
        )

    def as_list(given: Column | None) -> Column | None:
        if given is not None and isinstance(given.dtype, pl.Array):
            return Column(given.expr.arr.to_list(), given.title, pl.List(given.dtype.inner))
        return given

    return as_list(truth), as_list(pred)


def _read_scores(
    context: Context,
    y_score: IntoScores | None,
    declared: tuple[str | int, ...] | None,
    pos_label: str | int | None,
) -> tuple[Column | None, ClassScores | None]:
    if y_score is None:
        return None, None
    if isinstance(y_score, Mapping):
        named = dict(zip(as_labels(list(y_score), "y_score"), y_score.values(), strict=True))
        if declared is not None and set(declared) != set(named):
            raise ClfError(
                f"y_score has scores for {listing(named)}, but labels= lists {listing(declared)}."
                " Make them the same classes."
            )
        order = declared or tuple(named)
        columns = [context.column(named[label], "y_score") for label in order]
        scores = ClassScores(order, columns, context)
    else:
        given = context.column(y_score, "y_score")
        is_vector = given.is_a("list") if isinstance(context, Table) else pos_label is None
        if declared is None or not is_vector:
            return given, None
        scores = ClassScores(declared, given, context)
    if pos_label is not None:
        raise ClfError("With pos_label, y_score is one column: the score of that label.")
    return None, scores


def _highest_scored(scores: ClassScores) -> Column:
    names = [label for label in scores.labels if isinstance(label, str)]
    labels = pl.Series(scores.labels, dtype=pl.Enum(names) if names else None, strict=False)
    best = pl.when(scores.best < len(labels)).then(scores.best)
    places = pl.int_range(len(labels), eager=True, dtype=pl.get_index_type())
    return Column(best.replace_strict(places, labels, default=None), scores.title, labels.dtype)


def _meeting(scores: ClassScores, threshold: Column) -> Column:
    """The list of labels whose scores meet the threshold."""
    labels = pl.Series(scores.labels, strict=False)
    met = pl.list(
        pl.when(at_least(scores.column(index), threshold)).then(pl.lit(label, labels.dtype))
        for index, label in enumerate(labels)
    )
    return Column(met.list.drop_nulls(), scores.title, pl.List(labels.dtype))


def _read_threshold(context: Context, threshold: Any) -> Column:
    if isinstance(threshold, str | pl.Expr):
        return context.column(threshold, "threshold")
    number: Any = threshold
    if not isinstance(threshold, Number) or math.isnan(number):
        raise ClfError(f"threshold must be a number or an expression, not {threshold!r}.")
    if isinstance(threshold, Integral) and abs(int(threshold)) < 2**63:
        return Column(pl.lit(int(threshold), pl.Int64), "threshold", pl.Int64())
    return Column(pl.lit(float(number), pl.Float64), "threshold", pl.Float64())
