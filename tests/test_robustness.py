"""Whatever a user passes, a verb gives the right answer or a `ClfError`, and never a panic."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_clfeval as ce
from polars_clfeval.catalog.lookup import example_of
from tests import oracles
from tests.calls import raises_fault
from tests.strategies import assert_same_frames

# Every column holds only 0 and 1, so that any numeric dtype keeps its values.
FRAME = pl.DataFrame(
    {
        "y": [1, 0, 1, 0, 1, 1, 0, 0],
        "p": [1, 0, 0, 1, 1, 1, 0, 1],
        "s": [1, 0, 1, 1, 0, 1, 0, 0],
        "t": [0, 0, 1, 1, 1, 1, 0, 1],
        "w": [1, 1, 1, 1, 0, 1, 1, 1],
        "c": [1, 1, 1, 1, 1, 1, 0, 1],
        "g": [0, 0, 0, 0, 1, 1, 1, 1],
        "h": [0, 0, 1, 1, 0, 0, 1, 1],
    }
)
EVERY_METRIC = [example_of(name) for name in oracles.BINARY]
LABELS, SCORES = {"y_true": "y", "y_pred": "p"}, {"y_true": "y", "y_score": "s"}
FEW_DRAWS = ce.Interval(0.9, replicates=200, seed=1)
QUICK_INTERVALS = ["recall", "f1", "kappa", "roc_auc", "brier"]
SHARED = {"by": "g", "sample_weight": "w", "count": "c"}

# A call is a verb, its columns by role, and its other arguments.
CALLS = {
    "metrics": ("metrics", LABELS | SCORES, {"metrics": EVERY_METRIC}),
    "threshold": ("metrics", SCORES | {"threshold": "t"}, {}),
    "averages": ("metrics", LABELS, {"average": "weighted"}),
    "confusion": ("confusion", LABELS, {"normalize": "true", "labels": [0, 1]}),
    "confusion_matrix": ("confusion_matrix", LABELS, {}),
    "per_class": ("per_class", LABELS, {}),
    "sweep": ("sweep", SCORES, {}),
    "grid": ("sweep", SCORES, {"thresholds": [0, 0.5, 2]}),
    "best_threshold": ("best_threshold", SCORES, {"maximize": "f1"}),
    "roc_curve": ("roc_curve", SCORES, {"max_points": 3}),
    "pr_curve": ("pr_curve", SCORES, {}),
    "dominance": ("dominance", {"y_true": "y", "a": "s", "b": "t"}, {}),
    "calibration": ("calibration", SCORES, {}),
    "quantiles": ("calibration", SCORES, {"strategy": "quantile"}),
    "metrics with ci": ("metrics", LABELS | SCORES, {"ci": FEW_DRAWS, "metrics": QUICK_INTERVALS}),
    "per_class with ci": ("per_class", LABELS, {"ci": FEW_DRAWS}),
    "sweep with ci": ("sweep", SCORES, {"ci": FEW_DRAWS}),
    "calibration with ci": ("calibration", SCORES, {"ci": FEW_DRAWS}),
    "compare labels": ("compare", {"y_true": "y", "y_pred": ["p", "t"]}, {"ci": FEW_DRAWS}),
    "compare scores": ("compare", {"y_true": "y", "y_score": ["s", "t"]}, {"ci": FEW_DRAWS}),
    "contrast": ("contrast", LABELS | {"across": "h"}, {"ci": FEW_DRAWS}),
    "fairness": ("fairness", LABELS | {"sensitive": "h"}, {"ci": FEW_DRAWS}),
    "fairness_gaps": ("fairness_gaps", LABELS | {"sensitive": "h"}, {"ci": FEW_DRAWS}),
    "slices": ("slices", LABELS | {"over": "h"}, {"min_size": 1}),
    "weak_slices": ("weak_slices", LABELS | {"over": "h"}, {"min_size": 1}),
}
every_call = pytest.mark.parametrize("call", CALLS)

NUMERIC = [
    *(pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int128, pl.UInt8, pl.UInt16, pl.UInt32),
    *(pl.UInt64, pl.UInt128, pl.Float16, pl.Float32, pl.Float64, pl.Decimal(10, 2)),
]
OTHER = {
    "String": lambda c: c.cast(pl.String),
    "Categorical": lambda c: c.cast(pl.String).cast(pl.Categorical),
    "Enum": lambda c: c.cast(pl.String).cast(pl.Enum(["0", "1"])),
    "Binary": lambda c: c.cast(pl.String).cast(pl.Binary),
    "Date": lambda c: c.cast(pl.Date),
    "Datetime": lambda c: c.cast(pl.Datetime("ms", "UTC")),
    "Duration": lambda c: c.cast(pl.Duration),
    "Time": lambda c: c.cast(pl.Time),
    "List": lambda c: c.reshape((-1, 1)).arr.to_list(),
    "Array": lambda c: c.reshape((-1, 1)),
    "Struct": lambda c: c.to_frame().to_struct(c.name),
    "Object": lambda c: pl.Series(c.name, c.to_list(), dtype=pl.Object),
}
KEY_ROLES = {"by", "across", "sensitive", "over"}
# These show a column's name, or its values as text, inside their results.
AS_TEXT = ["dominant", "model", "unmeasured", "slice", "columns", "values"]


def roles_of(call):
    verb, roles, _ = CALLS[call]
    taken = inspect.signature(getattr(FRAME.clf, verb)).parameters
    return roles | {role: name for role, name in SHARED.items() if role in taken}


def columns_of(call):
    """Each column that a call reads, with its role."""
    return {
        name: role
        for role, given in roles_of(call).items()
        for name in (given if isinstance(given, list) else [given])
    }


def run(call, frame, without=(), names=None, engine=None):
    names = names or {}
    verb, _, options = CALLS[call]

    def named(given):
        return list(map(named, given)) if isinstance(given, list) else names.get(given, given)

    roles = {role: named(given) for role, given in roles_of(call).items() if role not in without}
    result = getattr((frame.lazy() if engine else frame).clf, verb)(**roles, **options)
    return result.collect(engine=engine) if isinstance(result, pl.LazyFrame) else result


def numbers(result):
    """The values alone: a label or threshold keeps the dtype of its column."""
    result = result.drop(AS_TEXT[2:], strict=False)
    result = result.with_columns(pl.selectors.by_dtype(pl.Boolean).cast(pl.Int8))
    result = result.with_columns(pl.selectors.numeric().cast(pl.Float64))
    return result.rename(lambda name: f"{result.columns.index(name)}")


def assert_no_nan(result):
    assert not any(column.is_nan().any() for column in result if column.dtype.is_float())


few = settings(max_examples=settings().max_examples // 4)
optional = st.sets(st.sampled_from(sorted(SHARED)))
engines = st.sampled_from([None, "streaming"])


@every_call
@few
@given(data=st.data(), without=optional, engine=engines)
def test_any_numeric_dtype_in_any_role_gives_the_same_answer(call, data, without, engine):
    frame = FRAME.cast(
        {name: data.draw(st.sampled_from(NUMERIC), label=name) for name in FRAME.columns}
    )
    found = run(call, frame, without, engine=engine)
    assert_same_frames(numbers(found), numbers(run(call, FRAME, without)))


@settings(max_examples=settings().max_examples // 4)
@given(data=st.data(), grouped=st.booleans())
def test_expressions_take_any_numeric_dtype(data, grouped):
    frame = FRAME.cast({name: data.draw(st.sampled_from(NUMERIC), label=name) for name in "ypswc"})
    weights = data.draw(st.sampled_from([{}, {"sample_weight": "w", "count": "c"}]))
    expressions = [metric("y", "p", y_score="s", **weights) for metric in EVERY_METRIC]
    found = frame.group_by("g").agg(expressions).sort("g") if grouped else frame.select(expressions)
    expected = FRAME.clf.metrics(
        "y", "p", y_score="s", metrics=EVERY_METRIC, by="g" if grouped else None, **weights
    )
    assert_same_frames(found, expected.drop("n", "n_missing"))


@every_call
def test_other_dtypes_make_segments_and_are_refused_elsewhere(call):
    expected, refusals = run(call, FRAME), {}
    for name, role in columns_of(call).items():
        for dtype, convert in OTHER.items():
            frame = FRAME.with_columns(convert(FRAME[name]))
            try:
                found = run(call, frame).drop(name, *AS_TEXT, strict=False)
            except ce.ClfError as error:
                refusals[role, dtype] = name, str(error)
            else:
                assert role in KEY_ROLES, (role, dtype)
                assert_same_frames(found, expected.drop(name, *AS_TEXT, strict=False))
    assert [dtype for role, dtype in refusals if role == "by"] == ["Object"]
    unnamed = [(case, text) for case, (name, text) in refusals.items() if f"'{name}'" not in text]
    assert unnamed == []


# Polars itself refuses to plan most aggregations of Objects, and names that dtype.
@pytest.mark.parametrize("dtype", [name for name in OTHER if name != "Object"])
def test_expressions_refuse_other_dtypes_in_our_words(dtype):
    options = {"sample_weight": "w", "count": "c"}
    uses = [
        ("ypwc", ce.recall("y", "p", **options)),
        ("yp", ce.kappa("y", "p")),
        ("ysw", ce.roc_auc("y", "s", **options)),
        ("ys", ce.log_loss("y", "s")),
        ("ys", ce.ece("y", "s")),
        ("yp", ce.f1("y", "p", pos_label=1)),
        ("yp", ce.f1("y", "p", average="macro")),
        ("s", ce.log_loss("y", "s", labels=[0, 1])),
        ("st", ce.f1("y", y_score="s", threshold="t")),
    ]
    unclear = []
    for names, expression in uses:
        for name in names:
            frame = FRAME.with_columns(OTHER[dtype](FRAME[name]))
            for query in (
                frame.lazy().select(expression),
                frame.lazy().group_by("g").agg(expression),
                frame.lazy().select(expression.over("g")),
            ):
                for engine in ("in-memory", "streaming"):
                    with raises_fault() as error:
                        query.collect(engine=engine)
                    if f"'{name}'" not in str(error.value):
                        unclear.append((expression.meta.output_name(), name, str(error.value)))
    assert unclear == []


DEGENERATE = {
    "empty": FRAME.clear(),
    "one row": FRAME.head(1),
    "all null": FRAME.clear(3).with_columns(c=pl.lit(1, pl.Int64)),
    "positives only": FRAME.with_columns(y=pl.lit(1, pl.Int64)),
    "negatives only": FRAME.with_columns(pl.col("y", "p") * 0),
    "one score": FRAME.with_columns(pl.col("s", "t") * 0),
    "zero weights": FRAME.with_columns(pl.col("w", "c") * 0),
}


@every_call
@few
@given(shape=st.sampled_from(sorted(DEGENERATE)), without=optional)
def test_degenerate_frames_keep_the_schema_and_give_no_nan(call, shape, without):
    found = run(call, DEGENERATE[shape], without)
    assert_no_nan(found)
    assert_same_frames(run(call, DEGENERATE[shape], without, engine="streaming"), found)
    if call != "confusion_matrix":
        assert found.schema == run(call, FRAME, without).schema


@every_call
@few
@given(data=st.data(), without=optional, engine=engines)
def test_a_column_of_dtype_null_is_a_column_of_nulls(call, data, without, engine):
    name = data.draw(st.sampled_from(sorted(set(columns_of(call)) - {"c"})))
    untyped, typed = (FRAME.with_columns(pl.lit(None, t).alias(name)) for t in (pl.Null, pl.Int64))
    found = run(call, untyped, without, engine=engine)
    assert numbers(found).rows() == numbers(run(call, typed, without)).rows()


@pytest.mark.parametrize("shape", ["empty", "all null", "zero weights"])
def test_no_rows_give_no_invented_number(shape):
    frame, options = DEGENERATE[shape], {"y_score": "s", "sample_weight": "w"}
    verb = frame.clf.metrics("y", "p", metrics=EVERY_METRIC, **options)
    expressions = frame.select(metric("y", "p", **options) for metric in EVERY_METRIC)
    for found in (verb, expressions):
        counts = pl.selectors.matches("^(n|n_missing.*|tp|fp|fn|tn)$")
        assert set(found.drop(counts).row(0)) == {None}
        assert found.select("tp", "fp", "fn", "tn").row(0) == (0, 0, 0, 0)


@pytest.mark.parametrize("shape", DEGENERATE)
def test_resampling_the_rows_of_a_degenerate_frame_gives_no_nan(shape):
    found = DEGENERATE[shape].clf.metrics(**SCORES, **SHARED, ci=FEW_DRAWS)
    assert_no_nan(found)
    assert (found["average_precision_low"] <= found["average_precision_high"]).all()
    assert found.filter(pl.col("average_precision").is_null())["average_precision_low"].count() == 0


AWKWARD_NAMES = [
    *("n", "tp", "fp", "count", "threshold", "label", "y_true", "y_pred", "precision", "n_by"),
    *("bin", "key", "mass", "class", "pair", "one", "score", "literal", "len", "value", "metric"),
    *("_in0", "_in1", "_in2", "_in3", "_row0", "_sum0", "_value0", "_point", "_score", "_0"),
    *("*", "^s$", "^.*$", "^", "", " ", "{}", "a.b", "'", "é\n"),
]


@every_call
@few
@given(
    names=st.lists(st.sampled_from(AWKWARD_NAMES), min_size=8, max_size=8, unique=True),
    without=optional,
    engine=engines,
)
def test_a_column_may_have_any_name(call, names, without, engine):
    names = dict(zip(FRAME.columns, names, strict=True))
    frame = FRAME.rename(names)
    found = run(call, frame, without, names, engine)
    expected = run(call, FRAME, without)
    shown = [name for name in expected.columns if name not in AS_TEXT]
    found = [found.to_series(expected.columns.index(name)) for name in shown]
    expected = expected.select(shown)
    assert [column.to_list() for column in found] == [column.to_list() for column in expected]
    for ours, plain in zip([column.name for column in found], expected.columns, strict=True):
        assert ours in ([plain] if plain not in names else [names[plain], names[plain] + "_by"])


@pytest.mark.parametrize("name", AWKWARD_NAMES[-15:])
def test_an_expression_reads_a_column_of_any_name(name):
    frame = FRAME.rename({"s": name})
    found = frame.select(ce.roc_auc("y", name), ce.kappa(name, "p"))
    assert_same_frames(found, FRAME.select(ce.roc_auc("y", "s"), ce.kappa("s", "p")))


def test_a_by_column_named_like_a_result_gets_a_suffix():
    frame = FRAME.rename({"g": "n", "h": "n_by"})
    found = frame.clf.metrics("y", "p", by=["n", "n_by"], metrics="f1")
    assert found.columns == ["n_by_by", "n_by", "n", "f1", "n_missing"]


def test_selectors_and_literals_are_columns_too():
    by_name = FRAME.clf.metrics("y", "p", by=["g", "h"], sample_weight="w")
    for by in (pl.selectors.matches("^[gh]$"), pl.col("g", "h") + 0, iter("gh")):
        assert_same_frames(FRAME.clf.metrics("y", "p", by=by, sample_weight="w"), by_name)
    options = {"sample_weight": pl.lit(2), "count": pl.lit(3)}
    assert FRAME.clf.metrics("y", pl.lit(True), **options)["tp"].item() == 24
    grouped = FRAME.group_by("g").agg(ce.tp("y", pl.lit(True), **options))
    assert grouped["tp"].to_list() == [12, 12]
    assert FRAME.select(ce.roc_auc("y", pl.lit(0.5)), ce.accuracy("y", pl.lit(1))).row(0) == (
        0.5,
        0.5,
    )


def test_no_verb_escapes_these_tests():
    verbs = {name for name, _ in inspect.getmembers(ce.Clf, inspect.isfunction) if name[0] != "_"}
    # A tally is read back below, and test_display_robustness.py has the report.
    assert verbs - {verb for verb, _, _ in CALLS.values()} == {"tally", "report"}


def test_threads_may_share_a_frame():
    expected = {call: run(call, FRAME) for call in CALLS}
    work = [(call, engine) for engine in (None, "streaming") for call in CALLS]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda job: run(job[0], FRAME, engine=job[1]), work)
        for (call, _), found in zip(work, results, strict=True):
            assert_same_frames(found, expected[call])


@few
@given(
    data=st.data(),
    names=st.lists(st.sampled_from(AWKWARD_NAMES), min_size=8, max_size=8, unique=True),
    frame=st.sampled_from([FRAME, *DEGENERATE.values()]),
    decimals=st.sampled_from([None, 2]),
    lazy=st.booleans(),
)
def test_a_tally_of_any_frame_gives_what_its_rows_give(data, names, frame, decimals, lazy):
    frame = frame.cast({name: data.draw(st.sampled_from(NUMERIC)) for name in frame.columns})
    names = dict(zip(frame.columns, [name.replace("count", "k") for name in names], strict=True))
    frame = frame.rename(names)
    roles = {role: names[name] for role, name in (LABELS | SCORES | SHARED).items()}
    tally = (frame.lazy() if lazy else frame).clf.tally(**roles, decimals=decimals)
    found = tally.lazy().clf.metrics(**roles | {"count": "count"}).collect()
    assert_same_frames(found, frame.clf.metrics(**roles))
