"""Tables for programs: CSV and JSON, at full precision."""

import json
import re
from collections.abc import Iterator

import polars as pl

from polars_clfeval.display.text import UNPRINTABLE, inert

_BATCH_ROWS = 100_000
_NOT_FINITE = {"inf": "1e999", "-inf": "-1e999", "NaN": "null"}
_FORMULA = r"^\s*[=+\-@＝＋－＠]"  # noqa: RUF001
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def _plain(values: pl.Expr, dtype: object) -> pl.Expr:
    """With text for what CSV and JSON have no form of. Polars panics at bytes in JSON."""
    if isinstance(dtype, pl.List | pl.Array):
        return values.cast(pl.List(dtype.inner)).list.eval(_plain(pl.element(), dtype.inner))
    if isinstance(dtype, pl.Struct):
        return values.struct.with_fields(
            _plain(values.struct[place], field.dtype).alias(field.name)
            for place, field in enumerate(dtype.fields)
        )
    if dtype == pl.Binary:
        return values.bin.encode("hex")
    if dtype == pl.Duration:
        return values.dt.to_string("iso")
    return values.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else values


def _as_json(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_integer():
        return values.cast(pl.String).fill_null("null")
    if dtype.is_float():
        # JSON has no infinity, and null means undefined. Parsers read this number as infinity.
        return values.cast(pl.String).replace(_NOT_FINITE).fill_null("null")
    wrapped = pl.struct(v=_plain(values, dtype)).struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")


def _batches(result: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Parts of the rows, with the columns named by their places."""
    numbered = {name: str(place) for place, name in enumerate(result.columns)}
    return result.rename(numbered).iter_slices(_BATCH_ROWS)


def _for_spreadsheets(text: pl.Series) -> pl.Series:
    formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    text = ("'" + text).zip_with(formula.fill_null(False), text)
    odd = text.filter(text.str.contains(UNPRINTABLE)).unique()
    return text.replace(odd, pl.Series([inert(value) for value in odd], dtype=pl.String))


def csv_chunks(result: pl.DataFrame, separator: str) -> Iterator[str]:
    names = _for_spreadsheets(pl.Series(result.columns, dtype=pl.String))
    yield pl.DataFrame([names.to_list()], orient="row").write_csv(
        separator=separator, include_header=False
    )
    for batch in _batches(result):
        plain = batch.with_columns(
            pl.when(pl.col(name).is_not_null()).then(_as_json(pl.col(name), dtype)).alias(name)
            if dtype.is_nested()
            else _plain(pl.col(name), dtype)
            for name, dtype in batch.schema.items()
        )
        safe = plain.with_columns(
            _for_spreadsheets(text).alias(text.name) for text in plain.select(pl.col(pl.String))
        )
        yield safe.write_csv(separator=separator, include_header=False)


def _objects(result: pl.DataFrame, between: str) -> Iterator[str]:
    """The rows as JSON, a batch at a time."""
    parts = []
    for place, (name, dtype) in enumerate(result.schema.items()):
        key = f"{', ' if place else '{'}{json.dumps(name, ensure_ascii=False)}: "
        parts += [pl.lit(key), _as_json(pl.col(str(place)), dtype)]
    row = pl.concat_str(*parts, pl.lit("}"))
    for batch in _batches(result):
        rows = batch.lazy().select(row.alias("row")).collect().to_series()
        if rows.str.contains(UNPRINTABLE).any():
            rows = pl.Series([re.sub(UNPRINTABLE, _escaped, text) for text in rows])
        yield rows.str.join(between).item()


def _escaped(found: re.Match[str]) -> str:
    return rf"\u{ord(found[0]):04x}"


def json_chunks(result: pl.DataFrame) -> Iterator[str]:
    yield "["
    for index, objects in enumerate(_objects(result, ",\n  ")):
        yield (",\n  " if index else "\n  ") + objects
    yield "\n]\n" if result.height else "]\n"


def ndjson_chunks(result: pl.DataFrame) -> Iterator[str]:
    for objects in _objects(result, "\n"):
        yield objects + "\n"
