"""What a group is called, and which group a user means."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.analyses.slice_names import value_text
from polars_clfeval.errors import ClfError, message, passes
from polars_clfeval.inputs.columns import Column


def group_name(segments: Segments) -> pl.Expr:
    """A group's values as text, as in `Female, 25 - 45`."""
    columns = segments.groups.values()
    for column in columns:
        if column.dtype is not None and column.dtype.is_nested():
            raise ClfError(f"{column.title} has dtype {column.dtype}. A group is a plain value.")
    texts = (value_text(column.expr, column.dtype).fill_null("null") for column in columns)
    return pl.concat_str(texts, separator=", ")


def _is_value(column: Column, value: Any) -> pl.Expr:
    """Text also matches a value's spelling, as it must on a command line."""
    if value is None:
        return column.expr.is_null()
    assert column.dtype is not None
    try:
        given = pl.Series([value])
        if isinstance(value, str) and column.dtype == pl.Boolean:
            given = given.str.to_lowercase().replace_strict(
                {"true": True, "false": False}, default=None
            )
        elif isinstance(value, str) and isinstance(column.dtype, pl.Date | pl.Datetime):
            given = given.str.to_datetime(time_zone=getattr(column.dtype, "time_zone", None))
        cast = given.cast(column.dtype, strict=False)
    except pl.exceptions.PolarsError, TypeError:
        return pl.lit(False)
    if column.dtype.is_integer() and isinstance(value, float) and not value.is_integer():
        return pl.lit(False)
    return (column.expr == pl.lit(cast).first()).fill_null(False)


def _is_named(groups: Mapping[str, Column], reference: Any) -> pl.Expr:
    if isinstance(reference, Mapping):
        values = [reference[name] for name in groups] if reference.keys() == groups.keys() else []
    else:
        values = list(reference) if isinstance(reference, tuple | list) else [reference]
    if len(values) != len(groups):
        raise ClfError(
            f"reference must give a value for each of {list(groups)}, as a tuple or a dict,"
            f" not {reference!r}."
        )
    return pl.all_horizontal(map(_is_value, groups.values(), values, strict=False))


def with_named(frame: pl.LazyFrame, segments: Segments, reference: Any) -> pl.LazyFrame:
    """Adds `_named`, which marks the group that `reference` names. It must occur."""
    frame = frame.with_columns(_named=_is_named(segments.groups, reference))
    names = group_name(segments).unique().sort()
    found = pl.concat_str(
        names.head(20).str.join("', '"),
        pl.when(names.len() > 20).then(pl.lit("', '...")).otherwise(pl.lit("")),
    )
    fault = message(
        f"The reference group {reference!r} does not occur. Choose one of '", found, "'."
    )
    return frame.filter(passes([pl.when(~pl.col("_named").any() & (pl.len() > 0)).then(fault)]))
