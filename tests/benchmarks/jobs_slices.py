"""`weak_slices` and `slices`, beside other slice finders and a `group_by` per pair of columns."""

import itertools

import numpy as np
import polars as pl
from divexplorer import DivergenceExplorer
from sliceline.slicefinder import Slicefinder

import polars_clfeval as ce
from tests.benchmarks.harness import Job, Run, verb
from tests.benchmarks.slice_search import OVER, log

WRONG = (pl.col("y") != pl.col("pred")).alias("error_rate")
LOG_LOSS = -pl.when("y").then("score").otherwise(1 - pl.col("score")).log().alias("log_loss")
PAIRS = list(itertools.combinations(OVER, 2))
# The peers do not test slices, so they are told to pass over small ones. That also speeds them up.
SUPPORT = 0.01


def planted(rows):
    return log(rows, seed=0, factor=2.0)


def planted_text(rows):
    return planted(rows).with_columns(pl.col(OVER).cast(pl.String).str.pad_start(6, "x"))


def ours(metric):
    """The answer is the worst slice's value."""

    def run(source):
        def call(frame):
            clf = ce.clf(source(frame))
            return clf.weak_slices("y", "pred", y_score="score", over=OVER, metric=metric)

        return Run(call, lambda found: found["value"].first())

    return {"DataFrame": run(lambda frame: frame), "LazyFrame": run(pl.DataFrame.lazy)}


def by_hand(loss, combinations):
    def call(frame):
        rows = frame.lazy()
        return [
            rows.group_by(columns).agg(n=pl.len(), value=loss.mean()).collect()
            for columns in combinations
        ]

    return call


def worst(tables):
    every = pl.concat(table.select("n", "value") for table in tables)
    return every.filter(pl.col("n") >= SUPPORT * tables[0]["n"].sum())["value"].max()


def sliceline(given):
    finder = Slicefinder(alpha=0.99, k=1, max_l=2, min_sup=SUPPORT, verbose=False)
    return finder.fit(*given).top_slices_statistics_[0]["slice_average_error"]


def divexplorer(frame):
    """It has no limit on depth, so its deeper slices are dropped afterwards."""
    found = DivergenceExplorer(frame).get_pattern_divergence(
        SUPPORT, boolean_outcomes=["error_rate"], attributes=OVER
    )
    return found[found["length"] <= 2]["error_rate"].max()


SLICELINE = Run(
    sliceline,
    prepare=lambda f: (f.select(OVER).to_numpy(), f.select(WRONG.cast(float))[:, 0].to_numpy()),
)
DIVEXPLORER = Run(divexplorer, prepare=lambda f: f.select(*OVER, WRONG.cast(int)).to_pandas())


def jobs():
    # A tenth of the rows, since each of these peers would take minutes on them all.
    yield Job(
        "weak_slices, 8 columns at depth 2, against slice finders",
        rows=1_000_000,
        data=planted,
        ours=ours("error_rate"),
        peers={"sliceline": SLICELINE, "DivExplorer": DIVEXPLORER},
        target=2,
    )
    for name, data, loss in (
        ("integer cohorts", planted, WRONG),
        ("text cohorts", planted_text, WRONG),
        ("log_loss", planted, LOG_LOSS),
    ):
        yield Job(
            f"weak_slices, {name}",
            rows=10_000_000,
            data=data,
            ours=ours("log_loss" if loss is LOG_LOSS else "error_rate"),
            peers={"a group_by per pair": Run(by_hand(loss, PAIRS), worst)},
            target=1,
        )
    yield Job("weak_slices, roc_auc", rows=10_000_000, data=planted, ours=ours("roc_auc"))
    yield Job(
        "slices, 8 columns at depth 2",
        rows=10_000_000,
        data=planted,
        ours=verb(
            lambda clf: clf.slices("y", "pred", over=OVER, metrics="error_rate"),
            answer=lambda found: np.sort(found["error_rate"][1:]),
        ),
        peers={
            "a group_by per combination": Run(
                by_hand(WRONG, [*OVER, *PAIRS]),
                lambda tables: np.sort(pl.concat(table["value"] for table in tables)),
            )
        },
    )
