"""What every metric is: a name, a direction, a range, its documentation and an expression."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import polars as pl
import polars.selectors as cs

from polars_clfeval.counts.aggregation import Aggregation
from polars_clfeval.counts.segment import Counts, Need
from polars_clfeval.errors import ClfError, raising, require_choice, require_number
from polars_clfeval.inputs.arguments import read_rows
from polars_clfeval.inputs.cases import BOOLEANS, CATEGORIES, LISTS, Case
from polars_clfeval.inputs.columns import (
    Column,
    Context,
    IntoColumn,
    Refusal,
    all_of,
    choose,
    refuse,
)
from polars_clfeval.inputs.labels import Label, as_labels
from polars_clfeval.inputs.rows import Inputs, Missing, Rows
from polars_clfeval.inputs.scores import IntoScores, IntoThreshold

type Average = Literal["macro", "micro", "weighted", "samples"]
type Direction = Literal["higher", "lower"] | None

AVERAGES: tuple[Average, ...] = ("macro", "micro", "weighted", "samples")
UNIT, SIGNED, UNBOUNDED = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Metric(ABC):
    """A metric. Call it for a Polars aggregation, or pass it to a verb in `metrics=`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "pred": [1, 0, 0, 0]})
    >>> df.select(ce.recall("y", "pred")).item()
    0.5
    >>> df.clf.metrics("y", "pred", metrics=[ce.fbeta(2).alias("f2")]).columns
    ['n', 'f2', 'n_missing']
    """

    reads_scores: ClassVar[bool] = False

    key: str
    """The name that it is defined under, which aliases, parameters and averages leave alone."""
    name: str
    doc: str
    better: Direction = None
    bounds: tuple[float, float] = UNIT
    needs: frozenset[Need] = field(default_factory=frozenset)
    fillable: bool = False
    """Whether `zero_division` replaces its undefined values."""
    optimistic: bool = False
    """Whether noise tends to raise it, as it does the largest of several noisy values."""
    all_or_nothing: bool = False
    """Whether it is a mean over rows that each score 0 or 1, and so a proportion."""
    average: Average | None = None
    zero_division: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "__doc__", self.doc)

    def __repr__(self) -> str:
        return f"<Metric {self.name}>"

    def alias(self, name: str) -> Self:
        """The same metric under another column name."""
        return replace(self, name=name)

    def redefined(self, name: str, doc: str) -> Self:
        """The same formula as a catalog entry of its own."""
        return replace(self, key=name, name=name, doc=doc)

    def averaged(self, average: Average) -> Self:
        """The average over classes, named as in `f1_macro`."""
        require_choice("average", average, AVERAGES)
        if self.average is not None or not self.averageable:
            raise ClfError(f"{self.name} has no {average} average. Ask for it as {self.name!r}.")
        return replace(self, name=f"{self.name}_{average}", average=average)

    @property
    def averageable(self) -> bool:
        return False

    @property
    def numeric(self) -> bool:
        return True

    def for_rows(self, rows: Rows, average: Average | None) -> Self:
        """The form of this metric that these rows call for."""
        return self

    def takes_any_labels(self, rows: Rows) -> bool:
        """Whether numeric labels may be more than two without a word from the user."""
        return True

    def cases(self) -> Sequence[Case]:
        """The kinds of label column for which its expression has a branch of its own."""
        return (BOOLEANS,)

    @abstractmethod
    def value(self, counts: Counts) -> pl.Expr:
        """The formula for a segment. NaN, as from 0 / 0, means undefined."""

    def finish(self, value: pl.Expr) -> pl.Expr:
        """What users see of a value: in range despite rounding, and null if undefined."""
        return pl.when(value.is_not_nan()).then(value.clip(*self.bounds)).otherwise(self.fill)

    @property
    def fill(self) -> float | None:
        given = self.zero_division
        return given if self.fillable and given is not None and not math.isnan(given) else None

    def __call__(
        self,
        y_true: IntoColumn | None,
        y_pred: IntoScores | None = None,
        *,
        y_score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        average: Average | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "skip",
        zero_division: float | None = None,
    ) -> pl.Expr:
        """The metric as an aggregation. The second argument is the score if it reads scores."""
        if y_score is None and (self.reads_scores or isinstance(y_pred, Mapping)):
            y_pred, y_score = None, y_pred
        inputs = Inputs(
            y_true,
            y_pred,
            y_score,
            threshold=threshold,
            pos_label=pos_label,
            labels=None if labels is None else as_labels(labels, "labels"),
            sample_weight=sample_weight,
            count=count,
            missing=missing,
        )
        return _expression(self, inputs, average, zero_division)


def _expression(
    asked: Metric, inputs: Inputs, average: Average | None, zero_division: float | None
) -> pl.Expr:
    """A branch for each of the metric's cases, and a general one."""

    def branch(context: Context) -> tuple[pl.Expr, Rows, Metric]:
        rows, summary = read_rows(context, inputs), Aggregation()
        [metric], needs = adapt([asked], rows, average, zero_division)
        value = metric.value(Counts.checked(rows, summary, needs))
        expr = summary.evaluate(value, metric.finish)
        return _unless(summary.refusals, metric, expr), rows, metric

    expr, rows, metric = branch(LISTS if _thresholds_class_scores(inputs) else Context())
    if given := rows.given_labels:
        for case in [CATEGORIES] if isinstance(inputs.pos_label, str) else metric.cases():
            # Should a case that the arguments rule out be met, the general branch says so.
            with suppress(ClfError):
                expr = choose(case.applies([c.expr for c in given]), branch(case)[0], expr)
        expr = _unless(list(_nested_faults(metric, given[0])), metric, expr)
    if metric.reads_scores and rows.score is not None and inputs.missing == "skip":
        # Polars cannot search a column of dtype Null, where every row is missing anyway.
        expr = choose(rows.score.is_a("null"), pl.lit(None), expr)
    return expr.alias(metric.name)


def _thresholds_class_scores(inputs: Inputs) -> bool:
    """That has a meaning only for lists of labels."""
    declared = inputs.labels is not None and inputs.pos_label is None
    of_classes = declared or isinstance(inputs.y_score, Mapping)
    return inputs.threshold is not None and inputs.y_score is not None and of_classes


def _unless(refusals: Sequence[Refusal], metric: Metric, expr: pl.Expr) -> pl.Expr:
    """Where one applies Polars drops the expression, so that never meets a dtype it cannot take."""
    if not refusals:
        return expr
    refused = raising(pl.when(refusal.condition).then(refusal.text) for refusal in refusals)
    sound = all_of([~refusal.condition for refusal in refusals])
    return choose(sound, expr, refused if metric.numeric else metric.finish(refused))


def _nested_faults(metric: Metric, labels: Column) -> Iterator[Refusal]:
    if LISTS in metric.cases():
        kinds, remedy = cs.array(), "Arrays of labels. Convert them with .arr.to_list()."
    else:
        kinds = cs.array() | cs.list()
        remedy = (
            f"lists of labels, which {metric.name} does not take. Use a rate with average=,"
            " subset_accuracy or hamming_loss."
        )
    return refuse(pl.dtype_of(labels.expr).matches(kinds), f"{labels.title} holds {remedy}")


def is_binary(rows: Rows, average: Average | None) -> bool:
    """Whether a plain `recall` means that of the positive class, and not an average."""
    if rows.pos_label_given:
        return True
    if rows.multilabel or average is not None or rows.labels.declared is not None:
        return False
    return rows.flagged is not None or rows.labels.is_numeric() is not False


def with_zero_division(metrics: Iterable[Metric], zero_division: float | None) -> list[Metric]:
    if zero_division is None:
        return list(metrics)
    if zero_division == zero_division:  # NaN is allowed: it leaves a class out of an average.
        require_number("zero_division", zero_division, 0, 1)
    return [replace(metric, zero_division=float(zero_division)) for metric in metrics]


def adapt(
    metrics: Iterable[Metric], rows: Rows, average: Average | None, zero_division: float | None
) -> tuple[list[Metric], set[Need]]:
    """The forms of the metrics that the rows call for, and what they need of the counts."""
    require_choice("average", average, (None, *AVERAGES))
    if average is not None and rows.pos_label_given:
        raise ClfError(
            "pos_label picks one class and average= covers them all. Pass one of the two."
        )
    adapted = [m.for_rows(rows, average) for m in with_zero_division(metrics, zero_division)]
    needs = {need for metric in adapted for need in metric.needs}
    surely_two = rows.pos_label_given or rows.flagged is not None or rows.labels.dtype == pl.Boolean
    # An averaged name says that there may be many classes; only a positive class says otherwise.
    many = any(metric.average is not None for metric in adapted)
    insisting = [m for m in adapted if not m.takes_any_labels(rows) and (m.averageable or not many)]
    if is_binary(rows, average) and (surely_two or insisting):
        needs.add("two_classes")
    return adapted, needs
