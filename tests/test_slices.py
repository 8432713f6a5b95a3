"""Every slice has the metrics that `metrics` gives for its rows."""

import io
import itertools
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.io.plugins import register_io_source

import polars_clfeval as ce
from tests.strategies import CLASSES, assert_same_frames, logs

NAMING = ["slice", "columns", "values"]
LOG = pl.DataFrame(
    {
        "y": [1, 1, 0, 0, 1, None],
        "p": [1, 0, 0, 1, 1, 1],
        "os": ["ios", "ios", None, "all", "null", "web"],
        "paid": [True, False, True, True, None, True],
    }
)
CALLS = {
    "binary": ("binary", {"y_score": "s"}),
    "scores": (
        "binary",
        {"y_score": "s", "metrics": ["log_loss", "ece", "ks", "selection_rate", "f1_macro"]},
    ),
    "multiclass": ("multiclass", {"y_score": "s", "labels": CLASSES}),
    "multilabel": ("multilabel", {}),
    "intervals": ("binary", {"y_score": "s", "metrics": ["recall", "roc_auc"], "ci": 0.9}),
}


def one_query_per_combination(frame, over, depth, by, **options):
    parts = []
    for size in range(depth + 1):
        for columns in itertools.combinations(over, size):
            part = frame.clf.metrics("y", "p", by=[*by, *columns], **options)
            values = [[row[c] for c in columns] for row in part.iter_rows(named=True)]
            parts.append(
                part.drop(columns).with_columns(
                    columns=pl.Series([columns] * len(part), dtype=pl.List(pl.String)),
                    values=pl.Series(values, dtype=pl.List(pl.String), strict=False),
                )
            )
    whole = pl.concat(parts)
    return whole.sort(by, nulls_last=True, maintain_order=True) if by else whole


@pytest.mark.parametrize("call", CALLS)
@settings(max_examples=8)
@given(data=st.data())
def test_each_slice_is_the_metrics_of_its_rows(call, data):
    kind, options = CALLS[call]
    frame = data.draw(logs(kind, min_rows=3)).with_columns(
        h=(pl.row_index() % 3).cast(pl.String), k=pl.when(pl.row_index() > 1).then(pl.lit("x"))
    )
    weights = data.draw(st.sampled_from([{}, {"count": "c"}, {"sample_weight": "w", "count": "c"}]))
    by, over = data.draw(st.sampled_from([([], ["g", "h", "k"]), (["g"], ["h", "k"])]))
    found = frame.clf.slices("y", "p", over=over, by=by, **options, **weights)
    expected = one_query_per_combination(frame, over, 2, by, **options, **weights)
    assert_same_frames(found.drop("slice"), expected.select(found.drop("slice").columns))


@pytest.mark.parametrize("cluster", [None, "user_id"])
def test_resampled_intervals_are_those_of_the_slice_alone(cluster):
    log = ce.datasets.fraud_log(3000)
    options = {
        "y_score": "score",
        "metrics": ["mcc", "average_precision"],
        "ci": ce.Interval(0.9, method="bootstrap", replicates=400, cluster=cluster),
    }
    found = log.clf.slices("y", "pred", over=["channel", "country"], depth=1, **options)
    alone = log.filter(channel="web").clf.metrics("y", "pred", **options)
    ours = found.filter(slice="channel = web").drop(NAMING)
    assert ours.row(0) == pytest.approx(alone.row(0), abs=0.03)


def test_null_and_all_are_never_confused():
    found = LOG.clf.slices("y", "p", over="os").select(*NAMING, "n", "n_missing")
    assert found.rows() == [
        ("all", [], [], 5, 1),
        ("os = all", ["os"], ["all"], 1, 0),
        ("os = ios", ["os"], ["ios"], 2, 0),
        ("os = null", ["os"], ["null"], 1, 0),
        ("os = web", ["os"], ["web"], 0, 1),
        ("os is null", ["os"], [None], 1, 0),
    ]


def test_depth_and_min_size():
    found = LOG.clf.slices("y", "p", over=["os", "paid"], depth=9, min_size=2)
    assert found["slice"].to_list() == ["all", "os = ios", "paid = true"]
    deep = LOG.clf.slices("y", "p", over=["os", "paid"])["slice"]
    assert "os is null & paid = true" in deep
    assert (
        not LOG.clf.slices("y", "p", over=["os", "paid"], depth=1)["slice"].str.contains("&").any()
    )


def test_expressions_see_the_rows_and_not_their_counts():
    frame = pl.DataFrame({"y": [1, 1, 1, 0], "s": [0.1, 0.1, 0.1, 0.9], "x": [1.0, 2.0, 30.0, 4.0]})
    above_median = pl.col("s") >= pl.col("s").median() + 0.1
    size = pl.col("x").bin_intervals([10], labels=["(-inf, 10]", "big"])
    found = frame.clf.slices("y", above_median, over=size, metrics="fp")
    assert found.select("slice", "n", "fp").rows() == [
        ("all", 4, 1),
        ("x in (-inf, 10]", 3, 1),
        ("x = big", 1, 0),
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (date(2026, 3, 2), "2026-03-02"),
        (datetime(2026, 3, 2, 8), "2026-03-02 08:00:00"),
        (datetime(2026, 3, 2, 8, 0, 0, 5, tzinfo=UTC), "2026-03-02 08:00:00.000005+00:00"),
        (time(8, 30), "08:30:00"),
        (timedelta(hours=2), "2h"),
        (Decimal("1.50"), "1.50"),
        (b"\xff", "ff"),
        (float("nan"), "NaN"),
        ("", ""),
    ],
)
def test_values_are_shown_as_text(value, text):
    frame = pl.DataFrame({"y": [1], "p": [1], "x": [value]})
    assert frame.clf.slices("y", "p", over="x")["values"].to_list() == [[], [text]]


def test_columns_may_have_any_name():
    names = {"os": "slice", "paid": "^n$", "p": "_combination"}
    frame = LOG.rename(names).with_columns(values=1)
    found = frame.clf.slices("y", "_combination", over=["slice", "^n$"], by="values")
    assert found.columns[:4] == ["values_by", *NAMING]
    assert found["tp"].equals(LOG.clf.slices("y", "p", over=cs.by_name("os", "paid"))["tp"])


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("metrics", [None, ["ece", "f1_macro"]])
@pytest.mark.parametrize(
    "then",
    [
        lambda found: found,
        lambda found: found.filter(pl.col("columns").list.len() == 1).select("n"),
        lambda found: found.filter(team="a", slice="all"),
    ],
)
def test_it_is_lazy_and_scans_once(engine, metrics, then):
    log, scans = LOG.with_columns(team=pl.Series(list("aaabbb"))), []

    def read(columns, predicate, *_):
        scans.append(columns)
        yield log.filter(True if predicate is None else predicate).select(columns or log.columns)

    options = {"y_score": "p", "over": ["os", "paid"], "by": "team", "metrics": metrics}
    plan = then(register_io_source(read, schema=log.schema).clf.slices("y", "p", **options))
    assert not scans
    assert_same_frames(plan.collect(engine=engine), then(log.clf.slices("y", "p", **options)))
    assert len(scans) == 1


def test_a_filter_on_segments_reaches_the_scan():
    frame = LOG.with_columns(y=pl.when(pl.col("os") == "web").then(7).otherwise("y"))
    plan = frame.lazy().clf.slices("y", "p", over="paid", by="os")
    assert plan.filter(os="ios").collect()["n"].to_list() == [2, 1, 1]


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_the_plan_is_native(engine):
    plan = LOG.lazy().clf.slices("y", "p", over=["os", "paid"])
    copy = pl.LazyFrame.deserialize(io.BytesIO(plan.serialize()))
    assert copy.collect(engine=engine).equals(LOG.clf.slices("y", "p", over=["os", "paid"]))


@pytest.mark.parametrize("options", [{}, {"average": "macro"}, {"count": pl.lit(0)}])
def test_no_rows_give_the_whole_alone(options):
    frame = LOG if "count" in options else LOG.clear()
    found = frame.clf.slices("y", "p", over="os", **options)
    assert found.drop(NAMING).equals(frame.clf.metrics("y", "p", **options))
    assert found.schema == LOG.clf.slices("y", "p", over="os", **options).schema


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"over": []}, "over gives no column"),
        ({"over": "so"}, "no column 'so'"),
        ({"over": "os", "by": "os"}, "both by and over"),
        ({"over": "os", "depth": 0}, "depth must be"),
        ({"over": "os", "min_size": -1}, "min_size must be"),
        ({"over": pl.struct("os")}, "one plain value"),
        ({"over": [pl.col("os").alias(str(i)) for i in range(40)], "depth": 3}, "10,701 comb"),
        ({"over": "os", "metrics": ce.f1.alias("slice")}, "named 'slice'"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(options, words):
    with pytest.raises(ce.ClfError, match=words):
        LOG.lazy().clf.slices("y", "p", **options)


def test_labels_are_checked_across_slices():
    frame = pl.DataFrame({"y": [-1, 1, 0, 1], "p": [-1, 1, 0, 1], "g": list("aabb")})
    with pytest.raises(ce.ClfError, match=r"y_true column 'y'.*binary labels"):
        frame.clf.slices("y", "p", over="g", min_size=10)
