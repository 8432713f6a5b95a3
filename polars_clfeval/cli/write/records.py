"""Tables for programs: CSV and JSON, at full precision."""

import json
import re
from collections.abc import Iterator

import polars as pl

from polars_clfeval.cli.series import nameless
from polars_clfeval.cli.terminal import UNPRINTABLE, inert
from polars_clfeval.inputs.columns import kind_of

_BATCH_ROWS = 100_000
_FORMULA = r"^\s*[=+\-@＝＋－＠]"  # noqa: RUF001
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def _plain(values: pl.Series) -> pl.Series:
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype == pl.Duration:
        return values.dt.to_string("iso")
    return values.cast(pl.String) if kind_of(values.dtype) == "text" else values


def _as_json(values: pl.Series) -> pl.Series:
    wrapped = pl.DataFrame({"v": _plain(values)}).to_struct().struct.json_encode()
    text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    if values.dtype.is_float():
        # Polars writes null, which means undefined. This is a number that parsers read as infinity.
        for spelling in ("1e999", "-1e999"):
            text = text.set((values == float(spelling)).fill_null(False), spelling)
    return text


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
    for batch in result.iter_slices(_BATCH_ROWS):
        columns = (
            _as_json(values).set(values.is_null(), None)
            if values.dtype.is_nested()
            else _plain(values)
            for values in map(nameless, batch)
        )
        safe = [_for_spreadsheets(c) if c.dtype == pl.String else c for c in columns]
        table = pl.DataFrame({str(place): values for place, values in enumerate(safe)})
        yield table.write_csv(separator=separator, include_header=False)


def _objects(batch: pl.DataFrame, between: str) -> str:
    fields = [f"{json.dumps(c.name, ensure_ascii=False)}: " + _as_json(nameless(c)) for c in batch]
    rows = pl.select("{" + pl.concat_str(map(pl.lit, fields), separator=", ") + "}").to_series()
    if rows.str.contains(UNPRINTABLE).any():
        escaped = (re.sub(UNPRINTABLE, lambda found: rf"\u{ord(found[0]):04x}", r) for r in rows)
        return between.join(escaped)
    return between.join(rows)


def json_chunks(result: pl.DataFrame) -> Iterator[str]:
    yield "["
    for index, batch in enumerate(result.iter_slices(_BATCH_ROWS)):
        yield (",\n  " if index else "\n  ") + _objects(batch, ",\n  ")
    yield "\n]\n" if result.height else "]\n"


def ndjson_chunks(result: pl.DataFrame) -> Iterator[str]:
    for batch in result.iter_slices(_BATCH_ROWS):
        yield _objects(batch, "\n") + "\n"
