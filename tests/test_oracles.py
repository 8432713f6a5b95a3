"""Every metric equals its oracle, on logs with ties, weights, nulls and absent classes."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import polars_clfeval as ce
from polars_clfeval.catalog.lookup import example_of
from tests import oracles
from tests.strategies import BINARY_SPELLINGS, CLASSES, assert_same_frames, logs, respelled, same

pytestmark = pytest.mark.filterwarnings("ignore")

weights = st.sampled_from([None, "w"])


def complete(frame, weight):
    return frame.drop_nulls(["y", "p", "s", *([weight] if weight else [])])


def arrays(frame, weight):
    w = frame["w"].to_numpy() if weight else np.ones(frame.height)
    y, p = (
        np.array([[label in row for label in CLASSES] for row in frame[name]])
        if frame[name].dtype == pl.List
        else np.array(frame[name].to_list())
        for name in "yp"
    )
    return y, p, frame["s"].to_numpy(), w


def assert_matches(frame, table, columns, **options):
    metrics = [example_of(name).alias(name) for name in table]
    ours = frame.clf.metrics("y", "p", y_score="s", metrics=metrics, **options).row(0, named=True)
    theirs = {name: oracle(*columns) for name, oracle in table.items()}
    tolerance = {"kappa_se": 1e-6, "roc_auc_se": 1e-7}
    wrong = {
        n: (ours[n], v) for n, v in theirs.items() if not same(ours[n], v, tolerance.get(n, 1e-9))
    }
    assert not wrong


def test_no_metric_lacks_an_oracle():
    covered = {*oracles.BINARY, *oracles.MULTICLASS, *oracles.MULTILABEL}
    assert covered == set(ce.list_metrics()["name"])


def test_every_metric_and_alias_is_exported():
    catalog = ce.list_metrics()
    assert {*catalog["name"], *catalog["aliases"].explode()} <= set(ce.__all__)


@given(logs(min_rows=4, nulls=False), weights, st.sampled_from(BINARY_SPELLINGS))
def test_binary(frame, weight, spelling):
    options = {"sample_weight": weight, "pos_label": spelling[3]}
    assert_matches(respelled(frame, spelling), oracles.BINARY, arrays(frame, weight), **options)


@given(logs(min_rows=4, nulls=False), weights)
def test_each_ranking_metric_alone(frame, weight):
    """Alone, a metric may take a quicker way to its curve than in company."""
    for name, oracle in oracles.OF_SCORES.items():
        assert_matches(frame, {name: oracle}, arrays(frame, weight), sample_weight=weight)


@given(logs(min_rows=12), weights)
def test_missing_rows_are_left_out(frame, weight):
    kept = complete(frame, weight)
    table = {
        n: o for n, o in oracles.BINARY.items() if not n.startswith(("n_missing", "selection"))
    }
    assert_matches(frame, table, arrays(kept, weight), sample_weight=weight)
    counted = frame.clf.metrics("y", "p", y_score="s", sample_weight=weight)
    assert counted.select("n", "n_missing").row(0) == (kept.height, frame.height - kept.height)


@given(logs(min_rows=4, nulls=False), weights, st.integers(1, 9), st.sampled_from([0.3, 0.5, 1.0]))
def test_other_bounds(frame, weight, k, bound):
    y, _, s, w = arrays(frame, weight)
    points = oracles.points(y, s, w)
    metrics = [ce.precision_at(k=k), ce.recall_at(precision=bound)]
    ours = frame.clf.metrics("y", y_score="s", metrics=metrics, sample_weight=weight).row(0)
    assert same(ours[1], next((a for a, _, rows in points[::-1] if rows <= k), None))
    assert same(ours[2], oracles.best(b for a, b, _ in points if a >= bound - 1e-12))


@given(
    logs("multiclass", min_rows=12),
    weights,
    st.sampled_from([pl.String, pl.Categorical, pl.Enum(CLASSES)]),
)
def test_multiclass(frame, weight, dtype):
    columns = arrays(complete(frame, weight), weight)
    frame = frame.with_columns(pl.col("y").cast(dtype))
    assert_matches(frame, oracles.MULTICLASS, columns, labels=CLASSES, sample_weight=weight)


def class_values(oracle, y, p, s, w):
    """The oracle for each class that occurs, and the class's support."""
    if y.ndim == 1:
        y, p = (np.array(CLASSES) == labels[:, None] for labels in (y, p))
    found = {
        label: (oracle(y[:, i], p[:, i], s[:, i], w), w[y[:, i]].sum())
        for i, label in enumerate(CLASSES)
        if y[:, i].any() or p[:, i].any()
    }
    return found, (y.ravel(), p.ravel(), s.ravel(), np.repeat(w, 4))


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
@given(data=st.data(), weight=weights)
def test_per_class(kind, data, weight):
    frame = data.draw(logs(kind, min_rows=4, nulls=False))
    table = {**oracles.OF_CELLS, **oracles.OF_SCORES, "mcc": oracles.mcc}
    names = data.draw(st.lists(st.sampled_from(sorted(table)), min_size=4, max_size=4, unique=True))
    metrics = [example_of(name).alias(name) for name in names]
    ours = frame.clf.per_class(
        "y", "p", y_score="s", labels=CLASSES, metrics=metrics, sample_weight=weight
    )
    assert ours["label"].to_list() == CLASSES
    for name in names:
        for label, (value, support) in class_values(table[name], *arrays(frame, weight))[0].items():
            row = ours.row(CLASSES.index(label), named=True)
            assert same(row[name], value, 1e-7), (name, label)
            assert same(row["support"], support)


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
@given(data=st.data(), weight=weights)
def test_averages(kind, data, weight):
    frame = data.draw(logs(kind, min_rows=12))
    y, p, _, w = arrays(
        frame.drop_nulls(["y", "p", *([weight] if weight else [])]).with_columns(s=0), weight
    )
    if kind == "multilabel":
        y, p = (side[:, (y | p).any(axis=0)] for side in (y, p))
    functions = {
        "precision": sk.precision_score,
        "recall": sk.recall_score,
        "f1": sk.f1_score,
        "jaccard": sk.jaccard_score,
    }
    for average in ["macro", "micro", "weighted"] + ["samples"] * (kind == "multilabel"):
        options = {"average": average, "sample_weight": weight, "zero_division": 0}
        ours = frame.clf.metrics("y", "p", metrics=list(functions), **options)
        for name, function in functions.items():
            theirs = function(y, p, **options | {"sample_weight": w})
            assert same(ours[f"{name}_{average}"].item(), theirs), (name, average)


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
@given(data=st.data(), weight=weights, name=st.sampled_from(["roc_auc", "average_precision", "ks"]))
def test_averages_of_class_scores(kind, data, weight, name):
    frame = data.draw(logs(kind, min_rows=8, nulls=False))
    found, pooled = class_values(oracles.OF_SCORES[name], *arrays(frame, weight))
    values, supports = np.array([v for v in found.values() if not np.isnan(v[0])]).reshape(-1, 2).T
    wide = frame.with_columns(pl.col("s").arr.get(i).alias(c) for i, c in enumerate(CLASSES))
    metrics = [f"{name}_{average}" for average in ("macro", "weighted", "micro")]
    for scores in ({"y_score": "s", "labels": CLASSES}, {"y_score": {c: c for c in CLASSES[::-1]}}):
        ours = wide.clf.metrics("y", metrics=metrics, sample_weight=weight, **scores).row(0)
        assert same(ours[1], values.mean())
        assert same(ours[2], values @ supports / supports.sum())
        assert same(ours[3], oracles.OF_SCORES[name](*pooled))


@given(logs("multilabel", min_rows=12), weights)
def test_multilabel(frame, weight):
    columns = arrays(complete(frame, weight), weight)
    assert_matches(frame, oracles.MULTILABEL, columns, labels=CLASSES, sample_weight=weight)


@given(logs("multilabel", min_rows=8, nulls=False), weights)
def test_scores_within_each_row_of_labels(frame, weight):
    frame = frame.filter(pl.col("y").list.len() > 0)
    y, _, s, w = arrays(frame, weight)
    metrics = ["roc_auc_samples", "average_precision_samples", "f1_micro"]
    options = {"labels": CLASSES, "sample_weight": weight, "threshold": 0.25}
    ours = frame.clf.metrics("y", y_score="s", metrics=metrics, **options).row(0)
    assert same(ours[1], sk.roc_auc_score(y, s, average="samples", sample_weight=w))
    assert same(ours[2], sk.label_ranking_average_precision_score(y, s, sample_weight=w))
    assert same(ours[3], sk.f1_score(y, s >= 0.25, average="micro", sample_weight=w))
    assert same(frame.select(ce.f1("y", y_score="s", average="micro", **options)).item(), ours[3])


@given(logs("multilabel", min_rows=4), weights)
def test_scores_per_label_need_no_prediction(frame, weight):
    options = {"y_score": "s", "labels": CLASSES, "sample_weight": weight}
    alone, with_threshold = (frame.clf.per_class("y", threshold=t, **options) for t in (None, 0.3))
    assert alone["tp"].null_count() == len(CLASSES)
    shared = ["label", "support", "roc_auc", "average_precision"]
    assert_same_frames(alone.select(shared), with_threshold.select(shared))
