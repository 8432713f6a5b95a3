"""A file of JSON objects, one a line or all in an array, becomes a table."""

import json
import re
from dataclasses import replace

import polars as pl

from polars_clfeval.cli.read.files import File
from polars_clfeval.cli.read.values import note_near_twins, typed_columns
from polars_clfeval.cli.read.wanted import Wanted
from polars_clfeval.cli.series import nameless
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import column

_TEXT_OR_NAN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|NaN')


def read_json(file: File, wanted: Wanted, *, lines: bool) -> pl.DataFrame:
    with file.text(wanted.encoding) as stream:
        text = stream.read()
    if not text or text.isspace() or re.fullmatch(r"\s*\[\s*\]\s*", text):
        return pl.DataFrame(schema=dict.fromkeys(wanted.columns, pl.Null))
    if "NaN" in text:
        # Python writes it, though JSON has no such word. To every verb it means what null does.
        text = _TEXT_OR_NAN.sub(lambda found: found[1] or "null", text)
    try:
        if lines:
            frame = pl.scan_ndjson(text.encode(), infer_schema_length=None)
        else:
            frame = pl.read_json(text.encode(), infer_schema_length=None).lazy()
        names = frame.collect_schema().names()
        needed = wanted.columns.keys() - file.partition.keys()
        # Where a column is absent, the message will list those that there are.
        used = [name for name in names if name in wanted.columns or not needed <= set(names)]
        table = frame.select(map(column, used)).collect()
    except pl.exceptions.PolarsError:
        if lines:
            _check_every_line(file, text)
        raise
    for values in table:
        if values.name in wanted.columns and wanted.columns[values.name].role in (
            "cohort",
            "slice",
        ):
            note_near_twins(values.name, nameless(values).unique(maintain_order=True))
    return _with_text_typed(table, file, wanted)


def _check_every_line(file: File, text: str) -> None:
    def refuse(word: str) -> None:
        raise ValueError(f"JSON has no {word}")

    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip() and not isinstance(json.loads(line, parse_constant=refuse), dict):
                raise ValueError("it is another kind of value")
        except ValueError as error:
            raise ClfError(
                f"Line {number:,} of {file.title} is not one JSON object"
                f" ({getattr(error, 'msg', error)}): {line[:80]!r}. Mend or remove that line."
            ) from None


def _with_text_typed(table: pl.DataFrame, file: File, wanted: Wanted) -> pl.DataFrame:
    """One "n/a" makes text of a whole column of numbers, which is then read as in CSV."""
    roles = {name: use.role for name, use in wanted.columns.items()}
    text = [c for c in table if c.dtype == pl.String and roles.get(c.name) in ("label", "number")]
    if not text:
        return table
    # JSON has a null of its own, so "NA" among words is a word.
    wanted = replace(wanted, null=wanted.null or [""])
    return table.with_columns(
        typed_columns(pl.DataFrame(text), wanted, lambda *_: f"in {file.title}")
    )
