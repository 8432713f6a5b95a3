"""Paths, patterns and folders become a list of local files, each of a known format."""

import codecs
import glob
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from polars_clfeval.display.files import writable_target
from polars_clfeval.errors import ClfError

FORMATS = ("parquet", "csv", "tsv", "ndjson", "json", "arrow")
MAY_BE_DAMAGED = "It may be cut short, damaged or still being written"

_SUFFIXES = {f".{name}": name for name in FORMATS} | {
    ".pq": "parquet",
    ".jsonl": "ndjson",
    ".arrows": "arrow",
    ".feather": "arrow",
    ".ipc": "arrow",
}
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"{": "ndjson",
    b"[": "json",
}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def format_by_name(path: str) -> str | None:
    stem, suffix = os.path.splitext(path.lower())
    return _SUFFIXES.get(os.path.splitext(stem)[1] if suffix in _COMPRESSIONS else suffix)


@dataclass(frozen=True)
class File:
    """A file on disk, or the `content` of a pipe, which can be read only once."""

    name: str
    content: bytes | None = field(default=None, repr=False)

    @property
    def title(self) -> str:
        return "standard input" if self.name == "-" else repr(self.name)

    @property
    def source(self) -> str | bytes:
        """What to hand to Polars, which would expand a leading ~ and follow a URL."""
        return os.path.join(os.curdir, self.name) if self.content is None else self.content

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed."""
        import pyarrow as pa

        compression = _COMPRESSIONS.get(os.path.splitext(self.name)[1].lower())
        try:
            raw = pa.OSFile(self.source) if self.content is None else pa.BufferReader(self.content)
            with pa.input_stream(raw, compression=compression) as stream:
                yield stream
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise ClfError(f"Cannot read {self.title}: {reason}. {MAY_BE_DAMAGED}.") from None

    @contextmanager
    def text(self, encoding: str) -> Iterator[IO[str]]:
        """The characters, with line ends as they are written and no byte order mark."""
        codec = "utf-8-sig" if encoding == "utf-8" else encoding
        try:
            with self.open() as raw, io.TextIOWrapper(raw, codec, newline="") as text:
                yield text
        except UnicodeError as error:
            raise ClfError(
                f"The text of {self.title} is not {encoding} ({error}). Name its encoding, as in"
                " --encoding cp1252 or --encoding utf-16; save a spreadsheet as CSV first."
            ) from None

    @cached_property
    def start(self) -> bytes:
        if self.content is not None:
            return self.content[:16]
        with open(self.name, "rb") as file:
            return file.read(16)

    @property
    def format(self) -> str:
        named = format_by_name(self.name)
        if named not in (None, "json", "ndjson"):
            return named
        start = self.start.removeprefix(codecs.BOM_UTF8).lstrip()
        # Spark and BigQuery call their NDJSON files .json.
        signed = (name for sign, name in _SIGNATURES.items() if start.startswith(sign))
        return next(signed, named or "csv")

    @cached_property
    def partition(self) -> dict[str, str | None]:
        """The `key=value` folders of the path."""
        pairs = (part.partition("=") for part in Path(self.name).parts[:-1])
        return {
            key: None if value in (_HIVE_NULL, "") else unquote(value)
            for key, equals, value in pairs
            if key and equals
        }


def find_files(paths: Sequence[str]) -> list[File]:
    files: dict[str, File] = {}
    for path in paths:
        for file in _expand(path):
            real = file.name if file.content is not None else os.path.realpath(file.name)
            if real in files:
                raise ClfError(
                    f"The input holds {file.title} twice, so its rows would count twice."
                    " Name each file once."
                )
            files[real] = file
    return list(files.values())


def _expand(path: str) -> Iterator[File]:
    if path == "-":
        yield File(path, sys.stdin.buffer.read())
        return
    if re.match(r"[a-z][a-z0-9+.-]+://", path, re.IGNORECASE):
        raise ClfError(f"{path!r} is a URL. clfeval reads local files: download it, or pipe it in.")
    # A name that exists is never a pattern, whatever brackets or stars it holds.
    matches = [path] if os.path.exists(path) else _matches(path)
    for match in matches:
        if os.path.isdir(match):
            yield from map(File, _data_in(match))
        else:
            yield File(match, None if os.path.isfile(match) else Path(match).read_bytes())


def _matches(path: str) -> list[str]:
    pattern = path.replace("[", "[[]")
    found = sorted(glob.glob(pattern, recursive=True)) if re.search(r"[*?]", path) else []
    if "**" in path:
        found = [match for match in found if not os.path.isdir(match)]
    # Spark leaves _SUCCESS beside its files, and unfinished ones in _temporary.
    named = set(Path(path).parts)
    found = [
        match
        for match in found
        if Path(path).name.startswith("_")
        or not any(_is_hidden(part) and part not in named for part in Path(match).parts)
    ]
    if not found:
        raise ClfError(f"There is no file or folder {path!r}. Check the path.")
    return found


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _data_in(folder: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise error

    found: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        found += (os.path.join(parent, name) for name in names if not _is_hidden(name))
    # Hive names its files without a suffix. Notes and reports may lie beside the data.
    data = [path for path in found if format_by_name(path) or not Path(path).suffix]
    if not data:
        raise ClfError(f"The folder {folder!r} holds no Parquet, CSV, TSV, NDJSON or Arrow file.")
    return sorted(data)


def require_not_an_input(output: str, paths: Sequence[str], files: Sequence[File]) -> None:
    target = writable_target(output)
    for file in files if os.path.exists(target) else ():
        try:
            read = os.fstat(sys.stdin.fileno()) if file.name == "-" else os.stat(file.name)
        except OSError:
            continue
        if os.path.samestat(read, target.stat()):
            raise ClfError(f"--output {output!r} is one of the inputs. Choose another name.")
    for path in paths if format_by_name(output) else ():
        if os.path.isdir(path) and target.is_relative_to(os.path.realpath(path)):
            raise ClfError(
                f"--output {output!r} is inside the input folder {path!r}, where the next run"
                " would read it as data. Choose a place outside it."
            )
