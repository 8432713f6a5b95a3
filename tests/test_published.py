"""Values that others published for real predictions, reproduced from Parquet files."""

import re

import polars as pl
import pytest

import polars_clfeval as ce

HPC_CLASSES = ["VF", "F", "M", "L"]
# Values that compare two models or two groups are tested with the verbs that do so.
COMPARISONS = r"^delong_paired|_disparity$|_difference$"
OUR_NAMES = {
    "bal_accuracy": "balanced_accuracy",
    "brier_class": "brier",
    "delong_variance": "roc_auc_se",
    "detection_prevalence": "selection_rate",
    "f_meas": "f1",
    "f_meas_beta_.5": "fbeta(0.5)",
    "fnr_percent": "fnr",
    "fpr_percent": "fpr",
    "j_index": "youden_j",
    "kap": "kappa",
    "lr_neg": "lr_negative",
    "lr_pos": "lr_positive",
    "mn_log_loss": "log_loss",
    "partial_auc_standardised": "partial_auc(0.1)",
    "prev": "prevalence",
    "sens": "sensitivity",
    "spec": "specificity",
}
SUFFIXES = {
    "macro": "_macro",
    "micro": "_micro",
    "macro_weighted": "_weighted",
    "hand_till": "_ovo",
    "linear weights": "_linear",
    "quadratic weights": "_quadratic",
}


def metric(log, quantity, arguments, *columns, **options):
    """One metric, on the segment that an argument such as `sex == Female` names."""
    name = OUR_NAMES.get(quantity, quantity) + "".join(SUFFIXES.get(a, "") for a in arguments)
    segment = dict(argument.split(" == ") for argument in arguments if " == " in argument)
    result = log.clf.metrics(*columns, metrics=name, by=list(segment), **options)
    return result.filter(True, **segment).collect()[name].item()


def asah(log, quantity, arguments):
    score = re.search("s100b|wfns", arguments[0])[0]
    if quantity.startswith("youden"):
        best = log.clf.best_threshold("outcome", score, maximize=ce.youden_j, pos_label="Poor")
        best = best.collect().row(0, named=True)
        # pROC reports the point midway to the next lower score.
        lower = log.filter(pl.col(score) < best["threshold"]).select(score).max().collect().item()
        return {
            "youden_threshold": (best["threshold"] + lower) / 2,
            "youden_sensitivity": best["recall"],
            "youden_specificity": best["specificity"],
        }[quantity]
    value = metric(log, quantity, [], "outcome", y_score=score, pos_label="Poor")
    return value**2 if quantity == "delong_variance" else value


def two_class_example(log, quantity, arguments):
    positive = "Class2" if "positive Class2" in arguments else "Class1"
    options = {"y_score": positive, "pos_label": positive, "labels": ["Class1", "Class2"]}
    if "case weights from column weight" in arguments:
        options["sample_weight"] = "weight"
    return metric(log, quantity, arguments, "truth", "predicted", **options)


def hpc_cv(log, quantity, arguments):
    scores = {label: label for label in HPC_CLASSES}
    value = metric(log, quantity, arguments, "obs", "pred", y_score=scores)
    return value / 2 if quantity == "brier_class" else value


def compas_counts(log, quantity, arguments):
    group = arguments[0]
    segment = [] if group == "all defendants" else [group if "==" in group else f"race == {group}"]
    options = {"y_score": "decile_score", "threshold": 5, "count": "count"}
    value = metric(log, quantity, segment, "two_year_recid", **options)
    return value * 100 if quantity.endswith("_percent") else value


@pytest.mark.parametrize(
    ("compute", "n_values"),
    [(asah, 8), (two_class_example, 53), (hpc_cv, 85), (compas_counts, 75)],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_published_values(real, tmp_path, compute, n_values):
    file = f"{compute.__name__}.csv"
    real(file).write_parquet(tmp_path / "log.parquet")
    log = pl.scan_parquet(tmp_path / "log.parquet")
    published = real("published.csv").filter(
        ~pl.col("quantity").str.contains(COMPARISONS), file=file
    )
    wrong = [
        (quantity, arguments, value, ours)
        for _, quantity, arguments, value, tolerance, _ in published.rows()
        if abs((ours := compute(log, quantity, arguments.split(", "))) - value) > tolerance
    ]
    assert wrong == []
    assert published.height == n_values
