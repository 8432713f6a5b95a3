"""The command in a fresh process: beside the same call in Python, and on untidy or large shapes."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import polars_clfeval as ce
from tests.benchmarks.harness import Job, Run
from tests.benchmarks.synthetic import class_log

FLAGS = ["--true", "y", "--pred", "pred", "--score", "score", "--by", "country", "--format", "json"]
SAME_CALL = """
import sys, polars as pl, polars_clfeval
rows = pl.scan_{}(sys.argv[1])
print(rows.clf.metrics("y", "pred", y_score="score", by="country").collect().write_json())
"""
_scratch = tempfile.TemporaryDirectory()


def python(*arguments):
    """With bytecode kept, as after an installation: compiling Polars would swamp the rest."""
    environment = {name: v for name, v in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment["PYTHONPYCACHEPREFIX"] = str(Path(_scratch.name, "bytecode"))
    line = [sys.executable, *arguments]
    return subprocess.run(line, env=environment, capture_output=True, check=True).stdout


def warmed(*arguments):
    """A run of Python with these arguments and the file, after one that is not timed."""

    def prepare(path):
        python(*arguments, path)
        return path

    def answer(printed):
        return [[row["recall"], row["roc_auc"]] for row in json.loads(printed)]

    return Run(lambda path: python(*arguments, path), answer, prepare)


def saved_log(suffix, build=ce.datasets.fraud_log):
    def save(rows):
        path = str(Path(_scratch.name, f"log.{suffix}"))
        getattr(build(rows), f"write_{suffix}")(path)
        return path

    return save


def with_gaps(rows):
    """Text labels, tied scores, and nulls in both."""
    known = pl.col("user_id") % 20 > 0
    return ce.datasets.fraud_log(rows).with_columns(
        pl.when(known).then(pl.col("y", "pred").replace_strict({True: "fraud", False: "ok"})),
        pl.when(known).then(pl.col("score").round(2)),
    )


def categorical(rows):
    return with_gaps(rows).cast({"y": pl.Categorical, "pred": pl.Categorical})


def wide(rows):
    return with_gaps(rows).with_columns(pl.col("score").alias(f"x{i}") for i in range(500))


def many_classes(rows):
    return class_log(rows, classes=rows // 50).rename({"p": "pred"})


# A shape is its rows, its data, the file's format, and the command.
LABELS, FRAUD = "--true y --pred pred", "--pos-label fraud"
SHAPES = {
    "text labels, nulls, ties and weights": (
        *(1_000_000, with_gaps, "csv"),
        f"metrics {LABELS} {FRAUD} --score score --weight amount",
    ),
    "a segment per minute": (
        *(1_000_000, with_gaps, "csv"),
        f"metrics {LABELS} {FRAUD} --time ts --every 1m --format csv",
    ),
    "500 columns": (50_000, wide, "csv", f"metrics {LABELS} --by country"),
    "text labels": (500_000, with_gaps, "ndjson", f"metrics {LABELS} --by country"),
    "Categorical labels, a segment per user": (
        *(2_000_000, categorical, "parquet"),
        f"metrics {LABELS} {FRAUD} --by user_id --format json",
    ),
    "a row per score": (
        *(1_000_000, ce.datasets.fraud_log, "parquet"),
        "sweep --true y --score score --format json",
    ),
    "a class per 50 rows": (
        *(1_000_000, many_classes, "parquet"),
        f"report {LABELS} --average macro --output -",
    ),
    "every section": (
        *(1_000_000, ce.datasets.fraud_log, "csv"),
        f"report {LABELS} --score score --by country --sensitive age_band --time ts --output -",
    ),
}


def shape_job(shape, rows, build, suffix, line):
    command, *flags = line.split()
    run = Run(lambda path: python("-m", "polars_clfeval", command, path, *flags), lambda _: None)
    name = f"clfeval {command} on {suffix}: {shape}"
    return Job(name, rows, saved_log(suffix, build), ours={"command": run})


def jobs():
    yield Job(
        "clfeval --help, within 0.3 s",
        rows=1,
        data=lambda rows: None,
        ours={"command": Run(lambda _: python("-m", "polars_clfeval", "--help"), lambda _: None)},
        peers={"import polars": Run(lambda _: python("-c", "import polars"), lambda _: None)},
    )
    for suffix, rows in [("parquet", 10_000_000), ("csv", 100_000), ("csv", 2_000_000)]:
        yield Job(
            f"clfeval metrics on {rows:,} rows of {suffix}, within 0.3 s of Python",
            rows=rows,
            data=saved_log(suffix),
            ours={"command": warmed("-m", "polars_clfeval", "metrics", *FLAGS)},
            peers={"Python": warmed("-c", SAME_CALL.format(suffix))},
        )
    for shape, given in SHAPES.items():
        yield shape_job(shape, *given)
