"""A Series of the user's, made safe to compute on."""

import polars as pl


def nameless(values: pl.Series) -> pl.Series:
    """The methods of a Series select it by its name, and take one like `^a$` for a pattern."""
    return values.alias("")
