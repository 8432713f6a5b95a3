"""The synthetic log is what its documentation says."""

import polars as pl
import pytest

import polars_clfeval as ce

LOG = ce.datasets.fraud_log(60_000)
WEAK = (pl.col("country") == "BR") & (pl.col("channel") == "app")


def test_the_seed_alone_decides_the_rows():
    first, again, other = (ce.datasets.fraud_log(50, seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("n", [0, 1, 11])
def test_any_size_has_the_same_schema(n):
    log = ce.datasets.fraud_log(n)
    assert (log.height, log.schema) == (n, LOG.schema)


@pytest.mark.parametrize("arguments", [(-1,), (1.5,), (10, -1), (10, None)])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ce.ClfError, match="whole number"):
        ce.datasets.fraud_log(*arguments)


def test_only_an_age_band_and_the_latest_labels_are_missing():
    assert [column.name for column in LOG if column.has_nulls()] == ["age_band", "y"]
    assert LOG["ts"].is_sorted()
    assert LOG["y"].head(10_000).null_count() < 10 < 300 < LOG["y"].tail(1000).null_count()
    assert LOG["y"].mean() == pytest.approx(0.08, abs=0.005)


def test_predictions_are_scores_at_a_threshold():
    for model in ("", "_b"):
        assert LOG[f"pred{model}"].to_list() == (LOG[f"score{model}"] >= 0.3).to_list()


def test_one_cohort_is_weak_and_the_second_model_mends_it():
    cohorts = LOG.group_by("country", "channel").agg(
        first=ce.recall("y", "pred"), second=ce.recall("y", "pred_b")
    )
    assert cohorts.filter(pl.col("first") < 0.5).select("country", "channel").rows() == [
        ("BR", "app")
    ]
    assert cohorts["second"].min() > 0.6


def test_the_models_are_calibrated_elsewhere_and_the_second_is_better():
    sound = LOG.filter(~WEAK)
    for score in ("score", "score_b"):
        assert sound.select(ce.ece("y", score)).item() < 0.005
    assert sound.select(ce.roc_auc("y", "score") < ce.roc_auc("y", "score_b")).item()
