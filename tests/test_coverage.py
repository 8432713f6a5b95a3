"""A small, seeded version of the coverage simulation."""

import polars as pl

import polars_clfeval as ce
from tests.benchmarks import coverage as simulation
from tests.benchmarks.synthetic import class_score_log

QUICK = ce.Interval(replicates=200)


def assert_covers(shares):
    """At 200 runs or more, an interval that truly covers 95% stays above 90%."""
    assert min(shares.values()) >= 0.9, shares
    assert sum(shares.values()) / len(shares) < 0.99, shares


def run(draw, names, rows, ci=QUICK, **options):
    return simulation.coverage(draw, names, rows, 200, 100_000, ci, **options)


def test_fifty_rows():
    draw = simulation.binary(0.3, 1.5)
    assert_covers(simulation.coverage(draw, simulation.BINARY, 50, 600, 100_000, QUICK))


def test_skill_scores_with_five_positives():
    for skill in (0.5, 1.5):
        assert_covers(run(simulation.binary(0.1, skill), ["d2_log_loss", "d2_brier"], 50))


def test_three_classes():
    assert_covers(run(simulation.multiclass(3, 2), simulation.OF_LABELS, 50, labels=range(3)))


def test_averages_over_ten_class_scores_of_five_rows_each():
    assert_covers(run(simulation.multiclass(10, 1), simulation.OF_CURVES, 50, labels=range(10)))


def test_two_hundred_classes():
    assert_covers(run(simulation.many_classes, ["f1_macro", "kappa"], 2000))


def test_down_sampled_negatives():
    rates = ["precision", "recall", "f1", "mcc"]
    assert_covers(run(simulation.down_sampled(1.5), rates, 1000, sample_weight="w"))


def test_clusters_cover_where_rows_alone_do_not():
    by_user = ce.Interval(replicates=200, cluster="user")
    assert_covers(run(simulation.clustered, ["accuracy", "precision", "kappa"], 2000, by_user))
    assert run(simulation.clustered, ["accuracy"], 2000)["accuracy"] < 0.85


def test_macro_auc_with_one_row_a_class():
    options = {"y_score": "s", "labels": range(30), "metrics": "roc_auc"}
    truth = class_score_log(50_000, classes=30).clf.metrics("y", **options)["roc_auc_macro"].item()
    samples = class_score_log(30 * 80, classes=30)
    found = samples.clf.metrics("y", by=pl.int_range(pl.len()).over("y"), ci=QUICK, **options)
    held = (found["roc_auc_macro_low"] <= truth) & (found["roc_auc_macro_high"] >= truth)
    assert held.mean() >= 0.9
