"""A tally gives what its rows would."""

import math
from decimal import ROUND_FLOOR, Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import polars_clfeval as ce
from polars_clfeval.counts import batches
from tests.calls import raises_fault
from tests.strategies import CLASSES, assert_same_frames, logs

SAVED = Path(__file__).with_name("synthetic_tally.parquet")
BOOTSTRAP = ce.Interval(method="bootstrap", replicates=100)

VERBS = {
    "metrics": lambda clf, **o: clf.metrics("y", "p", y_score="s", by="g", ci=0.9, **o),
    "bootstrap": lambda clf, **o: clf.metrics("y", "p", y_score="s", ci=BOOTSTRAP, **o),
    "clusters": lambda clf, **o: clf.metrics(
        "y", "p", metrics="recall", ci=ce.Interval(replicates=100, cluster="user"), **o
    ),
    "losses": lambda clf, **o: clf.metrics(
        "y", y_score="s", metrics=["log_loss", "brier", "ece"], ci=0.9, **o
    ),
    "confusion": lambda clf, **o: clf.confusion("y", "p", by="g", normalize="true", **o),
    "per_class": lambda clf, **o: clf.per_class("y", "p", ci=0.9, **o),
    "sweep": lambda clf, **o: clf.sweep("y", "s", by="g", **o),
    "best_threshold": lambda clf, **o: clf.best_threshold("y", "s", maximize="f1", **o),
    "roc_curve": lambda clf, **o: clf.roc_curve("y", "s", **o),
    "pr_curve": lambda clf, **o: clf.pr_curve("y", "s", **o),
    "dominance": lambda clf, **o: clf.dominance("y", "s", "s2", **o),
    "calibration": lambda clf, **o: clf.calibration("y", "s", strategy="quantile", ci=0.9, **o),
    "compare": lambda clf, **o: clf.compare("y", y_score=["s", "s2"], **o),
    "contrast": lambda clf, **o: clf.contrast("y", "p", across="g", **o),
    "fairness": lambda clf, **o: clf.fairness("y", "p", sensitive="g", **o),
    "fairness_gaps": lambda clf, **o: clf.fairness_gaps("y", "p", sensitive="g", **o),
    "slices": lambda clf, **o: clf.slices("y", "p", over=["g", "user"], **o),
    "weak_slices": lambda clf, **o: clf.weak_slices("y", "p", over=["g", "user"], **o),
}


@pytest.fixture(scope="module")
def log():
    """Synthetic rows with few combinations, so that each has many different weights."""
    random, n = np.random.default_rng(0), 4000
    y, g = random.random(n) < 0.4, random.choice(["a", "b"], n)
    frame = pl.DataFrame(
        {
            "y": y,
            "p": y ^ (random.random(n) < np.where(g == "a", 0.1, 0.4)),
            "s": (random.integers(1, 4, n) + y) / 5,
            "s2": (random.integers(1, 3, n) + y) / 4,
            "w": random.choice([0, math.nan, *[1] * 18], n) * random.lognormal(size=n),
            "g": g,
            "user": random.integers(0, 8, n).astype(str),
        }
    )
    return frame.with_columns(pl.when(pl.Series(random.random(n) > 0.03)).then(c) for c in "ypswg")


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_concatenated_tallies_give_what_the_rows_would(log, verb, weight):
    tallies = pl.concat(
        part.clf.tally("y", "p", y_score=["s", "s2"], by=["g", "user"], sample_weight=weight)
        for part in log.iter_slices(2500)
    )
    assert tallies.height < log.height
    assert_same_frames(
        verb(tallies.clf, sample_weight=weight, count="count"), verb(log.clf, sample_weight=weight)
    )


@given(logs(), st.sampled_from([None, "w"]), st.sampled_from([None, "c"]), st.integers(0, 40))
def test_tallying_tallies_compacts_them(frame, weight, count, cut):
    def tally(rows, count):
        return rows.clf.tally("y", "p", y_score="s", by="g", sample_weight=weight, count=count)

    parts = pl.concat([tally(frame[:cut], count), tally(frame[cut:].lazy(), count).collect()])
    assert_same_frames(tally(parts, "count"), tally(frame, count))


@given(st.sampled_from(["multiclass", "multilabel"]).flatmap(logs))
def test_class_scores_and_lists_of_labels(frame):
    options = {"y_score": "s", "by": "g", "sample_weight": "w"}
    tally = frame.clf.tally("y", "p", count="c", **options)
    assert_same_frames(
        tally.clf.metrics("y", "p", labels=CLASSES, count="count", **options),
        frame.clf.metrics("y", "p", labels=CLASSES, count="c", **options),
    )


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("count", [None, pl.col("user").cast(pl.Int8)], ids=["rows", "counts"])
def test_a_scan_counted_in_batches_gives_the_same_tally(log, weight, count, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 400)
    # A window must see all the rows, not a batch of them.
    by = ["g", (pl.int_range(pl.len()).over("g") < 700).alias("early")]
    options = {"by": by, "decimals": 0, "sample_weight": weight, "count": count}
    lazy, eager = (rows.clf.tally("y", "s", **options) for rows in (log.lazy(), log))
    assert lazy.collect_schema() == eager.schema
    for later in (
        lambda tally: tally,
        lambda tally: tally.filter(g="a").select("count"),
        lambda tally: tally.filter(pl.col("count") > 300, g="b").head(2),
        lambda tally: tally.select(pl.len()),
    ):
        assert_same_frames(later(lazy).collect(), later(eager))
    assert_same_frames(log.clear().lazy().clf.tally("y", "s", **options).collect(), eager.clear())


def test_a_fault_in_a_batch_raises_at_collect():
    rows = pl.LazyFrame({"y": [1], "s": [0.5], "w": [-1]})
    plan = rows.clf.tally("y", "s", decimals=1, sample_weight="w")
    with raises_fault("column 'w' holds -1"):
        plan.collect()


def test_expressions_read_a_tally(log):
    tally = log.clf.tally("y", y_score="s", sample_weight="w")
    assert_same_frames(
        tally.select(ce.roc_auc("y", "s", sample_weight="w", count="count")),
        log.select(ce.roc_auc("y", "s", sample_weight="w")),
    )


@pytest.mark.parametrize(
    "weights",
    [
        np.random.default_rng(0).lognormal(size=1000),
        [1e12, 1e-12, 1e-12],
        [1.0, 1.0 + 2**-52, 1.0],
        [1e60, 1e60, 1e59],
        [1e-200, 2e-200],
        [0.1] * 10,
    ],
)
def test_two_rows_carry_the_sums_of_any_weights(weights):
    tally = pl.DataFrame({"w": weights, "y": 1}).clf.tally("y", "y", sample_weight="w")
    assert tally.height <= min(2, len(set(weights)))
    assert tally["w"].min() > 0
    for power in (0, 1, 2):
        ours = math.fsum(weight**power * count for _, weight, count in tally.rows())
        assert ours == pytest.approx(math.fsum(w**power for w in weights), rel=1e-12, abs=0)


def test_absent_rows_go_and_missing_rows_stay():
    frame = pl.DataFrame(
        {"y": [1, 1, 1, 1, 0, 0], "w": [2, 0, None, -1, 0, 1], "c": [3, 1, 2, 0, 5, 0]}
    )
    tally = frame.clf.tally("y", "y", sample_weight="w", count="c")
    assert tally.rows() == [(1, 2.0, 3), (1, None, 2)]
    assert frame[3:4].clf.tally("y", "y", count="c").is_empty()
    unknown = frame[:1].clf.tally("y", "y", sample_weight=pl.lit(math.nan).alias("w"))
    assert unknown.rows() == [(1, None, 1)]


def test_nearly_equal_weights_do_not_make_a_negative_variance():
    frames = (
        pl.DataFrame({"y": 1, "w": [w] * 6 + [math.nextafter(w, 9)]}) for w in np.arange(1, 50) / 7
    )
    for frame in frames:
        tally = frame.clf.tally("y", "y", sample_weight="w")
        assert tally["w"].to_list() == pytest.approx([frame["w"][0]] * tally.height, rel=1e-6)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("argument", "values", "words"),
    [
        ("sample_weight", [3, 1, -1], "holds -1"),
        ("sample_weight", [1.0, math.nan, math.inf], "holds inf"),
        ("sample_weight", ["a", "b", "c"], "Cast it to a number"),
        ("count", [3, 1, -1], "holds -1"),
        ("count", [1, 1, -2], "holds -2"),
        ("count", [0.5, 0.5, 1], "holds 0.5"),
        ("count", [None, None, 0], "holds null"),
    ],
)
def test_faults_do_not_hide_in_a_sum(argument, values, words, lazy):
    frame = pl.DataFrame({"x": values, "y": 1})
    with raises_fault(words):
        ce.clf(frame.lazy() if lazy else frame).tally("y", "y", **{argument: "x"}).lazy().collect()


def test_a_zero_weight_does_not_excuse_a_faulty_count():
    frame = pl.DataFrame({"y": [1], "w": [0], "c": [-1]})
    with pytest.raises(ce.ClfError, match="holds -1"):
        frame.clf.tally("y", "y", sample_weight="w", count="c")


def test_nothing_is_rounded_unless_asked():
    scores = [0.1, math.nextafter(0.1, 1), 0.123456789]
    assert pl.DataFrame({"s": scores}).clf.tally(None, y_score="s")["s"].to_list() == scores


@pytest.mark.parametrize("decimals", [0, 2, 4, 7, 12])
def test_scores_round_down_as_their_decimal_digits_do(decimals):
    random = np.random.default_rng(decimals)
    grid = np.round(random.uniform(-2, 2, 500), decimals)
    scores = np.concatenate([grid, np.nextafter(grid, 9), np.nextafter(grid, -9), grid / 3])
    frame = pl.DataFrame({"s": scores}).with_row_index()
    step = Decimal(1).scaleb(-decimals)
    expected = [float(Decimal(repr(s)).quantize(step, ROUND_FLOOR)) for s in scores.tolist()]
    assert frame.clf.tally(None, "s", by="index", decimals=decimals)["s"].to_list() == expected


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
@pytest.mark.parametrize("decimals", [2, 5])
def test_counts_at_thresholds_on_the_grid_stay_exact(dtype, decimals):
    thresholds = [k / 10**decimals for k in range(1600)]
    on = np.array(thresholds).astype(dtype)
    scores = np.concatenate([on, *(np.nextafter(on, dtype(side)) for side in (-99, 99))])
    frame = pl.DataFrame({"s": scores, "y": True})
    tally = frame.clf.tally("y", "s", decimals=decimals)
    assert tally.schema["s"] == frame.schema["s"]
    swept = tally.clf.sweep("y", "s", thresholds=thresholds, count="count")
    assert swept["tp"].to_list() == [(scores >= threshold).sum() for threshold in on[::-1]]


def test_rounding_leaves_what_has_no_decimals():
    scores = [-math.inf, -1e300, 1e300, math.inf, math.nan, None]
    tally = pl.DataFrame({"s": scores}).clf.tally(None, "s", decimals=4)
    assert tally.rows() == [*((score, 1) for score in scores[:4]), (None, 2)]
    whole = pl.DataFrame({"s": [2**60 + 1]})
    assert whole.clf.tally(None, "s", decimals=4)["s"].to_list() == [2**60 + 1]


def test_decimal_and_class_scores_are_rounded():
    frame = pl.DataFrame({"a": [Decimal("0.579")], "b": [0.421], "v": [[0.579, 0.421]]})
    tally = frame.clf.tally(None, y_score=[{"x": "a", "y": "b"}, "v"], decimals=2)
    assert tally.rows() == [(0.57, 0.42, [0.57, 0.42], 1)]


@pytest.mark.parametrize("decimals", [0, 1, 2, 4])
def test_the_tie_bound_holds_the_exact_auc(decimals):
    rows = ce.datasets.fraud_log(20_000).drop_nulls("y")
    tally = rows.clf.tally("y", "score", decimals=decimals)
    assert tally.height <= 2 * (10**decimals + 1)
    wanted = ["roc_auc", "roc_auc_tie_bound"]
    auc, bound = tally.clf.metrics("y", y_score="score", count="count", metrics=wanted)[wanted].row(
        0
    )
    assert abs(auc - roc_auc_score(rows["y"], rows["score"])) <= bound < 10.0**-decimals * 2


def test_columns_keep_their_names_and_come_once():
    frame = pl.DataFrame({"count": ["a", "a"], "^y$": [1, 1], "_weight": [0.5, 0.5], "w": [2, 2]})
    tally = frame.clf.tally("^y$", "^y$", y_score="_weight", by=["count", "w"], sample_weight="w")
    assert tally.to_dicts() == [{"count_by": "a", "w": 2, "^y$": 1, "_weight": 0.5, "count": 2}]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "nothing to tally"),
        ({"y_score": "s", "decimals": -1}, "decimals must be a whole number from 0 to 12"),
        ({"y_score": "s", "decimals": 2.5}, "decimals must be a whole number"),
        ({"y_score": "g"}, "Scores are numbers"),
        ({"y_score": "s", "y_pred": pl.col("s") > 0.5}, "another of that name"),
        ({"y_score": "s", "by": "s", "decimals": 1}, "another of that name"),
        ({"y_pred": "pp"}, "Did you mean 'p'"),
    ],
)
def test_bad_arguments_raise_at_the_call(log, options, words):
    with pytest.raises(ce.ClfError, match=words):
        log.lazy().clf.tally("y", **options)


def saved_rows():
    """The synthetic rows behind the saved tally: arithmetic, which no upgrade can change."""
    i = pl.int_range(600)
    return pl.select(
        region=pl.lit(pl.Series(["north", "south", None])).gather(i % 3),
        y=pl.when(i % 37 != 0).then(i % 7 < 2),
        score=(i * 17 % 61 + 30 * (i % 7 < 2) + 0.5) / 100,
        w=pl.when(i % 41 != 0).then((i % 11) / 4),
    )


def test_a_saved_tally_still_reads_and_merges():
    saved, rows = pl.read_parquet(SAVED), saved_rows()
    options = {"by": "region", "sample_weight": "w"}
    fresh = rows.clf.tally("y", y_score="score", decimals=1, **options)
    assert_frame_equal(saved, fresh)
    options |= {"threshold": 0.5, "metrics": ["precision", "recall"], "ci": 0.95}
    assert_same_frames(
        pl.concat([saved, fresh]).clf.metrics("y", "score", count="count", **options),
        pl.concat([rows, rows]).clf.metrics("y", "score", **options),
    )
