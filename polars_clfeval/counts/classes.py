"""The cells of each class against the rest, from the pairs of labels that occur."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.lists import Getter, across, field, merged, struct_of
from polars_clfeval.counts.summary import Summary

# A difference of float sums this small, relative to them, is rounding.
_ROUNDING = 1e-14


def class_table(
    pairs: pl.Expr,
    amounts: Sequence[str],
    summary: Summary,
    *,
    multilabel: bool,
    declared: pl.Series | None = None,
) -> pl.Expr:
    """A list of structs: `label` and its cells, for the classes that occur or are `declared`.

    Each pair has `true`, `pred` and the `amounts`: `mass`, the weight of its rows, and perhaps
    `decided`, which includes rows without a truth, and the `_squared` twins of these.
    """
    sources = {
        cell + power: amount + power
        for amount, cells in (("mass", ("tp", "fp", "fn")), ("decided", ("selected",)))
        for power in ("", "_squared")
        for cell in cells
        if amount + power in amounts
    }
    derive = summary.derive
    entries = (_multilabel_entries if multilabel else _entries)(pairs, sources)
    if declared is None:
        table = derive(merged(entries, ["label"], sources))
    else:
        table = derive(summary.padded(derive(entries), declared.to_frame("label"), list(sources)))
    totals = {name: pairs.list.eval(field(name)).list.sum() for name in amounts}

    def completed(get: Getter) -> pl.Expr:
        own = {name: get("table").struct.field(name) for name in ("label", *sources)}
        for rest, amount, cells in (
            ("tn", "mass", ("tp", "fp", "fn")),
            ("passed", "decided", ("selected",)),
        ):
            for power in ("", "_squared"):
                if amount + power in amounts:
                    total = get(amount + power).first()
                    left = total - sum(own[cell + power] for cell in cells)
                    own[rest + power] = left * (left > total * _ROUNDING)
        listed = own["tp"] + own["fp"] + own["fn"] > 0
        if declared is not None:
            listed |= own["label"].is_in(declared.implode())
        return struct_of(own).filter(listed)

    lists = {"table": table} | {name: pl.list(total) for name, total in totals.items()}
    return derive(across(lists.__getitem__, completed, scalar=False))


def _entry(
    label: pl.Expr, sources: Mapping[str, str], adds: Mapping[str, pl.Expr | bool]
) -> pl.Expr:
    """What a pair adds to a label's cells: its amount where `adds` says so, else 0."""

    def added(cell: str, amount: str) -> pl.Expr:
        condition = adds.get(cell.partition("_")[0], False)
        return field(amount) * (int(condition) if isinstance(condition, bool) else condition)

    return struct_of(
        {"label": label} | {cell: added(cell, amount) for cell, amount in sources.items()}
    )


def _entries(pairs: pl.Expr, sources: Mapping[str, str]) -> pl.Expr:
    true, pred = field("true"), field("pred")
    hit = true.eq_missing(pred)
    return pl.concat_list(
        pairs.list.eval(_entry(true, sources, {"tp": hit, "fn": ~hit})),
        pairs.list.eval(_entry(pred, sources, {"fp": ~hit, "selected": True})),
    )


def _multilabel_entries(pairs: pl.Expr, sources: Mapping[str, str]) -> pl.Expr:
    true, pred = field("true").fill_null([]), field("pred")
    label_sets = (
        (true.list.set_intersection(pred), {"tp": True, "selected": True}),
        (true.list.set_difference(pred), {"fn": True}),
        (pred.list.set_difference(true), {"fp": True, "selected": True}),
    )

    def spread(labels: pl.Expr, adds: Mapping[str, bool]) -> pl.Expr:
        sets = pairs.list.eval(_entry(labels, sources, adds))
        own = field("label")
        owner = (
            pl.int_range(pl.element().len()).repeat_by(own.list.len()).explode(empty_as_null=False)
        )
        cells = {cell: field(cell).gather(owner) for cell in sources}
        return sets.list.eval(struct_of({"label": own.explode(empty_as_null=False), **cells}))

    return pl.concat_list(spread(labels, adds) for labels, adds in label_sets)


def sample_cells(pair: pl.Expr, n_labels: pl.Expr) -> Cells:
    """The cells of a multilabel row: how many of its labels are right, wrong and missed."""
    true, pred = pair.struct.field("true"), pair.struct.field("pred")
    tp = true.list.set_intersection(pred).list.len().cast(pl.Int64)
    fp, fn = pred.list.len() - tp, true.list.len() - tp
    tn = n_labels - tp - fp - fn
    cells = {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "selected": tp + fp, "passed": fn + tn}
    return Cells(cells.__getitem__)
