"""Both sides of each row of docs/from-scikit-learn.md agree, and its differences are real."""

import re
from math import inf, nan

import fairlearn.metrics as fair
import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.metrics import _classification, _ranking

import polars_clfeval as ce
from tests.calls import raises_fault
from tests.test_docs import BLOCK, ROOT

PAGE = (ROOT / "docs" / "from-scikit-learn.md").read_text(encoding="utf-8")
PAIRS = re.findall(r"^\| `([^`]+)` \| `([^`]+)` \|$", PAGE, re.MULTILINE)


@pytest.fixture(scope="module")
def names():
    found = {**vars(sk), **vars(fair), "calibration_curve": calibration_curve}
    exec(BLOCK.search(PAGE)[2], found)
    return found


@pytest.mark.parametrize(("theirs", "ours"), PAIRS, ids=[theirs for theirs, _ in PAIRS])
def test_both_calls_give_the_same_numbers(theirs, ours, names):
    expected, found = eval(theirs, names), eval(ours, names)
    if isinstance(found, pl.Expr | tuple):
        found = names["df"].select(found)
    # Where they return an array for each quantity, we return a column.
    expected = np.transpose(expected) if isinstance(expected, tuple | list) else expected
    np.testing.assert_allclose(np.ravel(found), np.ravel(expected), rtol=1e-9, atol=1e-12)


def test_the_page_names_every_classification_metric():
    modules = {_classification.__name__, _ranking.__name__}
    wanted = {
        name for name in sk.__all__ if getattr(getattr(sk, name), "__module__", "") in modules
    }
    # `auc` is the trapezoid rule, and fairlearn's other names are charts or derived from these.
    wanted -= {"auc"}
    wanted |= {n for n in fair.__all__ if not re.search("^plot|^make|_(m..|difference|ratio)$", n)}
    assert wanted - set(re.findall(r"\w+", PAGE)) == set()


def ours(metric, y, second, **options):
    return pl.DataFrame({"y": y, "x": second}).select(metric("y", "x", **options)).item()


def refused(*arguments, **options):
    with raises_fault() as error:
        ours(*arguments, **options)
    return str(error.value)


@pytest.mark.filterwarnings("ignore")
class TestDeliberateDifferences:
    def test_undefined(self):
        data = [1, 0], [0, 0]
        assert ours(ce.precision, *data) is None
        assert ours(ce.precision, *data, zero_division=0) == sk.precision_score(*data) == 0

    def test_no_positive_class_is_guessed(self):
        assert (sk.f1_score([1, 2], [2, 2]), sk.roc_auc_score([1, 2], [0.1, 0.9])) == (0, 1)
        assert "pos_label" in refused(ce.f1, [1, 2], [2, 2])

    def test_absent_and_undeclared_classes(self):
        data, options = ([0, 1], [0, 1]), {"labels": [0, 1, 2, 3], "average": "macro"}
        assert (sk.f1_score(*data, **options), ours(ce.f1, *data, **options)) == (0.5, 1)
        assert sk.f1_score(*data, labels=[0], average="macro") == 1
        assert "not among" in refused(ce.f1, *data, labels=[0], average="macro")

    def test_distances_of_weighted_kappa(self):
        data = [1, 2, 10, 10], [2, 1, 10, 10]
        by_rank = pytest.approx(sk.cohen_kappa_score(*data, weights="linear"))
        assert ours(ce.kappa_linear, *data) != by_rank
        assert ours(ce.kappa_linear, *data, labels=[1, 2, 10]) == by_rank
        assert "order" in refused(ce.kappa_linear, ["a", "b"], ["a", "b"])

    def test_a_row_without_labels_in_label_ranking(self):
        scores = [[0.2, 0.8], [0.2, 0.8]]
        assert sk.label_ranking_average_precision_score([[1, 0], [0, 0]], scores) == 0.75
        options = {"labels": ["a", "b"], "average": "samples"}
        assert ours(ce.average_precision, [["a"], []], scores, **options) == 0.5

    def test_nan_scores(self):
        data = [1, 0, 0], [0.9, 0.1, nan]
        assert ours(ce.roc_auc, *data) == 1
        with pytest.raises(ValueError, match="NaN"):
            sk.roc_auc_score(*data)

    def test_a_likelihood_ratio_over_zero(self):
        assert np.isnan(sk.class_likelihood_ratios([1, 0], [1, 0])[0])
        assert ours(ce.lr_positive, [1, 0], [1, 0]) == inf

    def test_log_loss_of_float32(self):
        y, score = [1, 0], np.float32([0, 0])
        assert ours(ce.log_loss, y, score) == pytest.approx(sk.log_loss(y, np.float64(score)))
        assert ours(ce.log_loss, y, score) > 2 * sk.log_loss(y, score)

    def test_a_group_without_positives(self):
        frame = pl.DataFrame({"y": [1, 0, 1, 0], "g": list("aabc")})
        y, g = (column.to_numpy() for column in frame)
        assert fair.equal_opportunity_difference(y, y, sensitive_features=g) == 1
        gaps = frame.clf.fairness_gaps("y", "y", sensitive="g")
        assert gaps["equal_opportunity_difference"].item() == 0
        assert "c" in gaps["unmeasured"].item()
