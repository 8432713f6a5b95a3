"""Every verb but `metrics` on shapes that nothing was tuned to, at two sizes 10 times apart.

A peer gets Boolean labels and complete rows for free. None of them takes segments.
"""

from functools import cache

import numpy as np
import polars as pl
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from tests.benchmarks.harness import Job, Run, columns
from tests.benchmarks.synthetic import binary_log, class_log

ROWS = 300_000
LABELS = pl.col("y", "p", "p2")
TINY = pl.col("w").rank("ordinal") // 3

# What each shape changes in the data, and the arguments that it needs.
SHAPES = {
    "tied scores": (lambda log: log.with_columns(pl.col("s", "s2").round(1)), {}),
    "sorted scores": (lambda log: log.sort("s"), {}),
    "text labels": (lambda log: log.with_columns(LABELS.cast(pl.String)), {"pos_label": "true"}),
    "nulls": (lambda log: log.with_columns(pl.when(pl.col("w") > 0.7).then("y")), {}),
    "weights": (lambda log: log, {"sample_weight": "w"}),
    "skewed segments": (
        lambda log: log.with_columns(k=((pl.col("w") - 0.5) ** 8 * 100).cast(pl.Int64)),
        {"by": "k"},
    ),
    "3 rows a segment": (lambda log: log.with_columns(k=TINY), {"by": "k"}),
    "3 rows a class": (
        lambda log: log.with_columns(class_log(log.height, classes=log.height // 3), p2="y"),
        {},
    ),
}
OF_SCORES = ["sweep", "best_threshold", "roc_curve", "pr_curve", "dominance", "calibration"]
ANY_LABELS = ["per_class", "confusion"]
MANY_CLASSES = ["compare", "contrast", "slices", "weak_slices", *ANY_LABELS]

# Each verb's arguments after the truth. Resampling costs by the segment, so none needs it.
VERBS = {
    "compare": ([["p", "p2"]], {"metrics": "accuracy"}),
    "contrast": (["p"], {"across": "arm", "metrics": "accuracy"}),
    "fairness": (["p"], {"sensitive": "arm"}),
    "fairness_gaps": (["p"], {"sensitive": "arm"}),
    "slices": (["p"], {"over": "arm", "metrics": "accuracy"}),
    "weak_slices": (["p"], {"over": "g"}),
    "sweep": (["s"], {}),
    "best_threshold": (["s"], {"maximize": "f1"}),
    "roc_curve": (["s"], {}),
    "pr_curve": (["s"], {}),
    "dominance": (["s", "s2"], {}),
    "calibration": (["s"], {}),
    "per_class": (["p"], {}),
    "confusion": (["p"], {}),
}


def best_f1(y, s, sample_weight):
    _, fp, fn, tp, threshold = sk.confusion_matrix_at_thresholds(y, s, sample_weight=sample_weight)
    return threshold[np.argmax(tp / (2 * tp + fp + fn))]


def observed_rates(y, s, sample_weight):
    return calibration_curve(y, s, n_bins=10, strategy="uniform")[0]


# The column of ours that is the answer, scikit-learn's second argument, and its way to the same.
PEERS = {
    "sweep": ("tp", "s", lambda *a, **k: sk.confusion_matrix_at_thresholds(*a, **k)[3]),
    "best_threshold": ("threshold", "s", best_f1),
    "roc_curve": ("tpr", "s", lambda *a, **k: sk.roc_curve(*a, **k, drop_intermediate=False)[1]),
    "pr_curve": ("recall", "s", lambda *a, **k: sk.precision_recall_curve(*a, **k)[1][-2::-1]),
    "calibration": ("observed_rate", "s", observed_rates),
    "per_class": ("f1", "p", lambda *a, **k: sk.f1_score(*a, **k, average=None)),
    "confusion": ("count", "p", sk.confusion_matrix),
}
# It has no weights for the first, and its dense matrix would not fit in memory for the second.
NO_PEER = [("calibration", "weights"), ("confusion", "3 rows a class")]


@cache
def data(shape, rows):
    log = binary_log(rows).with_columns(p2=pl.col("s2") >= 0.4, arm=pl.col("g") % 2)
    return SHAPES[shape][0](log)


def job(verb, shape):
    (given, named), options = VERBS[verb], SHAPES[shape][1]
    options = {k: v for k, v in options.items() if k != "pos_label" or verb not in ANY_LABELS}

    def call(frame):
        return getattr(frame.clf, verb)("y", *given, **named, **options)

    answer, peers = lambda _: None, {}
    if verb in PEERS and "by" not in options and (verb, shape) not in NO_PEER:
        column, second, function = PEERS[verb]

        def prepare(frame):
            frame = frame.drop_nulls("y").with_columns(pl.selectors.string() == "true")
            weight = frame["w"].to_numpy() if "sample_weight" in options else None
            return frame["y"].to_numpy(), frame[second].to_numpy(), weight

        answer = columns(column)
        peers = {
            "scikit-learn": Run(lambda a: function(*a[:2], sample_weight=a[2]), prepare=prepare)
        }
    ours = {"DataFrame": Run(call, answer)}
    return Job(f"{verb}, {shape}", ROWS, lambda rows: data(shape, rows), ours, peers, growth=True)


def jobs():
    for shape in SHAPES:
        verbs = OF_SCORES if "scores" in shape else MANY_CLASSES if "class" in shape else VERBS
        yield from (job(verb, shape) for verb in verbs)
