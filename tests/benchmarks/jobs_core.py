"""Counts, exact ROC and AUC, and the time to import."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import polars_ds as pds
from fairlearn.metrics import MetricFrame
from rapidstats import metrics as rapidstats
from sklearn import metrics as sk

import polars_clfeval as ce
from tests.benchmarks import peers
from tests.benchmarks.harness import Job, Run, expression, query, verb
from tests.benchmarks.peers import NO_SLOWER, our_binary_metrics, ours
from tests.benchmarks.synthetic import binary_log, changed, class_log

LARGE, SMALL = 10_000_000, 1_000
THRESHOLDS = [i / 100 for i in range(101)]


def count_jobs():
    for name, data, target in [
        ("Boolean", binary_log, 20),
        ("Int64", changed(pl.col("y", "p").cast(pl.Int64)), 4),
    ]:
        name = f"binary metrics, {name} labels"
        yield Job(name, LARGE, data, our_binary_metrics(), peers.rapidstats_counts(), target)
    for segments in (10, 1_000, 100_000):
        yield Job(
            f"binary metrics, {segments:,} segments",
            LARGE,
            partial(binary_log, segments=segments),
            our_binary_metrics("g"),
            peers.four_sums("g"),
            NO_SLOWER,
        )

    three = {"accuracy": sk.accuracy_score, "precision": sk.precision_score}
    three["recall"] = sk.recall_score

    def metric_frame(y, p, g):
        return MetricFrame(metrics=three, y_true=y, y_pred=p, sensitive_features=g).by_group

    yield Job(
        "three metrics, 10 segments",
        1_000_000,
        binary_log,
        verb(lambda clf: clf.metrics("y", "p", by="g"), *three)
        | expression(lambda: [getattr(ce, name)("y", "p") for name in three], "g"),
        {"fairlearn": peers.with_numpy(metric_frame, "y", "p", "g")},
        500,
    )
    yield Job(
        "binary metrics, small",
        SMALL,
        binary_log,
        verb(lambda clf: clf.metrics("y", "p"), "f1") | expression(lambda: ce.f1("y", "p")),
        peers.classification_report(lambda report: report["True"]["f1-score"]),
        3,
    )


def class_jobs():
    yield Job(
        "10 classes, metrics",
        LARGE,
        class_log,
        verb(lambda clf: clf.metrics("y", "p", average="macro"), "f1_macro"),
        peers.classification_report(peers.macro_f1),
        40,
    )
    yield Job(
        "10 classes, per_class",
        LARGE,
        class_log,
        verb(lambda clf: clf.per_class("y", "p"), "f1"),
        peers.classification_report(lambda report: [report[str(i)]["f1-score"] for i in range(10)]),
        40,
    )


def auc_jobs():
    auc = partial(ours, ce.roc_auc, y_score="s")
    scikit_learn = peers.scikit_learn(sk.roc_auc_score, "y", "s")
    fast = peers.rapidstats_auc() | peers.polars_ds_auc() | peers.scors_auc()
    yield Job("roc_auc", LARGE, binary_log, auc(), fast | scikit_learn, 3)
    yield Job("roc_auc, small", SMALL, binary_log, auc(), scikit_learn, 1)
    for segments, target in [(10, 3), (1_000, 3), (100_000, 25)]:
        data = partial(binary_log, segments=segments)
        name = f"roc_auc, {segments:,} segments"
        yield Job(name, LARGE, data, auc(by="g"), peers.polars_ds_auc("g"), target)
    weighted = peers.rapidstats_auc("w") | peers.scors_auc("w")
    yield Job("roc_auc, weighted", LARGE, binary_log, auc(sample_weight="w"), weighted, 2)
    yield Job(
        "roc_auc, scores with 3 decimals",
        LARGE,
        changed(pl.col("s").round(3)),
        auc(),
        fast,
        target_for={"DataFrame": 2},
    )
    yield Job(
        "average_precision",
        LARGE,
        binary_log,
        ours(ce.average_precision, y_score="s"),
        {"rapidstats": peers.with_series(rapidstats.average_precision, "y", "s")},
        2.5,
    )


def curve_jobs():
    def rising(result):
        return result.unnest(pl.all()).select("fpr", "tpr").reverse().to_numpy()

    yield Job(
        "roc_curve",
        LARGE,
        binary_log,
        verb(lambda clf: clf.roc_curve("y", "s"), "fpr", "tpr"),
        {"polars-ds": Run(query(pds.query_tpr_fpr("y", "s")).call, rising)},
        3,
    )

    def true_positives(result):
        # Where no score reaches a threshold, rapidstats has no row for it.
        found = dict(result.filter(metric="tp").select("threshold", "value").rows())
        return np.array([found.get(threshold) or 0 for threshold in reversed(THRESHOLDS)])

    at_thresholds = partial(rapidstats.confusion_matrix_at_thresholds, thresholds=THRESHOLDS)
    yield Job(
        "sweep at 101 thresholds",
        LARGE,
        binary_log,
        verb(lambda clf: clf.sweep("y", "s", thresholds=THRESHOLDS), "tp"),
        {"rapidstats": peers.with_series(at_thresholds, "y", "s", answer=true_positives)},
        30,
    )


def python(code):
    return Run(lambda _: subprocess.run([sys.executable, "-c", code], check=True), lambda _: None)


def jobs():
    yield from count_jobs()
    yield from class_jobs()
    yield from auc_jobs()
    yield from curve_jobs()
    yield Job(
        "start Python and import",
        0,
        lambda rows: None,
        {"import": python("import polars, polars_clfeval")},
        {"Polars alone": python("import polars")},
        NO_SLOWER,
    )
