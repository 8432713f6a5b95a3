"""The pairs of a true and a predicted label that occur in a segment, checked."""

from collections.abc import Mapping

import polars as pl

from polars_clfeval.counts.lists import field, struct_of
from polars_clfeval.counts.summary import Amount, Summary
from polars_clfeval.inputs.columns import Column
from polars_clfeval.inputs.label_faults import class_faults, indicator_fault
from polars_clfeval.inputs.labels import equals
from polars_clfeval.inputs.rows import Rows

_SIDES = ("true", "pred")


def label_pairs(
    rows: Rows, summary: Summary, amounts: Mapping[str, Amount], *, ordered: bool
) -> pl.Expr:
    """A list of structs: canonical labels `true` and `pred`, and the `amounts`, `mass` among them.

    `ordered` if the distances between labels matter.
    """
    labels = rows.labels
    columns = {"true": rows.require_truth(), "pred": rows.require_pred()}
    zero_one = None
    if labels.dtypes is None and not rows.multilabel:
        zero_one, amounts = _zero_one_pairs(rows, summary, amounts)
    found = summary.table({side: column.expr for side, column in columns.items()}, amounts)

    if rows.multilabel and labels.is_numeric() is not False:
        lists = (found.list.eval(field(side).cast(pl.List(pl.String))) for side in _SIDES)
        summary.check([indicator_fault(labels, pl.concat_list(lists))])

    read = labels.canonical_sets if rows.multilabel else labels.canonical
    canonical = {side: read(Column(field(side), side, columns[side].dtype)) for side in _SIDES}
    pairs = found.list.eval(struct_of({name: field(name) for name in amounts} | canonical))
    pairs = summary.derive(pairs if zero_one is None else pl.concat_list(pairs, zero_one))

    counted = pairs.list.filter(field("mass") > 0) if "decided" in amounts else pairs
    each = (field(s).explode(empty_as_null=False) if rows.multilabel else field(s) for s in _SIDES)
    distinct = pl.concat_list(map(counted.list.eval, each)).list.unique().list.sort()
    summary.check(class_faults(labels, summary.derive(distinct), ordered=ordered))
    return pairs


def _zero_one_pairs(
    rows: Rows, summary: Summary, amounts: Mapping[str, Amount]
) -> tuple[pl.Expr, dict[str, Amount]]:
    """The pairs of the labels 0 and 1, and the amounts of all other rows.

    An expression cannot know that numbers are binary, but they mostly are, and masks count those
    many times faster than hashing.
    """
    true, pred = ([equals(c, 0), equals(c, 1)] for c in (rows.require_truth(), rows.require_pred()))

    def pair(row: int, column: int) -> pl.Expr:
        mask = true[row] & pred[column]
        sums = {n: summary.total(Amount(a.where & mask, a.each)) for n, a in amounts.items()}
        return struct_of(sums | {"true": pl.lit(str(row)), "pred": pl.lit(str(column))})

    pairs = pl.list(pair(row, column) for row in (0, 1) for column in (0, 1))
    occurring = pairs.list.filter(pl.any_horizontal(field(name) > 0 for name in amounts))
    others = ~((true[0] | true[1]) & (pred[0] | pred[1])).fill_null(False)
    return occurring, {name: Amount(a.where & others, a.each) for name, a in amounts.items()}
