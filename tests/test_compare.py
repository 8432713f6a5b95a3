"""Paired comparison of models, against statsmodels, pROC and brute force."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import polars_clfeval as ce
from tests.benchmarks.coverage import false_alarms
from tests.oracles import wins
from tests.strategies import assert_same_frames, logs
from tests.test_laws import KINDS

LOG = ce.datasets.fraud_log(4000)
PREDICTIONS, SCORES = ["pred", "pred_b"], ["score", "score_b"]


def test_published_paired_delong(real):
    published = real("published.csv").filter(pl.col("quantity").str.starts_with("delong_paired"))
    expected = dict(published.select("quantity", "value").rows())
    row = real("asah.csv").clf.compare(
        "outcome", y_score=["s100b", "wfns"], pos_label="Poor", metrics="roc_auc"
    )
    row = row.row(0, named=True)
    assert {
        "delong_paired_z": stats.norm.isf(row["p_value"] / 2),
        "delong_paired_p": row["p_value"],
        "delong_paired_diff_ci_low": row["difference_low"],
        "delong_paired_diff_ci_high": row["difference_high"],
    } == pytest.approx(expected, abs=1e-12)


@given(logs(min_rows=12, nulls=False))
def test_delong_by_brute_force(frame):
    y = frame["y"].to_numpy()
    row = frame.clf.compare("y", y_score=["s", "s2"], metrics="roc_auc").row(0, named=True)
    if y.all() or not y.any():
        assert (row["difference"], row["difference_low"], row["p_value"]) == (None, None, None)
        return
    gap = wins(y, frame["s2"].to_numpy()) - wins(y, frame["s"].to_numpy())
    assert row["difference"] == pytest.approx(gap.mean(), abs=1e-12)
    if min(gap.shape) > 1:
        variance = sum(side.var(ddof=1) / len(side) for side in (gap.mean(0), gap.mean(1)))
        assert row["p_value"] == pytest.approx(2 * stats.norm.sf(abs(gap.mean()) / variance**0.5))


def test_mcnemar_on_each_metrics_own_rows():
    result = LOG.clf.compare("y", PREDICTIONS, metrics=["accuracy", "recall", "specificity", "fpr"])
    assert set(result["test"]) == {"mcnemar"}
    known = LOG.drop_nulls("y")
    subsets = [known, known.filter("y"), known.filter(~pl.col("y")), known.filter(~pl.col("y"))]
    for p_value, rows in zip(result["p_value"], subsets, strict=True):
        a, b = ((rows[name] == rows["y"]).to_numpy() for name in PREDICTIONS)
        assert p_value == pytest.approx(mcnemar([[0, (a & ~b).sum()], [(b & ~a).sum(), 0]]).pvalue)


def test_weights_and_clusters_take_the_bootstrap():
    for options in ({"sample_weight": "amount"}, {"ci": ce.Interval(cluster="user_id")}):
        result = LOG.clf.compare("y", PREDICTIONS, metrics="accuracy", **options)
        assert result["test"].item() == "bootstrap"


def test_the_bootstrap_is_paired():
    """It agrees with the closed forms, whose intervals are far narrower than unpaired ones."""
    options = {"y_score": SCORES, "metrics": ["accuracy", "recall", "roc_auc"]}
    closed, resampled = (
        LOG.clf.compare("y", PREDICTIONS, ci=ce.Interval(method=method), **options)
        for method in ("auto", "bootstrap")
    )
    width = pl.col("difference_high") - pl.col("difference_low")
    assert resampled.select(width).to_numpy() == pytest.approx(
        closed.select(width).to_numpy(), rel=0.15
    )


def test_holm_runs_over_the_whole_result():
    third = (pl.col("score") > 0.5).alias("strict")
    result = LOG.clf.compare("y", [*PREDICTIONS, third], by="age_band")
    assert result.columns[:3] == ["age_band", "model", "metric"]
    assert result.height == 5 * 2 * 7
    expected = multipletests(result["p_value"], method="holm")[1]
    assert result["p_adjusted"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(data=st.data(), weight=st.sampled_from([None, "w"]), cluster=st.sampled_from([None, "c"]))
def test_identical_models_do_not_differ(kind, data, weight, cluster):
    metrics, fixed = KINDS[kind]
    options = {"metrics": [m for m in metrics if m.numeric], "sample_weight": weight, **fixed}
    frame = data.draw(logs(kind, min_rows=8))
    ci = ce.Interval(replicates=20, cluster=cluster)
    result = frame.clf.compare("y", ["p", "p"], y_score=["s", "s"], ci=ci, **options)
    alone = frame.clf.metrics("y", "p", y_score="s", **options).row(0)[1:-1]
    assert result["value"].to_list() == pytest.approx(alone)
    defined = result.drop_nulls("value")
    assert set(defined.select("difference", "p_value", "p_adjusted").rows()) == {(0, 1, 1)}
    assert (defined["difference_low"] <= 0).all()
    assert (defined["difference_high"] >= 0).all()


def test_a_row_missing_for_one_model_is_missing_for_all():
    frame = pl.DataFrame({"y": [1, 1, 0, 0], "a": [0, 1, 0, 0], "b": [None, 1, 0, 1]})
    row = frame.clf.compare("y", {"old": "a", "new": "b"}, metrics="accuracy").row(0)
    assert row[:6] == ("new", "accuracy", 3, 1, 2 / 3, 1.0)


def test_count_equals_repeating_rows():
    counted = LOG.head(300).with_columns(c=pl.int_range(pl.len()) % 3)
    repeated = counted[[row for row, times in enumerate(counted["c"]) for _ in range(times)]]
    assert_same_frames(
        counted.lazy().clf.compare("y", PREDICTIONS, y_score=SCORES, count="c").collect(),
        repeated.reverse().clf.compare("y", PREDICTIONS, y_score=SCORES),
    )


def test_equal_models_are_rarely_told_apart():
    shares = false_alarms(
        80, 300, metrics=["accuracy", "f1", "roc_auc"], ci=ce.Interval(replicates=200)
    )
    assert 0.005 < sum(shares.values()) / 3 <= 0.06


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"y_pred": "pred"}, "must list a column per model"),
        ({"y_pred": ["pred"]}, "two or more models"),
        ({"y_pred": PREDICTIONS, "y_score": [*SCORES, "amount"]}, "the same number"),
        ({"y_pred": PREDICTIONS, "metrics": "kappa_band"}, "needs numbers"),
        ({"y_pred": PREDICTIONS, "ci": None}, "always gives intervals"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(ce.ClfError, match=words):
        LOG.lazy().clf.compare("y", **arguments)
