"""Logs in Parquet files, counted by Polars and in DuckDB, Dask and Spark.

Up to 100 million synthetic rows (1 GB) are written to a temporary folder. A billion rows are those
files listed ten times, to spare the disk, so they come from the page cache. A fresh process imports
this module to measure its peak, which is why peers and engines are imported where they are used.
Dask's workers and Spark's JVM are other processes, so their memory is not in the table.
"""

import atexit
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import polars_clfeval as ce
from tests import engines
from tests.benchmarks.harness import Job, Run, columns

LARGE, HUGE = 100_000_000, 1_000_000_000
ROWS_PER_FILE, MOST_FILES = 5_000_000, 20
NO_SLOWER = 1 / 1.3
CELLS = ("tp", "fp", "fn", "tn")

_running = ExitStack()
atexit.register(_running.close)


@cache
def folder():
    return TemporaryDirectory(prefix="clfeval-logs-")


@cache
def log_file(rows, seed):
    random = np.random.default_rng(seed)
    truth = random.random(rows) < 0.2
    score = 1 / (1 + np.exp(1.5 - 1.5 * truth - random.normal(size=rows)))
    path = Path(folder().name) / f"{rows}-{seed}.parquet"
    frame = {"y": truth, "p": score >= 0.4, "s": score, "g": random.integers(0, 10, rows)}
    pl.DataFrame(frame).write_parquet(path)
    return str(path)


def log_files(rows):
    files = max(rows // ROWS_PER_FILE, 2)
    return [log_file(rows // files, index % MOST_FILES) for index in range(files)]


def cells_by_segment(source):
    return ce.clf(source).metrics("y", "p", by="g")


def four_sums(paths):
    y, p = pl.col("y"), pl.col("p")
    cells = dict(zip(CELLS, [y & p, ~y & p, y & ~p, ~y & ~p], strict=True))
    sums = {name: cell.sum() for name, cell in cells.items()}
    return pl.scan_parquet(paths).group_by("g").agg(**sums).sort("g").collect()


def exact_auc(paths):
    return pl.scan_parquet(paths).clf.metrics("y", y_score="s", metrics="roc_auc").collect()


def load_then_rapidstats(paths):
    from rapidstats.metrics import roc_auc

    frame = pl.read_parquet(paths, columns=["y", "s"])
    return roc_auc(frame["y"], frame["s"])


def grid_tally(source):
    return ce.clf(source).tally("y", y_score="s", by="g", decimals=4)


def auc_of(tally):
    return tally.clf.metrics("y", y_score="s", by="g", count="count", metrics="roc_auc")


def floor_and_count(paths):
    grid = (pl.col("s") * 10_000).floor()
    return pl.scan_parquet(paths).group_by("g", "y", grid).len("count").collect()


def auc_answer(tally):
    return auc_of(tally)["roc_auc"]


def polars_jobs():
    for rows, size in [(LARGE, "100 million"), (HUGE, "1 billion")]:
        ours = Run(
            lambda paths: cells_by_segment(pl.scan_parquet(paths)).collect(), columns(*CELLS)
        )
        yield Job(
            f"Parquet, {size}: metrics by segment",
            rows,
            log_files,
            {"LazyFrame": ours},
            {"hand-written": Run(four_sums, columns(*CELLS))},
            NO_SLOWER,
            max_mb=300,
            growth=True,
        )
    yield Job(
        "Parquet, 100 million: exact roc_auc",
        LARGE,
        log_files,
        {"LazyFrame": Run(exact_auc, columns("roc_auc"))},
        {"load, then rapidstats": load_then_rapidstats},
        4,
        max_mb=2500,
        growth=True,
    )
    for rows, size in [(LARGE, "100 million"), (HUGE, "1 billion")]:
        ours = Run(
            lambda paths: auc_of(grid_tally(pl.scan_parquet(paths))).collect(), columns("roc_auc")
        )
        yield Job(
            f"Parquet, {size}: roc_auc by segment, decimals=4",
            rows,
            log_files,
            {"LazyFrame": ours},
            {"hand-written tally": Run(floor_and_count, auc_answer)},
            max_mb=400,
            growth=True,
        )


@cache
def started(engine):
    """One engine runs at a time, so that none disturbs the next one's timing."""
    _running.close()
    started.cache_clear()
    start = {"Dask": engines.dask_client, "Spark": engines.spark_session}
    return _running.enter_context(start.get(engine, engines.duckdb_connection)())


def opened(engine, paths):
    session = started(engine)
    if engine == "Dask":
        import dask.dataframe as dd

        return dd.read_parquet(paths)
    return session.read.parquet(*paths) if engine == "Spark" else session.read_parquet(paths)


def group_by_hand(engine, source, *, grid):
    """Counts by segment, truth, and prediction or rounded score, in the engine's own API."""
    keys = ["g", "y", "s" if grid else "p"]
    if engine == "Dask":
        rows = source.assign(s=np.floor(source["s"] * 10_000)) if grid else source
        return pl.from_pandas(
            rows.groupby(keys, dropna=False).size().compute().reset_index(name="count")
        )
    last = "floor(s * 10000) AS s" if grid else "p"
    if engine == "Spark":
        return pl.DataFrame(source.selectExpr("g", "y", last).groupBy(keys).count().toArrow())
    return source.select(f"g, y, {last}").aggregate(f"{', '.join(keys)}, count(*) AS count").pl()


def engine_jobs():
    def cells_answer(tally):
        return tally.clf.metrics("y", "p", by="g", count="count").select(CELLS)

    # DuckDB is last, so that no other process outlives these jobs.
    for engine in ("Dask", "Spark", "DuckDB"):
        prepare = partial(opened, engine)
        for name, ours, answer, grid in [
            (
                "metrics by segment",
                Run(cells_by_segment, columns(*CELLS), prepare),
                cells_answer,
                False,
            ),
            (
                "tally by segment, decimals=4",
                Run(grid_tally, auc_answer, prepare),
                auc_answer,
                True,
            ),
        ]:
            by_hand = Run(partial(group_by_hand, engine, grid=grid), answer, prepare)
            yield Job(
                f"{engine}: {name}",
                LARGE,
                log_files,
                {engine: ours},
                {"hand-written": by_hand},
                NO_SLOWER,
                growth=True,
            )


def jobs():
    yield from polars_jobs()
    yield from engine_jobs()
