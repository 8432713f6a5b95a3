"""A user's own expression over the cells is a metric like any other."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_clfeval as ce
from tests.strategies import assert_same_frames, logs

tp, fp, fn, tn = (pl.col(name) for name in ("tp", "fp", "fn", "tn"))
COST = (5 * fn + fp).alias("cost")
OWN_JACCARD = (tp / (tp + fp + fn)).alias("jaccard")
FRAME = pl.DataFrame({"y": [1, 1, 1, 0, 0], "p": [1, 0, 0, 1, 0], "s": [0.9, 0.4, 0.3, 0.6, 0.1]})


@pytest.mark.parametrize(
    ("kind", "verb", "second", "options"),
    [
        ("binary", "metrics", "p", {}),
        ("binary", "sweep", "s", {}),
        ("multiclass", "per_class", "p", {}),
        ("multiclass", "metrics", "p", {"average": "macro"}),
        ("multiclass", "metrics", "p", {"average": "micro"}),
        ("multilabel", "metrics", "p", {"average": "weighted"}),
    ],
)
@given(data=st.data(), weight=st.sampled_from([None, "w"]))
def test_an_expression_equals_the_metric_with_its_formula(
    kind, verb, second, options, data, weight
):
    call = getattr(data.draw(logs(kind)).clf, verb)
    own, builtin = (
        call("y", second, by="g", metrics=metric, sample_weight=weight, **options)
        for metric in (OWN_JACCARD, ce.jaccard)
    )
    assert_same_frames(own, builtin)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (COST, 11),
        (tp - fn, -1),
        (pl.col("recall") - pl.col("fpr"), 1 / 3 - 1 / 2),
        (pl.min_horizontal("precision", "recall"), 1 / 3),
        (pl.sum_horizontal("fp", "fn"), 3),
        (pl.when(fn > fp).then(fn).otherwise(fp), 2),
        ((tp - 1) / (fp - 1), None),
        (tp / (fp - 1), float("inf")),
        (((tp - 1) / (fp - 1)).fill_nan(7), 7),
    ],
    ids=str,
)
def test_arithmetic(expression, expected):
    found = FRAME.clf.metrics("y", "p", metrics=expression.alias("own"))
    assert found["own"].item() == pytest.approx(expected)


def test_an_undefined_metric_inside_an_expression_is_null():
    """NaN would compare as greater than any number, and `fill_null` would not see it."""
    nothing_flagged = FRAME.with_columns(p=0)
    precision = pl.col("precision")
    metrics = [(precision > 0.9).alias("precise"), precision.fill_null(0).alias("filled")]
    assert nothing_flagged.clf.metrics("y", "p", metrics=metrics).row(0)[1:-1] == (None, 0)


def test_products_of_large_counts_do_not_overflow():
    found = FRAME.clf.metrics("y", "p", count=pl.lit(2**40), metrics=(tp * tn).alias("product"))
    assert found["product"].item() == 2.0**80


def test_the_cells_are_not_the_datas_columns_of_those_names():
    frame = FRAME.with_columns(fn=100, fp=100, cost=100)
    assert frame.clf.metrics("y", "p", metrics=COST)["cost"].item() == 11


def test_a_column_takes_the_name_it_was_asked_by():
    metrics = ["ppv", ce.tpr, "fbeta(0.5)", ce.f1.alias("F"), COST]
    found = FRAME.clf.metrics("y", "p", metrics=metrics)
    assert found.columns == ["n", "ppv", "tpr", "fbeta(0.5)", "F", "cost", "n_missing"]


def test_a_cost_can_be_a_goal_and_a_constraint():
    best = FRAME.clf.best_threshold("y", "s", minimize=5 * fn + fp)
    assert best["threshold"].item() == 0.3
    best = FRAME.clf.best_threshold(
        "y", "s", maximize="precision", metrics=COST, subject_to=pl.col("cost") < 8
    )
    assert best.select("threshold", "cost").row(0) == (0.3, 1)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        (5 * fn + fp, "alias"),
        ((pl.col("fnn") + fp).alias("own"), "Did you mean 'fn'"),
        (pl.col("s").mean().alias("own"), "group_by"),
        (fn.sum().alias("own"), "no aggregation"),
        (fn.cum_sum().alias("own"), "no aggregation"),
        (ce.recall("y", "p"), "uncalled"),
        (COST.alias("n"), "alias"),
        (fn.str.len_chars().alias("own"), "expression"),
        (pl.when(fn > fp).then(pl.lit("bad")).alias("own"), "number"),
        (fn.clip(0, float("inf")).alias("own"), "finite constants"),
        (lambda y, p: 0, "expression"),
    ],
    ids=range(11),
)
def test_what_is_not_arithmetic_on_the_cells_is_refused(expression, words):
    with pytest.raises(ce.ClfError, match=words):
        FRAME.lazy().clf.metrics("y", "p", metrics=[expression])
