"""Inputs that nothing was tuned to, one factor at a time. `--scale 5` gives 10 million rows.

Where a goal is hard to meet, `bare Polars` times the least that the job asks of Polars: a query
with no checks, no nulls and no formulas.
"""

from functools import partial

import polars as pl

import polars_clfeval as ce
from tests.benchmarks import peers
from tests.benchmarks.harness import Job, Run, verb
from tests.benchmarks.peers import NO_SLOWER, our_binary_metrics, ours
from tests.benchmarks.synthetic import binary_log, changed, class_log

ROWS = 2_000_000
BARE = "bare Polars"
TEXT = pl.col("y", "p").replace_strict({False: "ham", True: "spam"}, return_dtype=pl.String)


def shape(name, data, mine, theirs, target=2, rows=ROWS, floor=None):
    if floor is not None:
        mine = mine | {BARE: Run(lambda frame: floor(frame.lazy()).collect(), lambda _: None)}
    return Job(name, rows, data, mine, theirs, target, target_for={BARE: None}, growth=rows == ROWS)


def four_sums(frame):
    y, p = pl.col("y"), pl.col("p")
    cells = {"tp": y & p, "fp": ~y & p, "fn": y & ~p, "tn": ~y & ~p}
    return frame.select(**{name: cell.sum() for name, cell in cells.items()})


def sort_and_search(frame):
    y, s = pl.col("y").cast(pl.Boolean), pl.col("s")
    sides = frame.select(y=s.filter(y).sort().implode(), s=s.filter(~y).sort().implode())
    return sides.select(
        s.explode().search_sorted(pl.col("y").explode(), side).mean().alias(side)
        for side in ("left", "right")
    )


def count_pairs(frame):
    return frame.group_by("y", "p").len()


def count_scores(frame):
    score = pl.col("s")
    key = score.reinterpret(dtype=pl.Int64) if frame.collect_schema()["s"].is_float() else score
    return frame.group_by(key).agg(pl.col("y").sum(), pl.len())


def in_chunks(rows):
    return pl.concat(binary_log(rows).iter_slices(max(rows // 2_000, 1)), rechunk=False)


def wide(rows):
    # The extra columns share one buffer: they cost the planner, not memory.
    return binary_log(rows).with_columns(pl.col("w").alias(f"x{i}") for i in range(494))


def dropping_nulls(runs, *names):
    """The peers need complete rows, so dropping the others is part of their job."""

    def complete(run):
        return Run(lambda frame: run.call(frame.select(names).drop_nulls()), run.answer)

    return {name: complete(run) for name, run in runs.items()}


EITHER_JOB = {
    "0.1% positives": partial(binary_log, prevalence=0.001),
    "50% positives": partial(binary_log, prevalence=0.5),
    "Int8 labels": changed(pl.col("y", "p").cast(pl.Int8)),
    "2,000 chunks": in_chunks,
    "500 columns": wide,
}
WITH_NULLS = changed(pl.when(pl.col("w") > 0.55).then("y"))
SKEWED = changed(((pl.col("w") - 0.5) ** 8 * 100).cast(pl.Int64).alias("g"))


def count_jobs():
    counts = peers.rapidstats_counts
    for name, data in EITHER_JOB.items():
        yield shape(f"metrics, {name}", data, our_binary_metrics(), counts())
    is_spam = counts(pl.col("y") == "spam", pl.col("p") == "spam")
    for dtype in (pl.String(), pl.Categorical(), pl.Enum(["ham", "spam"])):
        name = f"metrics, {type(dtype).__name__} labels"
        mine = our_binary_metrics(pos_label="spam")
        floor = count_pairs if dtype == pl.String else None
        yield shape(name, changed(TEXT.cast(dtype)), mine, is_spam, floor=floor)
    yield shape("metrics, nulls", WITH_NULLS, our_binary_metrics(), dropping_nulls(counts(), *"yp"))
    weighted = our_binary_metrics(sample_weight="w")
    yield shape("metrics, weights", binary_log, weighted, counts(weight="w"))
    for rows in (100, 10_000):
        yield shape(
            f"metrics, {rows:,} rows",
            binary_log,
            our_binary_metrics(),
            counts(),
            rows=rows,
            floor=four_sums,
        )
    for name, data in {
        "1 segment": partial(binary_log, segments=1),
        "skewed segments": SKEWED,
        "text segments": changed(pl.col("g").cast(pl.String), segments=1_000),
        "10 rows a segment": changed((pl.col("s").rank("ordinal") // 10).alias("g")),
    }.items():
        yield shape(
            f"metrics, {name}", data, our_binary_metrics("g"), peers.four_sums("g"), NO_SLOWER
        )


def auc_jobs():
    auc = partial(ours, ce.roc_auc, y_score="s")
    fast = peers.rapidstats_auc() | peers.polars_ds_auc()
    for name, data in (
        EITHER_JOB
        | {
            "Float32 scores": changed(pl.col("s").cast(pl.Float32)),
            "integer scores": changed((pl.col("s") * 1000).cast(pl.Int32)),
            "tied scores": changed(pl.col("s").round(1)),
            "sorted scores": lambda rows: binary_log(rows).sort("s"),
        }
    ).items():
        floor = count_scores if name in ("integer scores", "tied scores") else sort_and_search
        yield shape(f"roc_auc, {name}", data, auc(), fast, floor=floor)
    yield shape("roc_auc, nulls", WITH_NULLS, auc(), dropping_nulls(fast, *"ys"))
    yield shape("roc_auc, weights", binary_log, auc(sample_weight="w"), peers.rapidstats_auc("w"))
    for rows in (100, 10_000):
        yield shape(
            f"roc_auc, {rows:,} rows", binary_log, auc(), fast, rows=rows, floor=sort_and_search
        )
    for name, data in {
        "1 segment": partial(binary_log, segments=1),
        "skewed segments": SKEWED,
    }.items():
        yield shape(f"roc_auc, {name}", data, auc(by="g"), peers.polars_ds_auc("g"))


def class_jobs():
    report = peers.classification_report(peers.macro_f1)
    mine = verb(lambda clf: clf.metrics("y", "p", average="macro"), "f1_macro")
    for classes in (2, 10, 100, 100_000):
        data = partial(class_log, classes=classes)
        yield shape(f"{classes:,} classes", data, mine, report, floor=count_pairs)

    # scikit-learn is many times slower on text, so it gets the integers.
    def as_integers(frame):
        return [frame[name].cast(pl.String).cast(pl.Int64).to_numpy() for name in "yp"]

    on_integers = {name: Run(run.call, run.answer, as_integers) for name, run in report.items()}
    for dtype in (pl.String(), pl.Categorical(), pl.Enum(map(str, range(100)))):

        def as_text(rows, dtype=dtype):
            return class_log(rows, classes=100).cast(pl.String).cast(dtype)

        yield shape(f"100 classes, {type(dtype).__name__} labels", as_text, mine, on_integers)


def jobs():
    yield from count_jobs()
    yield from auc_jobs()
    yield from class_jobs()
