"""Laws that every metric in the catalog obeys, so that a new one cannot escape them."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_clfeval as ce
from polars_clfeval.catalog.lookup import example_of
from tests import oracles
from tests.strategies import BINARY_SPELLINGS, CLASSES, assert_same_frames, logs, respelled

AVERAGED = ["f1", "precision", "specificity", "selection_rate", "roc_auc"]
KINDS = {
    "binary": ([example_of(name) for name in oracles.BINARY], {}),
    "multiclass": (
        [example_of(name) for name in [*oracles.MULTICLASS, *AVERAGED]],
        {"labels": CLASSES},
    ),
    "multilabel": (
        [example_of(name) for name in [*oracles.MULTILABEL, *AVERAGED]],
        {"labels": CLASSES},
    ),
}
weights = st.sampled_from([None, "w"])
few = settings(max_examples=max(settings().max_examples // 3, 1))
every_kind = pytest.mark.parametrize("kind", KINDS)


def evaluate(frame, kind, **options):
    metrics, fixed = KINDS[kind]
    return frame.clf.metrics("y", "p", y_score="s", metrics=metrics, **fixed, **options)


@every_kind
@few
@given(data=st.data(), weight=weights)
def test_row_order_and_chunking_change_nothing(kind, data, weight):
    frame = data.draw(logs(kind, min_rows=1))
    pieces = pl.concat(frame.sample(fraction=1, shuffle=True, seed=1).iter_slices(3), rechunk=False)
    options = {"by": "g", "sample_weight": weight}
    assert_same_frames(evaluate(pieces, kind, **options), evaluate(frame, kind, **options))


@every_kind
@few
@given(data=st.data(), weight=weights)
def test_by_equals_filtering_each_segment(kind, data, weight):
    frame = data.draw(logs(kind, min_rows=1))
    segments = frame["g"].unique().sort(nulls_last=True)
    apart = [
        evaluate(frame.filter(pl.col("g").eq_missing(g)), kind, sample_weight=weight)
        for g in segments
    ]
    together = evaluate(frame, kind, by="g", sample_weight=weight)
    assert_same_frames(together, pl.concat(apart).insert_column(0, segments))


@every_kind
@few
@given(data=st.data(), weight=weights, by=st.sampled_from([None, "g"]))
def test_count_equals_repeating_rows(kind, data, weight, by):
    frame = data.draw(logs(kind))
    repeated = frame[[row for row, times in enumerate(frame["c"]) for _ in range(times)]]
    options = {"by": by, "sample_weight": weight}
    assert_same_frames(
        evaluate(frame, kind, count="c", **options), evaluate(repeated, kind, **options)
    )


@every_kind
@few
@given(data=st.data())
def test_a_zero_weight_equals_deletion(kind, data):
    frame = data.draw(logs(kind))
    zeroed = frame.with_columns(w=pl.when(pl.col("c") > 1).then("w").otherwise(0))
    options = {"by": "g", "sample_weight": "w"}
    assert_same_frames(
        evaluate(zeroed, kind, **options), evaluate(frame.filter(pl.col("c") > 1), kind, **options)
    )


@every_kind
@few
@given(data=st.data(), scale=st.sampled_from([1e-30, 3.0, 1e30]))
def test_the_scale_of_weights_changes_no_rate(kind, data, scale):
    frame = data.draw(logs(kind))
    plain, scaled = (
        evaluate(frame, kind, sample_weight=w).drop("tp", "fp", "fn", "tn", strict=False)
        for w in ("w", pl.col("w") * scale)
    )
    assert_same_frames(scaled, plain)


@every_kind
@few
@given(data=st.data(), weight=weights, by=st.sampled_from([None, "g"]))
def test_eager_equals_lazy_in_every_engine(kind, data, weight, by):
    frame = data.draw(logs(kind))
    eager, lazy = (evaluate(f, kind, by=by, sample_weight=weight) for f in (frame, frame.lazy()))
    assert lazy.collect_schema() == eager.schema
    assert_same_frames(lazy.collect(engine="in-memory"), eager)
    assert_same_frames(lazy.collect(engine="streaming"), eager)
    with pl.Config(streaming_chunk_size=2):
        assert_same_frames(lazy.collect(engine="streaming"), eager)


@every_kind
@few
@given(data=st.data(), weight=weights)
def test_values_are_in_range_and_never_nan(kind, data, weight):
    result = evaluate(data.draw(logs(kind)), kind, by="g", sample_weight=weight)
    for metric, values in zip(KINDS[kind][0], result[:, 2:-1], strict=True):
        if metric.numeric:
            assert values.is_between(*metric.bounds).all(), metric
            assert not values.cast(pl.Float64).is_nan().any(), metric


@every_kind
@few
@given(data=st.data(), weight=weights, engine=st.sampled_from(["in-memory", "streaming"]))
def test_expression_equals_verb(kind, data, weight, engine):
    frame = data.draw(logs(kind))
    metrics, options = KINDS[kind]
    options = options | {"sample_weight": weight}
    if kind == "binary":
        spelling = data.draw(st.sampled_from(BINARY_SPELLINGS))
        frame, options = respelled(frame, spelling), options | {"pos_label": spelling[3]}
    verb = frame.clf.metrics("y", "p", y_score="s", metrics=metrics, by="g", **options)
    verb = verb.drop("n", "n_missing")
    whole = frame.clf.metrics("y", "p", y_score="s", metrics=metrics, **options)
    expressions = [metric("y", "p", y_score="s", **options) for metric in metrics]

    def run(plan):
        return plan.collect(engine=engine)

    assert_same_frames(run(frame.lazy().select(expressions)), whole.drop("n", "n_missing"))
    grouped = frame.lazy().group_by("g").agg(expressions)
    assert_same_frames(run(grouped.sort("g", nulls_last=True)), verb)
    windowed = frame.lazy().select("g", *(e.over("g") for e in expressions)).unique("g")
    assert_same_frames(run(windowed.sort("g", nulls_last=True)), verb)


@pytest.mark.parametrize("metric", KINDS["binary"][0], ids=lambda metric: metric.name)
def test_expressions_work_in_time_windows(metric):
    log = ce.datasets.fraud_log(150).with_columns(pl.col("y").cast(pl.Int8))
    expression = metric("y", "pred", y_score="score")
    weekly = log.group_by_dynamic("ts", every="1w").agg(expression)
    by_week = log.clf.metrics(
        "y", "pred", y_score="score", metrics=metric, by=pl.col("ts").dt.truncate("1w")
    )
    assert_same_frames(weekly, by_week.drop("n", "n_missing"))
    rolling = log.rolling("ts", period="10d").agg(expression).drop("ts")
    last_window = log.filter(pl.col("ts") > pl.col("ts").max().dt.offset_by("-10d"))
    assert_same_frames(rolling.tail(1), last_window.select(expression))


@given(logs(), st.sampled_from(BINARY_SPELLINGS), st.sampled_from([None, "g"]))
def test_the_spelling_of_labels_changes_nothing(frame, spelling, by):
    """Without scores, labels that are not Boolean are counted by another route."""
    metrics = [metric for metric in KINDS["binary"][0] if not metric.reads_scores]
    options = {"metrics": metrics, "by": by, "ci": ce.Interval(replicates=20)}
    spelled = respelled(frame, spelling).clf.metrics("y", "p", pos_label=spelling[3], **options)
    assert_same_frames(spelled, frame.clf.metrics("y", "p", **options))


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Null, pl.Int8, pl.Float32, pl.Decimal(5, 2)])
@pytest.mark.parametrize("weight", [None, "w"])
def test_expressions_rank_scores_of_any_numeric_dtype(dtype, weight):
    frame = pl.DataFrame({"y": [1, 0, 1, 0, 0], "s": [1, 1, 1, 0, 0], "w": 2.0, "g": 0})
    frame = frame.with_columns(s=pl.lit(None) if dtype == pl.Null else pl.col("s").cast(dtype))
    auc = ce.roc_auc("y", "s", sample_weight=weight)
    expected = None if dtype == pl.Null else pytest.approx(5 / 6)
    assert frame.select(auc).item() == expected
    assert frame.group_by("g").agg(auc)["roc_auc"].item() == expected
