"""Verbs of scores, against scikit-learn and brute force."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import polars_clfeval as ce
from tests import oracles
from tests.calls import each_segment, indicators, ways
from tests.strategies import BINARY_SPELLINGS, CLASSES, assert_same_frames, logs, respelled

CELLS = ["tp", "fp", "fn", "tn"]
COST = (5 * pl.col("fn") + pl.col("fp")).alias("cost")


def arrays(rows, score="s"):
    return [rows[name].to_numpy() for name in ("y", score, "mass")]


def brute_sweep(y, s, w, thresholds=None):
    thresholds = sorted(set(s if thresholds is None else thresholds), reverse=True)
    return np.array([[t, *oracles.cells(y, s >= t, w)] for t in thresholds]).reshape(-1, 5)


def assert_close(found, expected):
    np.testing.assert_allclose(found.to_numpy().astype(float), expected, rtol=1e-9, atol=1e-9)


@given(logs(), ways, st.sampled_from([None, [0.5, 0, 0.2, 0.5, 1, np.inf, -np.inf]]))
def test_sweep_counts_what_each_threshold_flags(frame, way, thresholds):
    for found, rows in each_segment(frame, way, "sweep", "y", "s", thresholds=thresholds):
        expected = brute_sweep(*arrays(rows), thresholds)
        assert_close(found.select("threshold", *CELLS), expected)
        _, tp, fp, fn, _ = expected.T
        with np.errstate(invalid="ignore"):
            assert_close(found["f1"], 2 * tp / (2 * tp + fp + fn))
        assert not found["precision"].is_nan().any()


@given(logs(min_rows=1), st.sampled_from([None, "w"]), st.sampled_from([None, [0.2, 0.5]]))
def test_a_row_of_a_sweep_is_what_metrics_gives_at_its_threshold(frame, weight, thresholds):
    metrics = ["selection_rate", "mcc", "kappa_se", "kappa_band", "balanced_accuracy", COST]
    options = {"sample_weight": weight, "count": "c"}
    sweep = frame.clf.sweep("y", "s", metrics=metrics, thresholds=thresholds, **options)
    for row in sweep.gather_every(5).iter_slices(1):
        direct = frame.clf.metrics(
            "y", y_score="s", threshold=row[0, 0], metrics=[*CELLS, *metrics], **options
        )
        assert_same_frames(row.drop("threshold"), direct.drop("n", "n_missing"))


def assert_curve(verb, found, y, s, w):
    threshold, tp, fp, fn, tn = brute_sweep(y, s, w).T
    with np.errstate(invalid="ignore"):
        if verb == "pr_curve":
            assert_close(found, np.c_[threshold, tp / (tp + fn), tp / (tp + fp)])
        elif len(y):
            points = np.c_[threshold, fp / (fp + tn), tp / (tp + fn)]
            assert_close(found, np.vstack([[np.inf, *(0 * points[0, 1:])], points]))
        else:
            assert found.is_empty()
    if verb == "roc_curve" and len(set(y)) == 2:
        expected = sk.roc_curve(y, s, sample_weight=w, drop_intermediate=False)
        assert_close(found.select("fpr", "tpr", "threshold"), np.transpose(expected))


@pytest.mark.parametrize("verb", ["roc_curve", "pr_curve"])
@given(frame=logs(), way=ways, spelling=st.sampled_from(BINARY_SPELLINGS))
def test_a_curve_has_a_point_per_score(verb, frame, way, spelling):
    frame = respelled(frame, spelling)
    for found, rows in each_segment(frame, way, verb, "y", "s", pos_label=spelling[3]):
        assert_curve(verb, found, *arrays(rows.with_columns(pl.col("y") == spelling[2])))


@pytest.mark.parametrize("verb", ["roc_curve", "pr_curve"])
@given(data=st.data(), way=ways, kind=st.sampled_from(["multiclass", "multilabel"]))
def test_class_scores_give_a_curve_per_class(verb, data, way, kind):
    for found, rows in each_segment(data.draw(logs(kind)), way, verb, "y", "s", labels=CLASSES):
        _, scores, weights = arrays(rows)
        assert found["label"].unique(maintain_order=True).to_list() == CLASSES[: 4 * rows.height]
        for at, y in enumerate(indicators(rows["y"]).T):
            one = found.filter(label=CLASSES[at]).drop("label")
            assert_curve(verb, one, y, scores.reshape(-1, 4)[:, at], weights)


@pytest.mark.parametrize("by", [None, "country"])
def test_many_tied_scores_give_what_few_would(by):
    """A large frame in memory may count its scores where a small or lazy one sorts them."""
    log = ce.datasets.fraud_log(120_000).with_columns(pl.col("score").round(2))
    for verb in ("sweep", "roc_curve", "pr_curve", "metrics"):
        eager, lazy = (getattr(f.clf, verb)("y", y_score="score", by=by) for f in (log, log.lazy()))
        assert_same_frames(eager, lazy.collect())


@pytest.mark.parametrize("verb", ["roc_curve", "pr_curve"])
@given(frame=logs(), way=ways, most=st.integers(3, 12))
def test_max_points_keeps_real_points_and_both_ends(verb, frame, way, most):
    whole = each_segment(frame, way, verb, "y", "s")
    thinned = each_segment(frame, way, verb, "y", "s", max_points=most)
    for (every, _), (kept, _) in zip(whole, thinned, strict=True):
        assert kept.height <= most
        assert_same_frames(
            kept, every.filter(pl.col("threshold").is_in(kept["threshold"].to_list()))
        )
        assert_same_frames(kept.head(1), every.head(1))
        assert_same_frames(kept.tail(1), every.tail(1))
        assert kept.height == every.height or every.height > most


def skipped_stretches(every, kept):
    """The points of the whole curve that stand on either side of each run of dropped ones."""
    places = np.flatnonzero(every["threshold"].is_in(kept["threshold"].to_list()))
    gaps = np.diff(places) > 1
    assert gaps.any()
    return every[places[:-1][gaps]], every[places[1:][gaps]]


@pytest.mark.parametrize("most", [21, 200, 1000])
@pytest.mark.parametrize("score", [pl.col("score"), pl.col("amount"), -pl.col("score").round(4)])
def test_max_points_stays_within_its_documented_error(most, score):
    log = ce.datasets.fraud_log(30_000)
    bound = 6 / (most - 2)
    roc, pr = (
        skipped_stretches(curve("y", score), curve("y", score, max_points=most))
        for curve in (log.clf.roc_curve, log.clf.pr_curve)
    )
    before, after = roc
    assert (after["tpr"] - before["tpr"] + after["fpr"] - before["fpr"]).max() <= bound
    assert ((after["fpr"] + 1e-6) / (before["fpr"] + 1e-6)).max() <= 1e6**bound
    before, after = pr
    assert (after["recall"] - before["recall"]).max() <= bound
    assert (after["precision"] - before["precision"]).abs().max() <= 3.5 * bound


@pytest.mark.parametrize("verb", ["roc_curve", "pr_curve"])
def test_max_points_spends_nothing_on_near_twins(verb):
    curve = getattr(ce.datasets.fraud_log(100_000).clf, verb)
    every, kept = (curve("y", "score", max_points=most)["threshold"] for most in (None, 200))
    steps = np.diff(np.flatnonzero(every.is_in(kept.to_list())))
    assert (steps > 1).sum() > 160


def test_the_corner_of_low_false_positive_rates_stays_readable():
    curve = ce.datasets.fraud_log(100_000).clf.roc_curve("y", "score", max_points=200)
    for low, high in pairwise([1e-4, 1e-3, 1e-2, 1e-1]):
        assert curve["fpr"].is_between(low, high).sum() >= 10


GOALS = [
    ({"maximize": "f1"}, lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn)),
    ({"maximize": ce.youden_j}, lambda tp, fp, fn, tn: tp / (tp + fn) - fp / (fp + tn)),
    ({"minimize": COST}, lambda tp, fp, fn, tn: -5 * fn - fp),
    (
        {"maximize": "recall", "subject_to": pl.col("precision") >= 0.61},
        lambda tp, fp, fn, tn: np.where(tp / (tp + fp) >= 0.61, tp / (tp + fn), np.nan),
    ),
]


@settings(max_examples=settings().max_examples * 4)
@given(logs(), ways, st.sampled_from(GOALS))
def test_best_threshold_is_the_highest_of_the_best(frame, way, goal):
    options, formula = goal
    for found, rows in each_segment(frame, way, "best_threshold", "y", "s", **options):
        points = brute_sweep(*arrays(rows))
        with np.errstate(invalid="ignore"):
            values = formula(*points.T[1:])
        if np.isnan(values).all():
            assert found.rows() == [(None,) * found.width]
        else:
            best = points[values >= np.nanmax(values) - 1e-11][:1]
            assert_close(found.select("threshold", *CELLS), best)


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Float16, pl.Int16, pl.Decimal(9, 3)])
def test_each_cohorts_best_threshold_gives_the_counts_it_showed(dtype):
    log = ce.datasets.fraud_log(2000).with_columns((pl.col("score") * 100).cast(dtype))
    best = log.clf.best_threshold("y", "score", by="age_band", maximize="f1")
    chosen = log.join(best.select("age_band", "threshold"), on="age_band", nulls_equal=True)
    applied = chosen.clf.metrics("y", y_score="score", threshold=pl.col("threshold"), by="age_band")
    assert_same_frames(applied.select(CELLS), best.select(CELLS))
    alone = log.filter(age_band="65+").clf.metrics("y", y_score="score", threshold=best[3, 1])
    assert_same_frames(alone.select(CELLS), best[3].select(CELLS))


def test_a_constraint_that_weights_meet_exactly_is_met():
    frame = pl.DataFrame({"y": [1] * 9 + [0], "s": 0.5, "w": 0.1})
    options = {"maximize": "recall", "subject_to": pl.col("precision") >= 0.9}
    for weight in (None, "w"):
        assert frame.clf.best_threshold("y", "s", sample_weight=weight, **options)[0, 0] == 0.5


def exact_points(y, s, w):
    w = np.array([Fraction(str(weight)) for weight in w])
    flags = [s >= t for t in sorted(set(s), reverse=True)]
    return [(Fraction(0), Fraction(0))] + [(sum(w[f & y]), sum(w[f & ~y])) for f in flags]


def height(points, found, curve):
    """How good a curve is where it has found this many positives, between two of its points."""
    (tp0, fp0), (tp1, fp1) = next((a, b) for a, b in pairwise(points) if a[0] < found < b[0])
    return tp1 / (tp1 + fp1) if curve == "pr" else -fp0 - (fp1 - fp0) * (found - tp0) / (tp1 - tp0)


def brute_dominance(rows, curve):
    if not rows["y"].any() or (curve == "roc" and rows["y"].all()):
        return None
    a, b = (exact_points(*arrays(rows, score)) for score in ("s", "s2"))
    corners, nudge = sorted({tp for tp, _ in a + b}), Fraction(1, 10**12)
    probes = [x for low, high in pairwise(corners) for x in (low + nudge, high - nudge)]
    leads = [height(a, x, curve) - height(b, x, curve) for x in probes]
    return ["equal", "s", "s2", "neither"][(max(leads) > 0) + 2 * (min(leads) < 0)]


@pytest.mark.parametrize("curve", ["roc", "pr"])
@settings(max_examples=settings().max_examples * 2)
@given(frame=logs(), way=ways, rival=st.sampled_from(["s2", "s", pl.col("s").round(1)]))
def test_dominance_matches_exact_arithmetic(curve, frame, way, rival):
    frame = frame.with_columns(s2=rival)
    for found, rows in each_segment(frame, way, "dominance", "y", "s", "s2", curve=curve):
        assert found.item() == brute_dominance(rows, curve)


def test_dominance_looks_between_points():
    # The tie's diagonal passes above the other curve's corner at (1/2, 0), and below (1/2, 1).
    frame = pl.DataFrame({"y": [0, 1, 0], "tied": [1, 1, 1], "apart": [3, 2, 1]})
    assert frame.clf.dominance("y", "tied", "apart").item() == "neither"


def assert_bins(found, y, s, w, bins, strategy):
    if strategy == "uniform":
        edges = np.arange(bins + 1) / bins
        assert_close(found.select("bin_low", "bin_high"), np.c_[edges[:-1], edges[1:]])
    else:
        assert found["n"].min() != 0
        assert found["bin_low"][1:].to_list() == found["bin_high"][:-1].to_list()
    assert found["n"].sum() == len(y)
    for at, (low, high, n, mean, rate) in enumerate(found.rows()):
        inside = ((s > low) | ((at == 0) & (s == low))) & (s <= high)
        means = [np.average(v[inside], weights=w[inside]) if n else None for v in (s, y)]
        assert [n, mean, rate] == pytest.approx([inside.sum(), *means])


binnings = st.fixed_dictionaries(
    {"bins": st.sampled_from([1, 4, 5, 10]), "strategy": st.sampled_from(["uniform", "quantile"])}
)


@given(logs(), ways, binnings)
def test_calibration_summarises_the_rows_between_its_edges(frame, way, binning):
    for found, rows in each_segment(frame, way, "calibration", "y", "s", **binning):
        assert_bins(found, *arrays(rows), **binning)


@given(logs("multiclass"), ways, binnings)
def test_calibration_of_class_scores_is_that_of_the_top_label(frame, way, binning):
    for found, rows in each_segment(frame, way, "calibration", "y", "s", labels=CLASSES, **binning):
        truth, scores, weights = arrays(rows)
        scores = scores.reshape(-1, 4)
        right = truth == np.array(CLASSES)[scores.argmax(axis=1)]
        assert_bins(found, right, scores.max(axis=1), weights, **binning)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("decimals", [2, 9])
def test_calibration_matches_scikit_learn(strategy, decimals):
    log = ce.datasets.fraud_log(1000).drop_nulls("y").with_columns(pl.col("score").round(decimals))
    found = log.clf.calibration("y", "score", bins=8, strategy=strategy).drop_nulls()
    expected = calibration_curve(log["y"], log["score"], n_bins=8, strategy=strategy)
    assert_close(found.select("observed_rate", "mean_score"), np.transpose(expected))


def test_quantile_bins_count_rows_and_not_weight():
    frame = pl.DataFrame({"y": [0, 0, 1, 1], "s": [0.1, 0.2, 0.3, 0.4], "w": [100, 1, 1, 1]})
    found = frame.clf.calibration("y", "s", bins=2, strategy="quantile", sample_weight="w")
    assert found["n"].to_list() == [2, 2]


def test_a_float32_score_on_an_edge_is_in_the_lower_bin():
    frame = pl.DataFrame({"y": 1, "s": pl.Series(np.arange(1, 11) / 10, dtype=pl.Float32)})
    assert frame.clf.calibration("y", "s")["n"].to_list() == [1] * 10


@given(logs(), ways, st.sampled_from(GOALS), st.sampled_from([True, pl.col("threshold") < 0.33]))
def test_the_best_of_a_grid_is_the_first_best_row_of_its_sweep(frame, way, goal, condition):
    options, formula = goal
    grid = {"thresholds": np.linspace(-0.1, 1.1, 25)}
    conditions = [c for c in (options.get("subject_to"), condition) if isinstance(c, pl.Expr)]
    options = options | grid | {"subject_to": conditions}
    best = each_segment(frame, way, "best_threshold", "y", "s", **options)
    swept = each_segment(frame, way, "sweep", "y", "s", **grid)
    for (found, _), (every, _) in zip(best, swept, strict=True):
        every = every.filter(condition)
        with np.errstate(invalid="ignore", divide="ignore"):
            values = formula(*every.select("tp", "fp", "fn", "tn").to_numpy().T).round(9)
        expected = None if np.isnan(values).all() else every["threshold"][int(np.nanargmax(values))]
        assert found["threshold"].item() == expected
