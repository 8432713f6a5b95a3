"""The rules on labels, missing values, scores and weights, and the errors that enforce them."""

from datetime import date
from decimal import Decimal
from math import inf, nan

import polars as pl
import pytest

import polars_clfeval as ce
from polars_clfeval.catalog.lookup import find_metric
from polars_clfeval.errors import plan_faults
from tests.calls import raises_fault

GOOD = pl.DataFrame({"y": [1, 0, 1], "p": [1, 0, 0], "s": [0.9, 0.2, 0.4], "g": list("aab")})
ROLES = {"y_pred": "p", "y_score": "s", "sample_weight": "w", "count": "c"}
AB = {"labels": ["a", "b"]}
ONE_ZERO = {"y": [1, 0], "p": [1, 0]}


def fault(name, columns, metric, words, **options):
    return pytest.param(pl.DataFrame(columns, strict=False), metric, options, words, id=name)


def with_roles(frame, options):
    return {role: name for role, name in ROLES.items() if name in frame} | options


def assert_says(error, words):
    assert [word for word in words if word not in str(error.value)] == [], str(error.value)


# Each message must name the column, the offending value and the remedy.
IN_DATA = [
    fault("1 and 2", {"y": [2, 1], "p": [1, 1]}, "recall", ["'y'", "1, 2", "pos_label="]),
    fault("three numbers", {"y": [0, 1], "p": [2, 1]}, "f1", ["'p'", "0, 2", "average="]),
    fault("-1, 0 and 1", {"y": [-1, 0, 1], "p": [1, 1, 1]}, "recall", ["-1, 0, 1", "labels="]),
    fault("-1 against 0", {"y": [-1, 1], "p": [0, 1]}, "recall", ["-1, 0, 1"]),
    fault("scored 2", {"y": [0, 2], "s": [0.1, 0.2]}, "roc_auc", ["'y'", "0, 2", "pos_label="]),
    fault("fraction", {"y": [0, 1], "p": [0.25, 1]}, "recall", ["'p'", "0.25", "y_score="]),
    fault("fraction, any labels", {"y": [0, 1], "p": [0.25, 1]}, "kappa", ["'p'", "0.25"]),
    fault("fraction in truth", {"y": [0.5, 1], "s": [0, 1]}, "brier", ["'y'", "0.5"]),
    fault("infinite label", {"y": [inf, 1], "p": [0, 1]}, "accuracy", ["'y'", "inf"]),
    fault("undeclared", {"y": ["a", "b"], "p": ["a", "z"]}, "f1_macro", ["'z'", "Add it"], **AB),
    fault("undeclared number", {"y": [0, 7], "p": [0, 1]}, "kappa", ["7"], labels=[0, 1]),
    fault(
        "pos_label is neither",
        {"y": ["ham", "spam"], "p": ["ham", "ham"]},
        "recall",
        ["'junk'", "'ham', 'spam'", "pos_label"],
        pos_label="junk",
    ),
    fault(
        "a third label",
        {"y": ["a", "b"], "p": ["a", "c"]},
        "recall",
        ["'b', 'c'", "Drop pos_label"],
        pos_label="a",
    ),
    fault(
        "case", {"y": ["cat", "b"], "p": ["Cat", "b"]}, "accuracy", ["'Cat'", "'cat'", "labels="]
    ),
    fault("spaces", {"y": ["a ", "a"], "p": ["a", "a"]}, "f1_macro", ["'a '", "strip_chars"]),
    fault("case of pos_label", {"y": ["A"], "p": ["A"]}, "recall", ["'A'", "case"], pos_label="a"),
    fault("above 1", {"y": [0, 1], "s": [0.5, 1.5]}, "log_loss", ["'s'", "1.5", "sigmoid"]),
    fault("below 0", {"y": [0, 1], "s": [-0.5, 1]}, "brier", ["'s'", "-0.5"]),
    fault("infinite probability", {"y": [0, 1], "s": [0.5, inf]}, "ece", ["'s'", "inf"]),
    fault("negative weight", ONE_ZERO | {"w": [1, -2]}, "f1", ["'w'", "-2", "filter"]),
    fault("infinite weight", ONE_ZERO | {"w": [inf, 1]}, "f1", ["'w'", "inf", "finite"]),
    fault("negative count", ONE_ZERO | {"c": [1, -2]}, "f1", ["'c'", "-2"]),
    fault("fractional count", ONE_ZERO | {"c": [1.5, 1]}, "f1", ["'c'", "1.5", "sample_weight="]),
    fault("null count", ONE_ZERO | {"c": [None, 1]}, "f1", ["'c'", "null"]),
    fault("NaN count", ONE_ZERO | {"c": [nan, 1]}, "f1", ["'c'", "NaN"]),
    fault("counts overflow", ONE_ZERO | {"c": [2**62, 2**62]}, "f1", ["'c'", "2**53"]),
    fault("null", {"y": [1, None], "p": [1, 1]}, "f1", ["'y'", '"skip"'], missing="raise"),
    fault("NaN", {"y": [1, 0], "s": [nan, 1]}, "roc_auc", ["'s'", '"skip"'], missing="raise"),
    fault("null weight", ONE_ZERO | {"w": [None, 1]}, "f1", ["'w'"], missing="raise"),
    fault("short vector", {"y": ["a"], "s": [[1.0]]}, "log_loss", ["'s'", "1 ", "lists 2"], **AB),
    fault("long vector", {"y": ["a"], "s": [[0.5, 0.5, 0]]}, "accuracy", ["'s'", "3 "], **AB),
    fault("sum", {"y": ["a"], "s": [[0.5, 0.25]]}, "log_loss", ["'s'", "0.75", "sum to 1"], **AB),
    fault("unscored class", {"y": ["z"], "s": [[0.5, 0.5]]}, "roc_auc_macro", ["'y'", "'z'"], **AB),
    fault("undeclared tag", {"y": [["a"]], "p": [["z"]]}, "hamming_loss", ["'z'"], **AB),
]
IN_SCHEMA = [
    fault("text against numbers", {"y": ["1"], "p": [1]}, "accuracy", ["'y'", "'p'", "text"]),
    fault("text against Booleans", {"y": [True], "p": ["true"]}, "kappa", ["'y'", "'p'", "text"]),
    fault("dates", {"y": [date.min], "p": [date.min]}, "accuracy", ["'y'", "cast"]),
    fault("text scores", {"y": [1], "s": ["0.5"]}, "roc_auc", ["'s'", "cast"]),
    fault("text weights", ONE_ZERO | {"w": ["1", "2"]}, "f1", ["'w'", "Cast"]),
    fault("scored text", {"y": ["a", "b"], "s": [0, 1]}, "roc_auc", ["'y'", "pos_label="]),
    fault("unordered", {"y": ["a"], "p": ["b"]}, "kappa_linear", ["'y'", "order", "labels="]),
    fault("text pos_label", ONE_ZERO, "recall", ["'1'", "'y'", "numbers"], pos_label="1"),
    fault("numeric labels=", {"y": ["a"], "p": ["a"]}, "kappa", ["'y'", "text"], labels=[0, 1]),
    fault("vector without labels", {"y": [1], "s": [[0.5, 0.5]]}, "roc_auc", ["'s'", "labels="]),
    fault("list against label", {"y": [["a"]], "p": ["a"]}, "f1_macro", ["'y'"]),
]


@pytest.mark.parametrize(("frame", "metric", "options", "words"), IN_DATA + IN_SCHEMA)
def test_an_eager_verb_raises_our_error(frame, metric, options, words):
    with pytest.raises(ce.ClfError) as error:
        frame.clf.metrics("y", metrics=metric, **with_roles(frame, options))
    assert_says(error, words)
    assert "clfeval]" not in str(error.value)


@pytest.mark.parametrize(("frame", "metric", "options", "words"), IN_DATA)
def test_faults_in_the_data_raise_from_the_plan(frame, metric, options, words):
    lazy = frame.lazy().with_columns(g=0)
    for by, engine in ((None, "streaming"), ("g", "streaming"), ("g", "in-memory")):
        plan = lazy.clf.metrics("y", metrics=metric, by=by, **with_roles(frame, options))
        with raises_fault() as error:
            plan.collect(engine=engine)
        assert_says(error, words)


@pytest.mark.parametrize(("frame", "metric", "options", "words"), IN_SCHEMA)
def test_faults_in_the_schema_raise_at_the_call(frame, metric, options, words):
    with pytest.raises(ce.ClfError) as error:
        frame.lazy().clf.metrics("y", metrics=metric, **with_roles(frame, options))
    assert_says(error, words)


@pytest.mark.parametrize(("frame", "metric", "options", "words"), IN_DATA + IN_SCHEMA)
def test_an_expression_raises_polars_error_with_our_words(frame, metric, options, words):
    expression = find_metric(metric)("y", **with_roles(frame, options))
    frame = frame.with_columns(g=0)
    for run in (frame.select, lambda e: frame.lazy().group_by("g").agg(e).collect()):
        with raises_fault() as error:
            run(expression)
        assert_says(error, words)


@pytest.mark.parametrize(
    ("verb", "columns", "options", "words"),
    [
        ("metrics", ("yy", "p"), {}, ["y_true", "'yy'", "Did you mean 'y'"]),
        ("metrics", ("y", "p"), {"by": "zzz"}, ["by", "'zzz'", "'g'"]),
        ("metrics", ("y", pl.col("pp") > 0), {}, ["y_pred", "'pp'", "Did you mean 'p'"]),
        ("metrics", ("y", pl.all()), {}, ["y_pred", "one column"]),
        ("metrics", ("y", [1, 0, 0]), {}, ["y_pred", "list", "column"]),
        ("metrics", ("y",), {}, ["y_pred", "y_score"]),
        ("metrics", (None, "p"), {"metrics": "recall"}, ["y_true"]),
        ("metrics", ("y", "p"), {"by": ["g", "g"]}, ["'g'", "twice"]),
        ("metrics", ("y", "p"), {"metrics": "recal"}, ["'recal'", "Did you mean 'recall'"]),
        ("metrics", ("y", "p"), {"metrics": "AUC"}, ["'AUC'", "'roc_auc'"]),
        ("metrics", ("y", "p"), {"metrics": "f1_score"}, ["'f1_score'", "'f1'"]),
        ("metrics", ("y", "p"), {"metrics": "fbeta"}, ["fbeta(beta="]),
        ("metrics", ("y", "p"), {"metrics": "fbeta(-1)"}, ["beta", "-1"]),
        ("metrics", ("y", "p"), {"metrics": "kappa_macro"}, ["kappa", "average"]),
        ("metrics", ("y", "p"), {"metrics": ["f1", "f1"]}, ["'f1'", "alias"]),
        ("metrics", ("y", "p"), {"metrics": "roc_auc"}, ["y_score"]),
        ("metrics", ("y",), {"y_score": "s", "metrics": "f1"}, ["threshold=", "no default"]),
        ("metrics", ("y",), {"y_score": "s", "threshold": nan}, ["threshold", "nan"]),
        ("metrics", ("y", "p"), {"y_score": "s", "threshold": 0.5}, ["threshold", "y_pred"]),
        ("metrics", ("y", "p"), {"average": "mean"}, ["'mean'", "'macro'"]),
        ("metrics", ("y", "p"), {"average": "samples"}, ["List", "'y'"]),
        ("metrics", ("y", "p"), {"average": "macro", "pos_label": 1}, ["pos_label", "average"]),
        ("metrics", ("y", "p"), {"missing": "drop"}, ["'drop'", "'skip'"]),
        ("metrics", ("y", "p"), {"zero_division": "warn"}, ["zero_division", "'warn'"]),
        ("metrics", ("y", "p"), {"labels": [0, 0]}, ["labels", "repeats"]),
        ("metrics", ("y", "p"), {"labels": {0, 1}}, ["labels", "order"]),
        ("metrics", ("y", "p"), {"pos_label": 0.5}, ["pos_label", "0.5"]),
        ("confusion", ("y", "p"), {"normalize": True}, ["normalize", "'true'"]),
        ("per_class", ("y", "p"), {"metrics": "f1_macro"}, ["per_class", "f1"]),
        ("sweep", ("y", "s"), {"metrics": "roc_auc"}, ["roc_auc", "metrics"]),
        ("sweep", ("y", "s"), {"thresholds": 10}, ["thresholds", "10"]),
        ("sweep", ("y", "s"), {"thresholds": [nan]}, ["thresholds", "nan"]),
        ("roc_curve", ("y", "s"), {"max_points": 1}, ["max_points", "1"]),
        ("best_threshold", ("y", "s"), {}, ["maximize", "minimize"]),
        ("best_threshold", ("y", "s"), {"maximize": "f1", "subject_to": "f1 > 0"}, ["subject_to"]),
        (
            "best_threshold",
            ("y", "s"),
            {"maximize": "f1", "subject_to": pl.col("precision")},
            ["subject_to"],
        ),
        (
            "best_threshold",
            ("y", "s"),
            {"maximize": "f1", "subject_to": pl.col("precison") > 0},
            ["Did you mean 'precision'"],
        ),
        ("dominance", ("y", "s", "p"), {"curve": "det"}, ["'det'", "'roc'"]),
        ("calibration", ("y", "s"), {"bins": 0}, ["bins", "0"]),
        ("calibration", ("y", "s"), {"strategy": "equal"}, ["'equal'", "'quantile'"]),
    ],
)
def test_faults_in_arguments_raise_at_the_call(verb, columns, options, words):
    with pytest.raises(ce.ClfError) as error:
        getattr(GOOD.lazy().clf, verb)(*columns, **options)
    assert_says(error, words)


def test_our_error_is_a_value_error():
    assert issubclass(ce.ClfError, ValueError)


def test_an_error_that_quotes_our_checks_is_not_taken_for_one():
    expression = ce.f1("y", pl.col("g").cast(pl.Int8))
    with (
        pytest.raises(pl.exceptions.InvalidOperationError, match="failed in column 'g'"),
        plan_faults(),
    ):
        GOOD.select(expression)


def test_errors_that_are_not_ours_pass_unchanged():
    with pytest.raises(pl.exceptions.InvalidOperationError, match="conversion from `str`"):
        GOOD.clf.metrics(pl.col("g").cast(pl.Int8), "p")


@pytest.mark.parametrize(
    ("truth", "pred"),
    [
        (pl.Boolean, pl.Float32),
        (pl.UInt8, pl.Boolean),
        (pl.Int128, pl.Decimal(10, 2)),
        (pl.Float64, pl.UInt64),
    ],
)
def test_numbers_and_booleans_compare_by_value(truth, pred):
    frame = GOOD.cast({"y": truth, "p": pred})
    assert frame.clf.metrics("y", "p").equals(GOOD.clf.metrics("y", "p"))
    assert frame.select(ce.accuracy("y", "p"), ce.recall("y", "p")).row(0) == (2 / 3, 1 / 2)


@pytest.mark.parametrize("truth", [pl.String, pl.Categorical, pl.Enum(["b", "a"])])
@pytest.mark.parametrize("pred", [pl.String, pl.Categorical, pl.Enum(["a", "c", "b"])])
def test_text_compares_by_value(truth, pred):
    frame = pl.DataFrame({"y": list("aabb"), "p": list("acbb")}).cast({"y": truth, "p": pred})
    assert frame.clf.metrics("y", "p")["f1_macro"].item() == pytest.approx(5 / 9)
    assert frame.select(ce.accuracy("y", "p")).item() == 3 / 4


def test_what_a_column_means_does_not_depend_on_the_data():
    text = pl.DataFrame({"y": ["a", "b"], "p": ["a", "a"]})
    multiclass = ["precision_macro", "recall_macro", "f1_macro"]
    for frame, options in [(text, {}), (GOOD, {"labels": [0, 1]}), (GOOD, {"average": "macro"})]:
        columns = frame.clf.metrics("y", "p", **options).columns
        assert columns == ["n", "accuracy", *multiclass, "kappa", "mcc", "n_missing"]


def test_what_needs_no_positive_class_takes_any_labels():
    frame = pl.DataFrame({"y": [3, 5, 9, 9], "p": [3, 9, 9, 9]})
    found = frame.clf.metrics("y", "p", metrics=["accuracy", "kappa", "mcc", "kappa_linear"])
    assert found["accuracy"].item() == 3 / 4
    # Distances are differences of values: one miss by 4, against 44 / 16 a row by chance.
    assert found["kappa_linear"].item() == pytest.approx(1 - (4 / 4) / (44 / 16))
    assert frame.clf.per_class("y", "p")["label"].to_list() == [3, 5, 9]


def test_declared_labels_may_differ_only_by_case():
    frame = pl.DataFrame({"y": ["a", "A"], "p": ["a", "a"]})
    assert frame.clf.metrics("y", "p", labels=["a", "A"])["accuracy"].item() == 0.5
    assert frame.cast(pl.Enum(["a", "A"])).clf.metrics("y", "p")["accuracy"].item() == 0.5


def test_labels_are_checked_only_in_the_segments_that_are_computed():
    plan = GOOD.lazy().with_columns(y=pl.Series([1, 0, 7])).clf.metrics("y", "p", by="g")
    assert plan.filter(g="a").collect()["accuracy"].item() == 1
    with raises_fault("pos_label"):
        plan.collect()


def test_an_absent_row_cannot_be_at_fault():
    frame = pl.DataFrame(
        {"y": [1, 7, None], "p": [1, 0.5, 1], "s": [1, 9, nan], "w": [1, 0, 0]}, strict=False
    )
    for role in ("sample_weight", "count"):
        options = {role: "w", "missing": "raise", "metrics": ["recall", "brier"]}
        assert frame.clf.metrics("y", "p", y_score="s", **options).row(0) == (1, 1, 0, 0)


def test_rows_with_anything_missing_are_left_out_and_counted():
    frame = pl.DataFrame(
        [(1.0, 1.0, 0.9, 1.0), (0.0, 0.0, 0.1, 1.0)]
        + [
            tuple(gap if i == j else 1.0 for j in range(4)) for i in range(4) for gap in (None, nan)
        ],
        schema=["y", "p", "s", "w"],
        orient="row",
    )
    metrics = ["tp", "roc_auc", "n_missing_true", "n_missing_pred"]
    found = frame.clf.metrics("y", "p", y_score="s", sample_weight="w", metrics=metrics)
    assert found.row(0) == (2, 1, 1, 2, 2, 8)


def test_an_undefined_segment_is_null_and_disturbs_no_other():
    found = GOOD.clf.metrics("y", "p", y_score="s", by="g")
    assert found.select("precision", "f1", "roc_auc").rows() == [(1, 1, 1), (None, 0, None)]


def test_ratios_are_infinite_over_zero_and_null_for_zero_over_zero():
    found = GOOD.clf.metrics("y", "p", by="g", metrics="lr_positive")
    assert found["lr_positive"].to_list() == [inf, None]


def test_zero_division_fills_only_its_own_metrics_and_before_averaging():
    nothing = pl.DataFrame({"y": [0, 0], "p": [0, 0]})
    filled = ["precision", "recall", "f1", "fbeta(2)", "jaccard", "mcc"]
    found = nothing.clf.metrics("y", "p", metrics=[*filled, "kappa", "fnr"], zero_division=1)
    assert found.row(0)[1:-1] == (*[1] * len(filled), None, None)
    classes = pl.DataFrame({"y": list("abcd"), "p": list("abaa")})
    found = classes.clf.metrics("y", "p", zero_division=1)
    assert found["precision_macro"].item() == pytest.approx((1 / 3 + 1 + 1 + 1) / 4)


def test_large_integer_scores_keep_their_order():
    frame = pl.DataFrame({"y": [0, 1], "s": [2**60, 2**60 + 1]})
    assert frame.clf.metrics("y", y_score="s", threshold=2**60 + 1)["accuracy"].item() == 1
    assert frame.select(ce.roc_auc("y", "s")).item() == 1
    best = frame.clf.best_threshold("y", "s", maximize="f1")
    assert best.select("threshold", "fp").row(0) == (2**60 + 1, 0)
    assert frame.clf.sweep("y", "s", thresholds=[2**60 + 1])["fp"].item() == 0


def test_decimal_scores_are_read_as_float64():
    frame = pl.DataFrame({"y": [0, 1], "s": [Decimal("0.1"), Decimal("0.7")]})
    assert frame.clf.sweep("y", "s")["threshold"].to_list() == [0.7, 0.1]
    assert frame.clf.metrics("y", y_score="s", threshold=0.7)["accuracy"].item() == 1


def test_counts_are_int64_and_weighted_counts_float64():
    frame = GOOD.with_columns(k=pl.lit(200, pl.UInt8))
    counted, weighted = (
        frame.clf.metrics("y", "p", **{r: "k"}) for r in ("count", "sample_weight")
    )
    assert counted.select("n", "tp", "n_missing").dtypes == [pl.Int64] * 3
    assert weighted.select("n", "tp", "n_missing").dtypes == [pl.Int64, pl.Float64, pl.Int64]
    assert (counted["n"].item(), weighted["n"].item(), weighted["tp"].item()) == (600, 3, 200)


@pytest.mark.parametrize("dtype", [pl.Array(pl.Int64, 3), pl.List(pl.Int8), pl.List(pl.Boolean)])
def test_an_indicator_matrix_is_not_read_as_lists_of_labels(dtype):
    """As sets, both rows would be {0, 1} in both columns, and the model perfect."""
    frame = pl.DataFrame({"y": [[0, 1, 1], [1, 0, 0]], "p": [[1, 0, 1], [0, 0, 1]]}).cast(dtype)
    with pytest.raises(ce.ClfError, match="'y'"):
        frame.clf.metrics("y", "p")


TAGS = pl.DataFrame({"y": [["a"], []], "p": [["a"], ["b"]], "a": [0.9, 0.4], "b": [0.1, 0.8]})


def test_lists_of_labels_have_no_top_label_to_calibrate():
    with pytest.raises(ce.ClfError, match=r"(?i)list"):
        TAGS.clf.calibration("y", {"a": "a", "b": "b"})


def test_an_expression_on_lists_of_labels_asks_for_an_average():
    with raises_fault("average="):
        TAGS.select(ce.f1("y", "p"))


def test_an_averaged_name_makes_numbers_multiclass():
    frame = pl.DataFrame({"y": [0, 1, 2], "p": [0, 1, 1]})
    found = frame.clf.metrics("y", "p", metrics=["f1_macro", "balanced_accuracy"])
    assert found["balanced_accuracy"].item() == pytest.approx(2 / 3)
