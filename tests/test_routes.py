"""The counting code has several routes to one number. Each agrees with a plainer one."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

import polars_clfeval as ce
from tests.calls import raises_fault
from tests.strategies import CLASSES, assert_same_frames, logs, same

amounts = st.sampled_from([{}, {"sample_weight": "w"}, {"count": "c"}])
UNLABELLED = pl.DataFrame(
    {
        "y": [1, 0, None, None, 1],
        "s": [0.9, 0.7, 0.8, 0.1, 0.3],
        "p": [1, 1, 1, 0, 0],
        "w": [1.0, 2.0, 3.0, 4.0, 5.0],
    }
)


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_row_without_a_truth_moves_the_selection_rate_but_is_no_point(weight):
    options = {"metrics": "selection_rate", "sample_weight": weight}
    sweep = UNLABELLED.clf.sweep("y", "s", **options)
    assert sweep["threshold"].to_list() == [0.9, 0.7, 0.3]
    for threshold, rate in sweep["threshold", "selection_rate"].rows():
        flagged = UNLABELLED["s"].to_numpy() >= threshold
        assert rate == pytest.approx(np.average(flagged, weights=weight and UNLABELLED["w"]))


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
@given(data=st.data())
def test_a_class_is_selected_with_or_without_a_truth(kind, data):
    frame = data.draw(logs(kind, min_rows=4, nulls=False))
    frame = frame.with_columns(pl.when(pl.col("c") > 1).then("y"))
    found = frame.clf.per_class("y", "p", metrics="selection_rate")
    sets = frame.select(pl.concat_list(name) for name in "yp")
    occurring = sets.filter(frame["c"] > 1).unpivot()["value"].explode().drop_nulls()
    assert set(found["label"]) == set(occurring)
    for label, rate in found["label", "selection_rate"].rows():
        assert rate == pytest.approx(sets["p"].list.contains(label).mean())


def test_a_label_is_checked_only_where_its_row_counts():
    frame = pl.DataFrame({"y": ["a", "b", None], "p": ["a", "a", "A"]})
    assert frame.clf.metrics("y", "p", metrics="selection_rate_macro").item(0, 1) == 1 / 3


def test_a_selection_rate_needs_no_label_at_all():
    assert UNLABELLED.select(ce.selection_rate(None, y_score="s", threshold=0.5)).item() == 0.6


def test_the_samples_average_of_selection_rate():
    frame = pl.DataFrame({"y": [["a"], ["a", "b"]], "p": [["a", "c"], ["b"]]})
    assert frame.clf.metrics("y", "p", metrics="selection_rate_samples").item(0, 1) == 0.5


@given(logs("multiclass", min_rows=4, nulls=False), amounts)
def test_a_micro_average_is_the_metric_of_every_pair_of_row_and_class(frame, options):
    pairs = pl.concat(
        frame.with_columns(pl.col("y") == label, pl.col("s").arr.get(index))
        for index, label in enumerate(CLASSES)
    )
    metrics = [ce.roc_auc, ce.precision_at(k=9)]
    options = options | {"y_score": "s", "metrics": metrics}
    micro = frame.clf.metrics("y", labels=CLASSES, average="micro", **options)
    for ours, plain in zip(
        micro.row(0)[1:-1], pairs.clf.metrics("y", **options).row(0)[1:-1], strict=True
    ):
        assert same(ours, plain, 1e-7)


@given(logs(min_rows=6, nulls=False))
def test_two_text_labels_get_the_intervals_of_booleans(frame):
    options = {"metrics": ["accuracy", "kappa_se"], "sample_weight": "w"}
    text = frame.cast({"y": pl.String, "p": pl.String})
    assert_same_frames(*(f.clf.metrics("y", "p", **options) for f in (text, frame)))
    options |= {"metrics": ["precision", "recall"], "ci": 0.9}
    one = text.clf.per_class("y", "p", labels=["true", "false"], **options)[0]
    plain = frame.clf.metrics("y", "p", **options).drop("n", "n_missing")
    assert_same_frames(one.select(plain.columns), plain)


def test_unequal_weights_count_as_kish_effective_rows():
    frame = pl.DataFrame({"y": 1, "p": [1, 1, 0, 0], "w": [1.0, 3.0, 1.0, 3.0]})
    found = frame.clf.metrics("y", "p", metrics="recall", sample_weight="w", ci=0.95)
    rows = 8**2 / 20
    assert found["recall_low", "recall_high"].row(0) == pytest.approx(
        proportion_confint(rows / 2, rows, method="wilson")
    )


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Int16], ids=str)
@pytest.mark.parametrize("weight", [None, "w"])
def test_counting_repeated_scores_equals_sorting_them(dtype, weight):
    random = np.random.default_rng(0)
    y = random.random(100_000) < 0.3
    score = pl.Series(random.integers(-9, 9, len(y)) + 3 * y).cast(dtype)
    frame = pl.DataFrame({"y": y, "s": score, "w": random.random(len(y))})
    counted, lazy = (f.clf.roc_curve("y", "s", sample_weight=weight) for f in (frame, frame.lazy()))
    assert_same_frames(counted, lazy.collect())


@pytest.mark.parametrize("options", [{"pos_label": 1}, {"threshold": 0.5}], ids=str)
def test_a_positive_class_allows_two_labels_whatever_the_metric(options):
    frame = pl.DataFrame({"y": [0, 1, 2], "p": [0, 1, 1]})
    with pytest.raises(ce.ClfError, match=r"0\W+2"):
        frame.clf.confusion("y", "p", **options)


@pytest.mark.parametrize("options", [{}, {"strategy": "quantile"}], ids=str)
def test_calibration_checks_its_labels(options):
    with pytest.raises(ce.ClfError, match="pos_label="):
        pl.DataFrame({"y": [0, 2], "s": 0.5}).clf.calibration("y", "s", **options)
    unscored = pl.DataFrame({"y": [2], "s": [[0.5, 0.5]]})
    with pytest.raises(ce.ClfError, match="label '2'"):
        unscored.clf.calibration("y", "s", labels=[0, 1], **options)


@pytest.mark.parametrize(
    ("expression", "words"),
    [(ce.subset_accuracy("one", "one"), "needs List"), (ce.kappa("lists", "lists"), "holds lists")],
    ids=["single labels", "lists"],
)
def test_an_expression_refuses_the_other_kind_of_labels(expression, words):
    with raises_fault(words):
        pl.DataFrame({"one": [1], "lists": [[1]]}).select(expression)


def test_a_leap_in_a_curve_does_not_use_up_its_points():
    random = np.random.default_rng(0)
    # Nine rows in ten share the lowest score.
    frame = pl.DataFrame({"y": random.random(5000) < 0.5, "s": (random.random(5000) - 0.9).clip(0)})
    curve = frame.clf.roc_curve("y", "s", max_points=50)
    assert 38 <= curve.height <= 50
    assert curve["threshold"].to_list()[-2:] == frame["s"].unique().sort()[:2].to_list()[::-1]
