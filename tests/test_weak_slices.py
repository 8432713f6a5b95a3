"""`weak_slices` finds what is planted, nothing else, and reports the metric's own values."""

import itertools
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

import polars_clfeval as ce
from polars_clfeval.catalog.lookup import example_of
from polars_clfeval.counts.slice_sums import Lattice, Terms
from polars_clfeval.inference.slice_tests import SliceTest, false_discovery_rates
from tests.benchmarks import slice_search
from tests.strategies import assert_same_frames

A, B, C = pl.col("a"), pl.col("b"), pl.col("c")
OVER = ["a", "b", "c"]
PLANTED = (A == 1) & (B == 2)
COLUMNS = ["slice", "columns", "values", "n", "value", "rest", "difference", "p_adjusted"]
DIRECTED = ce.list_metrics().filter(pl.col("better").is_not_null(), pl.col("family") != "counts")
OF_CLASSES = ["class scores", "multilabel"]


@pytest.fixture(scope="module")
def log():
    frame = slice_search.log(40_000, seed=1, factor=4.0)
    return frame.with_columns(y=pl.when(pl.row_index() % 50 > 0).then("y"))


def with_errors(rate, rows=40_000, **columns):
    """A log whose error rate is an expression over uniform cohorts."""
    random = np.random.default_rng(0)
    frame = pl.DataFrame({name: random.integers(0, 5, rows) for name in OVER})
    frame = frame.with_columns(y=random.random(rows) < 0.4, u=random.random(rows))
    frame = frame.with_columns(x=random.normal(size=rows)).with_columns(**columns)
    return frame.with_columns(pred=pl.col("y") ^ (pl.col("u") < rate))


def raised(where, rate, otherwise=0.05):
    return pl.when(where).then(rate).otherwise(otherwise)


def names(frame, over=OVER, **options):
    return frame.clf.weak_slices("y", "pred", over=over, **options)["slice"].to_list()


def assert_planted_is_first(frame, metric, y_pred="pred", better=None, **options):
    found = frame.clf.weak_slices("y", y_pred, over=OVER, metric=metric, better=better, **options)
    sides = frame.clf.metrics("y", y_pred, by=PLANTED.alias("in"), metrics=metric, **options)
    rest, value = sides[:, 2]
    assert found.columns == COLUMNS
    assert found.row(0)[:4] == ("a = 1 & b = 2", ["a", "b"], ["1", "2"], sides["n"][1])
    assert found.row(0)[4:7] == pytest.approx((value, rest, value - rest))
    assert found.height == 1


@pytest.mark.parametrize(
    "name",
    DIRECTED.filter(~pl.col("family").is_in(OF_CLASSES), pl.col("name") != "kappa_band")["name"],
)
def test_every_metric_with_a_direction_finds_the_planted_slice(log, name):
    assert_planted_is_first(log, example_of(name), y_score="score")


@pytest.mark.parametrize("metric", ["error_rate", "mcc", "roc_auc", "log_loss"])
def test_weights_count_and_their_scale_does_not(log, metric):
    frame = log.with_columns(w=pl.col("w").clip(0.2, 3))
    options = {"y_score": "score", "over": OVER, "metric": metric}
    assert_planted_is_first(frame, metric, y_score="score", sample_weight="w")
    assert_same_frames(
        frame.clf.weak_slices("y", "pred", sample_weight="w", **options),
        frame.clf.weak_slices("y", "pred", sample_weight=pl.col("w") * 1e40, **options),
    )


@pytest.mark.parametrize("metric", ["recall", "f1", "average_precision", "brier"])
def test_a_tally_in_any_order_gives_what_its_rows_would(log, metric):
    frame = log.select("a", "b", "y", "pred", pl.col("score").round(2), x=pl.col("w").round(1))
    tally = frame.group_by(pl.all()).len().sort("len", "score", "x")
    absent = tally.head(5).with_columns(a=pl.lit(99, pl.Int64), len=pl.lit(0, pl.UInt32))
    options = {"y_score": "score", "over": ["a", "b", "x"], "metric": metric}
    found = frame.clf.weak_slices("y", "pred", **options)
    counted = pl.concat([tally, absent]).lazy().clf.weak_slices("y", "pred", count="len", **options)
    assert found.height == 1
    assert_same_frames(found, counted)
    assert np.log(found["p_adjusted"][0]) == pytest.approx(np.log(counted["p_adjusted"][0]))


@pytest.fixture(scope="module")
def classes():
    random = np.random.default_rng(1)
    frame = with_errors(0.0, rows=6000)
    y, skill = random.integers(0, 3, len(frame)), frame.select(raised(PLANTED, 0.0, 2.5)).to_numpy()
    odds = np.exp(2.5 * (random.normal(size=(len(y), 3)) + np.eye(3)[y] * skill))
    labels = pl.Series(["x", "y", "z"])
    return frame.with_columns(
        y=labels[y], pred=labels[odds.argmax(1)], s=odds / odds.sum(1)[:, None]
    )


@pytest.mark.parametrize(
    "metric",
    [
        *("accuracy", "f1", "recall_weighted", "precision_micro", "kappa_quadratic", "log_loss"),
        *("roc_auc", "roc_auc_weighted", "average_precision_micro", "roc_auc_ovo", "ece"),
        "top_k_accuracy(2)",
    ],
)
def test_classes_and_class_scores(classes, metric):
    assert_planted_is_first(classes, metric, y_score="s", labels=["x", "y", "z"])


@pytest.mark.parametrize("metric", ["subset_accuracy", "hamming_loss", "f1_samples", "f1_micro"])
def test_lists_of_labels(classes, metric):
    extra = pl.when(pl.col("x") > 0).then(pl.lit("w"))
    lists = {name: pl.concat_list(name, extra).list.drop_nulls() for name in ("y", "pred")}
    assert_planted_is_first(classes.with_columns(**lists), metric)


def test_many_classes():
    frame, random = with_errors(raised(PLANTED, 0.6, 0.2)), np.random.default_rng(1)
    y, wrong = random.integers(0, 60, len(frame)), (frame["y"] != frame["pred"]).to_numpy()
    pred = (y + wrong * random.integers(1, 60, len(y))) % 60
    assert_planted_is_first(frame.with_columns(y=y, pred=pred), "f1_macro")


def test_labels_and_thresholds_mean_what_they_do_elsewhere(log):
    spelled = pl.col("y", "pred").replace_strict({True: "spam", False: "ham"})
    frame = log.with_columns(spelled)
    assert_planted_is_first(frame, "recall", pos_label="spam")
    assert_planted_is_first(frame, "f1", None, y_score="score", threshold=0.4, pos_label="spam")
    assert_planted_is_first(frame, "roc_auc", None, y_score="score", pos_label="spam")


def test_the_default_metric_follows_the_inputs(log):
    for options, metric in (({"y_pred": "pred"}, "error_rate"), ({"y_score": "score"}, "roc_auc")):
        default = log.clf.weak_slices("y", over=OVER, **options)
        assert_same_frames(default, log.clf.weak_slices("y", over=OVER, metric=metric, **options))


def test_a_direction_can_be_given(log):
    cost = ((5 * pl.col("fn") + pl.col("fp")) / pl.sum_horizontal("tp", "fp", "fn", "tn")).alias(
        "c"
    )
    assert_planted_is_first(log, cost, better="lower")
    declined = log.with_columns(pred=pl.col("pred") & ~PLANTED).with_columns(
        y=pl.when(pl.col("pred") | (pl.col("w") > 1)).then("y")
    )
    assert_planted_is_first(declined, "selection_rate", better="higher")
    found = declined.clf.weak_slices(
        None, "pred", over=OVER, metric="selection_rate", better="higher"
    )
    assert found.select("slice", "value").rows() == [("a = 1 & b = 2", 0.0)]


def test_a_better_slice_is_not_weak():
    frame = with_errors(raised(PLANTED, 0.0))
    assert names(frame, metric="accuracy") == names(frame, metric="error_rate") == []
    assert names(frame, metric="accuracy", better="lower") == ["a = 1 & b = 2"]


@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        (raised(A == 1, 0.15), ["a = 1"]),
        (raised(PLANTED, 0.6), ["a = 1 & b = 2"]),
        (raised(PLANTED, 0.4, raised(A == 1, 0.2)), ["a = 1 & b = 2", "a = 1"]),
        (raised(A == 1, 0.3, raised(C == 3, 0.15)), ["a = 1", "c = 3"]),
        (
            raised(A == 1, B.replace_strict({0: 0.5, 1: 0.42, 2: 0.35}, default=0.05)),
            ["a = 1 & b = 0", "a = 1 & b = 1", "a = 1 & b = 2"],
        ),
    ],
)
def test_explained_slices_are_dropped_and_the_worst_is_first(rate, expected):
    assert names(with_errors(rate), depth=3) == expected


def test_of_slices_with_the_same_rows_the_simplest_and_first_is_reported():
    frame = with_errors(raised(A == 1, 0.2), twin=A * 10, same=pl.lit("x"))
    assert names(frame, ["same", "twin", "a"]) == ["twin = 10"]


def test_limit_and_min_size():
    frame = with_errors(raised(A == 1, 0.3, raised((B == 2) & (C == 3), 0.4)))
    assert names(frame, limit=2) == ["b = 2 & c = 3", "a = 1"]
    assert names(frame, limit=1) == ["a = 1"]
    assert "b = 2 & c = 3" not in names(frame, min_size=2000)


def test_each_segment_is_searched_on_its_own():
    weak = ((C == 0) & (A == 1)) | ((C == 4) & (B == 2))
    frame = with_errors(raised(weak, 0.5, 0.05 * (1 + C)), n=pl.when(C < 4).then(C))
    found = frame.clf.weak_slices("y", "pred", over=["a", "b"], by="n")
    assert found.select("n_by", "slice").rows() == [(0, "a = 1"), (None, "b = 2")]
    alone = frame.filter(C == 4).clf.weak_slices("y", "pred", over=["a", "b"])
    assert_same_frames(found[1, COLUMNS[:-1]], alone[COLUMNS[:-1]])


def test_continuous_columns_become_ranges_that_hold_exactly_their_rows():
    x = pl.col("x")
    frame = with_errors(raised(x.is_between(-0.25, 0.25), 0.3))
    [row] = frame.clf.weak_slices("y", "pred", over=["a", "x"]).rows(named=True)
    low, high = map(float, row["values"][0].strip("(]").split(", "))
    assert row["slice"] == f"x in ({low}, {high}]"
    assert len(row["slice"]) <= len("x in (-0.253, 0.253]")
    assert row["n"] == frame.filter(x > low, x <= high).height == pytest.approx(8000, rel=0.03)
    assert frame.select(x.cast(pl.Float32), "y", "pred").pipe(names, "x") == [row["slice"]]


def test_times_are_cut_and_nulls_and_nans_are_slices():
    ts = datetime(2026, 1, 1) + pl.row_index() // 400 * timedelta(days=1)
    late = with_errors(raised(pl.row_index() >= 30_000, 0.2), ts=ts, day=ts.dt.date())
    assert names(late, "ts", bins=4) == ["ts in (2026-03-16 00:00:00, inf]"]
    assert names(late, "day", bins=4) == ["day in (2026-03-16, inf]"]
    gaps = pl.when(A == 0).then(float("nan")).when(A > 1).then("x")
    assert names(with_errors(raised(A == 0, 0.3, raised(A == 1, 0.2)), x=gaps), "x") == [
        "x = NaN",
        "x is null",
    ]


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (A.cast(pl.String), "1"),
        (A.cast(pl.String).cast(pl.Categorical), "1"),
        (A.cast(pl.String).cast(pl.Enum(list("943210"))), "1"),
        (A.cast(pl.String).cast(pl.Binary), "31"),
        (A == 1, "true"),
        (pl.when(A == 1).then(True), "true"),
        (pl.when(A != 1).then(A), None),
        ((A * 50 - 100).cast(pl.Int8), "-50"),
        (A * 10**12, "1000000000000"),
        (A.cast(pl.UInt64) + pl.lit(2**63, pl.UInt64), str(2**63 + 1)),
        (A / 2, "0.5"),
        (A.cast(pl.Decimal(5, 1)), "1.0"),
        (A.cast(pl.Date), "1970-01-02"),
        (pl.duration(hours=A), "1h"),
    ],
)
def test_any_plain_dtype_is_searched(column, text):
    frame = with_errors(raised(A == 1, 0.3), rows=2000)
    over = [column.alias("*"), pl.lit(None).alias("nothing")]
    assert frame.clf.weak_slices("y", "pred", over=over)["values"].to_list() == [[text]]


@pytest.mark.parametrize("metric", ["error_rate", "f1", "roc_auc", "log_loss"])
def test_nothing_to_find_gives_an_empty_table(log, metric):
    options = {"y_score": "score", "over": [*OVER, "w"], "metric": metric, "by": "d"}
    schema = log.clf.weak_slices("y", "pred", **options).schema
    perfect = log.with_columns(pred="y", score=pl.col("y").cast(float))
    unknown, one_class = log.with_columns(y=None), log.with_columns(y=False, pred=False, score=0.1)
    for frame in (log.clear(), log.head(3), perfect, unknown, one_class):
        found = frame.clf.weak_slices("y", "pred", **options)
        assert (found.height, found.schema) == (0, schema)


def test_an_id_column_is_refused_by_name():
    log = ce.datasets.fraud_log()
    with pytest.raises(ce.ClfError, match=r"over column 'user_id' has [\d,]+ values"):
        log.clf.weak_slices("y", "pred", over=["country", "user_id", "channel"], depth=3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "prevalence"}, "no better direction"),
        ({"metric": "fn"}, "depends on the number of rows"),
        ({"metric": ce.precision_at(k=5)}, "depends on the number of rows"),
        ({"metric": (2 * pl.col("fn")).alias("c"), "better": "lower"}, "depends on the number"),
        ({"metric": "kappa_band"}, "not a number"),
        ({"metric": "roc_auc"}, "needs scores"),
        ({"metric": "log_loss", "y_score": "w"}, "y_score column 'w' holds"),
        ({"missing": "raise"}, "y_true column 'y' holds null"),
        ({"better": "up"}, "better must be"),
        ({"alpha": 5}, "alpha must be"),
        ({"bins": 1}, "bins must be"),
        ({"limit": 0}, "limit must be"),
    ],
)
def test_bad_input_is_refused(log, options, words):
    with pytest.raises(ce.ClfError, match=words):
        log.lazy().clf.weak_slices("y", "pred", over=OVER, **options)


def test_a_proportion_has_fishers_p_value_times_the_slices_searched():
    table = pl.DataFrame(
        {"g": list("aabbcc"), "pred": [0, 1] * 3, "count": [12, 28, 50, 4950, 40, 3960]}
    )
    found = table.with_columns(y=1).clf.weak_slices("y", "pred", over="g", count="count")
    exact = stats.fisher_exact([[12, 28], [90, 8910]], alternative="greater").pvalue
    assert found["p_adjusted"].item() == pytest.approx(3 * exact, rel=1e-9, abs=0)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20), st.integers(0, 50))
def test_adjustment_is_benjamini_and_hochbergs(p, others):
    expected = multipletests(p + [1.0] * others, method="fdr_bh")[1][: len(p)]
    assert false_discovery_rates(np.array(p), len(p) + others) == pytest.approx(expected)


@pytest.mark.parametrize(
    "loss",
    [
        lambda random, n: random.exponential(size=n),
        lambda random, n: -random.exponential(size=n),
        lambda random, n: random.lognormal(0, 2, n),
        lambda random, n: random.standard_t(2, n),
        lambda random, n: 30 * (random.random(n) < 0.002) + random.random(n),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_p_values_hold_far_in_the_tail(loss, weighted):
    random, slices, size = np.random.default_rng(0), 40_000, 30
    test, one = SliceTest(weighted, proportion=False), np.ones(1)
    weight = random.lognormal(0, 1, slices * size) if weighted else None
    sums = (
        test.terms(loss(random, slices * size), weight, one, one)
        .reshape(-1, 1, slices, size)
        .sum(-1)
    )
    p = test.against_rest(sums, sums.sum(-1, keepdims=True), 0.05)
    for level in (1e-2, 1e-3, 1e-4, 1e-5):
        assert (p <= level).sum() <= stats.binom.isf(0.01, slices, level)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.integers(1, 3000), st.booleans())
def test_sums_over_the_lattice_are_those_of_each_slice(sizes, rows, few_kinds):
    random = np.random.default_rng(rows)
    subsets = [c for k in range(4) for c in itertools.combinations(range(len(sizes)), k)]
    lattice, groups = Lattice(sizes, subsets), random.integers(0, 2, rows)
    columns = [random.integers(0, size, rows, dtype=np.int8) for size in sizes]
    values, kinds = random.random((2, 3)), random.integers(0, 3, rows)
    terms = Terms(values, kinds) if few_kinds else Terms(values[:, kinds])
    wanted = np.unique(random.integers(1, lattice.starts[-1], 30))
    sums = lattice.sums(terms, columns, groups, 2, wanted)
    for place, number in enumerate(wanted):
        inside = lattice.holds(number, columns) & (groups == 1)
        assert sums[:, 1, place] == pytest.approx(values[:, kinds[inside]].sum(1))


@pytest.mark.parametrize("metric", ["error_rate", "roc_auc", "log_loss"])
def test_simulated_logs(metric):
    assert slice_search.Scenario("", metric, slice_search.DOUBLED).rate(runs=5) == 1
    assert slice_search.Scenario("", metric).rate(runs=30, rows=10_000) <= 0.07


def test_compas_false_positives_concentrate_where_propublica_found_them(real):
    counts = real("compas_counts.csv")
    found = counts.clf.weak_slices(
        "two_year_recid", pl.col("decile_score") >= 5, over="race", metric="fpr", count="count"
    )
    assert found.select("slice", pl.col("value").round(4)).row(0) == (
        "race = African-American",
        0.4485,
    )


def test_too_many_segments_are_blamed_and_not_a_column():
    frame = pl.select(g=pl.int_range(40_000)).with_columns(y=True, a=pl.col("g") % 8)
    with pytest.raises(ce.ClfError, match=r"by makes 40,000 segments.*Search fewer segments"):
        frame.clf.weak_slices("y", "y", over=[A, A.alias("b")], by="g")
