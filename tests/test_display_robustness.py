"""Whatever a frame holds, a chart or the report shows the right numbers or gives a `ClfError`."""

import random
from datetime import datetime

import polars as pl
import pytest

import polars_clfeval as ce
from polars_clfeval.display import page
from polars_clfeval.display.text import distinct
from tests.test_report import sections
from tests.test_robustness import AWKWARD_NAMES, DEGENERATE, FRAME, NUMERIC, OTHER

DAY = pl.lit(datetime(2026, 3, 1)).alias("d")
ROWS = pl.concat([FRAME] * 3).with_columns(DAY)
CHARTS = {
    "confusion": {"y_pred": "p"},
    "roc": {"y_score": "s"},
    "pr": {"y_score": "s"},
    "sweep": {"y_score": "s"},
    "calibration": {"y_score": "s"},
    "metrics": {"y_pred": "p", "time": "d"},
    "fairness": {"y_pred": "p", "sensitive": "h"},
}
SHARED = {"y_true": "y", "by": "g", "sample_weight": "w", "count": "c"}
every_chart = pytest.mark.parametrize("chart", CHARTS)


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    monkeypatch.setattr(page.vl_convert, "vegalite_to_svg", lambda *_, **__: "")


def points(chart, frame, names=None):
    """The fractions that a chart draws."""
    roles = {role: (names or {}).get(name, name) for role, name in (SHARED | CHARTS[chart]).items()}
    drawn = getattr(frame.clf.plot, chart)(**roles).to_dict(validate=False)
    rows = [row for table in drawn["datasets"].values() for row in table]
    return [round(value, 6) for row in rows for value in row.values() if isinstance(value, float)]


def summary(frame, names=None):
    roles = SHARED | {"y_pred": "p", "y_score": "s", "time": "d"}
    roles = {role: (names or {}).get(name, name) for role, name in roles.items()}
    return sections(frame.clf.report(**roles, min_size=2, ci=None))["summary"]


def disguised(seed):
    """The same rows under awkward names, with other numeric dtypes, and lazy."""
    draw = random.Random(seed)
    names = dict(zip(ROWS.columns, draw.sample(AWKWARD_NAMES, ROWS.width), strict=True))
    frame = ROWS.cast({name: draw.choice(NUMERIC) for name in "ypwcgh"})
    return frame.rename(names).lazy(), names


@every_chart
def test_a_chart_is_the_same_under_any_names_and_dtypes(chart):
    expected = points(chart, ROWS)
    assert expected
    assert points(chart, *disguised(chart)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_the_report_is_the_same_under_any_names_and_dtypes(seed):
    assert summary(*disguised(seed)) == summary(ROWS)


@every_chart
@pytest.mark.parametrize("shape", ["one row", "all null", "zero weights"])
def test_degenerate_frames_draw_no_nan(chart, shape):
    assert all(value == value for value in points(chart, DEGENERATE[shape].with_columns(DAY)))


@pytest.mark.parametrize("shape", DEGENERATE)
def test_the_report_of_a_degenerate_frame_has_the_verbs_accuracy(shape):
    frame = DEGENERATE[shape].with_columns(DAY)
    accuracy = frame.select(ce.accuracy("y", "p", sample_weight="w", count="c")).item()
    assert f"Accuracy {'undefined' if accuracy is None else f'{accuracy:.3f}'}" in summary(frame)


def test_cohorts_that_cannot_be_sliced_are_listed_and_not_searched():
    assert "Not searched for" in summary(ROWS.with_columns(OTHER["List"](ROWS["g"])))


def test_a_time_beyond_the_calendar_is_explained():
    frame = ROWS.with_columns(d=pl.from_epoch(pl.lit(1_772_366_400_000), "s"))
    with pytest.raises(ce.ClfError, match=r"year 58\d\d\d.* unit"):
        frame.clf.plot.metrics("y", "p", time="d")


def test_names_that_read_alike_are_numbered():
    assert distinct(["a", "a (2)", "a", "a"]) == ["a", "a (2)", "a (3)", "a (4)"]
