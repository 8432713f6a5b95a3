"""DuckDB, Dask and Spark give the answers that Polars gives, and send back little."""

import inspect
import itertools
import math
import shutil
from datetime import UTC, datetime, timedelta

import narwhals as nw
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_clfeval as ce
from polars_clfeval.counts import engines as engine_counts
from tests import engines
from tests.test_plots import QUICK
from tests.test_report import sections

ROWS = 600


@pytest.fixture(scope="module", params=["duckdb", "dask", "spark"])
def engine(request, tmp_path_factory):
    """Saves a Polars frame as two Parquet files, and opens them in the engine."""
    folders = (tmp_path_factory.mktemp(request.param) for _ in itertools.count())

    def opener(read):
        def load(frame):
            folder = next(folders)
            frame[: frame.height // 2].write_parquet(folder / "0.parquet")
            frame[frame.height // 2 :].write_parquet(folder / "1.parquet")
            return read(str(folder))

        load.name = request.param
        return load

    if request.param == "duckdb":
        with engines.duckdb_connection() as connection:
            yield opener(lambda folder: connection.read_parquet(f"{folder}/*.parquet"))
    elif request.param == "dask":
        import dask.dataframe as dd

        with engines.dask_client():
            yield opener(lambda folder: dd.read_parquet(folder, dtype_backend="numpy_nullable"))
    else:
        pytest.importorskip("pyspark", reason="Spark needs the spark extra")
        if shutil.which("java") is None:
            pytest.skip("Spark needs Java")
        with engines.spark_session() as session:
            yield opener(session.read.parquet)


@pytest.fixture(scope="module")
def log():
    """Synthetic rows with nulls everywhere, NaN, zero weights, and scores on and beside edges."""
    random = np.random.default_rng(0)
    y = random.random(ROWS) < 0.4
    s = (random.random(ROWS) + 0.5 * y) / 1.5
    edges = np.arange(101) / 100
    s[:303] = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, 1)])
    s[-5:] = math.nan
    start = datetime(2026, 3, 27, tzinfo=UTC)
    frame = pl.DataFrame(
        {
            "y": y,
            "p": y ^ (random.random(ROWS) < 0.3),
            "s": s,
            "s2": random.random(ROWS).round(2),
            "logit": [math.inf, -math.inf, 1e300, -1e300, *random.normal(0, 3, ROWS - 4)],
            "cut": random.choice([0.3, 0.57, 0.7], ROWS),
            "w": random.choice([0, 1, 1, 1, 1, 1, 1, math.nan], ROWS) * random.lognormal(size=ROWS),
            "c": random.integers(0, 4, ROWS),
            "g": random.choice(["a", "b"], ROWS),
            "user": random.integers(0, 30, ROWS),
            "true": random.choice(["cat", "dog", "fox"], ROWS),
            "guess": random.choice(["cat", "dog", "fox"], ROWS),
            "ts": [start + timedelta(minutes=10 * i) for i in range(ROWS)],
        }
    )
    gaps = ("y", "p", "s", "cut", "w", "g", "true")
    return frame.with_columns(
        pl.when(pl.Series(random.random(ROWS) > 0.05)).then(name) for name in gaps
    ).with_columns(
        ts=pl.col("ts").dt.convert_time_zone(engines.TIME_ZONE),
        s32=pl.col("s").cast(pl.Float32),
        rest=1 - pl.col("s"),
        sign=pl.col("y").cast(pl.Int32) * 2 - 1,
        word=pl.col("y").replace_strict({True: "spam", False: "ham"}),
    )


@pytest.fixture(scope="module")
def remote(engine, log):
    return engine(log)


def assert_alike(left, right):
    assert_frame_equal(left, right, rel_tol=1e-6, abs_tol=1e-7)


WEIGHED = {"sample_weight": "w", "count": "c"}
LINSPACE = np.linspace(0, 1, 101)

EXACT = {
    "scores": lambda clf: clf.metrics("y", "p", y_score="s", by="g", **WEIGHED),
    "threshold and AUC": lambda clf: clf.metrics("y", "s32", threshold=0.57),
    "class scores": lambda clf: clf.metrics("word", y_score={"spam": "s", "ham": "rest"}),
    "roc_curve": lambda clf: clf.roc_curve("y", "logit", by="g"),
    "pr_curve": lambda clf: clf.pr_curve("y", "s32", count="c"),
    "dominance": lambda clf: clf.dominance("y", "s", "s2", by="g"),
    "quantile bins": lambda clf: clf.calibration("y", "s", strategy="quantile", bins=4),
    "weight as a segment": lambda clf: clf.metrics("y", "p", by="c", sample_weight="c"),
    "intervals": lambda clf: clf.metrics("y", "p", y_score="s2", ci=0.95, **WEIGHED),
    "clusters": lambda clf: clf.metrics("y", "p", ci=ce.Interval(replicates=100, cluster="user")),
    "compare": lambda clf: clf.compare("y", y_score=["s", "s2"], by="g"),
    "slices": lambda clf: clf.slices("y", "p", over=["g", "guess"]),
    "tally": lambda clf: clf.tally("y", "p", y_score=["s2", "cut"], by="g", **WEIGHED),
}
# Each with the most rows that may come back: far fewer than there are distinct scores.
REDUCED = {
    "labels": (27, lambda clf: clf.metrics("y", "p", by="g")),
    "classes": (80, lambda clf: clf.per_class("true", "guess", sample_weight="w")),
    "matrix": (12, lambda clf: clf.confusion_matrix("true", "guess")),
    "threshold": (9, lambda clf: clf.metrics("sign", "s32", threshold=0.57, metrics=["f1", "mcc"])),
    "pos_label": (9, lambda clf: clf.confusion("word", "s", threshold=0.7, pos_label="spam")),
    "row threshold": (36, lambda clf: clf.confusion("y", "s32", threshold="cut")),
    "listed": (18, lambda clf: clf.sweep("y", "s32", thresholds=[0.07, 0.57, 0.7, math.inf])),
    "even": (21, lambda clf: clf.best_threshold("y", "logit", maximize="f1", thresholds=range(5))),
    "calibration": (150, lambda clf: clf.calibration("y", "s", bins=4, **WEIGHED)),
    "fairness": (27, lambda clf: clf.fairness("y", y_score="s", threshold=0.5, sensitive="g")),
    "decimals": (100, lambda clf: clf.tally("y", "s32", decimals=1)),
}
EDGES = {
    "linspace": lambda clf: clf.sweep("y", "s", thresholds=LINSPACE),
    "linspace, Float32": lambda clf: clf.sweep("y", "s32", thresholds=LINSPACE),
    "bins, Float32": lambda clf: clf.calibration("y", "s32", by="g"),
    "decimals": lambda clf: clf.tally("y", y_score=["s", "s32", "logit"], decimals=2),
}


@pytest.mark.parametrize("call", [*EXACT.values(), *EDGES.values()], ids=[*EXACT, *EDGES])
def test_verbs_give_what_polars_gives(remote, log, call):
    assert_alike(call(ce.clf(remote)), call(ce.clf(log)))


@pytest.mark.parametrize(("limit", "call"), REDUCED.values(), ids=REDUCED)
def test_little_comes_back_where_exact_scores_are_not_needed(remote, log, limit, call, monkeypatch):
    monkeypatch.setattr(engine_counts, "MAX_ROWS", limit)
    assert_alike(call(ce.clf(remote)), call(ce.clf(log)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-7.3, -0.1), (1e6, 1e6 + 1), (-1e-9, 3e-9)])
def test_stand_ins_keep_each_score_on_its_side_of_every_cut(dtype, low, high):
    cuts = np.linspace(low, high, 41)
    scores = cuts.astype(dtype)
    for _ in range(4):
        scores = np.unique([scores, *(np.nextafter(scores, dtype(s)) for s in (-np.inf, np.inf))])
    between = np.random.default_rng(0).uniform(2 * low - high, 2 * high - low, 500).astype(dtype)
    frame = pl.DataFrame({"s": np.concatenate([scores, between]), "y": True})
    with engines.duckdb_connection() as connection:
        sources = connection.from_arrow(frame.to_arrow()), frame
        for thresholds in (cuts, cuts[[0, 1, 7, 30, 31]]):
            assert_frame_equal(*(ce.clf(s).sweep("y", "s", thresholds=thresholds) for s in sources))
        for decimals in (0, 3, 12):
            tallies = (ce.clf(s).tally("y", "s", decimals=decimals) for s in sources)
            assert_frame_equal(*tallies, check_exact=True)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-7.3, -0.1), (5, 9)])
def test_an_even_grid_of_any_length_brings_back_a_score_per_step(low, high, monkeypatch):
    monkeypatch.setattr(engine_counts, "MAX_ROWS", 302)
    scores = np.random.default_rng(0).uniform(2 * low - high, 2 * high - low, 5000)
    frame, cuts = pl.DataFrame({"s": scores, "y": True}), np.linspace(low, high, 301)
    with engines.duckdb_connection() as connection:
        sources = connection.from_arrow(frame.to_arrow()), frame
        assert_frame_equal(*(ce.clf(s).sweep("y", "s", thresholds=cuts) for s in sources))


def test_zero_counts_and_weights_are_absent_beside_others(engine):
    frame = pl.DataFrame({"y": 1, "c": [0, 0, 1, 2, 2, 1], "w": [1.0, 0, 0, 0.5, 2, None]})
    options = {"count": "c", "sample_weight": "w", "ci": 0.9, "metrics": ["tp", "recall"]}
    assert_alike(*(ce.clf(s).metrics("y", "y", **options) for s in (engine(frame), frame)))


def test_every_verb_with_a_threshold_gets_the_scores_that_it_needs(log):
    """Guards the rule that tells from a verb's arguments whether it ranks scores."""
    given = {"y_score": "s", "threshold": 0.5, "across": "g", "sensitive": "g", "over": "guess"}
    with engines.duckdb_connection() as connection:
        sources = connection.from_arrow(log.to_arrow()), log
        for name, verb in inspect.getmembers(ce.Clf, inspect.isfunction):
            takes = inspect.signature(verb).parameters
            if "threshold" in takes and name != "report":
                options = {key: value for key, value in given.items() if key in takes}
                options |= {"y_score": ["s", "s2"]} if name == "compare" else {}
                assert_alike(*(verb(ce.clf(source), "y", **options) for source in sources))


def test_too_many_scores_are_refused_with_the_remedy(remote, log, monkeypatch):
    monkeypatch.setattr(engine_counts, "MAX_ROWS", 100)
    with pytest.raises(ce.ClfError, match=r"More than 100 distinct .* decimals=4"):
        ce.clf(remote).metrics("y", y_score="s")
    with pytest.raises(ce.ClfError, match="fewer segments"):
        ce.clf(remote).metrics("y", "p", by="ts")


def test_narwhals_expressions_in_every_role(remote, log):
    def call(source, col):
        return ce.clf(source).metrics(
            col("word") == "spam",
            col("s2") >= 0.5,
            y_score=col("s2") * 2,
            by=[col("g", "guess").str.to_uppercase(), (col("user") > 9).alias("late")],
            sample_weight=col("s2") + 1,
            count=col("c") + 1,
        )

    assert_alike(call(remote, nw.col), call(log, pl.col))


def test_local_days_across_a_change_of_clocks(remote, log):
    def call(source, col):
        days = [col("ts").dt.truncate("1d"), col("ts").dt.date().alias("day")]
        return ce.clf(source).metrics("y", "p", by=days)

    assert_alike(call(remote, nw.col), call(log, pl.col))


def test_a_report_says_what_it_does_in_polars(engine, log):
    frame = log.rename({"ts": "event.time"})
    given = {"by": "g", "sensitive": "guess", "time": "event.time", "ci": QUICK, **WEIGHED}
    found, expected = (
        sections(ce.clf(source).report("y", "s2", threshold="cut", **given))
        for source in (engine(frame), frame)
    )
    assert found == expected


def test_columns_may_have_any_name(engine, log):
    names = {"y": "a.b", "p": 'x"; DROP `y', "g": "c0_0", "w": "_count", "c": "n", "s": "^s$"}
    frame = log.select(*names).rename(names)
    y, p, g, w, c, s = names.values()
    results = [
        ce.clf(source).metrics(y, p, y_score=s, by=g, sample_weight=w, count=c)
        for source in (engine(frame), frame)
    ]
    assert_alike(*results)


def test_no_rows(engine, log):
    empty = engine(log.clear())
    for by in (None, "g"):
        ours, polars = (ce.clf(s).metrics("y", "p", by=by, **WEIGHED) for s in (empty, log.clear()))
        assert_alike(ours, polars)


def test_dictionary_labels_with_nulls(engine, log):
    frame = log.select(pl.col("true", "guess", "g").cast(pl.Categorical))
    ours, polars = (ce.clf(s).metrics("true", "guess", by="g") for s in (engine(frame), frame))
    assert_alike(*(result.cast({"g": pl.String}) for result in (ours, polars)))


def test_lists_of_labels(engine):
    frame = pl.DataFrame({"y": [["a"], ["a", "b"], [], None], "p": [["a"], ["b"], ["b"], ["a"]]})
    if engine.name == "dask":
        import dask.dataframe as dd

        source = dd.from_pandas(frame.to_pandas(use_pyarrow_extension_array=True))
        with pytest.raises(ce.ClfError, match="Dask cannot group by lists"):
            ce.clf(source).metrics("y", "p")
    else:
        assert_alike(ce.clf(engine(frame)).metrics("y", "p"), frame.clf.metrics("y", "p"))


FAULTS = {
    "negative weight": {"sample_weight": "negative"},
    "infinite weight": {"sample_weight": "infinite"},
    "huge weight": {"sample_weight": "huge"},
    "negative count": {"count": "negative"},
    "fractional count": {"count": "half"},
    "null count": {"count": "gap"},
    "third label": {"y_pred": "three"},
    "missing": {"y_pred": "gap", "missing": "raise"},
    "no such column": {"by": "hafl"},
}


def test_faults_raise_in_the_same_words(engine):
    frame = pl.DataFrame(
        {
            "y": [1, 1, 1],
            "negative": [3, 1, -1],
            "infinite": [1.0, 2.0, math.inf],
            "huge": [1.0, 2.0, 1e200],
            "half": [0.5, 0.5, 1],
            "gap": [1, None, 1],
            "three": [0, 1, 2],
        }
    )
    sources = engine(frame), frame
    for options in FAULTS.values():
        messages = []
        for source in sources:
            with pytest.raises(ce.ClfError) as error:
                ce.clf(source).metrics("y", **{"y_pred": "y", **options})
            messages.append(str(error.value).replace("expression", "column"))
        assert messages[0] == messages[1]
    with pytest.raises(ce.ClfError, match=r"holds 3\.0, but this needs probabilities"):
        ce.clf(sources[0]).calibration("y", nw.col("half") + 2)


def test_arguments_are_refused_before_any_scan(remote, monkeypatch):
    monkeypatch.delattr(engine_counts._Query, "run")
    with pytest.raises(ce.ClfError, match=r"Narwhals expression .* not a Polars one"):
        ce.clf(remote).metrics("y", "p", by=pl.col("g"))
    with pytest.raises(ce.ClfError, match="Did you mean 'recall'"):
        ce.clf(remote).metrics("y", "p", metrics="recal")
    with pytest.raises(ce.ClfError, match="Cast it to a number"):
        ce.clf(remote).metrics("y", "p", sample_weight="g")


def test_a_stream_that_can_be_read_once(log):
    with engines.duckdb_connection() as connection:
        relation = connection.from_arrow(log.to_arrow().to_reader())
        assert_alike(*(ce.clf(s).metrics("y", "p", **WEIGHED) for s in (relation, log)))


def test_a_duckdb_enum_keeps_its_order():
    frame = pl.DataFrame(
        {"y": ["cold", "warm", "hot", "hot"], "p": ["cold", "cold", "warm", "hot"]}
    )
    with engines.duckdb_connection() as connection:
        connection.execute("CREATE TYPE heat AS ENUM ('cold', 'warm', 'hot')")
        relation = connection.from_arrow(frame.to_arrow()).select("y::heat AS y, p::heat AS p")
        result = ce.clf(relation).metrics("y", "p", metrics="kappa_linear")
    assert result["kappa_linear"].item() == pytest.approx(0.5)


@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}], ids=["numpy", "pyarrow"])
def test_dask_with_other_dtypes(log, tmp_path, options):
    import dask
    import dask.dataframe as dd

    log.write_parquet(tmp_path / "log.parquet")
    source = dd.read_parquet(tmp_path / "log.parquet", **options).repartition(npartitions=3)
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        for call in (EXACT["scores"], REDUCED["calibration"][1], REDUCED["threshold"][1]):
            assert_alike(call(ce.clf(source)), call(ce.clf(log)))
