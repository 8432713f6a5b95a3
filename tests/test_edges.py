"""The edges of formulas, parameters and sizes, which random logs seldom reach."""

from math import inf, log

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import polars_clfeval as ce
from polars_clfeval.catalog.lookup import find_metric
from tests.calls import raises_fault

AB = {"labels": ["a", "b"]}
CLASS_SCORES = pl.DataFrame({"y": ["a", "b", "b"], "s": [[0.8, 0.2], [0.6, 0.4], [0.1, 0.9]]})


def value(metric, columns, **options):
    roles = {r: n for r, n in {"y_pred": "p", "y_score": "s"}.items() if n in columns}
    result = pl.DataFrame(columns).clf.metrics("y", metrics=metric, **roles | options)
    return result.item(0, 1)


@pytest.mark.parametrize(
    ("template", "allowed", "refused"),
    [
        ("fbeta({})", [1e-6, 1e6], [0, 1e6 + 1]),
        ("ppv_at({})", [0.01, 0.99], [0, 1]),
        ("npv_at({})", [0.01, 0.99], [0, 1]),
        ("partial_auc({})", [1e-12, 1], [0, 1.5]),
        ("recall_at(fpr={})", [0, 1], [-0.1, 1.5]),
        ("recall_at(precision={})", [0, 1], [-0.1, 1.5]),
        ("precision_at(recall={})", [0, 1], [-0.1, 1.5]),
        ("precision_at(k={})", [1], [0, 1.5]),
        ("top_k_accuracy({})", [1], [0, 1.5]),
        ("dcg({})", [1, None], [0, 1.5]),
        ("ndcg({})", [1, None], [0, 1.5]),
        ("calibration_error({})", [1, 10_000], [0, 10_001]),
        ("calibration_error(norm={!r})", ["max"], ["l3"]),
        ("calibration_error(strategy={!r})", ["quantile"], ["equal"]),
    ],
)
def test_a_parameter_has_bounds(template, allowed, refused):
    for given in allowed:
        assert find_metric(template.format(given)).key == template.partition("(")[0]
    for given in refused:
        with pytest.raises(ce.ClfError, match=f"must be .* not {given!r}"):
            find_metric(template.format(given))


@pytest.mark.parametrize(
    "text",
    [
        "recall_at()",
        "recall_at(fpr=0.1, precision=0.9)",
        "precision_at()",
        "precision_at(recall=0.1, k=9)",
    ],
)
def test_an_operating_point_takes_one_bound(text):
    with pytest.raises(ce.ClfError, match="takes one bound"):
        find_metric(text)


def test_a_name_spells_out_the_parameters():
    metrics = [ce.fbeta(2.0), ce.recall_at(fpr=0.01, precision=None), ce.ndcg()]
    assert [metric.name for metric in metrics] == ["fbeta_2", "recall_at_fpr_0.01", "ndcg"]
    assert metrics[0].__doc__.startswith("F-score")


def test_a_bound_of_zero_or_one_can_be_met():
    scores = {"y": [1, 1, 0, 1], "s": [4, 3, 2, 1]}
    assert value(ce.recall_at(fpr=0), scores) == 2 / 3
    assert value(ce.recall_at(precision=1), scores) == 2 / 3
    assert value(ce.precision_at(recall=1), scores) == 3 / 4
    assert value(ce.recall_at(precision=0), {"y": [0, 1], "s": [2, 1]}) == 1


def test_hinge_loss_ignores_margins_beyond_one():
    assert value("hinge_loss", {"y": [1, 0, 1], "s": [3.0, -2.0, 0.25]}) == 0.25


def test_log_loss_keeps_certainty_finite_on_both_sides():
    epsilon = np.finfo(float).eps
    assert value("log_loss", {"y": [1], "s": [0.0]}) == pytest.approx(-log(epsilon))
    assert value("log_loss", {"y": [1], "s": [1.0]}) == pytest.approx(epsilon, abs=0, rel=1e-6)


@pytest.mark.parametrize("metric", ["brier", "d2_brier", "log_loss", "d2_log_loss"])
def test_two_class_scores_give_what_one_score_gives(metric):
    one = CLASS_SCORES.with_columns(pl.col("s").list.last())
    assert value(metric, CLASS_SCORES, **AB) == pytest.approx(value(metric, one, pos_label="b"))


def test_the_largest_calibration_gap():
    columns = {"y": [0, 1, 0, 1], "s": [0.1, 0.1, 0.8, 0.8]}
    assert value(ce.calibration_error(norm="max"), columns) == pytest.approx(0.4)


def test_d2_scores_leave_out_an_absent_class():
    columns = {"y": [0, 1, 1], "s": [[0.7, 0.2, 0.1], [0.3, 0.6, 0.1], [0.2, 0.5, 0.3]]}
    expected = sk.d2_log_loss_score(columns["y"], columns["s"], labels=[0, 1, 2])
    assert value("d2_log_loss", columns, labels=[0, 1, 2]) == pytest.approx(expected)


def test_a_macro_average_leaves_out_a_class_without_positives():
    columns = {"y": ["a", "a"], "s": [[0.8, 0.2], [0.6, 0.1]]}
    assert value("brier_macro", columns, **AB) == pytest.approx((0.04 + 0.16) / 2)


def test_an_undefined_custom_metric_is_filled_like_any_other():
    own = pl.when(pl.col("tp") > 0).then(pl.col("tp")).alias("hits")
    columns = {"y": ["a", "a", "b"], "p": ["a", "a", "a"]}
    assert value(own, columns) == 2


def test_infinite_scores_rank_within_a_row():
    columns = {"y": [["b"], []], "s": [[inf, inf], [0.0, -inf]]}
    assert value("coverage_error", columns, **AB) == 1
    assert value("ndcg", columns, **AB) == pytest.approx((1 + 1 / np.log2(3)) / 2)


@pytest.mark.parametrize(
    ("metric", "columns", "options", "words"),
    [
        ("hinge_loss", {"y": [0, 2], "s": [0.0, 1.0]}, {}, "pos_label="),
        ("top_k_accuracy(1)", {"y": [0], "s": [0.5]}, {}, "a score per class"),
        ("roc_auc_ovo", {"y": [0], "s": [0.5]}, {}, "a score per class"),
        ("roc_auc_macro", {"y": [0], "s": [0.5]}, {}, "a score per class"),
        ("top_k_accuracy(1)", {"y": ["z"], "s": [[0.5, 0.5]]}, AB, "'z'"),
        ("ndcg", {"y": [["z"]], "s": [[0.5, 0.5]]}, AB, "'z'"),
        ("coverage_error", {"y": [["z"]], "s": [[0.5, 0.5]]}, AB, "'z'"),
        ("top_k_accuracy(1)", {"y": [["a"]], "s": [[0.5, 0.5]]}, AB, "one true label"),
        ("top_k_accuracy(1)_macro", CLASS_SCORES, AB, "no macro average"),
        ("log_loss_micro", CLASS_SCORES, AB, "no micro average"),
        ("roc_auc_se", CLASS_SCORES, AB, "Use per_class"),
        ("roc_auc_se_micro", CLASS_SCORES, AB, "Use per_class"),
        ("tp_macro", {"y": [0], "p": [0]}, {}, "no macro average"),
        ("f1(2)", {"y": [0], "p": [0]}, {}, "no metric"),
        ("f1", {"y": [0], "p": [0]}, {"zero_division": 1.5}, "from 0 to 1"),
        ("kappa", {"y": [0], "p": [0]}, {"average": "mean"}, "'macro'"),
        ("log_loss", {"y": ["a"], "s": [[1.02, 0.0]]}, AB, "holds 1.02"),
        ("log_loss", {"y": ["a"], "s": [[1.0, -0.001]]}, AB, "holds -0.001"),
        (
            "brier_macro",
            {"y": ["a"], "one": [0.5], "two": [1.5]},
            {"y_score": {"a": "one", "b": "two"}},
            "'two' holds 1.5",
        ),
    ],
)
def test_a_metric_refuses_what_it_cannot_read(metric, columns, options, words):
    with pytest.raises(ce.ClfError, match=words):
        value(metric, columns, **options)


@pytest.mark.parametrize(
    "dtype",
    [pl.Categorical, pl.Categorical(pl.Categories("own")), pl.Enum(["c", "b", "a"])],
    ids=str,
)
def test_a_third_label_is_named_whatever_its_code(dtype):
    frame = pl.DataFrame({"y": ["c", "a", "b"], "p": ["a"] * 3}).cast(dtype)
    with pytest.raises(ce.ClfError, match="'b', 'c'"):
        value("recall", frame, pos_label="a")
    with raises_fault("'b', 'c'"):
        frame.select(ce.recall("y", "p", pos_label="a"))
    assert frame[:2].select(ce.precision("y", "p", pos_label="a")).item() == 0.5


def test_weighted_scores_beyond_64_bits_need_the_verb():
    frame = pl.DataFrame({"y": [0, 1], "s": pl.Series([2**70, 2**70 + 1], dtype=pl.Int128)})
    assert value("roc_auc", frame, sample_weight=pl.lit(2.0)) == 1
    with raises_fault(r"beyond 64 bits.*clf\.metrics"):
        frame.select(ce.roc_auc("y", "s", sample_weight=pl.lit(2.0)))


MANY_SEGMENTS = pl.DataFrame({"g": range(5_001)}).with_columns(y=0, p=0, s=0.5)


@pytest.mark.parametrize(
    ("verb", "second", "options"),
    [
        ("confusion", "p", {"labels": range(100)}),
        ("confusion_matrix", "p", {"labels": range(45)}),
        ("calibration", "s", {"bins": 10_000}),
        ("sweep", "s", {"thresholds": range(10_000)}),
    ],
)
def test_a_table_with_rows_for_absent_values_is_refused_before_it_is_built(verb, second, options):
    with pytest.raises(ce.ClfError, match=r"5001 segments of .* Filter the rows first"):
        getattr(MANY_SEGMENTS.clf, verb)("y", second, by="g", **options)


def test_a_lazy_query_refuses_a_very_wide_table_too():
    plan = MANY_SEGMENTS.lazy().clf.confusion("y", "p", by="g", labels=range(101))
    with raises_fault("5001 segments of 10,201 rows"):
        plan.collect()
    few = MANY_SEGMENTS.with_columns(pl.col("g") % 2)
    assert few.clf.confusion("y", "p", by="g", labels=range(101)).height == 2 * 101**2
