"""Tables of every kind go in, results go out to Arrow, and type checkers follow."""

import gc
import re
import subprocess
import sys
import weakref
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import polars_clfeval as ce
from tests.strategies import assert_same_frames

LOG = ce.datasets.fraud_log(400)
TABLE = LOG.to_arrow()


def main_job(clf):
    return clf.metrics("y", "pred", y_score="score", by="age_band")


class OnlyAStream:
    def __arrow_c_stream__(self, requested_schema=None):
        return TABLE.__arrow_c_stream__(requested_schema)


IN_MEMORY = {
    "table": lambda: TABLE,
    "chunked table": lambda: pa.Table.from_batches(TABLE.to_batches(7)),
    "record batch": lambda: TABLE.combine_chunks().to_batches()[0],
    "reader": lambda: TABLE.to_reader(50),
    "stream": OnlyAStream,
    "pandas": LOG.to_pandas,
    "pandas on Arrow": lambda: LOG.to_pandas(use_pyarrow_extension_array=True),
    "pandas with nullable dtypes": lambda: LOG.to_pandas().convert_dtypes(),
    "pandas with NaN": lambda: LOG.cast({"y": pl.Int8}).to_pandas().set_index("ts"),
}


@pytest.mark.parametrize("make", IN_MEMORY.values(), ids=IN_MEMORY)
def test_data_in_memory_gives_a_dataframe_as_often_as_asked(make):
    clf = ce.clf(make())
    for _ in range(2):
        assert_same_frames(main_job(clf), main_job(LOG.clf))


def test_an_arrow_dataset_gives_a_lazy_frame(tmp_path):
    ds.write_dataset(TABLE, tmp_path, format="parquet", partitioning=["country"])
    dataset = ds.dataset(tmp_path, partitioning=["country"])
    assert_same_frames(main_job(ce.clf(dataset)).collect(), main_job(LOG.clf))
    one = ce.clf(dataset).metrics("y", "pred", by="country").filter(country="DE")
    assert_same_frames(
        one.collect(), LOG.filter(country="DE").clf.metrics("y", "pred", by="country")
    )


def test_dictionary_and_categorical_labels_compare_by_value():
    labels = {"y": ["b", "a", "a"], "p": ["a", "a", "c"]}
    arrow = pa.table(
        {name: pa.array(values).dictionary_encode() for name, values in labels.items()}
    )
    for source in (arrow, pd.DataFrame(labels, dtype="category")):
        assert_same_frames(
            ce.clf(source).metrics("y", "p"), pl.DataFrame(labels).clf.metrics("y", "p")
        )


def test_a_pandas_column_that_is_not_read_may_hold_anything():
    frame = pd.DataFrame({"y": [1, 0], "p": [1, 1], "notes": [1, "one"]})
    assert ce.clf(frame).metrics("y", "p")["precision"].item() == 0.5


def test_an_empty_stream_keeps_its_columns():
    empty = pa.RecordBatchReader.from_batches(TABLE.schema, [])
    assert ce.clf(empty).metrics("y", "pred")["n"].item() == 0


@pytest.mark.parametrize(
    "source",
    ["log.parquet", {"y": [1]}, None, LOG["y"], TABLE["y"], pd.Series([1]), LOG.group_by("y")],
    ids=lambda source: type(source).__module__ + "." + type(source).__name__,
)
def test_what_is_not_a_table_is_refused(source):
    with pytest.raises(ce.ClfError, match="Pass a Polars, pandas"):
        ce.clf(source)


def test_results_export_to_arrow():
    log = LOG.with_columns(wide=pl.col("y").cast(pl.Int128))
    for result in (
        log.clf.metrics("y", "pred", by="age_band", metrics=["tp", "kappa_band"]),
        log.clf.confusion("wide", "wide"),
        log.clf.per_class("wide", "pred"),
        log.clf.sweep("y", pl.col("user_id").cast(pl.Int128)),
        log.clf.roc_curve("y", "score"),
        log.clf.calibration("y", "score", strategy="quantile"),
    ):
        assert pa.table(result).to_pylist() == result.to_arrow().to_pylist() == result.to_dicts()


def test_the_namespace_sees_later_changes_and_keeps_no_frame_alive():
    frame = pl.DataFrame({"y": [1], "p": [1]})
    assert frame.clf.metrics("y", "p")["n"].item() == 1
    frame.extend(frame.clone())
    gc.disable()
    try:
        assert frame.clf.metrics("y", "p")["n"].item() == 2
        alive = weakref.ref(frame)
        del frame
        assert alive() is None
    finally:
        gc.enable()


TYPED_USE = """
from typing import assert_type

import polars as pl
import polars_clfeval as ce
from polars_clfeval.inputs.sources import ArrowDataset, ArrowStream


def use(frame: pl.DataFrame, stream: ArrowStream, dataset: ArrowDataset) -> None:
    assert_type(ce.clf(frame).metrics("y", "p", metrics=[ce.f1, ce.fbeta(2), "mcc"]), pl.DataFrame)
    assert_type(ce.clf(frame.lazy()).roc_curve("y", "s", by=["g", pl.col("h")]), pl.LazyFrame)
    assert_type(ce.clf(frame.lazy()).confusion_matrix("y", "p"), pl.DataFrame)
    assert_type(ce.clf(stream).per_class("y", y_score={"a": "s", "b": "t"}), pl.DataFrame)
    assert_type(ce.clf(dataset).sweep("y", "s"), pl.LazyFrame)
    assert_type(ce.recall("y", "p"), pl.Expr)
    assert_type(ce.recall_at(fpr=0.1)("y", "s"), pl.Expr)
    ce.clf(frame).metrics("y", "p", average="mean")  # wrong
    ce.clf(frame).metrics("y", "p").collect()  # wrong
    ce.clf("log.parquet")  # wrong
    ce.fbeta("2")  # wrong
"""


def test_a_type_checker_knows_which_frame_comes_back(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "use.py").write_text(TYPED_USE)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    flagged = {int(line) for line in re.findall(r"use\.py:(\d+): error", checked.stdout)}
    wrong = {n for n, line in enumerate(TYPED_USE.splitlines(), 1) if line.endswith("# wrong")}
    assert flagged == wrong, checked.stdout + checked.stderr
