"""Times a job through each of our interfaces beside its peers, and checks that they agree.

A module `jobs_*.py` in this folder offers `jobs()`, which yields `Job`s and builds no data:

    def jobs():
        yield Job(
            "roc_auc",
            rows=10_000_000,
            data=binary_log,
            ours=verb(lambda clf: clf.metrics("y", y_score="s", metrics="roc_auc"), "roc_auc")
            | expression(ce.roc_auc("y", "s")),
            peers={"scikit-learn": Run(lambda a: roc_auc_score(*a), prepare=arrays("y", "s"))},
            target=3,
        )
"""

import gc
import importlib
import multiprocessing
import pkgutil
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import polars_clfeval as ce

MB = 1e6
SECONDS_PER_RUN = 0.25
SLOW_PEER_SECONDS = 3.0
ROUNDS = 2
# Jobs up to this size are about overhead, and keep their size at any scale.
SMALL_ROWS = 10_000


def unchanged(value):
    return value


@dataclass(frozen=True)
class Run:
    """One way to do a job. Only `call` is timed: `answer(call(prepare(data)))`.

    An answer is whatever NumPy reads as numbers, or None if there is nothing to compare.
    """

    call: Callable
    answer: Callable = unchanged
    prepare: Callable = unchanged


@dataclass(frozen=True)
class Job:
    """`data(rows)` is built when the job runs. A plain function may stand for a `Run`."""

    name: str
    rows: int
    data: Callable
    ours: Mapping[str, Run | Callable]
    peers: Mapping[str, Run | Callable] = field(default_factory=dict)
    #: The least ratio of the fastest peer's time to ours; "at most 1.3x its time" is 1 / 1.3.
    target: float | None = None
    #: A target for one of our interfaces alone, in place of that above.
    target_for: Mapping[str, float | None] = field(default_factory=dict)
    #: A limit on the peak of a whole fresh process, to which the data (a path, say) is pickled.
    max_mb: float | None = None
    #: How far answers may differ, absolutely or relatively.
    tolerance: float = 1e-9
    #: Also time ours on a tenth of the rows.
    growth: bool = False


@dataclass(frozen=True)
class Measurement:
    seconds: float
    answer: object
    added_mb: float


@dataclass(frozen=True)
class Outcome:
    """One interface of ours on one job."""

    job: Job
    rows: int
    interface: str
    seconds: float
    peak_mb: float
    growth: float | None
    peers: Mapping[str, float]
    disagrees_with: list[str]

    @property
    def target(self):
        return self.job.target_for.get(self.interface, self.job.target)

    @property
    def ratio(self):
        return min(self.peers.values()) / self.seconds if self.peers else None

    @property
    def verdict(self):
        if self.disagrees_with:
            return "DISAGREES with " + ", ".join(self.disagrees_with)
        held = [] if self.target is None else [self.ratio >= self.target]
        held += [] if self.job.max_mb is None else [self.peak_mb <= self.job.max_mb]
        return "" if not held else "met" if all(held) else "MISSED"


def columns(*names):
    """Reads an answer from the named columns of a result."""
    return lambda result: result.select(names).to_numpy()


def arrays(*names):
    """Prepares NumPy arrays, so that a peer is not charged for the conversion."""
    return lambda frame: [frame[name].to_numpy() for name in names]


def verb(call, *names, answer=None):
    """`call(clf)` on a DataFrame and on a LazyFrame. The answer is in the named columns."""
    answer = answer or columns(*names)
    return {
        "DataFrame": Run(lambda frame: call(ce.clf(frame)), answer),
        "LazyFrame": Run(lambda frame: call(ce.clf(frame.lazy())).collect(), answer),
    }


def query(build, by=None):
    """Aggregations, or a function that builds them, collected on Polars' default lazy engine.

    Both our expressions and hand-written queries go through here, and so share an engine.
    """

    def call(frame):
        aggregations = build() if callable(build) else build
        if by is None:
            return frame.lazy().select(aggregations).collect()
        return frame.lazy().group_by(by).agg(aggregations).sort(by).collect()

    return Run(call, lambda result: result.drop(by or []).to_numpy())


def expression(build, by=None):
    return {"expression": query(build, by)}


def discover():
    """The names of the modules that hold jobs."""
    for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if found.name.startswith("jobs_"):
            yield found.name


def jobs_of(module):
    return importlib.import_module(f"{__package__}.{module}").jobs()


def as_run(run):
    return run if isinstance(run, Run) else Run(run)


def resident():
    return psutil.Process().memory_info().rss


def settle():
    """Waits while the allocator hands back freed memory, which would hide the next peak."""
    gc.collect()
    before = float("inf")
    while before - resident() > MB:
        before = resident()
        time.sleep(0.1)


def with_peak(call):
    """The result of `call()`, and the most memory that was resident meanwhile."""
    samples, done = [resident()], threading.Event()

    def watch():
        while not done.wait(0.002):
            samples.append(resident())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        return call(), max(*samples, resident())
    finally:
        done.set()
        watcher.join()


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def measure(run, data, *, is_peer=False):
    """The best of at least three calls, more if they are quick; a slow peer runs once."""
    run = as_run(run)
    prepared = run.prepare(data)

    def call():
        return timed(lambda: run.call(prepared))

    if is_peer:
        (first, result), added = call(), 0
    else:
        settle()
        before = resident()
        (first, result), peak = with_peak(call)
        added = peak - before
    answer = run.answer(result)
    del result
    times = [first]
    if not (is_peer and first > SLOW_PEER_SECONDS):
        while len(times) < 3 or (len(times) < 30 and sum(times) < SECONDS_PER_RUN):
            times.append(call()[0])
    return Measurement(min(times), answer, added / MB)


def quicker(earlier, later):
    """Only the first measurement shows what a call adds to memory."""
    if earlier is None:
        return later
    return replace(earlier, seconds=min(earlier.seconds, later.seconds))


def peak_of_this_process(module, name, interface, data):
    job = next(job for job in jobs_of(module) if job.name == name)
    run = as_run(job.ours[interface])
    return with_peak(lambda: run.call(run.prepare(data)))[1] / MB


def peak_of_a_fresh_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(peak_of_this_process, *arguments).result()


def agree(left, right, tolerance):
    if left is None or right is None:
        return True
    left, right = (np.asarray(side, dtype=float).ravel() for side in (left, right))
    return left.shape == right.shape and np.allclose(
        left, right, rtol=tolerance, atol=tolerance, equal_nan=True
    )


def outcomes(module, job, scale=1.0):
    """Runs one job. Each interface must agree with its peers and with our first interface."""
    rows = job.rows if job.rows <= SMALL_ROWS else max(round(job.rows * scale), SMALL_ROWS)
    smaller = {}
    if job.growth:
        data = job.data(rows // 10)
        smaller = {name: measure(run, data).seconds for name, run in job.ours.items()}
    data = job.data(rows)
    ours, peers = {}, {}
    # The machine's pace drifts, so ours and the peers take turns.
    for _ in range(ROUNDS):
        for name, run in job.ours.items():
            ours[name] = quicker(ours.get(name), measure(run, data))
        for name, run in job.peers.items():
            if name not in peers or peers[name].seconds < SLOW_PEER_SECONDS:
                peers[name] = quicker(peers.get(name), measure(run, data, is_peer=True))
    first = next(iter(ours))
    for interface, mine in ours.items():
        others = {first: ours[first], **peers}
        yield Outcome(
            job,
            rows,
            interface,
            mine.seconds,
            mine.added_mb
            if job.max_mb is None
            else peak_of_a_fresh_process(module, job.name, interface, data),
            mine.seconds / smaller[interface] if smaller else None,
            {name: peer.seconds for name, peer in peers.items()},
            [
                name
                for name, it in others.items()
                if not agree(mine.answer, it.answer, job.tolerance)
            ],
        )


def machine():
    return f"Polars {pl.__version__}, {pl.thread_pool_size()} threads"
