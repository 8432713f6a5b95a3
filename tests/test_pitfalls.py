"""Worked examples, and faults that have reached the users of other tools.

Columns are truth `y`, prediction `p`, score `s`, weight `w` and segment `g`.
"""

from itertools import permutations
from math import inf, nan

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import polars_clfeval as ce
from polars_clfeval.catalog.lookup import find_metric
from tests.calls import raises_fault

ROUTES = ["DataFrame", "LazyFrame", "expression", "grouped expression"]


@pytest.fixture(params=ROUTES)
def check(request):
    """Asserts metrics, given by name, of the columns `y`, `p`, `s` and `w` that a frame has."""

    def values(frame, names, options):
        given = {"y_pred": "p", "y_score": "s", "sample_weight": "w"}
        options = {role: name for role, name in given.items() if name in frame} | options
        if request.param == "DataFrame":
            return frame.clf.metrics("y", metrics=names, **options)
        if request.param == "LazyFrame":
            return frame.lazy().clf.metrics("y", metrics=names, **options).collect()
        expressions = [find_metric(name)("y", **options) for name in names]
        if request.param == "expression":
            return frame.select(expressions)
        return frame.with_columns(g=0).lazy().group_by("g").agg(expressions).collect()

    def check(columns, expected, *, exactly=False, **options):
        found = values(pl.DataFrame(columns), list(expected), options)
        found = found.select(*expected).row(0, named=True)
        assert found == (expected if exactly else pytest.approx(expected, abs=1e-12))

    return check


def rows(tp, fp, fn, tn):
    sizes = [tp, fp, fn, tn]
    return {"y": np.repeat([1, 0, 1, 0], sizes), "p": np.repeat([1, 1, 0, 0], sizes)}


def test_calling_everyone_healthy(check):
    expected = {"accuracy": 0.95, "recall": 0, "specificity": 1, "precision": None, "f1": 0}
    check(rows(0, 0, 5, 95), expected | {"kappa": 0})


def test_calling_everyone_ill(check):
    check(rows(5, 95, 0, 0), {"recall": 1, "precision": 0.05, "f1": 2 / 21})


def test_two_raters(check):
    expected = {"accuracy": 0.85, "expected_agreement": 0.53, "kappa": 32 / 47}
    check(rows(30, 10, 5, 55), expected | {"kappa_band": "substantial"})


def test_two_raters_who_always_agree(check):
    check(rows(30, 0, 0, 70), {"kappa": 1}, exactly=True)


def test_rounding_does_not_move_a_kappa_band(check):
    check(rows(7, 3, 3, 7), {"kappa": 0.4, "kappa_band": "fair"})
    check(rows(7, 3, 3, 7) | {"w": [0.1] * 20}, {"kappa": 0.4, "kappa_band": "fair"})


def test_ties_are_not_stepped_through_in_row_order(check):
    for tied in set(permutations([0, 0, 1])):
        columns = {"y": [1, *tied, 0], "s": [0.9, 0.6, 0.6, 0.6, 0.1]}
        check(columns, {"roc_auc": 5 / 6, "average_precision": 3 / 4})


def test_the_roc_curve_starts_at_its_origin(check):
    columns = {"y": [1, 0, 1, 0], "s": [0.8, 0.8, 0.8, 0.2]}
    check(columns, {"roc_auc": 3 / 4})
    curve = pl.DataFrame(columns).clf.roc_curve("y", "s")
    assert curve.rows() == [(inf, 0, 0), (0.8, 0.5, 1), (0.2, 1, 1)]


def test_there_is_no_trapezoid_under_a_pr_curve(check):
    columns = {"y": [1, 0, 0, 0, 0], "s": [0.3] * 5}
    check(columns, {"average_precision": 1 / 5})
    assert pl.DataFrame(columns).clf.pr_curve("y", "s").rows() == [(0.3, 1, 0.2)]


def test_auc_is_not_averaged_over_files(tmp_path):
    for name, scores in {"a": [0.1, 0.2], "b": [0.7, 0.8]}.items():
        pl.DataFrame({"y": [0, 1], "s": scores}).write_parquet(tmp_path / f"{name}.parquet")
    files = pl.scan_parquet(tmp_path / "*.parquet")
    assert files.clf.metrics("y", y_score="s").collect()["roc_auc"].item() == 3 / 4
    assert files.select(ce.roc_auc("y", "s")).collect().item() == 3 / 4


def test_a_score_at_the_threshold_is_positive_everywhere(check):
    frame = pl.DataFrame({"y": [1, 1, 0], "s": [0.75, 0.5, 0.25]})
    check(frame, {"recall": 1}, threshold=0.5)
    assert frame.clf.sweep("y", "s", thresholds=[0.5])["recall"].item() == 1
    for curve in (frame.clf.sweep, frame.clf.pr_curve):
        assert curve("y", "s").filter(threshold=0.5)["recall"].item() == 1
    assert frame.clf.roc_curve("y", "s").filter(threshold=0.5)["tpr"].item() == 1


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float16])
def test_narrow_scores_are_not_widened_before_comparing(check, dtype):
    frame = pl.DataFrame({"y": [1, 1], "s": pl.Series([0.7, 0.9]).cast(dtype), "t": 0.7})
    for threshold in (0.7, np.float64(0.7), "t"):
        check(frame, {"tp": 2}, threshold=threshold)
    assert frame.clf.sweep("y", "s", thresholds=[0.1, 0.7, 0.9])["tp"].to_list() == [1, 2, 2]
    assert frame.clf.per_class("y", y_score="s", threshold=0.7)["tp"].to_list() == [0, 2]


def test_infinite_scores_are_ranks(check):
    columns = {"y": [1, 0, 1, 0], "s": [inf, inf, 0.4, -inf]}
    check(columns, {"roc_auc": 5 / 8})
    curve = pl.DataFrame(columns).clf.roc_curve("y", "s")
    assert curve["threshold"].to_list() == [None, inf, 0.4, -inf]


def test_negative_zero_ties_with_zero(check):
    check({"y": [1, 0, 0, 1], "s": [0.0, -0.0, 0.0, -0.0]}, {"roc_auc": 0.5, "ks": 0})


def test_the_direction_is_not_guessed(check):
    check({"y": [1, 1, 0, 0], "s": [0.1, 0.6, 0.5, 0.9]}, {"roc_auc": 1 / 4})


def test_nan_is_missing_and_not_the_highest_score(check):
    columns = {"y": [1, 0, 0, 0], "s": [0.8, nan, 0.3, 0.1]}
    check(columns, {"roc_auc": 1, "n_missing_pred": 1})
    check(columns, {"fp": 0, "tn": 2}, threshold=0.5)
    assert pl.DataFrame(columns).clf.metrics("y", y_score="s")["n_missing"].item() == 1


def test_minus_one_is_negative(check):
    check({"y": [1, 1, -1, -1], "s": [0.9, 0.8, 0.3, 0.1]}, {"roc_auc": 1})


def test_the_positive_class_is_not_guessed(check):
    columns = {"y": [2, 2, 1, 1], "p": [2, 1, 1, 1]}
    with raises_fault("pos_label"):
        check(columns, {"recall": None})
    check(columns, {"recall": 0.5}, pos_label=2)


def test_class_scores_are_matched_by_label(check):
    columns = {"y": ["spam", "ham"], "a": [0.75, 0.25], "b": [0.25, 0.75]}
    expected = {"log_loss": -np.log(0.75)}
    check(columns, expected, y_score={"spam": "a", "ham": "b"})
    check(columns, expected, y_score={"spam": "a", "ham": "b"}, labels=["ham", "spam"])
    check(columns, expected, y_score=pl.concat_list("a", "b"), labels=["spam", "ham"])


def test_the_shape_does_not_follow_the_labels_present(check):
    expected = {"tp": 0, "fp": 0, "fn": 0, "tn": 3, "accuracy": 1, "kappa": None, "mcc": None}
    check({"y": [0, 0, 0], "p": [0, 0, 0]}, expected)


def test_ordinal_order_does_not_come_from_the_alphabet(check):
    order = ["cold", "warm", "hot"]
    frame = pl.DataFrame(
        {"y": ["cold", "warm", "hot", "hot"], "p": ["cold", "cold", "warm", "hot"]}
    )
    check(frame, {"kappa_linear": 1 / 2}, labels=order)
    check(frame.cast(pl.Enum(order)), {"kappa_linear": 1 / 2})


def test_an_absent_class_is_not_in_a_macro_average(check):
    expected = {"f1_macro": 5 / 9, "recall_macro": 1 / 2, "balanced_accuracy": 3 / 4}
    check({"y": list("aabb"), "p": list("acbb")}, expected, labels=list("abcd"))


def test_never_predicting_a_class_does_not_pay(check):
    check({"y": list("abcd"), "p": list("abaa")}, {"precision_macro": 1 / 3})


def test_products_of_counts_do_not_overflow(check):
    check(rows(80_000, 20_000, 20_000, 80_000), {"mcc": 0.6, "kappa": 0.6})
    tally = rows(1, 1, 1, 1) | {"c": pl.Series([4, 1, 1, 4], dtype=pl.UInt32) * 10**9}
    check(tally, {"mcc": 0.6, "kappa": 0.6, "tp": 4 * 10**9}, count="c")


def test_no_rate_is_above_one(check):
    columns = {"y": [1, 1, 1, 0], "s": [0.9, 0.8, 0.7, 0.1], "w": [0.1, 0.2, 0.3, 1.0]}
    check(columns, {"roc_auc": 1, "average_precision": 1}, exactly=True)
    assert pl.DataFrame(columns).clf.roc_curve("y", "s", sample_weight="w")["tpr"][-1] == 1


def test_zero_weights_make_no_points(check):
    frame = pl.DataFrame({"y": [0, 1, 0, 1], "s": [0.95, 0.7, 0.4, 0.2], "w": [0, 1, 1, 1]})
    check(frame, {"average_precision": 5 / 6})
    for curve in (frame.clf.sweep, frame.clf.roc_curve, frame.clf.pr_curve):
        assert curve("y", "s", sample_weight="w")["threshold"].to_list()[-3:] == [0.7, 0.4, 0.2]
        assert 0.95 not in curve("y", "s", sample_weight="w")["threshold"]


def test_negative_weights_are_refused(check):
    with raises_fault("negative"):
        check({"y": [1, 0, 1], "p": [1, 0, 0], "w": [3, 1, -1]}, {"accuracy": None})


def test_the_null_segment_stays():
    frame = pl.DataFrame({"g": [None, None, "a", "a"], "y": [1, 0, 1, 0], "p": [0, 1, 1, 0]})
    expected = [("a", 1), (None, 0)]
    assert frame.clf.metrics("y", "p", by="g").select("g", "accuracy").rows() == expected
    assert set(frame.group_by("g").agg(ce.accuracy("y", "p")).rows()) == set(expected)


def test_the_declined_count_in_the_selection_rate():
    frame = pl.DataFrame({"g": list("aabbbb"), "p": [1, 0, 1, 0, 0, 0]})
    frame = frame.with_columns(y=pl.when(pl.col("p") == 1).then(1))
    verb = frame.clf.metrics("y", "p", by="g", metrics="selection_rate")
    assert verb["selection_rate"].to_list() == [1 / 2, 1 / 4]
    grouped = frame.group_by("g").agg(ce.selection_rate("y", "p")).sort("g")
    assert grouped["selection_rate"].to_list() == [1 / 2, 1 / 4]


def test_zero_and_one_fall_in_the_bins(check):
    check({"y": [0, 1, 1, 0], "s": [0.0, 0.92, 0.98, 1.0]}, {"ece": 0.225})


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_a_confident_miss_has_the_log_loss_of_float64(check, dtype):
    columns = {"y": [1, 0], "s": pl.Series([0, 1], dtype=dtype)}
    check(columns, {"log_loss": -np.log(np.finfo(np.float64).eps)})


def test_the_variance_of_auc_heeds_ties(check):
    columns = {"y": [1, 1, 1, 0, 0, 0], "s": [0.9, 0.5, 0.5, 0.5, 0.3, 0.1]}
    check(columns, {"roc_auc": 8 / 9, "roc_auc_se": (5 / 324) ** 0.5})


def test_a_million_classes_need_no_dense_matrix():
    label = pl.int_range(1_000_000)
    frame = pl.select(y=label, p=label - label % 2)
    assert frame.clf.confusion("y", "p").height == frame.height
    found = frame.clf.metrics("y", "p", average="macro", metrics=["recall", "kappa_quadratic"])
    assert found["recall_macro"].item() == 0.5
    assert found["kappa_quadratic"].item() == pytest.approx(1)


def test_narrow_weights_are_summed_as_float64(check):
    weights = pl.Series([2**24, 1, 1, 1], dtype=pl.Float32)
    check({"y": [1] * 4, "p": [1] * 4, "w": weights}, {"tp": 2**24 + 3}, exactly=True)


def test_a_perfect_rate_is_exactly_one(check):
    check(rows(49, 0, 0, 49), dict.fromkeys(["recall", "accuracy", "f1", "mcc"], 1), exactly=True)


@pytest.mark.parametrize(
    "descending",
    [
        pl.Series([inf, 1e300, 5e-324, 0.0, -5e-324, -1.0, -2.0, -inf]),
        pl.Series([2.0, 1.0, 0.5, -0.0, -0.5, -1.0, -2.0, -3.0], dtype=pl.Float32),
        pl.Series([2**63 - 1, 2**63 - 2, 1, 0, -1, -2, 1 - 2**63, -(2**63)]),
        pl.Series([2**64 - 1, 2**64 - 2, 2**63, 2**63 - 1, 3, 2, 1, 0], dtype=pl.UInt64),
    ],
    ids=lambda scores: str(scores.dtype),
)
def test_weighted_ranks_follow_only_the_order_of_the_scores(check, descending):
    places, y = [0, 1, 2, 3, 3, 4, 5, 5, 6, 7], [1, 0, 1, 1, 0, 1, 0, 1, 1, 0]
    w, ranks = np.array([1, 0.5, 2, 3, 1e-9, 1, 7, 0.25, 1, 4]), -np.array(places)
    expected = {
        "roc_auc": sk.roc_auc_score(y, ranks, sample_weight=w),
        "average_precision": sk.average_precision_score(y, ranks, sample_weight=w),
    }
    check({"y": y, "s": descending[places], "w": w}, expected)


def test_negative_zero_ties_with_zero_under_weights(check):
    check({"y": [1, 0], "s": [0.0, -0.0], "w": [1.0, 2.0]}, {"roc_auc": 0.5})


def test_negative_zero_ties_with_zero_among_many_repeats():
    frame = pl.DataFrame({"y": [1, 0] * 100_000, "s": [0.0, -0.0] * 100_000})
    assert frame.clf.metrics("y", y_score="s")["roc_auc"].item() == 0.5


@pytest.mark.parametrize("y_score", ["list", "array", {0: "a", 1: "b"}], ids=str)
def test_float32_class_scores_keep_their_precision(check, y_score):
    scores = pl.Series([[0.8, 0.2], [0.75, 0.25], [0.3, 0.7]], dtype=pl.List(pl.Float32))
    frame = {"list": scores, "array": scores.list.to_array(2)}
    frame |= {"a": scores.list.first(), "b": scores.list.last()}
    options = {"y_score": y_score, "labels": [0, 1]}
    # The first two rows share the bin that ends at 0.8.
    first, second, third = scores.list.max()
    check(frame | {"y": [0, 1, 1]}, {"ece": (first + second - 1 + 1 - third) / 3}, **options)
    check(frame | {"y": [[0], [1], [1]]}, {"recall_macro": 0.75}, threshold=0.7, **options)


def test_of_tied_top_scores_the_first_is_the_top_label(check):
    frame = {"y": [0, 0, 1], "a": [0.5] * 3, "b": [0.5] * 3}
    check(frame, {"ece": 2 / 3 - 0.5, "accuracy": 2 / 3}, y_score={0: "a", 1: "b"})
