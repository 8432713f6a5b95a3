"""The command in a fresh process, beside the same call in a fresh Python."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars_clfeval as ce
from tests.benchmarks.harness import Job, Run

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


def saved_log(suffix):
    def save(rows):
        path = str(Path(_scratch.name, f"log.{suffix}"))
        getattr(ce.datasets.fraud_log(rows), f"write_{suffix}")(path)
        return path

    return save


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
