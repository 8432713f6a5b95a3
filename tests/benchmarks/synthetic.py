"""Seeded synthetic logs for the benchmarks."""

import numpy as np
import polars as pl

# With this many rows, no segment lacks a class, where the peers each answer in their own way.
ROWS_PER_SEGMENT = 100


def binary_log(rows, *, segments=10, prevalence=0.2):
    """Truth `y`, prediction `p`, distinct scores `s` and `s2`, weight `w` and segment `g`."""
    random = np.random.default_rng(0)
    truth = random.random(rows) < prevalence
    s, s2 = (1 / (1 + np.exp(1.5 - skill * truth - random.normal(size=rows))) for skill in (1.5, 1))
    segment = random.integers(0, max(min(segments, rows // ROWS_PER_SEGMENT), 1), rows)
    return pl.DataFrame(
        {"y": truth, "p": s >= 0.4, "s": s, "s2": s2, "w": random.random(rows) + 0.5, "g": segment}
    )


def changed(*expressions, **options):
    """Builds a `binary_log` with some columns replaced."""
    return lambda rows: binary_log(rows, **options).with_columns(*expressions)


def class_log(rows, *, classes=10):
    """Integer labels `y` and `p`, of which about 70% agree."""
    random = np.random.default_rng(0)
    truth, guess = random.integers(0, classes, (2, rows))
    return pl.DataFrame({"y": truth, "p": np.where(random.random(rows) < 0.7, truth, guess)})


def class_score_log(rows, *, classes=10):
    """Integer labels `y`, every class among them, and an Array `s` of probabilities."""
    random = np.random.default_rng(0)
    truth = random.permutation(np.arange(rows) % classes)
    scores = random.exponential(size=(rows, classes))
    scores[np.arange(rows), truth] *= 4
    scores /= scores.sum(axis=1, keepdims=True)
    return pl.DataFrame({"y": truth, "s": scores})


def tag_log(rows, *, tags=10):
    """Lists of labels `y` and `p`, and the same as indicator Arrays `y_flags` and `p_flags`."""
    random = np.random.default_rng(0)
    truth = random.random((rows, tags), dtype=np.float32) < 0.2
    wrong = random.random((rows, tags), dtype=np.float32) < 0.05
    flags = pl.DataFrame({"y_flags": truth, "p_flags": truth ^ wrong})
    return flags.with_columns(
        pl.col(f"{name}_flags").arr.to_list().list.eval(pl.element().arg_true()).alias(name)
        for name in "yp"
    )
