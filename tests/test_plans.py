"""A lazy verb is one native Polars plan, which reads what it needs, once, when collected."""

import io
import re

import polars as pl
import pytest
from polars.io.plugins import register_io_source

import polars_clfeval as ce
from tests.calls import raises_fault
from tests.strategies import assert_same_frames

LOG = (
    ce.datasets.fraud_log(300)
    .select("country", "ts", "amount", "score", "score_b", y=pl.col("y").cast(pl.Int8), p="pred")
    .with_columns(rest=1 - pl.col("score"))
)
CLASS_SCORES = {0: "rest", 1: "score"}
COST = (5 * pl.col("fn") + pl.col("fp")).alias("cost")


def call(name, reads, verb, *columns, **options):
    def build(frame, by="country"):
        return getattr(frame.clf, verb)(*columns, by=by, **options)

    return pytest.param(build, {"country", *reads.split()}, id=name)


def aggregation(name, reads, expression):
    def build(frame, by="country"):
        return (
            frame.select(expression) if by is None else frame.group_by(by).agg(expression).sort(by)
        )

    return pytest.param(build, {"country", *reads.split()}, id=name)


every_call = pytest.mark.parametrize(
    ("build", "reads"),
    [
        call("metrics", "y p score", "metrics", "y", "p", y_score="score"),
        call("weights", "y p amount", "metrics", "y", "p", sample_weight="amount"),
        call("classes", "y p", "metrics", "y", "p", average="macro", metrics=["f1", "mcc", COST]),
        call("losses", "y score", "metrics", "y", y_score="score", metrics=["ece", "brier", "ks"]),
        call("class scores", "y score rest", "metrics", "y", y_score=CLASS_SCORES),
        call(
            "multilabel",
            "y p",
            "metrics",
            pl.concat_list("y").list.drop_nulls(),
            pl.concat_list(pl.col("p").cast(pl.Int8)),
        ),
        call("confusion", "y p", "confusion", "y", "p"),
        call("shares", "y p", "confusion", "y", "p", normalize="true"),
        call("per_class", "y p", "per_class", "y", "p"),
        call("sweep", "y score", "sweep", "y", "score"),
        call("grid", "y score", "sweep", "y", "score", thresholds=[0.1, 0.5]),
        call("roc_curve", "y score", "roc_curve", "y", "score", max_points=9),
        call("pr_curve", "y score rest", "pr_curve", "y", CLASS_SCORES),
        call("best_threshold", "y score", "best_threshold", "y", "score", minimize=COST),
        call("dominance", "y score score_b", "dominance", "y", "score", "score_b"),
        call("calibration", "y score", "calibration", "y", "score"),
        call("quantiles", "y score", "calibration", "y", "score", strategy="quantile"),
        aggregation("recall expression", "y p", ce.recall("y", "p")),
        aggregation("roc_auc expression", "y score", ce.roc_auc("y", "score")),
    ],
)


def watched(frame):
    """A lazy source, and the columns and filter of each scan of it."""
    scans = []

    def scan(columns, predicate, n_rows, batch_size):
        scans.append((set(columns or frame.columns), predicate))
        rows = frame if predicate is None else frame.filter(predicate)
        yield rows.select(columns or frame.columns)

    return register_io_source(scan, schema=frame.schema), scans


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    path = tmp_path_factory.mktemp("plans") / "log.parquet"
    LOG.write_parquet(path)
    return pl.scan_parquet(path)


@every_call
@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_a_plan_reads_only_its_columns_once_and_only_when_collected(build, reads, engine):
    source, scans = watched(LOG)
    plan = build(source)
    schema = plan.collect_schema()
    assert scans == []
    assert plan.collect(engine=engine).schema == schema
    assert scans == [(reads, None)]


@every_call
def test_a_filter_on_a_segment_reaches_the_scan(build, reads):
    source, scans = watched(LOG)
    found = build(source).filter(country="DE").collect()
    [(_, predicate)] = scans
    assert predicate is not None
    assert LOG.filter(predicate).equals(LOG.filter(country="DE"))
    assert_same_frames(found, build(LOG).filter(country="DE"))


@every_call
@pytest.mark.parametrize("by", [None, "country"])
def test_a_plan_holds_no_python_and_survives_serialization(build, reads, by, parquet):
    plan = build(parquet, by)
    assert not re.search("python|opaque|udf", plan.explain(), re.IGNORECASE)
    data = plan.serialize()
    assert b"polars_clfeval" not in data
    assert_same_frames(pl.LazyFrame.deserialize(io.BytesIO(data)).collect(), build(LOG, by))


@every_call
@pytest.mark.parametrize("by", [None, "country"])
def test_checks_survive_a_later_select(build, reads, by, request):
    broken = LOG.lazy().with_columns(y=pl.col("y") / 2)
    plan = build(broken, by)
    names = plan.collect_schema().names()
    # An expression's check is part of its column, and goes when that is dropped.
    is_expression = "expression" in request.node.name
    for later in [names[-1]] if is_expression else [names[0], names[-1], pl.len()]:
        with raises_fault(r"holds 0\.5"):
            plan.select(later).collect()


@pytest.mark.parametrize(
    "later",
    [pl.col("tp") < 0, pl.col("recall") > 2, pl.col("recall").is_null()],
    ids=["tp", "recall", "null"],
)
def test_a_later_filter_on_results_cannot_hide_a_fault(later):
    """A filter such as `recall < 0.8` must not pass a segment whose recall is meaningless."""
    plan = LOG.lazy().with_columns(y=pl.col("y") + 1).clf.metrics("y", "p", by="country")
    with raises_fault("pos_label"):
        plan.filter(later).collect()


def test_a_result_can_be_sunk_to_a_file(parquet, tmp_path):
    parquet.clf.roc_curve("y", "score", by="country").sink_parquet(tmp_path / "curve.parquet")
    expected = LOG.clf.roc_curve("y", "score", by="country")
    assert_same_frames(pl.read_parquet(tmp_path / "curve.parquet"), expected)


def test_all_ranking_metrics_sort_no_more_than_one():
    def sorts(metrics):
        plan = LOG.lazy().clf.metrics("y", y_score="score", metrics=metrics)
        return len(re.findall(r"\.sort", plan.explain()))

    every = ["roc_auc", "average_precision", "break_even", "gini", "ks", "eer", "partial_auc(0.1)"]
    every += ["recall_at(fpr=0.1)", "precision_at(recall=0.5)", "roc_auc_tie_bound"]
    assert 0 < sorts(every) <= sorts("roc_auc")
