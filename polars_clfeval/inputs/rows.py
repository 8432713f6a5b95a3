"""A call's arguments become the canonical columns that the counts are made from."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Number
from typing import Any, Literal, TypeAlias

import polars as pl

from polars_clfeval.errors import ClfError, listing, message, require_choice
from polars_clfeval.inputs.columns import (
    NUMBERS,
    Aggregate,
    Column,
    Context,
    IntoColumn,
    IntoColumns,
    Table,
    refuse,
)
from polars_clfeval.inputs.label_faults import INDICATORS
from polars_clfeval.inputs.labels import (
    Label,
    Labels,
    as_label,
    as_labels,
    element_of,
    equals,
    first_of,
)
from polars_clfeval.inputs.scores import (
    ClassScores,
    IntoScores,
    IntoThreshold,
    at_least,
    score_faults,
)
from polars_clfeval.inputs.weights import Weights

Missing: TypeAlias = Literal["skip", "raise"]


@dataclass(frozen=True, eq=False)
class Inputs:
    """The arguments that say which columns to read, as the user gave them."""

    y_true: IntoColumn | None
    y_pred: IntoColumn | None = None
    y_score: IntoScores | None = None
    by: IntoColumns = None
    threshold: IntoThreshold | None = None
    pos_label: Label | None = None
    labels: Iterable[Label] | None = None
    sample_weight: IntoColumn | None = None
    count: IntoColumn | None = None
    missing: Missing = "skip"
    groups: IntoColumns = None
    """Further columns to count by, inside each segment: `sensitive`, `across` or `over`."""
    cluster: IntoColumn | None = None
    """The column whose values an interval resamples whole."""
    models: Mapping[str, tuple[IntoColumn | None, IntoScores | None]] | None = None
    """Where a verb compares models: each one's `y_pred` and `y_score`, by its name."""


@dataclass(frozen=True, eq=False)
class Rows:
    """One model's canonical columns.

    The prediction is `pred` where that is a label, and `flagged` where a threshold makes it.
    `known` says, by the title of each column that a row needs, where it has a value.
    """

    context: Context
    truth: Column | None
    pred: Column | None
    flagged: pl.Expr | None
    threshold: Column | None
    score: Column | None
    class_scores: ClassScores | None
    labels: Labels
    weights: Weights
    known: Mapping[str, pl.Expr]
    pred_known: pl.Expr
    multilabel: bool
    missing: Missing
    cluster: Column | None

    @property
    def has_prediction(self) -> bool:
        return self.pred is not None or self.flagged is not None

    @property
    def pos_label_given(self) -> bool:
        return self.labels.pos_label is not None

    @cached_property
    def present(self) -> pl.Expr | None:
        """False for rows that a zero weight or count deletes; None if there can be none."""
        return self.weights.present()

    @cached_property
    def used(self) -> pl.Expr:
        """The rows that metrics count: present, and with nothing missing."""
        return self.context.bind(self.among_present(pl.all_horizontal(self.known.values())))

    @cached_property
    def decided(self) -> pl.Expr:
        """The rows that a selection rate counts: those with a prediction, truth or not."""
        weight = self.weights.weight
        known = self.pred_known if weight is None else self.pred_known & weight.known()
        return self.among_present(known)

    @property
    def actual(self) -> pl.Expr:
        """Whether the truth is positive."""
        return equals(self.require_truth(), self.labels.positive)

    @property
    def predicted(self) -> pl.Expr:
        """Whether the prediction is positive."""
        if self.flagged is not None:
            return self.flagged
        return equals(self.require_pred(), self.labels.positive)

    @cached_property
    def true_position(self) -> pl.Expr:
        """Where the truth stands among the class scores."""
        return self.context.bind(self.labels.position(self.labels.canonical(self.require_truth())))

    @cached_property
    def true_score(self) -> pl.Expr:
        """The class score of the true class."""
        vector = self.require_class_scores().vector
        return self.context.bind(vector.list.get(self.true_position, null_on_oob=True))

    @cached_property
    def classes_above_truth(self) -> pl.Expr:
        """How many classes outrank the true one. Of equal scores, the later class does."""
        scores, own, place = self.require_class_scores(), self.true_score, self.true_position
        return self.context.bind(scores.count_above(own, place))

    @property
    def given_labels(self) -> list[Column]:
        """The label columns that the user named."""
        derived = (
            self.class_scores is not None
            and self.pred is not None
            and self.pred.title == self.class_scores.title
        )
        return [c for c in (self.truth, None if derived else self.pred) if c is not None]

    def among_present(self, condition: pl.Expr) -> pl.Expr:
        return condition if self.present is None else condition & self.present

    def with_fractional_counts(self) -> "Rows":
        return replace(self, weights=replace(self.weights, counted_by="bootstrap"))

    def as_labels(self) -> "Rows":
        """The same rows with a threshold's predictions, and so the truth, as Boolean labels."""
        if self.flagged is None:
            return self
        truth = Column(self.actual, "y_true", pl.Boolean())
        pred = Column(self.flagged, "y_pred", pl.Boolean())
        return replace(self, truth=truth, pred=pred, flagged=None, labels=Labels([truth, pred]))

    def against_rest(self, index: int) -> "Rows":
        """One class of the class scores as a binary problem on the same rows."""
        scores = self.require_class_scores()
        if self.multilabel:
            truth = self.require_truth()
            actual = truth.expr.list.eval(
                equals(element_of(truth), scores.labels[index])
            ).list.any()
        else:
            actual = self.true_position == index
        return self.binary(actual, scores.column(index))

    def top_label(self) -> "Rows":
        """Whether the highest-scored class is the true one, against that score."""
        scores = self.require_class_scores()
        if self.multilabel:
            raise ClfError(
                f"{self.require_truth().title} holds lists, so no row has one top label. Calibrate"
                " a label at a time, with pl.col(...).list.contains(label) and its score."
            )
        confidence = self.context.bind(scores.vector.list.max())
        dtype = scores.column(0).dtype or pl.Float64()
        dtype = dtype if dtype.is_float() else pl.Float64()
        score = Column(confidence.cast(dtype), scores.title, dtype)
        return self.binary(self.true_position == scores.best, score)

    def binary(self, actual: pl.Expr, score: Column | None) -> "Rows":
        """The same rows with a Boolean truth and one score."""
        truth = Column(actual, "y_true", pl.Boolean())
        return replace(
            self,
            truth=truth,
            pred=None,
            score=score,
            class_scores=None,
            labels=Labels([truth]),
            known={"": self.used},
            multilabel=False,
        )

    def require_truth(self) -> Column:
        if self.truth is None:
            raise ClfError("This needs the true labels. Pass y_true.")
        return self.truth

    def require_pred(self) -> Column:
        if self.pred is None:
            raise ClfError(
                "This needs predictions. Pass y_pred, or y_score= with a threshold=, which has no"
                " default."
            )
        return self.pred

    def require_score(self) -> Column:
        if self.class_scores is not None:
            raise ClfError("This takes one score per row. Pass one column as y_score.")
        if self.score is None:
            raise ClfError("This needs scores. Pass y_score=.")
        return self.score

    def require_class_scores(self) -> ClassScores:
        if self.class_scores is None:
            raise ClfError(
                "This needs a score per class. Pass y_score={label: column, ...}, or an Array or"
                " List column with labels=[...]."
            )
        return self.class_scores

    def schema_faults(self) -> Iterator[pl.Expr]:
        yield from self.labels.schema_faults()
        for column in self.labels.columns if self.multilabel else ():
            yield from refuse(column.is_a("boolean"), f"{column.title}: {INDICATORS}")
        yield from self.weights.schema_faults()
        if self.threshold is not None:
            yield from self.threshold.require(*NUMBERS, remedy="A threshold is a number: cast it.")
        if self.score is not None:
            yield from score_faults(self.score)
        if self.class_scores is not None:
            yield from self.class_scores.schema_faults()

    def missing_faults(self, aggregate: Aggregate) -> Iterator[pl.Expr]:
        for title, known in self.known.items() if self.missing == "raise" else ():
            yield pl.when(aggregate(self.among_present(~known), "any")).then(
                message(
                    f'{title} holds null or NaN, and missing="raise". Fill or drop those rows, or'
                    ' pass missing="skip" to count them in n_missing.'
                )
            )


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
