"""Tools for tables of counts that are held as a list per segment."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

type Getter = Callable[[str], pl.Expr]
type Formula = Callable[[Getter], pl.Expr]


def field(name: str) -> pl.Expr:
    return pl.element().struct.field(name)


def flat(lists: pl.Expr) -> pl.Expr:
    return lists.explode(empty_as_null=False)


def struct_of(fields: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.struct(expr.alias(name) for name, expr in fields.items())


def merged(entries: pl.Expr, keys: Sequence[str], values: Iterable[str]) -> pl.Expr:
    """A list of structs, with the `values` of equal `keys` added up."""
    key = [field(name) for name in keys]
    entry = pl.struct(*(one.first() for one in key), *(field(name).sum() for name in values))
    # "explode" gives a row per key, so this is a `group_by` inside the list.
    return entries.list.eval(entry.over(key, mapping_strategy="explode"))


def across(lists: Getter, formula: Formula, *, scalar: bool = True) -> pl.Expr:
    """Evaluate a formula over several of a segment's lists, as if they were columns.

    Only the lists that the formula asks for are computed. The result is a value per segment, or
    if not `scalar` another list.
    """
    used: dict[str, pl.Expr] = {}

    def get(name: str) -> pl.Expr:
        if name not in used:
            used[name] = lists(name)
        return flat(field(name))

    value = formula(get)
    together = pl.list(struct_of(used))
    return together.list.agg(value) if scalar else together.list.eval(value)


def increments(cumulative: pl.Expr) -> pl.Expr:
    return cumulative - cumulative.shift(1, fill_value=0)
