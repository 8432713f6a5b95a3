"""Small prediction logs with ties, weights, nulls, absent classes and every label dtype."""

import math

import numpy as np
import polars as pl
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

CLASSES = ["low", "mid", "high", "top"]
BINARY_SPELLINGS = [
    (pl.Boolean, False, True, None),
    (pl.Int8, 0, 1, None),
    (pl.UInt64, 0, 1, None),
    (pl.Int64, -1, 1, None),
    (pl.Float32, 0.0, 1.0, None),
    (pl.Int32, 1, 2, 2),
    (pl.String, "ham", "spam", "spam"),
    (pl.Categorical, "ham", "spam", "spam"),
    (pl.Enum(["spam", "ham"]), "ham", "spam", "spam"),
]


@st.composite
def logs(draw, kind="binary", min_rows=0, nulls=True):
    """Columns `y`, `p`, scores `s` and `s2`, weight `w`, count `c` and segment `g`.

    `kind` is binary, multiclass (`s` holds class scores) or multilabel.
    """
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n = draw(st.integers(min_rows, 40))
    levels = draw(st.sampled_from([2, 5, 1000]))
    if kind == "binary":
        y = random.random(n) < draw(st.sampled_from([0.5, 0.2, 0.8, 0.0, 1.0]))
        columns = {"y": y, "p": y ^ (random.random(n) < draw(st.sampled_from([0.3, 0.5, 0.0])))}
        columns |= {name: random.integers(0, levels + 1, n) / levels for name in ("s", "s2")}
    else:
        used = CLASSES[: draw(st.sampled_from([4, 3, 2]))]
        shares = random.integers(1, levels + 2, (n, 4))
        columns = {"s": pl.Series(shares / shares.sum(axis=1, keepdims=True))}
        for name in "yp":
            if kind == "multiclass":
                columns[name] = pl.Series(random.choice(used, n).tolist(), dtype=pl.String)
            else:
                sets = [random.choice(used, random.integers(0, 4)).tolist() for _ in range(n)]
                columns[name] = pl.Series(sets, dtype=pl.List(pl.String))
    frame = pl.DataFrame(columns).with_columns(
        w=random.choice([0.1, 0.7, 1.0, 30.0], n),
        c=random.integers(0, 4, n),
        g=pl.Series(random.choice(["a", "b", None], n).tolist(), dtype=pl.String),
    )
    if nulls and draw(st.booleans()):
        frame = frame.with_columns(
            pl.when(pl.Series(random.random(n) > 0.1)).then(name) for name in ("y", "p", "s", "w")
        )
    return frame


def respelled(frame, spelling):
    dtype, negative, positive, _ = spelling
    plain = pl.String if isinstance(negative, str) else None
    return frame.with_columns(
        pl.col("y", "p")
        .replace_strict({False: negative, True: positive}, return_dtype=plain)
        .cast(dtype)
    )


def same(ours, theirs, tolerance=1e-9):
    """Equal numbers, where our null is an oracle's NaN."""
    if theirs is None or (isinstance(theirs, float) and math.isnan(theirs)):
        return ours is None
    if ours is None or isinstance(ours, str):
        return ours == theirs
    return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance)


def assert_same_frames(left, right):
    assert_frame_equal(left, right, rel_tol=1e-7, abs_tol=1e-7)
