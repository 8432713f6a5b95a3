"""The kinds of metric, by what their formula reads."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import polars as pl

from polars_clfeval.catalog.metric import Average, Metric, is_binary
from polars_clfeval.counts.bins import Binning
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.classes import sample_cells
from polars_clfeval.counts.lists import Getter, across, field
from polars_clfeval.counts.matrix import Classes, TwoClasses
from polars_clfeval.counts.pooled import every_class, within_rows
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.cases import BOOLEANS, ENUM_POSITIONS, LISTS, TEXT, Case
from polars_clfeval.inputs.rows import Rows


class Share(NamedTuple):
    """A proportion: `part / (part + rest)`."""

    part: pl.Expr
    rest: pl.Expr

    @property
    def value(self) -> pl.Expr:
        return self.part / (self.part + self.rest)


def weighted_mean(terms: pl.Expr, fill: float | None = None) -> pl.Expr:
    """The weighted mean of a list of `value` and `weight`. Undefined values are `fill`, or out."""
    value = field("value").fill_nan(fill)
    return terms.list.agg(
        (value * field("weight")).sum() / field("weight").filter(value.is_not_null()).sum()
    )


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class CountMetric(Metric):
    """A metric that the four cells of a binary confusion matrix determine."""

    @abstractmethod
    def of_cells(self, cells: Cells) -> pl.Expr: ...


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class CellMetric(CountMetric):
    """A formula for one class against the rest. For many classes it is averaged."""

    formula: Callable[[Cells], pl.Expr]
    share: Callable[[Cells], Share] | None = None
    zero_in_average: bool = False
    """Whether a class without a value counts as 0, so that never predicting it cannot pay."""

    @property
    def averageable(self) -> bool:
        return True

    def for_rows(self, rows: Rows, average: Average | None) -> Self:
        if self.average is not None or is_binary(rows, average):
            return self
        return self.averaged(average or "macro")

    def takes_any_labels(self, rows: Rows) -> bool:
        return self.average is not None

    def cases(self) -> Sequence[Case]:
        return (BOOLEANS,) if self.average is None else (LISTS,)

    def of_cells(self, cells: Cells) -> pl.Expr:
        return self.formula(cells)

    def value(self, counts: Counts) -> pl.Expr:
        if self.average is None:
            return self.formula(counts.cells)
        if self.average == "samples":
            return self._over_samples(counts)
        return self.over(counts.classes)

    def over(self, classes: pl.Expr) -> pl.Expr:
        """The average over a list of classes' cells."""
        if self.average == "micro":
            return classes.list.agg(self.formula(Cells(lambda name: field(name).sum())))
        cells = Cells(field)
        weight = cells.positives if self.average == "weighted" else cells.total.is_not_null()
        terms = classes.list.eval(pl.struct(value=self.formula(cells), weight=weight))
        return weighted_mean(terms, self.fill_in_average)

    @property
    def fill_in_average(self) -> float | None:
        return 0.0 if self.zero_in_average and self.zero_division is None else self.fill

    def _over_samples(self, counts: Counts) -> pl.Expr:
        if not counts.rows.multilabel:
            return counts.require_lists(self.name)
        lists = {"pairs": counts.pairs, "n_labels": pl.list(counts.n_labels)}

        def terms(get: Getter) -> pl.Expr:
            cells = sample_cells(get("pairs"), get("n_labels").first())
            return pl.struct(value=self.formula(cells), weight=get("pairs").struct["mass"])

        return weighted_mean(across(lists.__getitem__, terms, scalar=False), self.fill_in_average)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class CellCount(CellMetric):
    """One of the four cells: Int64, or Float64 with weights."""

    @property
    def averageable(self) -> bool:
        return False

    def for_rows(self, rows: Rows, average: Average | None) -> Self:
        if not is_binary(rows, average):
            raise ClfError(
                f"{self.name} needs a positive class, and {rows.require_truth().title} has none."
                " Name it with pos_label=, or use per_class."
            )
        return self

    def of_cells(self, cells: Cells) -> pl.Expr:
        return cells.get(self.key)

    def value(self, counts: Counts) -> pl.Expr:
        return self.of_cells(counts.cells)

    def finish(self, value: pl.Expr) -> pl.Expr:
        return value


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ClassMetric(CountMetric):
    """A formula that treats all classes alike, and so needs no positive one."""

    formula: Callable[[Classes], pl.Expr]
    share: Callable[[Classes], Share] | None = None
    numbers_are_binary: bool = False
    """Whether numeric labels mean two classes, as they do for a `CellMetric`."""
    show: Callable[[pl.Expr], pl.Expr] | None = None
    """Turns the number into the category that users see."""

    @property
    def numeric(self) -> bool:
        return self.show is None

    def takes_any_labels(self, rows: Rows) -> bool:
        return not self.numbers_are_binary

    def cases(self) -> Sequence[Case]:
        if "order" in self.needs:
            return BOOLEANS, ENUM_POSITIONS
        return (BOOLEANS, TEXT) if self.numbers_are_binary else (BOOLEANS,)

    def of_cells(self, cells: Cells) -> pl.Expr:
        return self.formula(TwoClasses(cells))

    def value(self, counts: Counts) -> pl.Expr:
        if counts.rows.multilabel:
            raise ClfError(
                f"{self.name} needs one label per row. For lists of labels use subset_accuracy,"
                " hamming_loss, an average such as f1_macro, or per_class."
            )
        return counts.over_classes(self.formula)

    def finish(self, value: pl.Expr) -> pl.Expr:
        number = super().finish(value)
        return number if self.show is None else self.show(number)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class RowCount(Metric):
    """A number of rows."""

    where: Callable[[Rows], pl.Expr]

    def cases(self) -> Sequence[Case]:
        return (LISTS,)

    def value(self, counts: Counts) -> pl.Expr:
        return counts.size(counts.rows.among_present(self.where(counts.rows)))

    def finish(self, value: pl.Expr) -> pl.Expr:
        return value


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class LabelSetMetric(Metric):
    """The mean over rows of a formula on each row's sets of labels."""

    formula: Callable[[Cells], pl.Expr]

    def cases(self) -> Sequence[Case]:
        return (LISTS,)

    def value(self, counts: Counts) -> pl.Expr:
        return CellMetric(
            key=self.key, name=self.name, doc="", formula=self.formula, average="samples"
        ).value(counts)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ScoreMetric(Metric):
    """A formula for one score. Class scores average it, each class against the rest."""

    reads_scores: ClassVar[bool] = True

    formula: Callable[[Counts], pl.Expr] | None = None
    of_class_scores: Callable[[Counts], pl.Expr] | None = None
    """Its own meaning for class scores, where that is not an average."""
    takes_lists: bool = False
    """Whether that meaning extends to lists of true labels."""

    @property
    def averageable(self) -> bool:
        return self.formula is not None

    def for_rows(self, rows: Rows, average: Average | None) -> Self:
        if rows.class_scores is None or self.average is not None or not self.averageable:
            return self
        if self.of_class_scores is not None and not rows.multilabel:
            return self
        return self.averaged(average or "macro")

    def takes_any_labels(self, rows: Rows) -> bool:
        return rows.class_scores is not None

    def cases(self) -> Sequence[Case]:
        return (LISTS,) if self.takes_lists or self.average is not None else (BOOLEANS,)

    def value(self, counts: Counts) -> pl.Expr:
        rows = counts.rows
        if self.average is not None:
            return self._averaged(counts)
        if rows.class_scores is None and self.formula is not None:
            return self.formula(counts)
        rows.require_class_scores()
        if self.of_class_scores is None or (rows.multilabel and not self.takes_lists):
            raise ClfError(f"{self.name} needs one true label per row, not a list of them.")
        counts.check_scored_classes()
        return self.of_class_scores(counts)

    def _averaged(self, counts: Counts) -> pl.Expr:
        counts.rows.require_class_scores()
        formula = self.formula
        if formula is None or self.average not in ("macro", "weighted"):
            raise ClfError(f'{self.key} has no {self.average} average. Use "macro" or "weighted".')

        def term(one: Counts) -> pl.Expr:
            weight = one.support if self.average == "weighted" else one.support > 0
            return pl.struct(value=one.summary.derive(formula(one)), weight=weight.cast(pl.Float64))

        return weighted_mean(counts.of_each_class(term))


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class RankMetric(ScoreMetric):
    """A formula over the ROC curve, so one that only the order of the scores affects."""

    of_curve: Callable[[Curve], pl.Expr]

    def value(self, counts: Counts) -> pl.Expr:
        if self.average is not None and "squared" in self.needs:
            raise ClfError(
                f"{self.key} has no {self.average} average, since the classes share their rows."
                " Use per_class for each class's, or ci= for an interval of the average."
            )
        if self.average == "micro":
            return every_class(counts).evaluate(self.of_curve)
        if self.average == "samples":
            if not counts.rows.multilabel:
                return counts.require_lists(self.name)
            return weighted_mean(within_rows(counts, self.of_curve))
        return super().value(counts)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class MeanMetric(ScoreMetric):
    """The mean of a term that each row has."""

    term: Callable[[Counts], pl.Expr]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class CalibrationMetric(ScoreMetric):
    """A norm of the gaps between forecast and outcome, over bins of the score."""

    binning: Binning
    norm: Literal["l1", "l2", "max"]
