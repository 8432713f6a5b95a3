"""Everything that a formula can ask about one segment's rows."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Literal, TypeAlias

import polars as pl

from polars_clfeval.counts.bins import Binning, plain_quantile_bins, quantile_bins
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.classes import class_table
from polars_clfeval.counts.lists import field, merged, struct_of
from polars_clfeval.counts.matrix import Classes, TwoClasses, over_classes
from polars_clfeval.counts.ranks import Ranking, rank_entries, rank_positives
from polars_clfeval.counts.summary import Amount, Summary
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import Column, refuse
from polars_clfeval.inputs.label_faults import (
    binary_faults,
    class_faults,
    fraction_faults,
    indicator_fault,
    undeclared,
)
from polars_clfeval.inputs.labels import element_of, equals
from polars_clfeval.inputs.rows import Rows
from polars_clfeval.inputs.scores import probability_fault, ranked

Need: TypeAlias = Literal[
    "all_points", "every_score", "order", "selection", "squared", "few_scores", "two_classes"
]
"""What must be known before the first count, because it shapes a table that formulas share.

`all_points`: a curve with an entry per distinct score. `every_score`: that, and its rows counted.
 `order`: labels must have one.
`selection`: count rows without a truth too. `squared`: sum squared weights too.
`few_scores`: scores repeat so often that counting them beats sorting them.
`two_classes`: the labels are binary, so the four cells serve formulas over classes.
"""


class Counts:
    """Each count is requested from the summary once, along with the checks that it relies on."""

    def __init__(self, rows: Rows, summary: Summary, needs: Collection[Need] = ()) -> None:
        self.rows, self.summary, self.needs = rows, summary, frozenset(needs)
        self._cells: dict[str, pl.Expr] = {}
        self._derived: dict[object, Counts] = {}
        self._terms: dict[object, pl.Expr] = {}
        self._done: set[str] = set()

    @classmethod
    def checked(cls, rows: Rows, summary: Summary, needs: Collection[Need] = ()) -> "Counts":
        """The counts of rows that come from a user."""
        aggregate = summary.aggregate
        summary.check(aggregate(fault, "constant") for fault in rows.schema_faults())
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

    def per_row(self, term: Callable[["Counts"], pl.Expr]) -> pl.Expr:
        """A term of each row, computed once however many sums use it."""
        if term not in self._terms:
            self._terms[term] = self.rows.context.bind(term(self))
        return self._terms[term]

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
    def cells(self) -> Cells:
        self.check_binary()
        return Cells(self._cell, self.weighted, self._float_cell)

    def _float_cell(self, name: str) -> pl.Expr:
        if (name, float) not in self._terms:
            self._terms[name, float] = self.summary.derive(self._cell(name).cast(pl.Float64))
        return self._terms[name, float]

    def _cell(self, name: str) -> pl.Expr:
        if name not in self._cells:
            cell, _, squared = name.partition("_")
            if name in ("fp", "fn", "tn") and not self.weighted:
                self._cells[name] = self._by_subtraction(name)
            else:
                self._cells[name] = self.mass(self.in_cell(cell), 2 if squared else 1)
        return self._cells[name]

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

    def _once(self, check: str) -> bool:
        first = check not in self._done
        self._done.add(check)
        return first

    def check_binary(self) -> None:
        if self._once("binary"):
            rows, summary = self.rows, self.summary
            summary.check(
                binary_faults(rows.labels, rows.present, summary.aggregate, summary.derive)
            )

    def check_probabilities(self) -> None:
        rows, aggregate = self.rows, self.summary.aggregate
        if not self._once("probabilities"):
            return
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
            self.summary.check([probability_fault(score.title, low, high)])

    def check_scored_classes(self) -> None:
        """Every true label must have a score."""
        if not self._once("scored classes"):
            return
        rows, truth = self.rows, self.rows.require_truth()
        if rows.multilabel:
            labels = truth.expr.list.eval(rows.labels.canonical(element_of(truth)))
            outside = pl.element().filter(rows.labels.position(pl.element()).is_null())
            stray = labels.list.eval(outside).list.drop_nulls().list.first()
        else:
            stray = pl.when(rows.true_position.is_null()).then(truth.expr)
        witness = self.summary.aggregate(pl.when(rows.used).then(stray), "max")
        self.summary.check([undeclared(rows.labels, truth.title, witness.cast(pl.String))])

    def against_rest(self, index: int) -> "Counts":
        """One class of the class scores as a binary problem."""
        return self._view(index, lambda: self.rows.against_rest(index))

    @property
    def top_label(self) -> "Counts":
        return self._view("top", self.rows.top_label)

    def _view(self, key: object, rows: Callable[[], Rows]) -> "Counts":
        if key not in self._derived:
            self.check_scored_classes()
            self._derived[key] = Counts(rows(), self.summary, self.needs - {"selection"})
        return self._derived[key]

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
        rows, amounts = self.rows.as_labels(), self._pair_amounts
        columns = {"true": rows.require_truth(), "pred": rows.require_pred()}
        zero_one = None
        if rows.labels.dtypes is None and not rows.multilabel:
            zero_one, amounts = self._zero_one_pairs(amounts)
        found = self.summary.table({side: c.expr for side, c in columns.items()}, amounts)

        if rows.multilabel and rows.labels.is_numeric() is not False:
            lists = pl.concat_list(
                found.list.eval(field(side).cast(pl.List(pl.String))) for side in columns
            )
            self.summary.check([indicator_fault(rows.labels, lists)])

        def canonical(side: str) -> pl.Expr:
            read = rows.labels.canonical_sets if rows.multilabel else rows.labels.canonical
            return read(Column(field(side), side, columns[side].dtype))

        entry = struct_of(
            {n: field(n) for n in amounts} | {side: canonical(side) for side in columns}
        )
        pairs = found.list.eval(entry)
        pairs = self.summary.derive(pairs if zero_one is None else pl.concat_list(pairs, zero_one))
        counted = pairs.list.filter(field("mass") > 0) if "selection" in self.needs else pairs
        sides = [
            counted.list.eval(
                field(side).explode(empty_as_null=False) if rows.multilabel else field(side)
            )
            for side in columns
        ]
        distinct = self.summary.derive(pl.concat_list(sides).list.unique().list.sort())
        ordered = "order" in self.needs
        self.summary.check(
            class_faults(rows.labels, distinct, self.summary.aggregate, ordered=ordered)
        )
        return pairs

    def _zero_one_pairs(self, amounts: Mapping[str, Amount]) -> tuple[pl.Expr, dict[str, Amount]]:
        """The pairs of the labels 0 and 1, and the amounts of all other rows.

        An expression cannot know that numbers are binary, but they mostly are, and masks count
        those many times faster than hashing.
        """
        true, pred = self.rows.require_truth(), self.rows.require_pred()
        masks = {(a, b): equals(true, a) & equals(pred, b) for a in (0, 1) for b in (0, 1)}
        pairs = pl.list(
            struct_of(
                {n: self.summary.total(Amount(a.where & mask, a.each)) for n, a in amounts.items()}
                | {"true": pl.lit(str(labels[0])), "pred": pl.lit(str(labels[1]))}
            )
            for labels, mask in masks.items()
        )
        others = ~pl.any_horizontal(masks.values()).fill_null(False)
        occurring = pairs.list.filter(pl.any_horizontal(field(name) > 0 for name in amounts))
        return occurring, {n: Amount(a.where & others, a.each) for n, a in amounts.items()}

    def class_table(self, declared: pl.Series | None = None) -> pl.Expr:
        amounts, derive = list(self._pair_amounts), self.summary.derive
        return class_table(
            self.pairs, amounts, derive, multilabel=self.rows.multilabel, declared=declared
        )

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
        faults = refuse(True if truth.dtype is not None else truth.is_a("null") | True, text)
        self.summary.check(self.summary.aggregate(fault, "constant") for fault in faults)
        return self.n.cast(pl.Float64)

    def over_classes(self, formula: Callable[[Classes], pl.Expr]) -> pl.Expr:
        if "two_classes" in self.needs:
            return formula(TwoClasses(self.cells))
        labels = self.rows.as_labels().labels
        return over_classes(self.pairs, self.classes, labels, formula, weighted=self.weighted)

    @cached_property
    def ranking(self) -> Ranking:
        """The curve of the scores, by the quickest way that serves every formula."""
        rows = self.rows
        score = ranked(rows.require_score())
        self.check_binary()
        if "few_scores" in self.needs:
            return self.ranking_by(score)
        if rows.weights.plain and not self.needs & {"all_points", "every_score"}:
            sides = (rows.actual & rows.used, ~rows.actual & rows.used)
            return rank_positives(self.summary, *(self.summary.descending(score, s) for s in sides))
        payload = {name: amount.per_row() for name, amount in self.score_amounts.items()}
        where = rows.decided if "selected" in payload else rows.used
        return self.rank(self.summary.descending(score, where, **payload))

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

    def ranking_by(self, key: pl.Expr, pad: Callable[[pl.Expr], pl.Expr] | None = None) -> Ranking:
        """The curve of a key with few values. `pad` may add entries to their table."""
        self.check_binary()
        table = self.summary.table({"key": key}, self.score_amounts)
        table = table if pad is None else pad(table)
        in_order = pl.element().sort_by(field("key"), descending=True)
        return self.rank(self.summary.derive(table.list.eval(in_order)))

    def rank(self, entries: pl.Expr) -> Ranking:
        mass = pl.Float64() if self.weighted else pl.Int64()
        dtypes = dict.fromkeys(self.score_amounts, mass) | {"rows": pl.Float64()}
        return rank_entries(self.summary, entries, dtypes, weighted=self.weighted)

    @cached_property
    def bin_amounts(self) -> dict[str, Amount]:
        rows = self.rows
        amounts = self._amounts(tp=rows.actual & rows.used, fp=~rows.actual & rows.used)
        return amounts | {"rows": Amount(rows.used, rows.weights.size)}

    def bins(self, binning: Binning) -> pl.Expr:
        """A list of structs: the `rows`, positive and negative mass and summed `score` of bins.

        Class scores are binned by their top label.
        """
        self.check_probabilities()
        if self.rows.class_scores is not None:
            return self.top_label.bins(binning)
        if binning not in self._terms:
            self._terms[binning] = self._bins(binning)
        return self._terms[binning]

    def _bins(self, binning: Binning) -> pl.Expr:
        rows, score = self.rows, self.rows.require_score()
        amounts = dict(self.bin_amounts)
        if binning.strategy == "quantile" and rows.weights.plain and "few_scores" not in self.needs:
            sides = (rows.used, rows.actual & rows.used)
            every, positives = (self.summary.descending(ranked(score), side) for side in sides)
            return self.summary.derive(
                plain_quantile_bins(self.summary, every, positives, binning.bins)
            )
        if binning.strategy == "quantile":
            return self.summary.derive(quantile_bins(self.ranking, binning.bins, list(amounts)))
        mass = rows.weights.mass()
        amounts["score"] = Amount(rows.used, score.number() * (1 if mass is None else mass))
        table = self.summary.table({"bin": binning.uniform_bin(score)}, amounts)
        return self.summary.derive(merged(table, ["bin"], amounts))
