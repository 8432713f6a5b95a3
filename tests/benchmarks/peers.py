"""Other tools' ways to do the jobs that several modules time, on the columns of `synthetic`."""

import numpy as np
import polars as pl
import polars_ds as pds
import scors
from rapidstats import metrics as rapidstats
from sklearn import metrics as sk

import polars_clfeval as ce
from tests.benchmarks.harness import Run, arrays, expression, query, verb

NO_SLOWER = 1 / 1.3


def ours(metric, *, by=None, y_pred=None, y_score=None, **options):
    """One metric through the verbs and as an expression."""
    return verb(
        lambda clf: clf.metrics("y", y_pred, y_score=y_score, metrics=metric, by=by, **options),
        metric.name,
    ) | expression(lambda: metric("y", y_pred, y_score=y_score, **options), by)


def our_binary_metrics(by=None, **options):
    """The verbs give all their default metrics; the expression gives MCC, which needs each cell."""
    return verb(lambda clf: clf.metrics("y", "p", by=by, **options), "mcc") | expression(
        lambda: ce.mcc("y", "p", **options), by
    )


def with_numpy(function, *names, answer=np.asarray, **options):
    return Run(lambda given: function(*given, **options), answer, arrays(*names))


def with_series(function, *names, answer=np.asarray):
    return Run(lambda frame: function(*(frame[name] for name in names)), answer)


def rapidstats_counts(truth=None, pred=None, weight=None):
    """`truth` and `pred` make Boolean labels, where rapidstats cannot read the columns itself."""

    def call(frame):
        if truth is not None:
            frame = frame.with_columns(truth, pred)
        weights = None if weight is None else frame[weight]
        return rapidstats.confusion_matrix(frame["y"], frame["p"], sample_weight=weights)

    return {"rapidstats": Run(call, lambda matrix: matrix.mcc)}


def mcc_of_cells(result):
    tp, fp, fn, tn = result.select("tp", "fp", "fn", "tn").to_numpy().astype(float).T
    with np.errstate(invalid="ignore"):
        return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


def four_sums(by):
    y, p = pl.col("y"), pl.col("p")
    cells = {"tp": y & p, "fp": ~y & p, "fn": y & ~p, "tn": ~y & ~p}
    sums = [cell.sum().alias(name) for name, cell in cells.items()]
    return {"hand-written": Run(query(sums, by).call, mcc_of_cells)}


def polars_ds_auc(by=None):
    return {"polars-ds": query(pds.query_roc_auc("y", "s"), by)}


def rapidstats_auc(*weight):
    return {"rapidstats": with_series(rapidstats.roc_auc, "y", "s", *weight)}


def scors_auc(*weight, **options):
    return {"scors": with_numpy(scors.roc_auc, "y", "s", *weight, **options)}


def scikit_learn(function, *names, **options):
    return {"scikit-learn": with_numpy(function, *names, **options)}


def classification_report(answer):
    return scikit_learn(
        sk.classification_report, "y", "p", answer=answer, output_dict=True, zero_division=0
    )


def macro_f1(report):
    return report["macro avg"]["f1-score"]
