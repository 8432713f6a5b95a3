"""Contrasts between groups, against fairlearn, statsmodels and published audits."""

from datetime import date

import fairlearn.metrics as fairlearn
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import precision_score
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

import polars_clfeval as ce
from tests.strategies import assert_same_frames, logs
from tests.test_laws import KINDS

LOG = ce.datasets.fraud_log(5000)
COMPAS = {"y_score": "decile_score", "threshold": 5, "count": "count"}


def selections(**groups):
    """For each group, this many selected of this many."""
    rows = [(g, p, c) for g, (k, n) in groups.items() for p, c in ((1, k), (0, n - k))]
    return pl.DataFrame(rows, schema=["g", "p", "c"], orient="row")


def audit(frame, **options):
    return frame.clf.fairness(None, "p", sensitive="g", count="c", **options)


def test_aequitas_disparities(real):
    published = real("published.csv").filter(pl.col("quantity").str.ends_with("_disparity"))
    names = {"pprev": "selection_rate", "for": "false_omission_rate"}
    assert published.height == 45
    for quantity, arguments, value, tolerance in published[:, 1:5].rows():
        metric = quantity.removesuffix("_disparity")
        result = real("compas_counts.csv").clf.fairness(
            "two_year_recid",
            sensitive="race",
            reference="Caucasian",
            metrics=names.get(metric, metric),
            **COMPAS,
        )
        ratio = result.filter(race=arguments.split(" / ")[0])["ratio"].item()
        assert ratio == pytest.approx(value, abs=tolerance), (quantity, arguments)


def test_propublicas_error_rates(real):
    result = real("compas_counts.csv").clf.fairness("two_year_recid", sensitive="race", **COMPAS)
    published = real("published.csv").filter(pl.col("quantity").str.ends_with("_percent"))
    published = published.filter(~pl.col("arguments").str.starts_with("all"))
    assert published.height == 4
    for quantity, arguments, value, tolerance in published[:, 1:5].rows():
        row = result.filter(race=arguments.split(",")[0], metric=quantity[:3])
        assert 100 * row["value"].item() == pytest.approx(value, abs=tolerance)


def test_published_gaps(real):
    is_vf = [pl.col(name) == "VF" for name in ("obs", "pred")]
    gaps = real("hpc_cv.csv").clf.fairness_gaps(*is_vf, sensitive="Resample")
    published = real("published.csv").filter(pl.col("quantity").str.ends_with("_difference"))
    assert published.height == 3
    for quantity, value in published.select("quantity", "value").rows():
        assert gaps[quantity].item() == pytest.approx(value, abs=1e-12)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=8)
@given(logs(nulls=False), st.sampled_from([None, "w"]))
def test_gaps_equal_fairlearns(frame, weight):
    """Each group gets one row of each cell, so that every rate is measurable."""
    cells = [
        (y, p, 1.0, g) for y in (False, True) for p in (False, True) for g in ("a", "b", "none")
    ]
    frame = frame.select("y", "p", "w", pl.col("g").fill_null("none"))
    frame = pl.concat([frame, pl.DataFrame(cells, frame.schema, orient="row")])
    ours = frame.clf.fairness_gaps("y", "p", sensitive="g", sample_weight=weight).row(0, named=True)
    y, p = (frame[name].cast(int).to_numpy() for name in "yp")
    options = {
        "sensitive_features": frame["g"].to_numpy(),
        "sample_weight": weight and frame["w"].to_numpy(),
    }
    for criterion in (
        "demographic_parity",
        "equal_opportunity",
        "equalized_odds",
        "predictive_parity",
    ):
        for form in ("difference", "ratio"):
            derived = fairlearn.make_derived_metric(metric=precision_score, transform=form)
            expected = getattr(fairlearn, f"{criterion}_{form}", derived)(y, p, **options)
            value, low, high = (ours[f"{criterion}_{form}{end}"] for end in ("", "_low", "_high"))
            assert value == pytest.approx(expected, abs=1e-12)
            assert 0 <= low <= value <= high <= 1
    assert (ours["n"], ours["n_groups"], ours["unmeasured"]) == (frame.height, 3, [])


def test_an_unmeasurable_group_is_not_called_unfair():
    frame = pl.DataFrame({"g": list("aabb"), "y": [1, 0, 0, 0]})
    gaps = frame.clf.fairness_gaps("y", "y", sensitive="g").row(0, named=True)
    assert gaps["unmeasured"] == ["b"]
    for name in (
        "equal_opportunity_difference",
        "equalized_odds_ratio",
        "equalized_odds_difference_high",
    ):
        assert gaps[name] is None


def test_the_declined_have_no_outcome_and_still_count():
    frame = pl.DataFrame({"g": list("aabbbb"), "p": [1, 0, 1, 0, 0, 0]}).with_columns(
        y=pl.when(p=1).then(1)
    )
    rates = frame.clf.fairness("y", "p", sensitive="g").filter(metric="selection_rate")
    assert rates.select("n", "n_missing", "value").rows() == [(2, 0, 0.5), (4, 0, 0.25)]
    gaps = frame.clf.fairness_gaps("y", "p", sensitive="g")
    assert gaps.select("demographic_parity_ratio", "n", "n_missing").row(0) == (0.5, 2, 4)


def test_four_fifths_is_exact():
    frame = selections(a=(60, 100), b=(75, 100))
    assert audit(frame, reference=ce.HIGHEST)["ratio"].to_list() == [0.8, 1]
    gaps = frame.clf.fairness_gaps(None, "p", sensitive="g", count="c")
    assert gaps["demographic_parity_ratio"].item() == 0.8
    assert "equal_opportunity_ratio" not in gaps.columns


@given(st.integers(0, 40), st.integers(0, 300))
def test_a_difference_of_proportions_has_newcombes_interval(few, many):
    frame = selections(a=(few, 40), b=(many, 300))
    row = audit(frame).row(0, named=True)
    low, high = confint_proportions_2indep(few, 40, many, 300, method="newcomb")
    assert (row["difference_low"], row["difference_high"]) == pytest.approx((low, high))
    assert (row["p_value"] < 0.05) == (low > 0 or high < 0)
    if row["ratio"] is not None:
        assert (row["p_value"] < 0.05) == (row["ratio_low"] > 1 or row["ratio_high"] < 1)
    # With two groups there is one pair, and a gap is that contrast.
    gaps = frame.clf.fairness_gaps(None, "p", sensitive="g", count="c").row(0)
    assert gaps[1:3] == pytest.approx((max(low, -high, 0), max(high, -low)), abs=1e-5)


def test_favorable():
    frame = selections(a=(40, 100), b=(25, 100))
    expected = [0.6, 0.75]
    assert audit(frame, favorable=0)["value"].to_list() == expected
    words = frame.with_columns(p=pl.when(p=1).then(pl.lit("deny")).otherwise(pl.lit("grant")))
    assert audit(words, favorable="grant")["value"].to_list() == expected
    assert audit(words, favorable="grant", pos_label="deny")["value"].to_list() == expected
    for options in ({}, {"pos_label": "deny"}):
        with pytest.raises(ce.ClfError, match="grant"):
            audit(words, favorable="approve", **options)
    plain, turned = (
        LOG.clf.fairness("y", "pred", sensitive="channel", favorable=f) for f in (True, False)
    )
    others = pl.col("metric") != "selection_rate"
    assert_same_frames(*(f.filter(others).drop("p_adjusted") for f in (plain, turned)))


def test_references():
    frame = selections(a=(1, 10), b=(6, 30), c=(9, 10))
    frame = frame.with_columns(g=pl.col("g").replace("a", None), day=date(2026, 1, 2))
    for reference, value in [(None, 0.2), (ce.HIGHEST, 0.9), ("c", 0.9), ((None,), 0.1)]:
        result = audit(frame, reference=reference)
        assert result["g"].to_list() == ["b", "c", None]
        assert set(result["reference"]) == {value}
        assert result["p_value"].null_count() == 1
    for reference in [("c", date(2026, 1, 2)), {"day": "2026-01-02", "g": "c"}]:
        result = frame.clf.contrast(None, "p", across=["g", "day"], reference=reference, count="c")
        assert set(result["reference"]) == {0.9}
    for reference in ("z", 3):
        with pytest.raises(ce.ClfError, match=r"does not occur\. Choose one of 'b', 'c', 'null'"):
            audit(frame, reference=reference)
    with pytest.raises(ce.ClfError, match="a value for each of"):
        audit(frame, reference=("b", "c"))


def test_a_tiny_group_need_not_be_the_highest():
    frame = selections(a=(300, 1000), b=(600, 1000), tiny=(2, 2))
    assert audit(frame, reference=ce.HIGHEST)["ratio"].to_list() == [0.3, 0.6, 1]
    result = audit(frame, reference=ce.HIGHEST, min_size=30)
    assert result["ratio"].to_list() == [0.5, 1, 1 / 0.6]
    assert result["ratio_high"][0] < 0.8


def test_a_reference_absent_from_one_segment_gives_nulls_there():
    frame = pl.DataFrame({"by": [1, 1, 2], "g": list("aba"), "p": [1, 1, 0]})
    result = frame.clf.fairness(None, "p", sensitive="g", by="by", reference="b")
    assert result["reference"].to_list() == [1, 1, None]
    assert result.tail(1).select("difference", "ratio_low", "p_value").row(0) == (None, None, None)


def test_p_values_are_adjusted_over_the_whole_result():
    result = LOG.clf.fairness("y", "pred", sensitive=["country", "channel"]).drop_nulls("p_value")
    assert result["p_adjusted"].to_numpy() == pytest.approx(
        multipletests(result["p_value"], method="holm")[1]
    )


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(data=st.data(), weight=st.sampled_from([None, "w"]))
def test_any_metric_can_be_contrasted(kind, data, weight):
    metrics, fixed = KINDS[kind]
    options = {
        "metrics": [m for m in metrics if m.numeric],
        "sample_weight": weight,
        "y_score": "s",
        **fixed,
    }
    frame = data.draw(logs(kind))
    result = (
        frame.lazy()
        .clf.contrast("y", "p", across="g", ci=ce.Interval(replicates=20), **options)
        .collect()
    )
    values = frame.clf.metrics("y", "p", by="g", **options)[:, 2:-1]
    assert result["value"].to_list() == pytest.approx([v for row in values.rows() for v in row])
    assert not result.select(pl.any_horizontal(pl.selectors.float().is_nan().any())).item()
    for name in ("value", "difference", "ratio"):
        assert result.select(pl.col(name).is_between(f"{name}_low", f"{name}_high").all()).item(), (
            name
        )


def test_small_groups_are_left_out_and_named():
    frame = selections(a=(50, 100), b=(40, 100), tiny=(0, 3))
    gaps = frame.clf.fairness_gaps(None, "p", sensitive="g", count="c", min_size=10, ci=None)
    assert gaps.row(0) == (0.1, 0.8, 203, 0, 3, ["tiny"])


def equal_groups(runs, rate=0.3):
    random, sizes = np.random.default_rng(0), np.geomspace(15, 2000, 10).astype(int)
    selected = random.binomial(sizes, rate, (runs, 10))
    keys = {"run": np.repeat(np.arange(runs), 10), "g": np.tile(np.arange(10), runs)}
    sides = {1: selected, 0: sizes - selected}
    return pl.concat(pl.DataFrame({**keys, "p": p, "c": c.ravel()}) for p, c in sides.items())


def test_equal_groups_show_gaps_that_the_intervals_see_through():
    gaps = equal_groups(1000).clf.fairness_gaps(None, "p", sensitive="g", by="run", count="c")
    assert (gaps["demographic_parity_ratio"] < 0.8).mean() > 0.8
    assert (gaps["demographic_parity_ratio_high"] == 1).mean() >= 0.93
    assert (gaps["demographic_parity_difference_low"] == 0).mean() >= 0.93


def test_a_real_gap_is_found(real):
    gaps = real("compas_counts.csv").clf.fairness_gaps("two_year_recid", sensitive="race", **COMPAS)
    assert gaps["equalized_odds_difference_low"].item() > 0.2
    assert gaps["demographic_parity_ratio_high"].item() < 0.8
