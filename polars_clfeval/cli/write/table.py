"""Tables for people: aligned text and Markdown."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import polars as pl

from polars_clfeval.cli.series import nameless
from polars_clfeval.display.text import inert
from polars_clfeval.errors import ClfError

MAX_ROWS = 100_000

_GAP = "  "
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def spell(value: Any) -> str:
    """A value in full. Text is quoted where it could pass for nothing, or for a null."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list):
        return ", ".join(map(spell, value))
    if isinstance(value, str) and (value in ("", "null") or value != value.strip()):
        value = f'"{value}"'
    return inert(str(value))


def _rounded(value: float | None) -> str:
    if value is None:
        return "null"
    return f"{value:.2e}" if 0 < abs(value) < 0.0001 else f"{value:.4f}"


def cells(values: pl.Series, *, exact: bool) -> list[str]:
    values = nameless(values)
    if values.dtype.is_float() and not exact:
        return [_rounded(value) for value in values]
    if isinstance(values.dtype, pl.Datetime):
        zone = "%:z" if values.dtype.time_zone else ""
        days = (values.dt.truncate("1d") == values).all()
        values = values.dt.to_string("%F" if days else f"%F %T%.f{zone}")
    elif values.dtype == pl.Time:
        values = values.dt.to_string("%T%.f")
    elif not (values.dtype.is_numeric() or values.dtype == pl.Date):
        return [spell(value) for value in values.to_list()]
    # Polars spells a float at its column's own precision, and years that Python cannot hold.
    return values.cast(pl.String).fill_null("null").to_list()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def _columns(
    result: pl.DataFrame, exact: Collection[str], escape: Callable[[str], str] = str
) -> list[list[str]]:
    """Each column's name, a rule and its cells, all of one width."""
    if result.height > MAX_ROWS:
        raise ClfError(
            f"The result has {result.height:,} rows, and a table shows {MAX_ROWS:,} at most. Pass"
            " --format csv, or --output with a .parquet or .csv file."
        )
    columns = []
    for values in result:
        texts = cells(values, exact=values.name in exact)
        texts = [
            escape(inert(values.name)),
            *(texts if values.dtype.is_numeric() else map(escape, texts)),
        ]
        width = max(map(_width, texts))
        pad = str.rjust if values.dtype.is_numeric() else str.ljust
        name, *padded = (pad(text, width + len(text) - _width(text)) for text in texts)
        columns.append([name, "-" * width, *padded])
    return columns


def _blocks(widths: Sequence[int], repeated: int, limit: int | None) -> Iterator[list[int]]:
    """The columns in groups that fit the terminal. Each starts with the `repeated` first ones."""
    block = list(range(repeated))
    for index in range(repeated, len(widths)):
        needed = sum(widths[n] + len(_GAP) for n in block) + widths[index]
        if limit is not None and needed > limit and len(block) > repeated:
            yield block
            block = list(range(repeated))
        block.append(index)
    yield block


def text_table(result: pl.DataFrame, keys: Sequence[str], width: int | None) -> str:
    """`keys` are the first columns, which say what a row is about."""
    columns = _columns(result, keys)
    tables = (
        "".join(
            _GAP.join(row).rstrip() + "\n" for row in zip(*(columns[n] for n in block), strict=True)
        )
        for block in _blocks([len(column[1]) for column in columns], len(keys), width)
    )
    return "\n".join(tables)


def markdown_table(result: pl.DataFrame, keys: Sequence[str]) -> str:
    columns = _columns(result, keys, lambda text: _MARKDOWN.sub(r"\\\g<0>", text))
    for column, dtype in zip(columns, result.dtypes, strict=True):
        column[1] = column[1][1:].ljust(1, "-") + (":" if dtype.is_numeric() else "-")
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))
