"""Prediction logs as they lie on disk."""

from datetime import date, timedelta

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import polars_clfeval as ce
from tests.strategies import assert_same_frames

DAY = date(2026, 3, 10)


@pytest.fixture(scope="module")
def log():
    return ce.datasets.fraud_log(6000).with_columns(day=pl.col("ts").dt.date())


def by_country(source, **options):
    result = ce.clf(source).metrics("y", "pred", y_score="score", by="country", **options)
    return result.lazy().collect()


@pytest.fixture
def hive(log, tmp_path):
    """A folder per day. The last day's file is broken, so a query that reads it fails."""
    log.write_parquet(tmp_path, partition_by="day")
    [last] = (tmp_path / f"day={log['day'].max()}").iterdir()
    last.write_bytes(b"not Parquet")
    scan = pl.scan_parquet(tmp_path)
    with pytest.raises(pl.exceptions.PolarsError):
        by_country(scan)
    return scan


def test_a_filter_before_the_verb_prunes_partitions(hive, log):
    assert_same_frames(by_country(hive.filter(day=DAY)), by_country(log.filter(day=DAY)))


@pytest.mark.parametrize(
    ("verb", "options"),
    [("metrics", {}), ("tally", {}), ("tally", {"y_score": "score", "decimals": 2})],
)
@pytest.mark.parametrize("weight", [None, "amount"])
def test_so_does_a_filter_on_by_after_it(hive, log, verb, options, weight):
    def one_day(source):
        result = getattr(source.clf, verb)("y", "pred", by="day", sample_weight=weight, **options)
        return result.filter(day=DAY)

    assert_same_frames(one_day(hive).collect(), one_day(log))


def test_thousands_of_small_files(log, tmp_path):
    for index, part in enumerate(log.select("y", "pred", "score", "country").iter_slices(3)):
        part.write_parquet(tmp_path / f"{index}.parquet")
    scan = pl.scan_parquet(tmp_path)
    assert_same_frames(by_country(scan), by_country(log))
    tally = scan.clf.tally("y", "pred", y_score="score", by="country")
    assert_same_frames(by_country(tally, count="count"), by_country(log))


def test_files_without_rows(log, tmp_path):
    for name, part in {"a": log.clear(), "b": log, "c": log.clear()}.items():
        part.write_parquet(tmp_path / f"{name}.parquet")
    assert_same_frames(by_country(pl.scan_parquet(tmp_path)), by_country(log))

    nothing = pl.scan_parquet(tmp_path / "a.parquet").clf.tally("y", "pred").collect()
    assert nothing.schema == log.clf.tally("y", "pred").schema
    result = nothing.clf.metrics("y", "pred", count="count")
    assert result.select("n", "recall").row(0) == (0, None)


def test_a_file_of_no_bytes_in_a_folder_is_passed_over(log, tmp_path):
    log.write_parquet(tmp_path / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "empty.parquet").touch()
    assert_same_frames(by_country(pl.scan_parquet(tmp_path)), by_country(log))


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Null])
@pytest.mark.parametrize("name", ["0", "2"], ids=["first", "last"])
def test_a_column_that_is_all_null_in_one_file(log, tmp_path, dtype, name):
    pending = log[:100].with_columns(y=pl.lit(None, dtype))
    pending.write_parquet(tmp_path / f"{name}.parquet")
    log.write_parquet(tmp_path / "1.parquet")
    expected = by_country(pl.concat([log, pending], how="vertical_relaxed"))
    assert expected["n_missing"].sum() == log["y"].null_count() + 100
    assert_same_frames(by_country(pl.scan_parquet(tmp_path, schema=log.schema)), expected)

    tallies = [
        pl.scan_parquet(path).clf.tally("y", "pred", y_score="score", by="country")
        for path in sorted(tmp_path.iterdir())
    ]
    merged = pl.concat(tallies, how="vertical_relaxed")
    assert_same_frames(by_country(merged, count="count"), expected)


@pytest.mark.parametrize("scan", [pl.scan_parquet, ds.dataset])
def test_each_file_has_its_own_dictionary_of_labels(tmp_path, scan):
    files = [
        {"y": ["cat", "dog", "dog"], "pred": ["dog", "dog", "cat"]},
        {"y": ["fox", "dog", None], "pred": ["fox", "cat", "cat"]},
    ]
    for index, columns in enumerate(files):
        encoded = {name: pa.array(labels).dictionary_encode() for name, labels in columns.items()}
        pq.write_table(pa.table(encoded), tmp_path / f"{index}.parquet")
    expected = [("cat", "dog", 1), ("dog", "cat", 2), ("dog", "dog", 1), ("fox", "fox", 1)]
    clf = ce.clf(scan(tmp_path))
    assert clf.confusion("y", "pred").collect().rows() == expected
    tally = clf.tally("y", "pred").collect()
    assert tally.clf.confusion("y", "pred", count="count").rows() == expected


def test_labels_that_arrive_later_are_joined_lazily(log, tmp_path):
    numbered = log.with_row_index("id")
    numbered.drop("y").write_parquet(tmp_path / "predictions.parquet")
    numbered.select("id", "y").drop_nulls().reverse().write_parquet(tmp_path / "labels.parquet")
    joined = pl.scan_parquet(tmp_path / "predictions.parquet").join(
        pl.scan_parquet(tmp_path / "labels.parquet"), on="id", how="left"
    )
    assert_same_frames(by_country(joined), by_country(log))


def test_daily_and_rolling_windows_from_daily_tallies(log):
    tally = log.lazy().clf.tally("y", y_score="score", by="day").collect()
    daily = tally.clf.metrics("y", y_score="score", by="day", count="count")
    assert_same_frames(daily, log.clf.metrics("y", y_score="score", by="day"))

    weekly = tally.group_by_dynamic("day", every="1d", period="7d").agg(
        ce.roc_auc("y", "score", count="count")
    )
    assert weekly.height >= 28
    for start, auc in weekly.rows():
        week = log.filter(pl.col("day").is_between(start, start + timedelta(6)))
        assert auc == pytest.approx(week.select(ce.roc_auc("y", "score")).item())
