"""Where a result goes, and in which format."""

import io
import os
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from polars_clfeval.cli.read.files import format_by_name
from polars_clfeval.cli.terminal import on_signal, progress
from polars_clfeval.cli.write.records import csv_chunks, json_chunks, ndjson_chunks
from polars_clfeval.cli.write.table import markdown_table, text_table
from polars_clfeval.display.files import write_whole
from polars_clfeval.errors import ClfError

FORMATS = ("table", "json", "csv", "markdown", "tsv", "ndjson", "parquet", "arrow")

_TEXT_SUFFIXES = {".txt": "table", ".md": "markdown", ".markdown": "markdown"}


@dataclass(frozen=True)
class Destination:
    """A file, or standard output where `path` is None."""

    path: str | None
    format: str

    def write(self, result: pl.DataFrame, keys: Sequence[str]) -> None:
        if self.path is None:
            print_chunks(self._chunks(result, keys))
            return
        with saving(self.path), write_whole(self.path) as file:
            for chunk in self._chunks(result, keys):
                file.write(chunk)

    def _chunks(self, result: pl.DataFrame, keys: Sequence[str]) -> Iterable[bytes]:
        if self.format in ("parquet", "arrow"):
            # Polars would report a full disk, or Ctrl-C, as a fault of its own.
            buffer = io.BytesIO()
            (result.write_parquet if self.format == "parquet" else result.write_ipc)(buffer)
            return [buffer.getvalue()]
        text: Iterable[str]
        if self.format == "table":
            on_terminal = self.path is None and sys.stdout.isatty()
            width = shutil.get_terminal_size().columns if on_terminal else None
            text = [text_table(result, keys, width)]
        elif self.format == "markdown":
            text = [markdown_table(result, keys)]
        elif self.format in ("csv", "tsv"):
            text = csv_chunks(result, "," if self.format == "csv" else "\t")
        else:
            text = json_chunks(result) if self.format == "json" else ndjson_chunks(result)
        return (chunk.encode() for chunk in text)


def choose_destination(
    output: str | None, asked: str | None, flag: str = "--output"
) -> Destination:
    if output is None or output == "-":
        if asked in ("parquet", "arrow") and sys.stdout.isatty():
            raise ClfError(f"--format {asked} is not text. Pass --output FILE, or a pipe.")
        return Destination(None, asked or "table")
    suffix = Path(output).suffix.lower()
    named = _TEXT_SUFFIXES.get(suffix) or format_by_name(f"result{suffix}")
    if asked is None and named is None:
        raise ClfError(
            f"{flag} {output!r} does not tell the format. End it in .parquet, .csv, .json, .md or"
            f" .txt{', or pass --format' if flag == '--output' else ''}."
        )
    return Destination(output, asked or named or "table")


def print_chunks(chunks: Iterable[bytes]) -> None:
    try:
        for chunk in chunks:
            rest = memoryview(chunk)
            while rest:  # Unbuffered, as under `python -u`, a write may take only a part.
                rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.flush()
    except OSError as error:
        # Python would fail once more when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as `head` may have seen enough. The gate still decides the exit code.
        if not isinstance(error, BrokenPipeError):
            raise ClfError(f"Cannot write to standard output: {error.strerror}.") from None


@contextmanager
def saving(path: str) -> Iterator[None]:
    """Around a write: show progress, name a failure, and clean up if told to terminate."""
    try:
        with (
            on_signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number)),
            progress("Writing"),
        ):
            yield
    except OSError as error:
        raise ClfError(
            f"Cannot write {path!r}: {error.strerror}. What was there before is unchanged."
        ) from None
