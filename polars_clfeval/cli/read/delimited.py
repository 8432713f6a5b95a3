"""A CSV or TSV file becomes columns of text, with no row lost or shifted.

PyArrow reads the rows, since it refuses one with too few or too many fields, where Polars pads
or cuts it. The `csv` module reads the header, and finds the line that a message speaks of.
"""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import polars as pl

from polars_clfeval.cli.read.files import File
from polars_clfeval.cli.read.wanted import Wanted
from polars_clfeval.cli.terminal import note
from polars_clfeval.errors import ClfError

_SEPARATORS = "\t;,|"
_HEAD_LINES = 100
# PyArrow needs each row to fit a block. A search for quotes is fastest in the processor's cache.
_BLOCK_BYTES, _CACHED_BYTES = 1 << 22, 1 << 16


@dataclass(frozen=True)
class Delimited:
    """A file whose header is found. `places` says which field holds each column to read."""

    file: File
    wanted: Wanted
    separator: str
    header_line: int
    width: int
    places: Mapping[str, int]
    has_rows: bool
    quotes_text: bool
    """Whether text stands in quotes, as R writes it, so that a bare NA is no text."""

    def read(self) -> pl.DataFrame:
        import pyarrow as pa
        from pyarrow.csv import read_csv

        if not self.has_rows:
            return pl.DataFrame(schema=dict.fromkeys(self.places, pl.String))
        few_values = pa.dictionary(pa.int32(), pa.string())
        types = {
            str(place): few_values
            if self.wanted.columns[name].role in ("label", "cohort")
            else pa.string()
            for name, place in self.places.items()
        }
        quoted = any(b'"' in block for block in self._blocks())
        try:
            with self.file.open() as stream:
                table = read_csv(stream, **self._options(types, quoted=quoted))
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._check_every_record()
            cause = "a row is longer than 4 MB" if "straddl" in str(error) else error
            raise ClfError(f"Cannot read {self.file.title} as CSV: {cause}.") from None
        # PyArrow lets a stray quote swallow the lines after it.
        if quoted and table.num_rows != self._count_lines() - self.header_line:
            self._check_every_record()
        frame = pl.DataFrame(table)
        # A row is dropped if all its fields are empty. Most often, two more show that none is.
        empty = _all_blank(frame)
        for places in ({0, self.width - 1}, range(self.width)):
            if empty.any():
                empty &= self._blank_in(places, quoted=quoted)
        frame = frame.filter(~empty) if empty.any() else frame
        return pl.DataFrame({name: frame[str(place)] for name, place in self.places.items()})

    def line_of(self, name: str, value: str) -> int | None:
        """The first line where this column holds this text."""
        if (place := self.places.get(name)) is None:
            return None
        return next((n for n, row in self._records() if row[place : place + 1] == [value]), None)

    def _options(self, types: Mapping[str, Any], *, quoted: bool) -> dict[str, Any]:
        from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions

        return {
            "read_options": ReadOptions(
                skip_rows=self.header_line,
                column_names=[str(place) for place in range(self.width)],
                encoding=self.wanted.encoding,
                block_size=_BLOCK_BYTES,
            ),
            "parse_options": ParseOptions(
                delimiter=self.separator,
                newlines_in_values=quoted,
                invalid_row_handler=self._skip_if_blank,
            ),
            "convert_options": ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=["", "NA"] if self.quotes_text and not self.wanted.null else [""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        }

    def _skip_if_blank(self, row: Any) -> str:
        return "error" if row.text.strip(f" \t\x1a{self.separator}") else "skip"

    def _blank_in(self, places: Iterable[int], *, quoted: bool) -> pl.Series:
        """Which rows have no value in any of these fields."""
        import pyarrow as pa
        from pyarrow.csv import open_csv

        options = self._options({str(place): pa.binary() for place in places}, quoted=quoted)
        options["convert_options"].null_values = ["", " "]
        options["convert_options"].quoted_strings_can_be_null = True
        with self.file.open() as stream:
            return pl.concat(
                pl.DataFrame(batch).select(pl.all_horizontal(pl.all().is_null())).to_series()
                for batch in open_csv(stream, **options)
            )

    def _blocks(self) -> Iterator[bytes]:
        with self.file.open() as stream:
            yield from iter(partial(stream.read, _CACHED_BYTES), b"")

    def _count_lines(self) -> int:
        """Up to the last one that is not empty."""
        breaks, block = 0, b""
        for block in self._blocks():
            breaks += block.count(b"\n")
        return breaks - block.count(b"\n", len(block.rstrip(b"\r\n"))) + 1

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's fields, after the line that it starts on."""
        csv.field_size_limit(2**31 - 1)
        with self.file.text(self.wanted.encoding) as text:
            body = islice(text, self.header_line, None)
            reader, line = csv.reader(body, delimiter=self.separator, strict=True), 1
            try:
                for fields in reader:
                    yield self.header_line + line, fields
                    line = reader.line_num + 1
            except csv.Error:
                raise ClfError(
                    f"Line {self.header_line + line:,} of {self.file.title} opens a quote that is"
                    ' not closed where the field ends. Close it, and write a quote in text as "".'
                ) from None

    def _check_every_record(self) -> None:
        for line, fields in self._records():
            if len(fields) != self.width and "".join(fields).strip(" \t\x1a"):
                raise ClfError(
                    f"Line {line:,} of {self.file.title} has {len(fields)} field(s), but the header"
                    f" has {self.width}: {self.separator.join(fields)[:80]!r}. Mend or remove that"
                    f" line; text that holds {self.separator!r} goes in quotes."
                )


def _all_blank(frame: pl.DataFrame) -> pl.Series:
    blank = pl.all().is_null() | (pl.all() == "") | (pl.all() == " ")
    return frame.select(pl.all_horizontal(blank)).to_series()


@lru_cache
def _separator_of(line: str) -> str:
    sniffer = csv.Sniffer()
    # Spreadsheets leave a comma in a column's name unquoted where it is not the separator.
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(line, _SEPARATORS).delimiter
    except csv.Error:
        return ","


def _places(name: str, header: list[str]) -> list[int]:
    """The fields with this name, or else with this name in another case."""
    spellings: list[Callable[[str], str]] = [str.strip, lambda text: text.strip().casefold()]
    for spelled in spellings:
        if found := [n for n, given in enumerate(header) if spelled(given) == spelled(name)]:
            return found
    return []


def open_delimited(file: File, wanted: Wanted, separator: str | None) -> Delimited:
    """The header is the first line that names every wanted column."""
    with file.text(wanted.encoding) as text:
        lines = list(islice(text, _HEAD_LINES))
        is_short = not text.read(1)
    if not "".join(lines).strip():
        raise ClfError(f"There is no header in {file.title}: it is empty.")
    if "\0" in lines[0]:
        raise ClfError(
            f"Cannot read {file.title} as {wanted.encoding} text. Name its encoding, as in"
            " --encoding utf-16-le, or its format with --input-format."
        )
    needed = [name for name in wanted.columns if name not in file.partition]
    nearest: tuple[int, int, list[str]] = (-1, 0, [])
    for index, line in enumerate(lines):
        mark = separator or _separator_of(line)
        reader = csv.reader(lines[index:], delimiter=mark, skipinitialspace=True)
        header = next(reader)
        places = {name: found for name in wanted.columns if (found := _places(name, header))}
        if places and all(name in places for name in needed):
            break
        if (len(places), len(header)) > nearest[:2] and (places or not nearest[2]):
            nearest = (len(places), len(header), header)
    else:
        header = [name.strip() for name in nearest[2]]
        absent = next(name for name in [*needed, *wanted.columns] if not _places(name, header))
        error = wanted.no_such_column(absent, header, file.title)
        hint = " If those are not split as they should be, pass --separator."
        raise ClfError(f"{error}{hint}") if nearest[0] == 0 else error
    for name, found in places.items():
        if len(found) > 1:
            raise ClfError(f"{len(found)} columns of {file.title} are named {name!r}. Rename one.")
    if "".join(lines[:index]).strip():
        note(f"The header of {file.title} is on line {index + 1}. What is above it is left out.")
    header_line = index + reader.line_num
    body = "".join(lines[header_line:])
    return Delimited(
        file,
        wanted,
        mark,
        header_line,
        len(header),
        {name: found[0] for name, found in places.items()},
        has_rows=bool(body.strip(f" \t\r\n{mark}")) or not is_short,
        quotes_text=line.startswith('"') and line.rstrip().endswith('"') and '"' in body,
    )
