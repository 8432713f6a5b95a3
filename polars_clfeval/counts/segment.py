"""Everything that a formula can ask about one segment's rows."""

from collections.abc import Callable, Collection, Hashable
from functools import cached_property, wraps
from typing import Any, Literal, cast

import polars as pl

from polars_clfeval.counts import packing
from polars_clfeval.counts.bins import Binning, plain_quantile_bins, quantile_bins
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.classes import class_table
from polars_clfeval.counts.lists import merged
from polars_clfeval.counts.matrix import Classes, TwoClasses, over_classes
from polars_clfeval.counts.pairs import label_pairs
from polars_clfeval.counts.ranks import (
    BY_KEY,
    Ranking,
    rank_entries,
    rank_packed_positives,
    rank_positives,
    rank_scores,
)
from polars_clfeval.counts.stack import stacked
from polars_clfeval.counts.summary import Amount, Summary
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import refuse
from polars_clfeval.inputs.label_faults import binary_faults, fraction_faults, undeclared
from polars_clfeval.inputs.labels import element_of
from polars_clfeval.inputs.rows import Rows
from polars_clfeval.inputs.scores import probability_fault, ranked, ranked_dtype

type Need = Literal[
    "all_points", "every_score", "order", "selection", "squared", "few_scores", "two_classes"
]
"""What must be known before the first count, because it shapes a table that formulas share.

`all_points`: a curve with an entry per distinct score. `every_score`: that, and its rows counted.
`order`: labels must have one.
`selection`: count rows without a truth too. `squared`: sum squared weights too.
`few_scores`: scores repeat so often that counting them beats sorting them.
`two_classes`: the labels are binary, so the four cells serve formulas over classes.
"""


def _once[Method: Callable[..., object]](method: Method) -> Method:
    """As `cached_property`, for a method. `functools.cache` would keep every frame alive."""

    @wraps(method)
    def remembered(self: Counts, *arguments: Hashable) -> object:
        key = method, arguments
        if key not in self._answers:
            self._answers[key] = method(self, *arguments)
        return self._answers[key]

    return cast(Method, remembered)


class Counts:
    """Each count is requested from the summary once, along with the checks that it relies on."""

    def __init__(self, rows: Rows, summary: Summary, needs: Collection[Need] = ()) -> None:
        self.rows, self.summary, self.needs = rows, summary, frozenset(needs)
        self._answers: dict[Hashable, Any] = {}

    @classmethod
    def checked(cls, rows: Rows, summary: Summary, needs: Collection[Need] = ()) -> Counts:
        """The counts of rows that come from a user."""
        aggregate = summary.aggregate
        summary.check(rows.schema_faults())
        summary.check(rows.weights.faults(aggregate))
        summary.check(rows.missing_faults(aggregate))
        for column in (rows.truth, rows.pred):
            if column is not None:
                summary.check(
                    fraction_faults(column, rows.present, aggregate, lists=rows.multilabel)
                )
        counts = cls(rows, summary, needs)
        if rows.class_scores is not None:
            summary.check(rows.class_scores.length_faults(rows.present, aggregate))
        if rows.cluster is not None and rows.cluster.dtype in (pl.Object, pl.Null):
            raise ClfError(f"{rows.cluster.title} has dtype {rows.cluster.dtype}. Pass ids.")
        if rows.pos_label_given or rows.flagged is not None:
            counts.check_binary()
        return counts

    @property
    def weighted(self) -> bool:
        return self.rows.weights.weighted

    def size(self, where: pl.Expr) -> pl.Expr:
        """The number of rows."""
        return self.summary.total(Amount(where, self.rows.weights.size))

    def mass(self, where: pl.Expr, power: int = 1) -> pl.Expr:
        """The sum of the rows' weights, or of their squares."""
        return self.summary.total(Amount(where, self.rows.weights.mass(power)))

    def sum(self, values: pl.Expr, power: int = 1) -> pl.Expr:
        """The weighted sum of a value over the rows in use."""
        mass = self.rows.weights.mass(power)
        return self.summary.total(Amount(self.rows.used, values if mass is None else values * mass))

    @_once
    def per_row(self, term: Callable[[Counts], pl.Expr]) -> pl.Expr:
        """A term of each row, computed once however many sums use it."""
        return self.rows.context.bind(term(self))

    @cached_property
    def n(self) -> pl.Expr:
        return self.size(self.rows.used)

    @cached_property
    def n_rows(self) -> pl.Expr:
        """In use or missing."""
        rows = self.rows
        return self.summary.length() if rows.weights.plain else self.size(rows.used_or_missing)

    def n_for(self, needs: Collection[Need]) -> pl.Expr:
        """The rows behind a metric with these needs."""
        return self.size(self.rows.decided) if "selection" in needs else self.n

    @property
    def n_missing(self) -> pl.Expr:
        return self.n_rows - self.n

    @cached_property
    def total(self) -> pl.Expr:
        """The weight of the rows in use."""
        return self.mass(self.rows.used) if self.weighted else self.n

    @cached_property
    def support(self) -> pl.Expr:
        """The weight of the positives."""
        return self.mass(self.rows.actual & self.rows.used)

    @cached_property
    def cells(self) -> Cells:
        self.check_binary()
        return Cells(self._cell, self.weighted, self._float_cell)

    @_once
    def _float_cell(self, name: str) -> pl.Expr:
        return self.summary.derive(self._cell(name).cast(pl.Float64))

    @_once
    def _cell(self, name: str) -> pl.Expr:
        if name in ("fp", "fn", "tn") and not self.weighted:
            return self._by_subtraction(name)
        cell, _, squared = name.partition("_")
        return self.mass(self.in_cell(cell), 2 if squared else 1)

    def _by_subtraction(self, name: str) -> pl.Expr:
        """Whole counts subtract exactly, and a margin takes fewer masks than a cell."""
        if name == "tn":
            return self.n - self._cell("tp") - self._cell("fp") - self._cell("fn")
        side = self.rows.predicted if name == "fp" else self.rows.actual
        return self.size(side & self.rows.used) - self._cell("tp")

    def in_cell(self, cell: str) -> pl.Expr:
        rows = self.rows
        predicted = rows.predicted if cell in ("tp", "fp", "selected") else ~rows.predicted
        if cell in ("selected", "passed"):
            return predicted & rows.decided
        return predicted & (rows.actual if cell in ("tp", "fn") else ~rows.actual) & rows.used

    @_once
    def check_binary(self) -> None:
        rows, summary = self.rows, self.summary
        summary.check(binary_faults(rows.labels, rows.present, summary.aggregate, summary.derive))

    @_once
    def check_probabilities(self) -> None:
        rows, aggregate = self.rows, self.summary.aggregate
        if rows.class_scores is not None:
            self.check_scored_classes()
            exclusive = not rows.multilabel
            faults = rows.class_scores.probability_faults(rows.used, aggregate, exclusive=exclusive)
            self.summary.check(faults)
        else:
            self.check_binary()
            score = rows.require_score()
            used = pl.when(rows.used).then(score.number())
            low, high = aggregate(used, "min"), aggregate(used, "max")
            self.summary.check([probability_fault(self.summary.constant(score.title), low, high)])

    @_once
    def check_scored_classes(self) -> None:
        """Every true label must have a score."""
        rows, truth = self.rows, self.rows.require_truth()
        if rows.multilabel:
            labels = truth.expr.list.eval(rows.labels.canonical(element_of(truth)))
            outside = pl.element().filter(rows.labels.position(pl.element()).is_null())
            stray = labels.list.eval(outside).list.drop_nulls().list.first()
        else:
            stray = pl.when(rows.true_position.is_null()).then(truth.expr)
        witness = self.summary.aggregate(pl.when(rows.used).then(stray), "max")
        self.summary.check([undeclared(rows.labels, truth.title, witness.cast(pl.String))])

    @_once
    def against_rest(self, index: int) -> Counts:
        """One class of the class scores as a binary problem."""
        return self._binary(self.rows.against_rest(index), self.summary)

    @cached_property
    def top_label(self) -> Counts:
        return self._binary(self.rows.top_label(), self.summary)

    def of_each_class(self, formula: Callable[[Counts], pl.Expr]) -> pl.Expr:
        """A list with a value per class score, from that class against the rest."""
        classes, results = self._stacked_classes
        # Every class makes its own requests, and the first one's formula serves them all.
        first, *_ = map(formula, classes)
        return results.list.eval(first)

    @cached_property
    def _stacked_classes(self) -> tuple[list[Counts], pl.Expr]:
        parts, results = stacked(self.summary, len(self.rows.require_class_scores().labels))
        rows = (self.rows.against_rest(index, part.share) for index, part in enumerate(parts))
        return list(map(self._binary, rows, parts, strict=False)), results

    def _binary(self, rows: Rows, summary: Summary) -> Counts:
        self.check_scored_classes()
        return Counts(rows, summary, self.needs - {"selection"})

    def _amounts(self, **wheres: pl.Expr) -> dict[str, Amount]:
        """The mass of each set of rows, and its squared twin where an interval needs that."""
        powers = {"": 1, "_squared": 2} if self.weighted and "squared" in self.needs else {"": 1}
        return {
            name + suffix: Amount(where, self.rows.weights.mass(power))
            for name, where in wheres.items()
            for suffix, power in powers.items()
        }

    @cached_property
    def _pair_amounts(self) -> dict[str, Amount]:
        decided = {"decided": self.rows.decided} if "selection" in self.needs else {}
        return self._amounts(mass=self.rows.used, **decided)

    @cached_property
    def pairs(self) -> pl.Expr:
        """A list of structs: canonical labels `true` and `pred`, and their `mass`."""
        rows, ordered = self.rows.as_labels(), "order" in self.needs
        return label_pairs(rows, self.summary, self._pair_amounts, ordered=ordered)

    def class_table(self, declared: pl.Series | None = None) -> pl.Expr:
        amounts, lists = list(self._pair_amounts), self.rows.multilabel
        return class_table(self.pairs, amounts, self.summary, multilabel=lists, declared=declared)

    @cached_property
    def classes(self) -> pl.Expr:
        """A list of structs: each `label` that occurs, and its cells."""
        return self.class_table()

    @property
    def n_labels(self) -> pl.Expr:
        declared = self.rows.labels.order
        return self.classes.list.len().cast(pl.Int64) * (declared is None) + len(declared or ())

    def require_lists(self, what: str) -> pl.Expr:
        """Refuse single labels; an expression does so when it meets them."""
        truth = self.rows.require_truth()
        text = f"{what} needs List columns of labels, which {truth.title} is not."
        self.summary.check(refuse(truth.dtype is not None or pl.lit(True), text))
        return self.n.cast(pl.Float64)

    def over_classes(self, formula: Callable[[Classes], pl.Expr]) -> pl.Expr:
        if "two_classes" in self.needs:
            return formula(TwoClasses(self.cells))
        labels = self.rows.as_labels().labels
        return over_classes(self.pairs, self.classes, labels, formula, weighted=self.weighted)

    @cached_property
    def ranking(self) -> Ranking:
        """The curve of the scores, by the quickest way that serves every formula."""
        rows, summary, score = self.rows, self.summary, self.rows.require_score()
        self.check_binary()
        if "few_scores" in self.needs:
            return self._ranking_of_few(ranked(score), ranked_dtype(score))
        amounts, mass = self.score_amounts, rows.weights.mass()
        sides = amounts["tp"].where, amounts["fp"].where
        if amounts.keys() == {"tp", "fp"} and "all_points" not in self.needs:
            if mass is None:
                return rank_positives(summary, *map(self._descending_scores, sides))
            if packing.fits(score):
                packed = packing.descending(rows, summary, mass, *sides)
                return rank_packed_positives(summary, *packed)
        if mass is None and "selected" not in amounts:
            return rank_scores(summary, *map(self._descending_scores, (rows.used, sides[0])))
        payload = {name: amount.per_row() for name, amount in amounts.items()}
        where = rows.decided if "selected" in payload else rows.used
        return self._rank(summary.descending_rows(ranked(score), where, **payload))

    def _descending_scores(self, where: pl.Expr) -> pl.Expr:
        return self.summary.descending(ranked(self.rows.require_score()), where)

    def _ranking_of_few(self, score: pl.Expr, dtype: pl.DataType) -> Ranking:
        if dtype != pl.Float64:
            return self.ranking_by(score)
        # Polars groups integers in two thirds of the time that floats take.
        restored = pl.element().struct.with_fields(pl.field("key").reinterpret(dtype=dtype))
        return self.ranking_by(score.reinterpret(dtype=pl.Int64), lambda t: t.list.eval(restored))

    @cached_property
    def score_amounts(self) -> dict[str, Amount]:
        rows = self.rows
        wheres = {"tp": rows.actual & rows.used, "fp": ~rows.actual & rows.used}
        if "selection" in self.needs and not rows.has_prediction:
            wheres["selected"] = rows.decided
        amounts = self._amounts(**wheres)
        if "every_score" in self.needs or "selected" in amounts:
            amounts["rows"] = Amount(rows.used, rows.weights.size)
        return amounts

    def ranking_by(self, key: pl.Expr, edit: Callable[[pl.Expr], pl.Expr] | None = None) -> Ranking:
        """The curve of a key with few values. `edit` may change their table first."""
        self.check_binary()
        table = self.summary.table({"key": key}, self.score_amounts)
        table = table if edit is None else edit(table)
        return self._rank(self.summary.derive(table.list.eval(BY_KEY)))

    def _rank(self, entries: pl.Expr) -> Ranking:
        mass = pl.Float64() if self.weighted else pl.Int64()
        dtypes = dict.fromkeys(self.score_amounts, mass) | {"rows": pl.Float64()}
        return rank_entries(self.summary, entries, dtypes, weighted=self.weighted)

    @cached_property
    def bin_amounts(self) -> dict[str, Amount]:
        rows = self.rows
        amounts = self._amounts(tp=rows.actual & rows.used, fp=~rows.actual & rows.used)
        return amounts | {"rows": Amount(rows.used, rows.weights.size)}

    @_once
    def bins(self, binning: Binning) -> pl.Expr:
        """A list of structs: the `rows`, positive and negative mass and summed `score` of bins.

        Class scores are binned by their top label.
        """
        self.check_probabilities()
        if self.rows.class_scores is not None:
            [part], results = stacked(self.summary, 1)
            top_label = self._binary(self.rows.top_label(part.share), part)
            return self.summary.derive(results.list.eval(top_label.bins(binning)).list.first())
        rows, score = self.rows, self.rows.require_score()
        amounts = dict(self.bin_amounts)
        if binning.strategy == "quantile" and rows.weights.plain and "few_scores" not in self.needs:
            every, positives = map(self._descending_scores, (rows.used, rows.actual & rows.used))
            return self.summary.derive(
                plain_quantile_bins(self.summary, every, positives, binning.bins)
            )
        if binning.strategy == "quantile":
            return self.summary.derive(quantile_bins(self.ranking, binning.bins, list(amounts)))
        mass = rows.weights.mass()
        amounts["score"] = Amount(rows.used, score.number() * (1 if mass is None else mass))
        table = self.summary.table({"bin": binning.uniform_bin(score)}, amounts)
        return self.summary.derive(merged(table, ["bin"], amounts))
