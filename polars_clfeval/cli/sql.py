"""SQL text from the command line becomes an expression over one table, and nothing more."""

import re

import polars as pl

from polars_clfeval.catalog.lookup import definitions
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.cli.terminal import first_paragraph
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import column

# A letter before a quote, as in E'...', changes where the text ends, so it is left to be refused.
_QUOTED = r"""(?<!\w)(?:(?:'[^']*')+|(?:"[^"]*")+)"""
# Polars runs a subquery's read_csv() as it parses it, so that must be refused before.
_BEYOND_AN_EXPRESSION = re.compile(
    r"\bselect\b|\(\s*(?:from|with|values|table)\b|--|/\*|[^\w\s.,:()<>=!~+*/%|&^-]", re.IGNORECASE
)


def parse(text: str, flag: str, example: str, *, named: bool = False) -> pl.Expr:
    """With `named`, the text may end in `AS name`."""
    remedy = f"It takes one SQL expression, as in {flag} {example}."
    if found := _BEYOND_AN_EXPRESSION.search(re.sub(_QUOTED, " 0 ", text)):
        raise ClfError(
            f"{flag} cannot take {found[0]!r} in {text!r}. {remedy} Put text in single quotes, and"
            " a column with an unusual name in double quotes."
        )
    try:
        expr = pl.sql_expr(text)
        # Polars takes a stray last word for a name, but not inside brackets.
        return expr if named and re.search(r"(?i)\sas\s", text) else pl.sql_expr(f"({text})")
    except pl.exceptions.PolarsError as error:
        raise ClfError(f"{flag} cannot read {text!r}: {first_paragraph(error)}. {remedy}") from None


def evaluate(frame: pl.LazyFrame, query: str, text: str, flag: str) -> pl.LazyFrame:
    """A query that holds a parsed condition at `{}`.

    Only with the table at hand does Polars read '2026-03-31' as a date where one is needed.
    """
    try:
        empty = frame.clear().sql(f"SELECT ({text}) AS holds FROM self").collect()
    except pl.exceptions.PolarsError as error:
        names = dict.fromkeys(pl.sql_expr(text).meta.root_names())
        held = "".join(f" The column {name!r} holds {_holds(frame, name)}." for name in names)
        raise ClfError(
            f"{flag} cannot evaluate {text!r}: {first_paragraph(error)}.{held}"
        ) from None
    if empty.dtypes[0] not in (pl.Boolean, pl.Null):
        raise ClfError(f"{flag} takes a condition, which is true or false, and not {text!r}.")
    return frame.sql(query.format(f"({text})"))


def _holds(frame: pl.LazyFrame, name: str) -> str:
    """A column's type, and for text a value that kept it from being numbers."""
    dtype = frame.collect_schema()[name]
    if dtype != pl.String:
        return f"{dtype} values"
    is_word = column(name).cast(pl.Float64, strict=False).is_null()
    words = frame.select(column(name)).drop_nulls().filter(is_word).head(1).collect()
    return f"text, such as {words.item()[:80]!r}" if words.height else "text"


def quote_metrics(text: str) -> str:
    """In `fbeta(2) >= 0.5`, SQL would see a function where a column is meant."""
    takes_parameters = "|".join(
        name for name, (_, found) in definitions().items() if not isinstance(found, Metric)
    )
    return re.sub(
        rf"{_QUOTED}|\b((?:{takes_parameters})\([^()\"]*\)\w*)",
        lambda found: f'"{found[1]}"' if found[1] else found[0],
        text,
    )
