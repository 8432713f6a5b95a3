"""Whatever a file holds, a command gives the right answer or one clear error."""

import json
import os
import shlex
import signal
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest

from tests.test_cli import clfeval, refusal, result_of
from tests.test_robustness import DEGENERATE, FRAME, OTHER, numbers

COMMANDS = [
    "metrics --pred {p} --score {s}",
    "confusion --pred {p}",
    "per-class --pred {p}",
    "sweep --score {s}",
    "threshold --score {s} --maximize f1",
    "calibration --score {s}",
    "compare --pred {p},{t} --metrics recall",
    "contrast --pred {p} --across {h} --metrics recall",
    "fairness --pred {p} --sensitive {h} --metrics recall",
    "fairness-gaps --pred {p} --sensitive {h}",
    "slices --pred {p} --over {h} --min-size 0",
    "weak-slices --pred {p} --over {h} --min-size 1",
    "tally --pred {p}",
]
every_command = pytest.mark.parametrize("command", COMMANDS, ids=lambda line: line.split()[0])
PLAIN = "metrics --true y --pred p --metrics recall"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(frame, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    getattr(frame, f"write_{Path(path).suffix[1:]}")(path)
    return path


def answer(command, frame, suffix, names=None):
    names = {name: name for name in frame.columns} | (names or {})
    line = f"{command} --true {{y}} --by {{g}} {saved(frame.rename(names), f'log.{suffix}')}"
    result = result_of(line.format(**{role: shlex.quote(name) for role, name in names.items()}))
    return numbers(result.drop("model", "slice", "unmeasured", strict=False)).rows()


@every_command
@pytest.mark.parametrize("shape", ["empty", "one row", "all null", "positives only"])
def test_degenerate_text_gives_what_parquet_does(command, shape):
    expected = answer(command, DEGENERATE[shape], "parquet")
    assert answer(command, DEGENERATE[shape], "csv") == expected
    assert answer(command, DEGENERATE[shape], "ndjson") == expected


@every_command
def test_names_like_ours_or_like_patterns_change_nothing(command):
    names = {"y": "0", "p": "*", "s": "tp", "t": "^t$", "g": "n", "h": "^.*$"}
    assert answer(command, FRAME, "csv", names) == answer(command, FRAME, "csv")


KEYS = {name: convert for name, convert in OTHER.items() if name != "Object"} | {
    "bytes in a list": lambda c: OTHER["List"](c).cast(pl.List(pl.String)).cast(pl.List(pl.Binary)),
    "bytes in a struct": lambda c: OTHER["Struct"](OTHER["Binary"](c)),
    "a far year": lambda c: (c * 9_000_000).cast(pl.Date),
    "nanoseconds": lambda c: c.cast(pl.Datetime("ns")),
}


@pytest.mark.parametrize("dtype", KEYS)
def test_segments_of_any_dtype_stay_apart_in_every_format(dtype):
    line = f"{PLAIN} --by g {saved(FRAME.with_columns(KEYS[dtype](FRAME['g'])), 'log.parquet')}"
    first, second = json.loads(clfeval(f"{line} --format json").stdout)
    assert first["g"] != second["g"]
    assert pl.read_csv(clfeval(f"{line} --format csv").stdout_bytes)["g"].n_unique() == 2
    rows = clfeval(f"{line} --format markdown").stdout.splitlines()[2:]
    assert len({row.split("|")[1] for row in rows}) == 2


def test_the_reference_may_be_the_missing_group_or_the_word_null():
    frame = pl.DataFrame({"y": True, "p": [True, False, True], "g": [None, "null", "null"], "h": 1})
    line = f"contrast {saved(frame, 'log.parquet')} --true y --pred p --metrics recall --across"
    for flags, recall in [
        ("g --reference null", 1),
        ("g --reference \"'null'\"", 0.5),
        ("h,g --reference 1,null", 1),
    ]:
        assert set(result_of(f"{line} {flags}")["reference"]) == {recall}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_time_in_the_wrong_unit_is_refused_and_then_read(suffix):
    path = saved(FRAME.with_columns(t=1_772_366_400_000), f"log.{suffix}")
    line = f"{PLAIN} {path} --time t --time-format"
    assert "milliseconds" in refusal(f"{line} %s")
    assert result_of(f"{line} ms")["t"].to_list() == [datetime(2026, 3, 1)]


def test_a_year_of_two_digits_is_not_the_first_century():
    line, text = f"{PLAIN} - --time t --time-format", "y,p,t\n1,1,01/03/26\n"
    assert "'01/03/26' on line 2" in refusal(f"{line} %d/%m/%Y", text)
    assert result_of(f"{line} %d/%m/%y", text)["t"].to_list() == [datetime(2026, 3, 1)]


def test_a_parquet_file_with_other_columns_is_named():
    saved(FRAME.cast({"y": pl.Int8}), "logs/a.parquet")
    saved(FRAME, "logs/b.parquet")
    assert "b.parquet'. Give it one type" in refusal(f"{PLAIN} logs")
    saved(FRAME.drop("y"), "logs/b.parquet")
    assert "b.parquet' has no column 'y'" in refusal(f"{PLAIN} logs")


@pytest.mark.parametrize(("day", "value"), [("2026-03-01", date(2026, 3, 1)), ("2026-13-45", None)])
def test_a_partition_is_a_date_only_if_it_is_one(day, value):
    saved(FRAME, f"logs/day={day}/a.parquet")
    assert result_of(f"{PLAIN} logs --by day")["day"].to_list() == [value or day]


def test_near_twins_in_json_are_mentioned():
    path = saved(FRAME.head(2).with_columns(g=pl.Series(["US", "us"])), "log.ndjson")
    assert "count apart" in clfeval(f"{PLAIN} {path} --by g").stderr


def test_a_row_is_empty_only_if_every_field_is():
    text = "a,y,b,p,c\n,1,,1,\n,,,,\nx,,,,\n,,x,,\n"
    assert result_of(f"{PLAIN} -", text).select("n", "n_missing").row(0) == (1, 2)


@pytest.mark.parametrize("command", ["metrics", "report"])
def test_an_output_with_no_folder_is_refused_before_the_input_is_read(command):
    line = f"{command} - --true y --pred p --output absent/result.txt"
    assert "Choose a folder that exists" in refusal(line, "")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_does_not_wait_for_polars():
    """The stand-in for a long step fails the run if Python ever gets to handle the signal."""
    code = (
        "import os, signal, polars as pl\n"
        "from polars_clfeval.cli import main\n"
        "signal.signal(signal.SIGINT, lambda *_: os._exit(9))\n"
        "pl.LazyFrame.collect = lambda *_, **__: signal.raise_signal(signal.SIGINT)\n"
        "main()"
    )
    line = [sys.executable, "-c", code, *PLAIN.split(), saved(FRAME, "log.parquet")]
    assert subprocess.run(line).returncode == -signal.SIGINT
