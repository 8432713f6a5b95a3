"""The columns that a call names, and the canonical ones that the counts are made from."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

from polars_clfeval.errors import ClfError, message
from polars_clfeval.inputs.columns import (
    NUMBERS,
    Aggregate,
    Bind,
    Column,
    Context,
    IntoColumn,
    IntoColumns,
    Refusal,
    refuse,
    unchanged,
)
from polars_clfeval.inputs.label_faults import INDICATORS
from polars_clfeval.inputs.labels import Label, Labels, element_of, equals
from polars_clfeval.inputs.scores import ClassScores, IntoScores, IntoThreshold, score_faults
from polars_clfeval.inputs.weights import Weights

type Missing = Literal["skip", "raise"]


@dataclass(frozen=True, eq=False)
class Inputs:
    """The arguments that say which columns to read, as the user gave them."""

    y_true: IntoColumn | None
    y_pred: IntoScores | None = None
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

    @property
    def used_or_missing(self) -> pl.Expr:
        """Every row that is present, as a column: a literal would count once per segment."""
        return self.among_present(self.used | ~self.used)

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

    @cached_property
    def classes_to_cover_truth(self) -> pl.Expr:
        """How many classes score at least as high as the lowest-scored true one."""
        scores, bind = self.require_class_scores(), self.context.bind
        if self.multilabel:
            truth = self.require_truth()
            places = truth.expr.list.eval(
                self.labels.position(self.labels.canonical(element_of(truth)))
            )
            lowest = bind(scores.vector.list.gather(places, null_on_oob=True).list.min())
        else:
            lowest = self.true_score
        return pl.when(lowest.is_null()).then(0).otherwise(scores.count_above(lowest, pl.lit(-1)))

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

    def with_fractional_counts(self) -> Rows:
        return replace(self, weights=replace(self.weights, counted_by="bootstrap"))

    def as_labels(self) -> Rows:
        """The same rows with a threshold's predictions, and so the truth, as Boolean labels."""
        if self.flagged is None:
            return self
        truth = Column(self.actual, "y_true", pl.Boolean())
        pred = Column(self.flagged, "y_pred", pl.Boolean())
        return replace(self, truth=truth, pred=pred, flagged=None, labels=Labels([truth, pred]))

    def against_rest(self, index: int, share: Bind = unchanged) -> Rows:
        """One class of the class scores as a binary problem on the same rows.

        What several classes use passes through `share`.
        """
        scores = self.require_class_scores()
        if self.multilabel:
            truth = self.require_truth()
            is_label = equals(element_of(truth), scores.labels[index])
            actual = share(truth.expr).list.eval(is_label).list.any()
        else:
            actual = share(self.true_position) == index
        return self.binary(actual, scores.column(index, share), share)

    def top_label(self, share: Bind = unchanged) -> Rows:
        """Whether the most probable class is the true one, against that probability."""
        scores = self.require_class_scores()
        if self.multilabel:
            raise ClfError(
                f"{self.require_truth().title} holds lists, so no row has one top label. Calibrate"
                " a label at a time, with pl.col(...).list.contains(label) and its score."
            )
        top = self.context.bind(scores.vector.list.max())
        right = self.context.bind(scores.is_best(self.true_score, self.true_position, top))
        return self.binary(share(right), scores.as_given(share(top), share), share)

    def binary(self, actual: pl.Expr, score: Column | None, share: Bind = unchanged) -> Rows:
        """The same rows with a Boolean truth and one score."""
        truth = Column(actual, "y_true", pl.Boolean())
        return replace(
            self,
            truth=truth,
            pred=None,
            score=score,
            class_scores=None,
            labels=Labels([truth]),
            weights=self.weights.through(share),
            known={"": share(self.used)},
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

    def schema_faults(self) -> Iterator[Refusal]:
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
