"""Formats, folders and paths."""

import gzip
import io
import json
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.test_cli import LOG, in_folder, refusal, result_of  # noqa: F401

FLAGS = "--true y --pred pred --score score --by age_band --time ts --every 1w"
WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda frame, file: frame.write_csv(file, separator="\t"),
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "arrow": pl.DataFrame.write_ipc,
    "arrows": pl.DataFrame.write_ipc_stream,
}


def expected(log=LOG):
    by = ["age_band", pl.col("ts").dt.truncate("1w")]
    return log.clf.metrics("y", "pred", y_score="score", by=by)


def save(frame, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        WRITERS[path.rpartition(".")[2]](frame, file)


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_from_a_file_and_from_standard_input(suffix):
    save(LOG, f"rows[1].{suffix}")
    save(LOG.head(5), f"rows1.{suffix}")
    assert_frame_equal(result_of(f"metrics 'rows[1].{suffix}' {FLAGS}"), expected())
    piped = Path(f"rows[1].{suffix}").read_bytes()
    assert_frame_equal(result_of(f"metrics - {FLAGS}", piped), expected())


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_compressed_text(suffix):
    WRITERS[suffix](LOG, text := io.BytesIO())
    Path(f"rows.{suffix}.gz").write_bytes(gzip.compress(text.getvalue()))
    assert_frame_equal(result_of(f"metrics rows.{suffix}.gz {FLAGS}"), expected())
    Path(f"cut.{suffix}.gz").write_bytes(gzip.compress(text.getvalue())[:-500])
    assert f"cut.{suffix}.gz" in refusal(f"metrics cut.{suffix}.gz {FLAGS}")


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl", "arrow"])
@pytest.mark.parametrize("path", ["logs", "'logs/**/*'", "logs/day=2026-03-01 'logs/*-02'"])
def test_hive_folders_give_their_keys_as_columns(suffix, path):
    rows = pl.DataFrame({"y": [1, 0], "pred": [1, 1]})
    for day, shop in [("01", "007"), ("02", "NA"), ("02", "__HIVE_DEFAULT_PARTITION__")]:
        save(rows, f"logs/day=2026-03-{day}/shop={shop}/part.{suffix}")
    Path("logs/_SUCCESS").touch()
    save(rows, f"logs/day=2026-03-02/_temporary/part.{suffix}")
    line = f"metrics {path} --true y --pred pred --by shop"
    assert result_of(line).select("shop", "n").rows() == [("007", 2), ("NA", 2), (None, 2)]
    assert result_of(f"{line} --where \"day < '2026-03-02'\"")["shop"].to_list() == ["007"]
    assert result_of(f"{line} --time day --every 1mo")["day"].dt.day().to_list() == [1, 1, 1]


def test_a_condition_on_a_partition_leaves_other_files_unread():
    save(LOG, "logs/part=1/a.parquet")
    Path("logs/part=2").mkdir()
    Path("logs/part=2/a.parquet").write_bytes(b"PAR1 and no more")
    assert_frame_equal(result_of(f"metrics logs {FLAGS} --where 'part = 1'"), expected())


def test_parquet_files_may_differ_in_what_does_not_matter():
    first = LOG.head(10).with_columns(y=None)
    save(first, "logs/a.parquet")
    save(LOG.clear(), "logs/b.parquet")
    save(LOG.select(reversed(LOG.columns)).with_columns(added=1), "logs/c.parquet")
    Path("logs/README.md").write_text("Notes")
    both = pl.concat([first, LOG], how="vertical_relaxed")
    assert_frame_equal(result_of(f"metrics logs {FLAGS}"), expected(both))


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "arrows"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
@pytest.mark.parametrize("name", ["a", "z"])
def test_a_truncated_file_is_named(suffix, kept, name):
    save(LOG, f"logs/m.{suffix}")
    whole = Path(f"logs/m.{suffix}").read_bytes()
    Path(f"logs/{name}.{suffix}").write_bytes(whole[: int(len(whole) * kept)])
    message = refusal(f"metrics logs {FLAGS}")
    assert f"{name}.{suffix}" in message
    assert "cut short" in message


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("absent.parquet", "no file or folder"),
        ("'lo[g].parquet'", "no file or folder"),
        ("'*.csv'", "no file or folder"),
        ("file://log.parquet", "is a URL"),
        ("log.parquet ./log.parquet", "twice"),
        ("log.parquet other.tsv", "mixes formats"),
        ("empty", "holds no Parquet"),
    ],
)
def test_paths_that_are_refused(path, said):
    save(LOG.head(1), "other.tsv")
    Path("empty").mkdir()
    assert said in refusal(f"metrics {path} {FLAGS}")


@pytest.mark.parametrize("name", ["~/log.parquet", "*.parquet", "file:/log.parquet"])
def test_a_path_that_exists_is_taken_as_it_is(name):
    save(LOG.head(100), name)
    assert_frame_equal(result_of(f"metrics '{name}' {FLAGS}"), expected(LOG.head(100)))


def test_json_lines_as_python_writes_them():
    rows = [{"y": 1, "s": 1, "g": "NaN"}] * 500 + [{"y": 0, "s": 0.5, "g": "NaN"}]
    rows += [{"y": 0, "s": float("nan"), "g": "NaN"}, {"y": "n/a", "s": "0.1", "g": "NaN"}]
    text = "\ufeff" + "\r\n".join(map(json.dumps, rows))
    found = result_of("metrics - --true y --score s --by g --metrics roc_auc", text)
    assert found.rows() == [("NaN", 501, 1.0, 2)]
    assert "Line 504 " in refusal("metrics - --true y --score s", text + '\n{"y": 1, "s"')


def test_numbers_are_read_as_times_when_told_how():
    save(pl.DataFrame({"y": [1], "t": [86_400 + 5]}), "epoch.parquet")
    found = result_of("metrics epoch.parquet --true y --pred y --time t --time-format %s")
    assert found["t"].item() == datetime(1970, 1, 2)
    message = refusal("metrics epoch.parquet --true y --pred y --time t --time-format %d.%m.%Y")
    assert message.endswith("since 1970.\n")
