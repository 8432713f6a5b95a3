"""What the command writes is whole, and text in it stays text."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_clfeval.cli.write import table
from tests.test_cli import LOG, clfeval, in_folder, refusal  # noqa: F401

METRICS = "metrics log.parquet --true y --pred pred --by age_band"
SWEEP = ["sweep", "log.parquet", "--true", "y", "--score", "score"]
COMMAND = [sys.executable, "-m", "polars_clfeval"]
ODD = ["\x1b[2Jx", "\x9b2J", "a\u202eb", "=1+1", "@x", "+x", "-x", " =1", "a|b\nc", "<b>", "-1"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits and terminals")


def odd_output(output_format):
    pl.DataFrame({"=\x1b[1m": ODD, "y": 1}).write_parquet("odd.parquet")
    flags = f"--true y --pred y --by '=\x1b[1m' --require 'n > 1' --format {output_format}"
    return clfeval(f"metrics odd.parquet {flags}")


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("r.parquet", pl.read_parquet),
        ("r.arrow", pl.read_ipc),
        ("r.csv", pl.read_csv),
        ("r.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("r.json", pl.read_json),
        ("r.jsonl", pl.read_ndjson),
    ],
)
def test_the_name_of_the_output_gives_its_format(name, read):
    run = clfeval(f"{METRICS} --output {name}")
    assert (run.exit_code, run.output) == (0, "")
    assert_frame_equal(read(name), LOG.clf.metrics("y", "pred", by="age_band"), check_exact=True)


@pytest.mark.parametrize("output_format", ["table", "markdown", "csv", "json", "ndjson"])
def test_no_escape_reaches_the_terminal(output_format):
    run = odd_output(output_format)
    assert "Failed" in run.stderr
    assert not set(run.stdout + run.stderr) & set("\x1b\x9b\u202e")


def test_json_keeps_text_exactly():
    assert [row["=\x1b[1m"] for row in json.loads(odd_output("json").stdout)] == sorted(ODD)


def test_csv_holds_no_formula():
    cells = [row[0] for row in csv.reader(io.StringIO(odd_output("csv").stdout))]
    assert [cell for cell in cells if cell.strip()[0] in "=+-@"] == ["-1"]
    assert "'=1+1" in cells


def test_markdown_keeps_its_rows_and_holds_no_markup():
    lines = odd_output("markdown").stdout.splitlines()
    assert len(lines) == len(ODD) + 2
    assert len({line.replace(r"\|", "").count("|") for line in lines}) == 1
    assert any(r"\<b\>" in line for line in lines)


def test_infinity_is_not_written_as_undefined():
    run = clfeval("sweep - --true y --score s --format json", "y,s\n1,inf\n0,-inf\n")
    rows = json.loads(run.stdout, parse_constant=pytest.fail)
    assert [row["threshold"] for row in rows] == [float("inf"), float("-inf")]


def test_lists_and_no_rows_can_be_written():
    line = "slices log.parquet --true y --pred pred --over channel --format csv"
    assert '"[""channel""]"' in clfeval(line).stdout
    assert json.loads(clfeval(f"{METRICS} --where 'amount < 0' --format json").stdout) == []
    assert clfeval(f"{METRICS} --where 'amount < 0' --format csv").stdout.startswith("age_band,n,")


def test_a_table_lines_up_and_rounds_only_metrics():
    result = pl.DataFrame({"g": ["日本", None, "null"], "t": 0.123456, "p": [1 / 3, 1e-9, None]})
    assert table.text_table(result, ["g", "t"], None).splitlines() == [
        "g              t         p",
        "------  --------  --------",
        "日本    0.123456    0.3333",
        "null    0.123456  1.00e-09",
        '"null"  0.123456      null',
    ]


def test_a_narrow_terminal_hides_no_column():
    result = LOG.clf.metrics("y", "pred", by="country")
    text = table.text_table(result, ["country"], 50)
    assert max(map(len, text.splitlines())) <= 50
    headers = [block.splitlines()[0].split() for block in text.split("\n\n")]
    assert {names[0] for names in headers} == {"country"}
    assert [name for names in headers for name in names[1:]] == result.columns[1:]


def test_too_long_a_table_is_refused(monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 100)
    assert "--format csv" in refusal(" ".join(SWEEP))


@posix
def test_an_input_is_never_overwritten():
    before = Path("log.parquet").read_bytes()
    os.symlink("log.parquet", "link.parquet")
    os.link("log.parquet", "hard.parquet")
    for name in ("./log.parquet", "link.parquet", "hard.parquet"):
        assert "one of the inputs" in refusal(f"{METRICS} --output {name}")
    with open("log.parquet", "rb") as file:
        line = [*COMMAND, "sweep", "-", *SWEEP[2:], "-o", "log.parquet"]
        assert subprocess.run(line, stdin=file, capture_output=True).returncode == 2
    assert Path("log.parquet").read_bytes() == before
    Path("logs").mkdir()
    Path("log.parquet").rename("logs/log.parquet")
    assert "inside the input folder" in refusal("metrics logs --true y --pred y -o logs/r.parquet")


def failed_write(preamble, name):
    """Runs a sweep into an existing file, which must be left as it was, with nothing beside it."""
    Path(name).write_text("before")
    code = f"from polars_clfeval.cli import main\n{preamble}\nmain()"
    line = [sys.executable, "-B", "-c", code, *SWEEP, "--output", name]
    run = subprocess.run(line, capture_output=True, text=True)
    assert Path(name).read_text() == "before"
    assert sorted(os.listdir()) == ["log.parquet", name]
    assert "Traceback" not in run.stderr
    return run


@posix
@pytest.mark.parametrize("name", ["r.csv", "r.parquet"])
def test_running_out_of_room_leaves_the_old_file(name):
    run = failed_write("import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (9000, 9000))", name)
    assert run.returncode == 2
    assert f"Cannot write '{name}'" in run.stderr


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_write_leaves_the_old_file(stop):
    preamble = (
        "import os, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"os.fsync = lambda file: signal.raise_signal({int(stop)})"
    )
    assert failed_write(preamble, "r.csv").returncode == 128 + stop


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        run = subprocess.run([*COMMAND, *SWEEP], stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.returncode == 2
    assert run.stderr == "Error: Cannot write to standard output: No space left on device.\n"


@posix
@pytest.mark.parametrize(("condition", "code"), [("tp >= 0", 0), ("tp < 0", 1)])
def test_the_gate_decides_even_if_the_reader_leaves(condition, code):
    reading, writing = os.pipe()
    os.close(reading)
    line = [*COMMAND, *SWEEP, "--require", condition]
    run = subprocess.run(line, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert run.returncode == code
    assert "Error" not in run.stderr


@posix
def test_long_work_shows_progress_on_a_terminal():
    ours, theirs = os.openpty()
    line = [*COMMAND, "metrics", "-", "--true", "y", "--pred", "y", "--format", "json"]
    pipe = subprocess.PIPE
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, stderr=theirs) as run:
        os.close(theirs)
        # The command waits for its input, and says so, for as long as we keep it waiting.
        assert b"Evaluating" in os.read(ours, 100)
        printed, _ = run.communicate(b"y\n1\n")
    os.close(ours)
    assert json.loads(printed)[0]["tp"] == 1
