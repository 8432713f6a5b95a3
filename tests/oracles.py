"""An independent value for every metric: scikit-learn, statsmodels or brute force.

Each takes NumPy arrays: truth `y`, prediction `p`, score `s` and weight `w`. NaN is undefined.
"""

import numpy as np
from sklearn import metrics as sk
from statsmodels.stats.inter_rater import cohens_kappa

from tests.strategies import CLASSES

NAN = float("nan")


def cells(y, p, w):
    return [np.float64(w[(y == a) & (p == b)].sum()) for a, b in ((1, 1), (0, 1), (1, 0), (0, 0))]


def of_cells(formula):
    return lambda y, p, s, w: formula(*cells(y, p, w))


def of_labels(function, **options):
    return lambda y, p, s, w: function(y, p, sample_weight=w, **options)


def with_both_classes(oracle):
    return lambda y, p, s, w: oracle(y, p, s, w) if len(set(y)) == 2 else NAN


def roc(y, s, w):
    return sk.roc_curve(y, s, sample_weight=w, drop_intermediate=False)[:2]


def points(y, s, w):
    """Precision, recall and rows flagged at each distinct score, highest first."""
    flags = [s >= t for t in sorted(set(s), reverse=True)]
    return [(w[f & y].sum() / w[f].sum(), w[f & y].sum() / w[y].sum(), f.sum()) for f in flags]


def kappa(y, p, s, w, weights=None):
    labels = CLASSES if y.dtype.kind in "UO" else [False, True]
    if len({*y, *p}) < 2:
        return NAN
    return sk.cohen_kappa_score(y, p, labels=labels, sample_weight=w, weights=weights)


def kappa_band(*columns):
    value = round(kappa(*columns), 10)
    names = ["slight", "fair", "moderate", "substantial", "almost perfect"]
    if np.isnan(value) or value < 0:
        return NAN if np.isnan(value) else "worse than chance"
    return names[sum(value > top for top in (0.2, 0.4, 0.6, 0.8))]


def kappa_se(y, p, s, w):
    if len({*y, *p}) < 2:
        return NAN
    if (w == 1).all():
        return np.sqrt(max(cohens_kappa(sk.confusion_matrix(y, p)).var_kappa, 0))
    # With weights: the sum of each row's squared influence, by numerical derivative.
    steps = np.eye(len(w)) * w * 1e-5
    slopes = [(kappa(y, p, s, w + step) - kappa(y, p, s, w - step)) / 2e-5 for step in steps]
    return np.sqrt(np.sum(np.square(slopes)))


def mcc(y, p, s, w):
    defined = len(set(y)) > 1 and len(set(p)) > 1
    return sk.matthews_corrcoef(y, p, sample_weight=w) if defined else NAN


def expected_agreement(y, p, s, w):
    return sum(w[y == c].sum() * w[p == c].sum() for c in {*y, *p}) / w.sum() ** 2


def wins(y, s):
    return (s[y][:, None] > s[~y]) + 0.5 * (s[y][:, None] == s[~y])


def delong_se(y, p, s, w):
    if min(y.sum(), (~y).sum()) < 2:
        return NAN
    a, b = w[y] / w[y].sum(), w[~y] / w[~y].sum()
    auc = a @ wins(y, s) @ b
    sides = ((a, wins(y, s) @ b), (b, a @ wins(y, s)))
    return np.sqrt(sum(v**2 @ (placed - auc) ** 2 / (1 - v @ v) for v, placed in sides))


def tie_bound(y, p, s, w):
    return w[y] @ (wins(y, s) == 0.5) @ w[~y] / w[y].sum() / w[~y].sum() / 2


def break_even(y, p, s, w):
    if not y.any():
        return NAN
    scores = sorted(set(s), reverse=True)
    flagged, found = ([0] + [w[(s >= t) & keep].sum() for t in scores] for keep in (True, y))
    return np.interp(w[y].sum(), flagged, found) / w[y].sum()


def eer(y, p, s, w):
    fpr, tpr = roc(y, s, w)
    return np.interp(1, fpr + tpr, fpr)


def calibration_error(y, s, w, edges, power):
    bins = np.searchsorted(edges[1:-1], s)
    gaps = {b: abs(np.average((y - s)[bins == b], weights=w[bins == b])) for b in set(bins)}
    return (sum(w[bins == b].sum() * gap**power for b, gap in gaps.items()) / w.sum()) ** (
        1 / power
    )


def uniform_ece(y, s, w):
    return calibration_error(y, s, w, [i / 10 for i in range(11)], 1)


def quantile_error(y, s, w):
    edges = [np.sort(s)[i * (len(s) - 1) // 5] for i in range(6)]
    return calibration_error(y, s, w, edges, 2)


def best(values):
    return max(values, default=NAN)


ANY_LABELS = {
    "accuracy": of_labels(sk.accuracy_score),
    "error_rate": of_labels(sk.zero_one_loss),
    "mcc": mcc,
    "majority_accuracy": lambda y, p, s, w: max(w[y == c].sum() for c in set(y)) / w.sum(),
    "expected_agreement": expected_agreement,
    "kappa": kappa,
    "kappa_linear": lambda *columns: kappa(*columns, weights="linear"),
    "kappa_quadratic": lambda *columns: kappa(*columns, weights="quadratic"),
    "kappa_band": kappa_band,
    "kappa_se": kappa_se,
}

OF_CELLS = {
    "precision": of_labels(sk.precision_score, zero_division=NAN),
    "recall": of_labels(sk.recall_score, zero_division=NAN),
    "specificity": of_labels(sk.recall_score, pos_label=False, zero_division=NAN),
    "npv": of_labels(sk.precision_score, pos_label=False, zero_division=NAN),
    "fpr": of_cells(lambda tp, fp, fn, tn: 1 - tn / (tn + fp)),
    "fnr": of_cells(lambda tp, fp, fn, tn: 1 - tp / (tp + fn)),
    "fdr": of_cells(lambda tp, fp, fn, tn: 1 - tp / (tp + fp)),
    "false_omission_rate": of_cells(lambda tp, fp, fn, tn: 1 - tn / (tn + fn)),
    "prevalence": lambda y, p, s, w: np.average(y, weights=w),
    "selection_rate": lambda y, p, s, w: np.average(p, weights=w),
    "f1": of_labels(sk.f1_score, zero_division=NAN),
    "fbeta": of_labels(sk.fbeta_score, beta=2, zero_division=NAN),
    "jaccard": lambda y, p, s, w: sk.jaccard_score(y, p, sample_weight=w) if (y | p).any() else NAN,
    "youden_j": of_cells(lambda tp, fp, fn, tn: tp / (tp + fn) + tn / (tn + fp) - 1),
    "markedness": of_cells(lambda tp, fp, fn, tn: tp / (tp + fp) + tn / (tn + fn) - 1),
    "g_mean": of_cells(lambda tp, fp, fn, tn: np.sqrt(tp / (tp + fn) * tn / (tn + fp))),
    "lift": of_cells(lambda tp, fp, fn, tn: tp / (tp + fp) / ((tp + fn) / (tp + fp + fn + tn))),
    "lr_positive": of_cells(lambda tp, fp, fn, tn: tp / (tp + fn) / (fp / (fp + tn))),
    "lr_negative": of_cells(lambda tp, fp, fn, tn: fn / (tp + fn) / (tn / (fp + tn))),
    "diagnostic_odds_ratio": of_cells(lambda tp, fp, fn, tn: (tp / fn) / (fp / tn)),
    "ppv_at": of_cells(lambda tp, fp, fn, tn: 1 / (1 + 9 * (fp / (fp + tn)) / (tp / (tp + fn)))),
    "npv_at": of_cells(lambda tp, fp, fn, tn: 1 / (1 + (fn / (tp + fn)) / (tn / (fp + tn)) / 9)),
}

OF_SCORES = {
    "roc_auc": with_both_classes(lambda y, p, s, w: sk.roc_auc_score(y, s, sample_weight=w)),
    "average_precision": lambda y, p, s, w: (
        sk.average_precision_score(y, s, sample_weight=w) if y.any() else NAN
    ),
    "break_even": break_even,
    "gini": with_both_classes(lambda y, p, s, w: 2 * sk.roc_auc_score(y, s, sample_weight=w) - 1),
    "ks": with_both_classes(lambda y, p, s, w: np.abs(np.subtract(*roc(y, s, w))).max()),
    "eer": with_both_classes(eer),
    "partial_auc": with_both_classes(
        lambda y, p, s, w: sk.roc_auc_score(y, s, sample_weight=w, max_fpr=0.2)
    ),
    "recall_at": with_both_classes(
        lambda y, p, s, w: best(t for f, t in zip(*roc(y, s, w), strict=True) if f <= 0.2 + 1e-12)
    ),
    "precision_at": lambda y, p, s, w: best(a for a, b, _ in points(y, s, w) if b >= 0.8 - 1e-12),
    "roc_auc_se": delong_se,
    "roc_auc_tie_bound": with_both_classes(tie_bound),
    "log_loss": lambda y, p, s, w: sk.log_loss(y, s, sample_weight=w, labels=[False, True]),
    "brier": lambda y, p, s, w: sk.brier_score_loss(y, s, sample_weight=w, pos_label=True),
    "d2_log_loss": with_both_classes(
        lambda y, p, s, w: sk.d2_log_loss_score(y, s, sample_weight=w)
    ),
    "d2_brier": with_both_classes(lambda y, p, s, w: sk.d2_brier_score(y, s, sample_weight=w)),
    "hinge_loss": lambda y, p, s, w: np.average(np.maximum(0, 1 - np.where(y, s, -s)), weights=w),
    "ece": lambda y, p, s, w: uniform_ece(y, s, w),
    "calibration_error": lambda y, p, s, w: quantile_error(y, s, w),
}

BINARY = {
    **{name: of_cells(lambda *c, i=i: c[i]) for i, name in enumerate(["tp", "fp", "fn", "tn"])},
    "n_missing_true": lambda *columns: 0,
    "n_missing_pred": lambda *columns: 0,
    "balanced_accuracy": with_both_classes(of_labels(sk.balanced_accuracy_score)),
    **ANY_LABELS,
    **OF_CELLS,
    **OF_SCORES,
}


def index(y):
    return np.array([CLASSES.index(label) for label in y])


def of_class_scores(function, least_classes=2):
    return lambda y, p, s, w: (
        function(index(y), s, sample_weight=w, labels=np.arange(4))
        if len(set(y)) >= least_classes
        else NAN
    )


def one_against_one(y, s, w, by_prevalence):
    y = index(y)
    pairs = [(a, b) for a in set(y) for b in set(y) if a != b]
    if not pairs:
        return NAN
    rows = [(y == a) | (y == b) for a, b in pairs]
    aucs = [
        sk.roc_auc_score(y[r] == a, s[r, a], sample_weight=w[r])
        for (a, _), r in zip(pairs, rows, strict=True)
    ]
    return np.average(aucs, weights=[w[r].sum() if by_prevalence else 1 for r in rows])


MULTICLASS = {
    **ANY_LABELS,
    "balanced_accuracy": of_labels(sk.balanced_accuracy_score),
    "roc_auc_ovo": lambda y, p, s, w: one_against_one(y, s, w, False),
    "roc_auc_ovo_weighted": lambda y, p, s, w: one_against_one(y, s, w, True),
    "top_k_accuracy": lambda y, p, s, w: sk.top_k_accuracy_score(
        index(y), s, k=2, sample_weight=w, labels=range(4)
    ),
    "log_loss": lambda y, p, s, w: sk.log_loss(index(y), s, sample_weight=w, labels=range(4)),
    "brier": lambda y, p, s, w: sk.brier_score_loss(index(y), s, sample_weight=w, labels=range(4)),
    "d2_log_loss": of_class_scores(sk.d2_log_loss_score),
    "d2_brier": of_class_scores(sk.d2_brier_score),
    "hinge_loss": of_class_scores(sk.hinge_loss, least_classes=1),
    "ece": lambda y, p, s, w: uniform_ece(index(y) == s.argmax(axis=1), s.max(axis=1), w),
    "calibration_error": lambda y, p, s, w: quantile_error(
        index(y) == s.argmax(axis=1), s.max(axis=1), w
    ),
}

MULTILABEL = {
    "subset_accuracy": of_labels(sk.accuracy_score),
    "hamming_loss": of_labels(sk.hamming_loss),
    "coverage_error": lambda y, p, s, w: sk.coverage_error(y, s, sample_weight=w),
    "dcg": lambda y, p, s, w: sk.dcg_score(y, s, k=2, sample_weight=w),
    "ndcg": lambda y, p, s, w: (
        sk.ndcg_score(y, s, k=2, sample_weight=w * y.any(axis=1)) if y.any() else NAN
    ),
}
