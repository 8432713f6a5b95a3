"""`confusion`, `confusion_matrix` and `per_class`, against scikit-learn."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import polars_clfeval as ce
from tests.calls import each_segment, indicators, ways
from tests.strategies import BINARY_SPELLINGS, CLASSES, logs, respelled, same

PETS = pl.DataFrame({"y": ["dog", "cat", "cat"], "p": ["dog", "dog", "cat"]})
normalizations = st.sampled_from([None, "true", "pred", "all"])


def reference(rows, labels, normalize=None):
    if rows.is_empty():
        return np.zeros((len(labels), len(labels)))
    return sk.confusion_matrix(
        *rows.select("y", "p"), labels=labels, sample_weight=rows["mass"], normalize=normalize
    )


@given(logs("multiclass"), ways, st.booleans(), normalizations)
def test_confusion_matches_scikit_learn(frame, way, declared, normalize):
    options = {"labels": CLASSES if declared else None, "normalize": normalize}
    order = CLASSES if declared else sorted(CLASSES)
    for found, rows in each_segment(frame, way, "confusion", "y", "p", **options):
        counts, shares = reference(rows, order), reference(rows, order, normalize)
        cells = [at for at in np.ndindex(4, 4) if declared or counts[at]]
        assert found.select("y_true", "y_pred").rows() == [(order[i], order[j]) for i, j in cells]
        assert found["count"].to_list() == pytest.approx([counts[at] for at in cells])
        if normalize is not None:
            assert found["share"].fill_null(0).to_list() == pytest.approx(
                [shares[at] for at in cells]
            )


@given(logs("multiclass"), ways, normalizations)
def test_confusion_matrix_matches_scikit_learn(frame, way, normalize):
    options = {"labels": CLASSES, "normalize": normalize}
    for found, rows in each_segment(frame, way, "confusion_matrix", "y", "p", **options):
        assert found.columns == ["y_true", *CLASSES]
        assert found["y_true"].to_list() == CLASSES
        values = found.select(CLASSES).fill_null(0).to_numpy()
        assert values == pytest.approx(reference(rows, CLASSES, normalize))


@given(logs(), ways, st.sampled_from(BINARY_SPELLINGS))
def test_a_threshold_gives_a_complete_boolean_confusion(frame, way, spelling):
    options = {"y_score": "s", "threshold": 0.5, "pos_label": spelling[3]}
    frame = respelled(frame, spelling)
    for found, rows in each_segment(frame, way, "confusion", "y", **options):
        rows = rows.with_columns(y=pl.col("y") == spelling[2], p=pl.col("s") >= 0.5)
        assert found["count"].to_list() == pytest.approx(reference(rows, [False, True]).ravel())


def assert_class_rows(found, truth, pred, weights):
    """`truth` and `pred` hold an indicator column for each of `CLASSES`."""
    cells = sk.multilabel_confusion_matrix(truth, pred, sample_weight=weights).reshape(-1, 4)
    rates = sk.precision_recall_fscore_support(
        truth, pred, average=None, sample_weight=weights, zero_division=np.nan
    )
    names = ["tn", "fp", "fn", "tp", "precision", "recall", "f1", "support"]
    for row in found.rows(named=True):
        at = CLASSES.index(row["label"])
        expected = [*cells[at], *(rate[at] for rate in rates)]
        assert all(same(row[name], value) for name, value in zip(names, expected, strict=True)), row


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
@given(data=st.data(), way=ways, declared=st.booleans())
def test_per_class_matches_scikit_learn(kind, data, way, declared):
    frame, labels = data.draw(logs(kind)), CLASSES if declared else None
    for found, rows in each_segment(frame, way, "per_class", "y", "p", labels=labels):
        truth, pred = indicators(rows["y"]), indicators(rows["p"])
        seen = sorted(np.array(CLASSES)[(truth | pred).any(axis=0)])
        assert found["label"].to_list() == (labels or seen)
        if rows.height:
            assert_class_rows(found, truth, pred, rows["mass"].to_numpy())


@given(logs("multiclass"), ways)
def test_class_scores_predict_their_first_highest_and_rank_each_class(frame, way):
    for found, rows in each_segment(frame, way, "per_class", "y", y_score="s", labels=CLASSES):
        assert found["label"].to_list() == CLASSES
        if rows.is_empty():
            continue
        truth, scores, weights = (
            indicators(rows["y"]),
            rows["s"].to_numpy(),
            rows["mass"].to_numpy(),
        )
        assert_class_rows(found, truth, np.eye(4, dtype=bool)[scores.argmax(axis=1)], weights)
        for y, s, auc in zip(truth.T, scores.T, found["roc_auc"], strict=True):
            defined = y.any() and not y.all()
            assert same(auc, sk.roc_auc_score(y, s, sample_weight=weights) if defined else None)


@given(logs("multilabel"), ways)
def test_a_threshold_predicts_every_label_whose_score_meets_it(frame, way):
    options = {"y_score": "s", "labels": CLASSES, "threshold": 0.25}
    for found, rows in each_segment(frame, way, "per_class", "y", **options):
        assert found["label"].to_list() == CLASSES
        if rows.height:
            flagged = rows["s"].to_numpy() >= 0.25
            assert_class_rows(found, indicators(rows["y"]), flagged, rows["mass"].to_numpy())


def test_boolean_labels_are_complete_and_integers_are_sparse():
    frame = pl.DataFrame({"y": [True], "p": [True]})
    assert frame.clf.confusion("y", "p")["count"].to_list() == [0, 0, 0, 1]
    assert frame.cast(pl.Int8).clf.confusion("y", "p").rows() == [(1, 1, 1)]


def test_an_enum_declares_its_labels_and_their_order():
    frame = PETS.cast(pl.Enum(["eel", "dog", "cat"]))
    assert frame.clf.confusion_matrix("y", "p").rows() == [
        ("eel", 0, 0, 0),
        ("dog", 0, 1, 0),
        ("cat", 0, 1, 1),
    ]
    assert frame.clf.per_class("y", "p")["support"].to_list() == [0, 1, 2]


def test_a_share_of_nothing_is_null():
    found = PETS.clf.confusion("y", "p", labels=["cat", "dog", "eel"], normalize="true")
    assert found.filter(y_true="eel")["share"].to_list() == [None] * 3


@pytest.mark.parametrize(("declared", "listed"), [(1000, 1000), (1001, 2)])
def test_absent_labels_are_listed_up_to_a_thousand(declared, listed):
    frame = pl.DataFrame({"y": [0, 1], "p": [1, 1]})
    assert frame.clf.per_class("y", "p", labels=range(declared)).height == listed


def test_a_matrix_too_large_to_read_is_refused():
    frame = pl.select(y=pl.int_range(1001), p=0)
    with pytest.raises(ce.ClfError, match=r"1,001 labels\. Use confusion"):
        frame.clf.confusion_matrix("y", "p")


def test_labels_may_look_like_column_names_or_patterns():
    labels = ["y_true", "*", "^.*$", "", "g", "count"]
    frame = pl.DataFrame({"y": labels, "p": labels, "g": 0})
    found = frame.clf.confusion_matrix("y", "p", by="g", labels=labels)
    assert found[:, 2:].to_numpy().tolist() == np.eye(6).tolist()
    assert found[:, 1].to_list() == labels


def test_order_and_repeats_within_a_list_change_nothing():
    tidy = pl.DataFrame({"y": [["a", "b"], [], None], "p": [["a"], ["b"], []]})
    messy = pl.DataFrame({"y": [["b", "a", "b"], [], None], "p": [["a", "a"], ["b"], []]})
    assert messy.clf.per_class("y", "p").equals(tidy.clf.per_class("y", "p"))
    assert messy.clf.metrics("y", "p").equals(tidy.clf.metrics("y", "p"))
    assert tidy.clf.metrics("y", "p").select("n", "n_missing", "hamming_loss").row(0) == (2, 1, 0.5)
