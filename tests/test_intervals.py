"""Intervals equal their oracles, and obey the laws that every interval must."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import polars_clfeval as ce
from tests.benchmarks.coverage import multiclass
from tests.strategies import CLASSES, assert_same_frames, logs
from tests.test_laws import KINDS

few = settings(max_examples=max(settings().max_examples // 8, 1))
INTERVALS = {
    "auto": ce.Interval(replicates=40),
    "bootstrap": ce.Interval(method="bootstrap", replicates=40),
    "cluster": ce.Interval(cluster="user", replicates=40),
}
every_way = pytest.mark.parametrize(("kind", "way"), [(k, w) for k in KINDS for w in INTERVALS])


def table(tp, fp, fn, tn):
    return pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "c": [tp, fp, fn, tn]})


def ends(frame, metric, ci=0.95, **options):
    result = frame.clf.metrics("y", "p", metrics=metric, ci=ci, count="c", **options)
    return result.row(0)[2:4]


def with_users(frame):
    return frame.with_columns(user=pl.int_range(pl.len()) % 7)


def evaluate(frame, kind, way, **options):
    metrics, fixed = KINDS[kind]
    return frame.clf.metrics(
        "y", "p", y_score="s", metrics=metrics, ci=INTERVALS[way], **fixed, **options
    )


def test_six_of_six():
    assert ends(table(6, 0, 0, 0), "accuracy") == pytest.approx((0.609666, 1), abs=1e-6)
    exact = ce.Interval(method="exact")
    assert ends(table(6, 0, 0, 0), "accuracy", exact) == pytest.approx((0.540742, 1), abs=1e-6)


@given(st.integers(0, 300), st.integers(1, 300), st.sampled_from([0.8, 0.95, 0.999]))
def test_proportions(hits, misses, level):
    for method, oracle in {"auto": "wilson", "exact": "beta"}.items():
        expected = proportion_confint(hits, hits + misses, 1 - level, oracle)
        ci = ce.Interval(level, method)
        assert ends(table(hits, 5, misses, 9), "recall", ci) == pytest.approx(expected)
        many = table(hits, misses, 0, 0).with_columns(pl.col("y", "p") * 7)
        assert ends(many, "accuracy", ci) == pytest.approx(expected)


def test_a_likelihood_ratio_without_false_positives():
    assert ends(table(45, 0, 5, 50), "lr_positive") == pytest.approx((12.5, np.inf), abs=0.05)


@given(st.lists(st.integers(20, 500), min_size=4, max_size=4))
def test_likelihood_ratios_are_near_the_score_interval(cells):
    tp, fp, fn, tn = cells
    expected = confint_proportions_2indep(tp, tp + fn, fp, fp + tn, method="score", compare="ratio")
    assert ends(table(*cells), "lr_positive") == pytest.approx(expected, rel=0.02)


@given(st.lists(st.sampled_from([0, 1, 3, 10, 80, 700, 5000]), min_size=4, max_size=4))
def test_the_odds_ratio_is_exact(cells):
    tp, fp, fn, tn = cells
    found = ends(table(*cells), "diagnostic_odds_ratio")
    if tp * tn == fp * fn == 0:
        assert found == (None, None)
    else:
        expected = stats.contingency.odds_ratio([[tp, fp], [fn, tn]]).confidence_interval()
        assert found == pytest.approx(tuple(expected), rel=1e-3 if min(cells) > 1000 else 1e-6)


def test_auc_is_delong_on_the_logit_scale(real):
    poor = pl.col("outcome") == "Poor"
    result = real("asah.csv").clf.metrics(poor, y_score="wfns", metrics="roc_auc", ci=0.95)
    auc, variance = 0.823678861788618, 0.00146991470882363  # As pROC publishes them.
    margin = stats.norm.ppf(0.975) * np.sqrt(variance) / (auc * (1 - auc))
    expected = stats.logistic.cdf(stats.logistic.ppf(auc) + np.array([-margin, margin]))
    assert result.row(0)[2:4] == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("name", "oracle"),
    [("d2_log_loss", sk.d2_log_loss_score), ("d2_brier", sk.d2_brier_score)],
)
def test_skill_scores_are_as_wide_as_resampling_scikit_learn_says(classes, name, oracle):
    random = np.random.default_rng(0)
    frame = multiclass(classes, 1.5)(3000, random).with_columns(w=random.random(3000) + 0.2)
    y, s, w = (frame[column].to_numpy() for column in "ysw")
    draws = [oracle(y, s, sample_weight=w * random.exponential(size=3000)) for _ in range(200)]
    _, _, low, high, _ = frame.clf.metrics(
        "y", y_score="s", labels=range(classes), metrics=name, sample_weight="w", ci=0.95
    ).row(0)
    assert high - low == pytest.approx(2 * 1.96 * np.std(draws), rel=0.12)


@pytest.mark.parametrize("way", INTERVALS)
def test_a_small_perfect_sample_is_not_certain(way):
    frame = pl.DataFrame(
        {"y": [1, 0] * 3, "p": [1, 0] * 3, "s": [0.9, 0.1, 0.8, 0.2, 1, 0]}, strict=False
    )
    result = evaluate(with_users(frame), "binary", way).row(0, named=True)
    for metric in KINDS["binary"][0]:
        if metric.numeric and metric.better and metric.key[:2] != "n_":
            assert result[f"{metric.name}_high"] - result[f"{metric.name}_low"] > 0.05, metric


@every_way
@few
@given(data=st.data(), weight=st.sampled_from([None, "w"]))
def test_an_interval_holds_its_estimate_in_range(kind, way, data, weight):
    result = evaluate(with_users(data.draw(logs(kind))), kind, way, by="g", sample_weight=weight)
    values = result.select(pl.exclude("g")).to_dict()
    names = [name for name in values if not name.endswith(("_low", "_high"))][1:-1]
    for metric, name in zip(KINDS[kind][0], names, strict=True):
        if metric.numeric:
            value, low, high = (values[name + end] for end in ("", "_low", "_high"))
            assert (value.is_null() == low.is_null()).all(), name
            assert (value.is_null() == high.is_null()).all(), name
            in_order = (metric.bounds[0] <= low) & (low <= value) & (value <= high)
            assert (in_order & (high <= metric.bounds[1]) & high.is_not_nan()).all(), name


@every_way
@few
@given(data=st.data(), weight=st.sampled_from([None, "w"]))
def test_only_the_segments_own_rows_matter(kind, way, data, weight):
    """Not their order, nor `count` in place of repeats, nor other segments, nor the engine."""
    frame = with_users(data.draw(logs(kind, min_rows=10)))
    counted = evaluate(frame, kind, way, by="g", count="c", sample_weight=weight)
    rows = frame[[row for row, times in enumerate(frame["c"]) for _ in range(times)]]
    alone = rows.filter(g="a").sample(fraction=1, shuffle=True, seed=0).lazy()
    if weight is not None:
        alone = alone.with_columns(pl.col("w") * 1024)
    lazy = evaluate(alone, kind, way, by="g", sample_weight=weight).collect(engine="streaming")
    rates = pl.exclude("^(tp|fp|fn|tn)(_low|_high)?$")
    assert_same_frames(lazy.select(rates), counted.filter(g="a").select(rates))


@pytest.mark.parametrize("way", INTERVALS)
@pytest.mark.parametrize("weight", [None, "amount"])
def test_table_verbs_agree_with_metrics(way, weight):
    log = ce.datasets.fraud_log(3000).with_columns(user=pl.col("user_id"))
    ci = ce.Interval(method=INTERVALS[way].method, cluster=INTERVALS[way].cluster, replicates=2000)
    options = {"ci": ci, "sample_weight": weight, "by": "channel"}
    names = ["precision", "kappa", "selection_rate"]
    wanted = pl.col("^(precision|kappa|selection_rate).*$")
    expected = log.clf.metrics("y", "pred", metrics=names, **options).select(wanted)
    by_class = log.clf.per_class("y", "pred", metrics=names, **options).filter("label")
    swept = log.clf.sweep("y", "score", thresholds=[0.1, 0.3], metrics=names, **options)
    tolerance = 0.04 if way == "cluster" else 1e-9
    for found in (by_class, swept.filter(threshold=0.3)):
        assert found.select(wanted).to_numpy() == pytest.approx(expected.to_numpy(), abs=tolerance)
    top = log.clf.calibration("y", "score", bins=2, **options).filter(bin_high=1)
    above = log.clf.metrics("y", pl.col("score") > 0.5, metrics="precision", **options)
    observed = top.select(pl.col("^observed_rate.*$")).to_numpy()
    assert observed == pytest.approx(above.select(wanted).to_numpy(), abs=tolerance)


@pytest.mark.parametrize("way", INTERVALS)
def test_class_scores_have_intervals_per_class(real, way):
    frame = with_users(real("hpc_cv.csv").head(600))
    scores = {label: label for label in ("VF", "F", "M", "L")}
    per_class = frame.clf.per_class("obs", y_score=scores, ci=INTERVALS[way])
    one = frame.clf.metrics(pl.col("obs") == "M", y_score="M", ci=INTERVALS[way])
    ranking = pl.col("^(roc_auc|average_precision).*$")
    assert_same_frames(per_class.filter(label="M").select(ranking), one.select(ranking))


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
def test_averages_over_class_scores_are_as_wide_as_resampling_scikit_learn_says(average):
    random = np.random.default_rng(0)
    frame = multiclass(4, 1)(1500, random)
    y, s = np.eye(4)[frame["y"]], frame["s"].to_numpy()
    draws = [
        sk.roc_auc_score(y, s, average=average, sample_weight=random.exponential(size=1500))
        for _ in range(150)
    ]
    # The fifth class has scores and no rows, so it is in no average but the pooled one.
    scores = {i: pl.col("s").arr.get(i % 4) for i in range(4 if average == "micro" else 5)}
    result = frame.clf.metrics("y", y_score=scores, metrics=f"roc_auc_{average}", ci=0.95)
    _, _, low, high, _ = result.row(0)
    assert high - low == pytest.approx(2 * 1.96 * np.std(draws), rel=0.15)


def test_a_segment_without_any_label_has_no_average_and_disturbs_nothing():
    frame = pl.DataFrame({"y": [[], [1], [2]], "p": [[], [1], [1]], "g": list("abb")})
    options = {"metrics": ["f1_macro", "hamming_loss"], "labels": [1, 2], "by": "g", "ci": 0.95}
    result = frame.clf.metrics("y", "p", **options)
    assert result["f1_macro_high"][0] is None
    assert result["hamming_loss_high"][0] > 0.3
    assert_same_frames(result[1:], frame[1:].clf.metrics("y", "p", **options))


def test_a_users_expression_is_resampled_by_its_own_formula():
    own = (pl.col("tp") / (pl.col("tp") + pl.col("fn"))).alias("own")
    ci = ce.Interval(method="bootstrap", replicates=20_000)
    found = ends(table(30, 5, 10, 55), own, ci)
    assert found == pytest.approx(ends(table(30, 5, 10, 55), "recall", ci))
    assert found == pytest.approx(proportion_confint(30, 40, method="jeffreys"), abs=0.01)


def test_many_classes_are_not_swamped_by_the_prior():
    random = np.random.default_rng(0)
    y = random.integers(0, 200, 2000)
    p = np.where(random.random(2000) < 0.9, y, random.integers(0, 200, 2000))
    frame = pl.DataFrame({"y": y, "p": p})
    _, value, low, high, _ = frame.clf.metrics("y", "p", metrics="f1_macro", ci=0.95).row(0)
    assert value - 0.03 < low < 0.9 < high < value + 0.03


def test_down_sampled_negatives_leave_recall_alone():
    frame = table(80, 2, 20, 98).with_columns(w=pl.when(y=1).then(1).otherwise(100))
    assert ends(frame, "recall", sample_weight="w") == pytest.approx(ends(frame, "recall"))
    # Two sampled false positives could as well have been five, or none.
    low, high = ends(frame, "precision", sample_weight="w")
    assert low < 80 / 580 < 80 / 140 < high
    unseen = frame.with_columns(c=pl.Series([80, 0, 20, 100]))
    assert ends(unseen, "precision", sample_weight="w")[0] < 80 / 380


def test_copies_within_a_cluster_add_no_certainty():
    log = ce.datasets.fraud_log(1500).with_row_index("user")
    copies = pl.concat([log] * 20)
    options = {"y_score": "score", "metrics": ["accuracy", "roc_auc", "log_loss", "f1_macro"]}

    def widths(frame, ci):
        row = frame.clf.metrics("y", "pred", ci=ci, **options).row(0)[1:-1]
        return np.subtract(row[2::3], row[1::3])

    assert widths(copies, ce.Interval(cluster="user")) == pytest.approx(widths(log, 0.95), rel=0.2)


def test_long_samples_are_merged_without_changing_the_width():
    """Runs of scores, bundles of rows and stand-in rows all agree with the closed forms."""
    log = ce.datasets.fraud_log(30_000).with_row_index("user")
    options = {"y_score": "score", "metrics": ["roc_auc", "brier"]}
    closed = log.clf.metrics("y", ci=0.95, **options).row(0)
    for ci in (ce.Interval(method="bootstrap"), ce.Interval(cluster="user")):
        assert log.clf.metrics("y", ci=ci, **options).row(0) == pytest.approx(closed, abs=6e-4)


def test_closed_forms_are_native_and_resampling_lets_filters_through():
    log = ce.datasets.fraud_log(100).lazy()
    closed = ["recall", "f1", "lr_positive", "roc_auc", "log_loss", "d2_brier", "ece"]
    plan = log.clf.metrics("y", "pred", y_score="score", metrics=closed, ci=0.95)
    assert "python" not in plan.explain().lower()
    resampled = log.clf.metrics("y", "pred", by="country", ci=0.95).filter(country="DE").explain()
    assert "python" in resampled.lower()
    assert resampled.index('"DE"') > resampled.index("AGGREGATE")


def test_the_seed_changes_only_resampled_intervals():
    first, second = (
        table(30, 5, 10, 55).clf.metrics("y", "p", count="c", ci=ce.Interval(seed=seed))
        for seed in (0, 1)
    )
    assert first["recall_low"].item() == second["recall_low"].item()
    assert first["kappa_low"].item() != second["kappa_low"].item()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: 95, "level of ci"),
        (lambda: True, "level of ci"),
        (lambda: ce.Interval(method="wald"), "method must be one of"),
        (lambda: ce.Interval(replicates=3), "replicates"),
        (lambda: ce.Interval(method="exact", cluster="g"), "no interval is exact"),
        (lambda: ce.Interval(cluster="g"), "cluster column 'g' holds null"),
        (lambda: ce.Interval(cluster="gg"), "Did you mean 'g'"),
    ],
)
def test_bad_intervals(make, words):
    frame = pl.DataFrame({"y": CLASSES, "g": [1, 1, 2, None]})
    with pytest.raises(ce.ClfError, match=words):
        frame.clf.metrics("y", "y", ci=make())
