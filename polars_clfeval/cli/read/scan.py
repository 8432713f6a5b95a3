"""Files of one format become a LazyFrame with the wanted columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from polars_clfeval.cli.read.delimited import open_delimited
from polars_clfeval.cli.read.files import MAY_BE_DAMAGED, File
from polars_clfeval.cli.read.json_text import read_json
from polars_clfeval.cli.read.times import as_time
from polars_clfeval.cli.read.values import TextColumn, typed_columns
from polars_clfeval.cli.read.wanted import Use, Wanted
from polars_clfeval.cli.terminal import first_paragraph
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.columns import column, kind_of

_TITLES = {"parquet": "Parquet", "arrow": "Arrow", "ndjson": "NDJSON", "json": "JSON"}


def scan(files: Sequence[File], wanted: Wanted) -> pl.LazyFrame:
    formats = {wanted.input_format or file.format: file for file in files}
    if len(formats) > 1:
        found = " and ".join(f"{file.title} ({name})" for name, file in formats.items())
        raise ClfError(f"The input mixes formats: {found}. Pass a pattern, as in 'logs/**/*.csv'.")
    [kind] = formats
    if kind in ("csv", "tsv"):
        separator = wanted.separator or ("\t" if wanted.input_format == "tsv" else None)
        return _read_delimited(files, wanted, separator).lazy()
    if kind == "parquet" and all(file.content is None for file in files):
        frame = _scan_parquet(files, wanted)
    else:
        frame = _scan_each(files, wanted, kind)
    return with_columns_of(frame, wanted, files[0].title)


def with_columns_of(frame: pl.LazyFrame, wanted: Wanted, title: str) -> pl.LazyFrame:
    """The frame, if it has every wanted column, with text read as times where they are wanted."""
    schema = frame.collect_schema()
    wanted.require_columns(schema, title)
    times = [n for n, use in wanted.columns.items() if use.role == "time"]
    return frame.with_columns(as_time(name, schema[name], wanted) for name in times)


@contextmanager
def naming_damage(files: Sequence[File], wanted: Wanted) -> Iterator[None]:
    """Polars does not say which file it failed on, so after a failure each is read alone."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        first: dict[str, tuple[pl.DataType, File]] = {}
        for file in files:
            if (kind := wanted.input_format or file.format) not in ("parquet", "arrow"):
                continue
            with _reading(file, kind):
                frame = _open(file, kind, wanted)
                stored = frame.collect_schema()
                used = [name for name in stored if name in wanted.columns]
                frame.select(column(name).hash().max() for name in used).collect()
            wanted.require_columns([*stored, *file.partition], file.title)
            for name in used if kind == "parquet" else ():
                dtype, other = first.setdefault(name, (stored[name], file))
                if stored[name] != dtype and "mismatch" in str(error) and name in str(error):
                    raise _two_types(name, {other.title: dtype, file.title: stored[name]}) from None
        raise


@contextmanager
def _reading(file: File, kind: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ClfError(
            f"Cannot read {file.title} as {_TITLES[kind]}: {first_paragraph(error)}."
            f" {MAY_BE_DAMAGED}; for another format pass --input-format."
        ) from None


def _open(file: File, kind: str, wanted: Wanted) -> pl.LazyFrame:
    if kind == "parquet":
        return pl.scan_parquet(file.source, glob=False, hive_partitioning=False)
    if kind == "arrow" and file.start.startswith(b"ARROW1"):
        return pl.scan_ipc(file.source, glob=False, hive_partitioning=False)
    if kind == "arrow":
        with file.open() as stream:
            return pl.read_ipc_stream(stream.read()).lazy()
    return read_json(file, wanted, lines=kind == "ndjson").lazy()


def _partitions(files: Sequence[File], wanted: Wanted) -> pl.DataFrame:
    """A row per file, with the values of its `key=value` folders."""
    keys = dict.fromkeys(key for file in files for key in file.partition)
    values = {}
    for key in keys:
        raw = pl.Series([file.partition.get(key) for file in files], dtype=pl.String)
        one = Wanted(columns={key: Use("A partition", "cohort")})
        typed = TextColumn(key, raw, one, lambda *_: "in a folder's name").as_cohort()
        # Polars reads the folders' names again, and knows none of the other spellings of null.
        if key in wanted.as_text or typed.null_count() > raw.null_count():
            typed = raw
        elif ((days := raw.str.to_date("%F", strict=False)).cast(pl.String)).equals(raw):
            typed = days
        values[key] = typed
    return pl.DataFrame(values)


def _scan_parquet(files: Sequence[File], wanted: Wanted) -> pl.LazyFrame:
    """One scan, so that a condition on a partition leaves the other files unread."""
    if len({tuple(file.partition) for file in files}) > 1:
        return _scan_each(files, wanted, "parquet")
    keys = _partitions(files, wanted).schema
    stored: dict[str, pl.DataType] = {}
    for file in files:
        with _reading(file, "parquet"):
            found = _open(file, "parquet", wanted).collect_schema()
        stored |= {name: found[name] for name in found if stored.get(name, pl.Null) == pl.Null}
        # A column that is all null in one file takes its type from a later one.
        if not any(stored.get(name) == pl.Null for name in wanted.columns):
            break
    partitioned = any(key in wanted.columns and key not in stored for key in keys)
    sources: Any = [file.source for file in files]
    return pl.scan_parquet(
        sources,
        glob=False,
        schema={n: dtype for n, dtype in stored.items() if not (partitioned and n in keys)},
        hive_partitioning=partitioned,
        hive_schema={key: stored.get(key, keys[key]) for key in keys} if partitioned else None,
        extra_columns="ignore",
        cast_options=pl.ScanCastOptions(
            integer_cast=["upcast", "allow-float"],
            float_cast="upcast",
            categorical_to_string="allow",
        ),
    )


def _scan_each(files: Sequence[File], wanted: Wanted, kind: str) -> pl.LazyFrame:
    partitions, frames = _partitions(files, wanted), []
    for index, file in enumerate(files):
        with _reading(file, kind):
            frame = _open(file, kind, wanted)
            stored = frame.collect_schema()
        keys = [key for key in file.partition if key not in stored]
        wanted.require_columns([*stored, *keys], file.title)
        frame = frame.with_columns(pl.lit(partitions[key].slice(index, 1)).first() for key in keys)
        frames.append(frame.select(column(name) for name in wanted.columns))
    _require_one_kind([frame.collect_schema() for frame in frames], files)
    return pl.concat(frames, how="vertical_relaxed")


def _require_one_kind(schemas: Sequence[Mapping[str, pl.DataType]], files: Sequence[File]) -> None:
    """Concatenation would turn numbers into text, and a binary problem into a multiclass one."""
    for name in schemas[0]:
        by_kind = {
            kind_of(schema[name]) == "text": (file.title, schema[name])
            for schema, file in zip(schemas, files, strict=True)
            if schema[name] != pl.Null
        }
        if len(by_kind) > 1:
            raise _two_types(name, dict(by_kind.values()))


def _two_types(name: str, by_title: Mapping[str, pl.DataType]) -> ClfError:
    found = " and ".join(f"{dtype} in {title}" for title, dtype in by_title.items())
    return ClfError(f"The column {name!r} is {found}. Give it one type.")


def _read_delimited(files: Sequence[File], wanted: Wanted, separator: str | None) -> pl.DataFrame:
    tables = [open_delimited(file, wanted, separator) for file in files]
    frames = []
    for table in tables:
        keys = {key: value for key, value in table.file.partition.items() if key in wanted.columns}
        frame = table.read()
        for key in keys.keys() - frame.columns:
            frame = frame.with_columns(pl.lit(keys[key], pl.String).alias(key))
        frames.append(frame)

    def locate(name: str, value: str) -> str:
        for table in tables:
            if line := table.line_of(name, value):
                return f"on line {line:,} of {table.file.title}"
        return "in a folder's name"

    dot_may_group = any(table.separator == ";" for table in tables)
    raw = pl.concat(frames, how="diagonal_relaxed")
    return typed_columns(raw, wanted, locate, dot_may_group=dot_may_group)
