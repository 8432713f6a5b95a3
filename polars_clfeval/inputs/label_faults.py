"""Faults in labels that only the data shows. Each is text, or null where the segment is sound."""

from collections.abc import Iterator

import polars as pl

from polars_clfeval.errors import listing, message
from polars_clfeval.inputs.columns import (
    Aggregate,
    Bind,
    Column,
    Fault,
    Reduction,
    choose,
    negate,
    refuse,
)
from polars_clfeval.inputs.labels import Labels, as_text, equals, first_of

INDICATORS = (
    "these look like rows of 0/1 flags, but a list must hold the labels that apply. Convert with"
    " .cast(pl.List(pl.Boolean)).list.eval(pl.element().arg_true())."
)
_ENDS: tuple[Reduction, ...] = ("min", "max")
_MANY_CLASSES = 'For more than two classes pass average="macro" or labels=[...].'


def _titles(labels: Labels) -> str:
    return " and ".join(column.title for column in labels.columns)


def _folded(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().str.to_lowercase()


def _among(values: pl.Expr, present: pl.Expr | None) -> pl.Expr:
    return values if present is None else pl.when(present).then(values)


def _found(values: list[pl.Expr]) -> pl.Expr:
    return pl.list(values).list.drop_nulls().list.unique().list.sort()


def fraction_faults(
    column: Column, present: pl.Expr | None, aggregate: Aggregate, *, lists: bool
) -> Iterator[pl.Expr]:
    """Check that numeric labels are whole. With `lists`, each row holds a list of them."""

    def odd(values: pl.Expr) -> pl.Expr:
        number = values.cast(pl.Float64, strict=False)
        return pl.when((number != number.floor()) | number.is_infinite()).then(number)

    label = first_of(column) if lists else column
    if label.could_be("fraction"):
        witness = column.expr.list.eval(odd(pl.element())).list.max() if lists else odd(column.expr)
        # Polars drops a dead branch only if the other has its length, which a literal has not.
        nulls = pl.when(column.expr.is_null()).then(pl.lit(None, pl.Float64))
        witness = choose(label.is_a("fraction"), witness, nulls)
        yield message(
            f"{column.title} holds ",
            aggregate(_among(witness, present), "max"),
            ", which is not a label. If these are scores, pass them as y_score= with a threshold=.",
        )


def indicator_fault(labels: Labels, lists: pl.Expr) -> pl.Expr:
    """Check that a segment's lists of labels are not rows of a 0/1 matrix, which would pass for
    the labels 0 and 1 and look nearly perfect."""
    one = pl.element()
    is_flag = one.cast(pl.String).is_in(["0", "1", "0.0", "1.0"])
    widths = lists.list.eval(one.list.len())
    flags = lists.list.eval(one.list.eval(is_flag).list.all()).list.all()
    repeats = lists.list.eval(one.list.n_unique() < one.list.len()).list.any()
    alike = widths.list.min() == widths.list.max()
    return pl.when(flags & repeats & alike).then(message(f"{_titles(labels)}: {INDICATORS}"))


def undeclared(labels: Labels, title: str, witness: pl.Expr) -> pl.Expr:
    return message(
        f"{title} holds the label '",
        witness,
        f"', which is not among {listing(labels.order or ())}."
        " Add it to the labels, or filter those rows out.",
    )


def binary_faults(
    labels: Labels, present: pl.Expr | None, aggregate: Aggregate, derive: Bind
) -> Iterator[Fault]:
    """Check that there are two labels at most and that the positive one is not in doubt."""
    if labels.pos_label is None:
        yield from _zero_one_faults(labels, present, aggregate, derive)
    else:
        yield from _pos_label_faults(labels, present, aggregate, derive)


def _zero_one_faults(
    labels: Labels, present: pl.Expr | None, aggregate: Aggregate, derive: Bind
) -> Iterator[Fault]:
    yield from refuse(
        negate(labels.is_numeric()),
        f"{_titles(labels)}: text labels have no positive class. Name it with pos_label=."
        f" {_MANY_CLASSES}",
    )
    if not any(column.could_be("integer", "fraction") for column in labels.columns):
        return
    lows, highs, zeros = [], [], []
    for column in labels.columns:
        values = _among(column.expr, present)
        lows.append(aggregate(values, "min").cast(pl.Float64, strict=False))
        highs.append(aggregate(values, "max").cast(pl.Float64, strict=False))
        zeros.append(aggregate(_among(equals(column, 0), present), "any"))
    # These pass over NaN, as `min` and `max` do, unless there is nothing else.
    low, high = derive(pl.min_horizontal(lows)), derive(pl.max_horizontal(highs))
    zero = derive(pl.any_horizontal(zeros))
    wrong = high.is_not_nan() & ((low < -1) | (high > 1) | ((low < 0) & zero))
    found = [low, pl.when(zero & (low < 0) & (high > 0)).then(0), pl.when(high > low).then(high)]
    shown = (value.cast(pl.Int128, strict=False) for value in found)
    yield message(
        f"{_titles(labels)}: found labels such as ",
        pl.when(wrong).then(pl.concat_str(shown, separator=", ", ignore_nulls=True)),
        ", but binary labels are 0 and 1, or -1 and 1. For two other labels name the positive"
        f" one with pos_label=. {_MANY_CLASSES}",
    )


def _pos_label_faults(
    labels: Labels, present: pl.Expr | None, aggregate: Aggregate, derive: Bind
) -> Iterator[pl.Expr]:
    positive, others, seen = labels.positive, [], []
    for column in labels.columns:
        is_positive = equals(column, positive)
        other = _among(pl.when(~is_positive & column.known()).then(column.expr), present)
        if isinstance(column.dtype, pl.Categorical):
            # Any order shows whether there are two, and codes compare ten times faster than text.
            ends = [aggregate(other.to_physical(), how).cat.to(column.dtype) for how in _ENDS]
        else:
            ends = [aggregate(other, how) for how in _ENDS]
        others += [derive(as_text(Column(end, column.title, column.dtype))) for end in ends]
        seen.append(aggregate(_among(is_positive, present), "any"))
    other = derive(pl.coalesce(others))
    several = derive(pl.any_horizontal(value != other for value in others))
    found = derive(_found([pl.when(several).then(value) for value in others]).list.join("', '"))
    start = f"{_titles(labels)}: pos_label is {positive!r}, "
    yield pl.when(several & ~pl.any_horizontal(seen)).then(
        message(start + "but the labels found are '", found, "'. Make pos_label one of them.")
    )
    yield pl.when(several).then(
        message(
            start + "which allows one other label, but found '",
            found,
            "'. Drop pos_label for multiclass metrics, or set one class against the rest with an"
            f" expression such as pl.col(...) == {positive!r}.",
        )
    )
    if labels.declared is not None:
        allowed = [
            label if isinstance(label, str) else str(int(label)) for label in labels.declared
        ]
        yield undeclared(labels, _titles(labels), pl.when(~other.is_in(allowed)).then(other))
    elif isinstance(positive, str) and labels.order is None:
        twin = pl.when(_folded(other) == positive.strip().lower()).then(other)
        yield _near_twins(labels, message(f"{positive}', '", twin))


def _near_twins(labels: Labels, twins: pl.Expr) -> pl.Expr:
    return message(
        f"{_titles(labels)}: the labels '",
        twins,
        "' differ only by case or outer spaces. Clean them, as with"
        " .str.strip_chars().str.to_lowercase(), or list them all in labels= if they do differ.",
    )


def class_faults(labels: Labels, found: pl.Expr, *, ordered: bool) -> Iterator[Fault]:
    """Check a segment's list of distinct canonical labels. `ordered` if distances matter."""
    label = pl.element()
    if labels.dtype.is_integer():
        yield pl.when(found.list.agg(label.has_nulls())).then(
            message(f"{_titles(labels)}: a label does not fit Int64. Cast both columns to String.")
        )
    if labels.declared is not None or (ordered and labels.order is not None):
        outside = found.list.agg(label.filter(labels.position(label).is_null()).first())
        yield undeclared(labels, _titles(labels), outside.cast(pl.String))
    if labels.declared is None and labels.dtype == pl.String:
        folded = _folded(label)
        first_twin = folded.filter(folded.is_duplicated()).first()
        twins = found.list.eval(label.filter(folded == first_twin))
        yield _near_twins(labels, pl.when(twins.list.len() > 0).then(twins.list.join("', '")))
    if ordered and labels.order is None:
        yield from refuse(
            negate(labels.is_numeric()),
            f"{_titles(labels)}: weighted kappa needs an order, and plain text has none."
            " List the labels in order with labels=[...].",
        )
    enums = {dtype for dtype in labels.dtypes or () if isinstance(dtype, pl.Enum)}
    yield from refuse(
        ordered and labels.declared is None and len(enums) > 1,
        f"{_titles(labels)} are different Enums. Give their common order with labels=[...].",
    )
