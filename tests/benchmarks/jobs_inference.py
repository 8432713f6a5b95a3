"""Intervals, paired tests and audits."""

from functools import partial

import polars as pl
from fairlearn import metrics as fairlearn
from rapidstats import Bootstrap
from sklearn import metrics as sk

import polars_clfeval as ce
from tests.benchmarks import peers
from tests.benchmarks.harness import Job, Run, columns, verb
from tests.benchmarks.synthetic import binary_log, class_log

RESAMPLED = ce.Interval(method="bootstrap")


def _rapidstats(method, *names, answer):
    def call(frame):
        bootstrap = Bootstrap(iterations=1000, method="percentile", seed=0)
        return getattr(bootstrap, method)(*(frame[name] for name in names))

    return {"rapidstats": Run(call, answer)}


def _class_log_in_segments(rows):
    return class_log(rows).with_columns(g=pl.int_range(rows) % 10)


def jobs():
    yield Job(
        "1,000 replicates of count metrics",
        1_000_000,
        binary_log,
        verb(lambda clf: clf.metrics("y", "p", ci=RESAMPLED), "mcc_low", "mcc_high"),
        _rapidstats("confusion_matrix", "y", "p", answer=lambda found: found.mcc[::2]),
        500,
        tolerance=2e-3,
    )
    yield Job(
        "1,000 replicates of roc_auc",
        100_000,
        binary_log,
        verb(
            lambda clf: clf.metrics("y", y_score="s", metrics="roc_auc", ci=RESAMPLED),
            "roc_auc_low",
            "roc_auc_high",
        ),
        _rapidstats("roc_auc", "y", "s", answer=lambda found: found[::2]),
        4,
        tolerance=2e-3,
    )
    for name, data, options in [
        ("default metrics", binary_log, {}),
        ("default metrics with scores", binary_log, {"y_score": "s"}),
        ("10 classes", _class_log_in_segments, {"average": "macro"}),
    ]:
        yield Job(
            f"ci=0.95 on {name}, 10 segments",
            10_000_000,
            data,
            verb(
                lambda clf, options=options: clf.metrics("y", "p", by="g", ci=0.95, **options),
                "kappa",
            ),
            {
                "ours without ci": Run(
                    lambda f, options=options: f.clf.metrics("y", "p", by="g", **options),
                    columns("kappa"),
                )
            },
            1 / 2,
        )
    yield Job(
        "ci=0.95 on default metrics, 100,000 segments",
        10_000_000,
        partial(binary_log, segments=100_000),
        {
            "DataFrame": Run(
                lambda frame: frame.clf.metrics("y", "p", by="g", ci=0.95), columns("n")
            )
        },
    )

    rates = {
        "selection_rate": fairlearn.selection_rate,
        "recall": sk.recall_score,
        "fpr": fairlearn.false_positive_rate,
        "fnr": fairlearn.false_negative_rate,
        "precision": sk.precision_score,
    }

    def metric_frame(y, p, g):
        return fairlearn.MetricFrame(
            metrics=rates, y_true=y, y_pred=p, sensitive_features=g
        ).by_group

    yield Job(
        "fairness with intervals, 10 groups",
        1_000_000,
        binary_log,
        verb(lambda clf: clf.fairness("y", "p", sensitive="g"), "value"),
        {"fairlearn, no intervals": peers.with_numpy(metric_frame, "y", "p", "g")},
        200,
    )
