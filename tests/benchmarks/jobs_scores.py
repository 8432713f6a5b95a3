"""Operating points, calibration, class scores and lists of labels.

Where no peer has a metric, the peer is the fastest curve, from which NumPy reads the answer.
"""

from functools import partial

import numpy as np
import polars as pl
import polars_ds as pds
from rapidstats import metrics as rapidstats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import polars_clfeval as ce
from tests.benchmarks import peers
from tests.benchmarks.harness import Job, Run, query, verb
from tests.benchmarks.peers import ours, scikit_learn
from tests.benchmarks.synthetic import binary_log, class_score_log, tag_log

LARGE, SMALL = 10_000_000, 1_000
TARGET = 2
RANKING = [
    *("roc_auc", "average_precision", "break_even", "gini", "ks", "eer", "partial_auc(0.1)"),
    *("recall_at(fpr=0.01)", "precision_at(recall=0.8)", "roc_auc_tie_bound"),
]


def polars_ds_curve(frame, score="s"):
    curve = frame.select(pds.query_tpr_fpr("y", score)).unnest(pl.all())
    return [curve[name].to_numpy()[::-1] for name in ("fpr", "tpr", "threshold")]


def from_curve(read):
    """`read(fpr, tpr, threshold, positives, negatives)` on polars-ds's ROC curve."""

    def call(frame):
        positives = frame["y"].sum()
        return read(*polars_ds_curve(frame), positives, frame.height - positives)

    return {"polars-ds curve": call}


def best_precision(fpr, tpr, _, positives, negatives):
    tp, fp = tpr[tpr >= 0.8] * positives, fpr[tpr >= 0.8] * negatives
    return (tp / (tp + fp)).max()


def best_f1(fpr, tpr, threshold, positives, negatives):
    return threshold[np.argmax(tpr / (tpr * positives + fpr * negatives + positives))]


def first_dominates(frame):
    curves = [polars_ds_curve(frame, score)[:2] for score in ("s", "s2")]
    # Each curve's false positive rate where it first finds each number of positives.
    first, second = (fpr[1:][np.diff(tpr) > 0] for fpr, tpr in curves)
    return (first <= second).all() and (first < second).any()


def ranking_jobs():
    score = partial(ours, y_score="s")
    yield (
        "ten ranking metrics beside one",
        verb(lambda clf: clf.metrics("y", y_score="s", metrics=RANKING), "roc_auc"),
        peers.rapidstats_auc(),
    )
    gini = peers.with_series(rapidstats.roc_auc, "y", "s", answer=lambda value: 2 * value - 1)
    yield "gini", score(ce.gini), {"rapidstats": gini}
    yield "ks", score(ce.ks), {"rapidstats": peers.with_series(rapidstats.max_ks, "y", "s")}
    yield "partial_auc", score(ce.partial_auc(0.1)), peers.scors_auc(max_fpr=0.1)
    yield "eer", score(ce.eer), from_curve(lambda fpr, tpr, *_: np.interp(1, fpr + tpr, fpr))
    yield (
        "break_even",
        score(ce.break_even),
        from_curve(lambda fpr, tpr, _, pos, neg: np.interp(pos, tpr * pos + fpr * neg, tpr)),
    )
    yield (
        "recall_at",
        score(ce.recall_at(fpr=0.01)),
        from_curve(lambda fpr, tpr, *_: tpr[fpr <= 0.01].max()),
    )
    yield "precision_at", score(ce.precision_at(recall=0.8)), from_curve(best_precision)
    yield (
        "roc_auc_tie_bound",
        score(ce.roc_auc_tie_bound),
        from_curve(lambda fpr, tpr, *_: np.diff(fpr) @ np.diff(tpr) / 2),
    )


def threshold_jobs():
    yield (
        "best_threshold",
        verb(lambda clf: clf.best_threshold("y", "s", maximize="f1"), "threshold"),
        from_curve(best_f1),
    )
    yield (
        "dominance",
        verb(lambda clf: clf.dominance("y", "s", "s2"), answer=lambda found: found.item() == "s"),
        {"polars-ds curves": first_dominates},
    )
    yield (
        "roc_curve, max_points=1000",
        verb(
            lambda clf: clf.roc_curve("y", "s", max_points=1000),
            answer=lambda curve: curve["threshold"][-1],
        ),
        from_curve(lambda fpr, tpr, threshold, *_: threshold[-1]),
    )
    yield (
        "pr_curve",
        verb(lambda clf: clf.pr_curve("y", "s"), "precision"),
        scikit_learn(sk.precision_recall_curve, "y", "s", answer=lambda curve: curve[0][-2::-1]),
    )
    yield (
        "sweep at every score",
        verb(lambda clf: clf.sweep("y", "s", metrics=[]), "tp"),
        scikit_learn(sk.confusion_matrix_at_thresholds, "y", "s", answer=lambda cells: cells[3]),
    )


def expected_calibration_error(y, s):
    observed, expected = calibration_curve(y, s, n_bins=10, strategy="uniform")
    rows = np.histogram(s, 10, (0, 1))[0]
    return np.average(abs(observed - expected), weights=rows[rows > 0])


def calibration(strategy):
    return (
        verb(
            lambda clf: clf.calibration("y", "s", strategy=strategy),
            answer=lambda bins: (
                bins.select("observed_rate", "mean_score").drop_nulls().to_numpy().T
            ),
        ),
        scikit_learn(calibration_curve, "y", "s", n_bins=10, strategy=strategy),
    )


def probability_jobs():
    score = partial(ours, y_score="s")
    yield "log_loss", score(ce.log_loss), {"polars-ds": query(pds.query_log_loss("y", "s"))}
    yield (
        "brier",
        score(ce.brier),
        {"rapidstats": peers.with_series(rapidstats.brier_loss, "y", "s")},
    )
    yield "ece", score(ce.ece), scikit_learn(expected_calibration_error, "y", "s")
    yield "calibration, 10 quantile bins", *calibration("quantile")


def class_score_jobs(classes):
    labels = range(classes)
    score = partial(ours, y_score="s", labels=labels)

    def polars_ds(aggregation):
        def as_lists(frame):
            return frame.with_columns(pl.col("s").arr.to_list())

        run = query(aggregation)
        return {"polars-ds": Run(run.call, run.answer, as_lists)}

    def one_at_a_time(y, s):
        return np.mean([rapidstats.average_precision(y == i, s[:, i]) for i in labels])

    yield (
        "roc_auc_macro",
        score(ce.roc_auc.averaged("macro")),
        polars_ds(pds.query_multi_roc_auc("y", "s", classes, "macro")),
    )
    yield (
        "average_precision_macro",
        score(ce.average_precision.averaged("macro")),
        {"rapidstats": peers.with_numpy(one_at_a_time, "y", "s")},
    )
    yield (
        "roc_auc_ovo",
        score(ce.roc_auc_ovo),
        scikit_learn(sk.roc_auc_score, "y", "s", multi_class="ovo"),
    )
    yield (
        "top_k_accuracy",
        score(ce.top_k_accuracy(3)),
        scikit_learn(sk.top_k_accuracy_score, "y", "s", k=3),
    )
    yield "log_loss", score(ce.log_loss), polars_ds(pds.query_cat_cross_entropy("y", "s"))
    yield "brier", score(ce.brier), scikit_learn(sk.brier_score_loss, "y", "s")
    yield (
        "top-label ece",
        score(ce.ece),
        scikit_learn(
            lambda y, s: expected_calibration_error(y == s.argmax(axis=1), s.max(axis=1)), "y", "s"
        ),
    )


def tag_jobs():
    def of_tags(metric, function, **options):
        mine = ours(metric, y_pred="p", labels=range(10))
        return metric.name, mine, scikit_learn(function, "y_flags", "p_flags", **options)

    yield of_tags(ce.subset_accuracy, sk.accuracy_score)
    yield of_tags(ce.hamming_loss, sk.hamming_loss)
    yield of_tags(ce.recall.averaged("macro"), sk.recall_score, average="macro")
    yield of_tags(
        ce.recall.averaged("samples"), sk.recall_score, average="samples", zero_division=0
    )


def jobs():
    for rows in (SMALL, LARGE):
        size = "small" if rows == SMALL else "large"
        for name, mine, theirs in (*ranking_jobs(), *threshold_jobs(), *probability_jobs()):
            yield Job(f"{name}, {size}", rows, binary_log, mine, theirs, TARGET)
        name, target = f"calibration, 10 bins, {size}", TARGET if rows == SMALL else 6
        yield Job(name, rows, binary_log, *calibration("uniform"), target)
        for classes, most in [(10, LARGE), (100, LARGE // 10)]:
            data = partial(class_score_log, classes=classes)
            for name, mine, theirs in class_score_jobs(classes):
                name = f"{classes} class scores, {name}, {size}"
                yield Job(name, min(rows, most), data, mine, theirs, TARGET)
        for name, mine, theirs in tag_jobs():
            yield Job(f"multilabel, {name}, {size}", rows, tag_log, mine, theirs, TARGET)
