"""Metrics by segment: dots with whiskers over categories, and a line with a band over time."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from polars_clfeval.catalog.lookup import find_metrics
from polars_clfeval.display.calls import Call, Result
from polars_clfeval.display.choice import Choice, key_title, largest_segments
from polars_clfeval.display.figures import (
    COLOURS,
    INK,
    MAX_PANELS,
    MAX_POINTS,
    MUTED,
    Figure,
    colour,
    hover,
    interval_note,
    layered,
    long_form,
    tooltips,
    with_text,
)
from polars_clfeval.display.lines import joined, named_models, of_models, titled
from polars_clfeval.display.text import (
    chart_text,
    counted,
    metric_title,
    p_value,
    value_text,
)
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.interval import Interval

MAX_ROWS = 25
_DOTS_WIDTH = 260
_MARKED_PERIODS = 60
_GAP, _NO_GAP = "Differs from the reference", "No clear difference"


def _wanted(call: Call) -> Any:
    if call["metrics"] is not None:
        return call["metrics"]
    call = next(iter(call.models().values()))
    if call["y_true"] is None:
        return ["selection_rate"]
    of_scores = ["roc_auc"] if call["y_score"] is not None else []
    if not call.has_predictions:
        return of_scores
    return ["precision", "recall", "f1", *of_scores]


def metric_columns(table: pl.DataFrame) -> list[str]:
    """The metrics in a result of `metrics`, under the names that it gave them."""
    own = table.columns[table.columns.index("n") + 1 : table.columns.index("n_missing")]
    bounds = {f"{name}_{end}" for name in own for end in ("low", "high")}
    return [name for name in own if name not in bounds]


def measure(call: Call, among: pl.DataFrame) -> pl.DataFrame:
    """Each model's metrics for the segments with these keys."""
    wanted = _wanted(call)
    table = of_models(
        named_models(call), lambda one: one.run("metrics", "n", among, metrics=wanted)
    ).table
    names = metric_columns(table)
    _require_few(names)
    for name in names:
        if not table.schema[name].is_numeric():
            raise ClfError(f"{name} is not a number, so it cannot be drawn. Ask metrics for it.")
    return table


def _require_few(metrics: Sequence[str]) -> None:
    if not 0 < len(metrics) <= MAX_PANELS:
        raise ClfError(f"A chart draws 1 to {MAX_PANELS} metrics, not {len(metrics)}.")


def metrics(call: Call) -> Figure:
    sizes = call.sizes()
    for key in sizes.keys:
        if isinstance(sizes.table.schema[key], pl.Date | pl.Datetime):
            return over_time(call, sizes, key)
    segments = largest_segments(sizes, MAX_ROWS, call.min_size)
    return over_segments(call, measure(call, segments.table), segments, key_title(sizes))


def _dots(
    table: pl.DataFrame,
    rows: Sequence[str],
    legend: alt.Color,
    tips: list[alt.Tooltip],
    *under: alt.Chart,
) -> alt.LayerChart:
    """A line for each `row`, with a dot for each `model` on it. Layers `under` share its axes."""
    models = table["model"].unique(maintain_order=True).to_list()
    axis = {"domain": False, "ticks": False, "grid": True, "labelPadding": 6, "labelColor": INK}
    place: dict[str, Any] = {
        "y": alt.Y("row:N", title=None, scale=alt.Scale(domain=list(rows)), axis=axis),
        "yOffset": alt.YOffset("model:N", scale=alt.Scale(domain=models, paddingOuter=0.7)),
    }
    if len(models) == 1:
        del place["yOffset"]
    scale = alt.Scale(zero=False, nice=5)
    x, low = (
        alt.X(f"{field}:Q", title=None, scale=scale, axis={"tickCount": 5, "format": "~g"})
        for field in ("value", "value_low")
    )
    base = alt.Chart().encode(**place)
    unmeasured = base.mark_text(text="undefined", align="left", x=4, color=MUTED, fontSize=10)
    return layered(
        table,
        *(layer.encode(y=place["y"]) for layer in under),
        base.mark_rule(strokeWidth=2).encode(low, legend, x2="value_high:Q"),
        base.mark_circle(size=60, opacity=1).encode(x, legend, tooltip=tips),
        unmeasured.transform_filter("datum.text == 'undefined'"),
        width=_DOTS_WIDTH,
        height=len(rows) * (12 + 10 * len(models)),
    )


def over_segments(call: Call, table: pl.DataFrame, segments: Choice, by: str) -> Figure:
    """A panel per metric. Without `by`, one panel in which each metric has a line."""
    names, noun = metric_columns(table), segments.noun
    models = table["model"].unique(maintain_order=True).to_list()
    points = long_form(segments.of(table), names, noun, "model", "n").rename({noun: "row"})
    legend = colour("model", models, symbolType="circle", direction="horizontal", columns=3)
    tips = tooltips(**{"model": "Model"} if any(models) else {}, text="Value", n="Rows")
    titles = [chart_text(metric_title(name), 40) for name in names]
    if call["by"] is None:
        points = points.with_columns(row=pl.col("metric").replace(names, titles)).drop("metric")
        panels = [("", _dots(points, titles, legend, tips))]
    else:
        tips = tooltips(row="Segment") + tips
        panels = [
            (title, _dots(points.filter(metric=name).drop("metric"), segments.names, legend, tips))
            for name, title in zip(names, titles, strict=True)
            if len(segments)
        ]
    notes = [*interval_note("Whiskers are", call.level), *segments.notes]
    return Figure(titled("Metrics", by), panels, notes, columns=2)


def over_time(call: Call, sizes: Result, key: str) -> Figure:
    """The key holds the start of each period. Other keys, and models, each get a line."""
    start, notes = pl.col(key), []
    if undated := sizes.table.filter(start.is_null())["n"].sum():
        notes.append(f"Left out: {counted(int(undated), 'row')} without a time.")
    dated = sizes.table.filter(start.is_not_null())
    large = dated.filter(pl.col("n") >= call.min_size)
    if small := dated.height - large.height:
        notes.append(f"Left out: {counted(small, 'period')} of fewer than {call.min_size:,} rows.")

    others = {k: name for k, name in zip(sizes.keys[1:], sizes.names, strict=True) if k != key}
    totals = large.group_by("_key", *others).agg(pl.col("n").sum())
    by_line = Result(totals.sort("_key", *others, nulls_last=True), list(others.values()))
    models = len(named_models(call))
    segments = largest_segments(by_line, len(COLOURS) // models, 0)
    shown = segments.of(large).drop("n")
    room = MAX_POINTS // max(len(find_metrics(_wanted(call))) * len(segments) * models, 1)
    if (periods := shown[key].n_unique()) > room:
        shown = shown.filter(start.rank("dense", descending=True) <= room)
        notes.append(f"Showing the latest {room:,} of {periods:,} periods. Choose longer ones.")

    measured = measure(call, shown)
    names = metric_columns(measured)
    table = Choice(shown, "segment").of(measured).rename({key: "time"})
    table = table.with_columns(line=joined("segment", "model"))
    lines = table.sort("_key", *others, nulls_last=True, maintain_order=True)["line"]
    lines = lines.unique(maintain_order=True)

    # The axis shows the column's own clock, wherever the reader is.
    clock = pl.col("time").cast(pl.Datetime) if table.schema["time"] == pl.Date else pl.col("time")
    table = table.with_columns(
        period=pl.Series([value_text(start) for start in table["time"]], dtype=pl.String),
        time=clock.dt.replace_time_zone(None).dt.epoch("ms"),
    )
    points = long_form(table, names, "time", "period", "line", "n")
    panels = [
        (
            chart_text(metric_title(name), 40),
            _time_panel(points.filter(metric=name).drop("metric"), [*lines]),
        )
        for name in names
        if len(lines)
    ]
    notes = [*interval_note("Bands are", call.level), *segments.notes, *notes]
    title = titled("Metrics over time", key_title(by_line))
    return Figure(title, panels, notes, columns=2)


def _time_panel(points: pl.DataFrame, lines: Sequence[str]) -> alt.LayerChart:
    formats = {"date": "%b %-d", "week": "%b %-d", "month": "%b %Y", "hours": "%H:%M"}
    x = alt.X(
        "time:T",
        title=None,
        scale=alt.Scale(type="utc"),
        axis={"tickCount": 5, "grid": False, "format": formats | {"minutes": "%H:%M"}},
    )
    y, low = (
        alt.Y(
            f"{field}:Q",
            title=None,
            scale=alt.Scale(zero=False),
            axis={"tickCount": 4, "format": "~g", "minExtent": 36},
        )
        for field in ("value", "value_low")
    )
    legend = colour("line", lines, symbolType="stroke", direction="horizontal", columns=3)
    tips = tooltips(**{"line": "Line"} if any(lines) else {}, period="From", text="Value", n="Rows")
    # A value between two undefined ones has no line, and would be unseen without its dot.
    few = points["time"].n_unique() <= _MARKED_PERIODS
    dots = alt.Chart().mark_circle(size=16 if few else 4, opacity=1).encode(x, y, legend)
    band = alt.Chart().mark_area(opacity=0.2 if len(lines) < 3 else 0.1)
    return layered(
        points,
        band.encode(x, low, legend, y2="value_high:Q"),
        alt.Chart().mark_line(strokeWidth=1.75 if few else 1).encode(x, y, legend),
        dots,
        hover(x=x, y=y, tooltip=tips),
        width=320,
        height=150,
    )


def differs(call: Call) -> pl.Expr:
    """In a result of `fairness`: whether a gap is significant at the intervals' level."""
    return (pl.col("p_adjusted") < 1 - (call.level or Interval.level)).fill_null(False)


def fairness(call: Call) -> tuple[Figure, Result]:
    """The figure, and the verb's result."""
    call = call.with_intervals()
    result = call.run("fairness", "metric")
    names = result.table["metric"].cast(pl.String).unique(maintain_order=True).to_list()
    if names:
        _require_few(names)
    groups = largest_segments(result, MAX_ROWS, call.min_size, "group")
    table = with_text(groups.of(result.table), text="value", gap="difference", times="ratio")
    table = table.select(
        *("metric", "n", "value", "value_low", "value_high", "reference", "text", "gap", "times"),
        row="group",
        model=pl.lit(""),
        verdict=pl.when(differs(call)).then(pl.lit(_GAP)).otherwise(pl.lit(_NO_GAP)),
        p=pl.Series([p_value(p) for p in table["p_adjusted"]], dtype=pl.String),
    )
    legend = colour("verdict", [_NO_GAP, _GAP], symbolType="circle", direction="horizontal")
    tips = tooltips(
        row="Group", text="Value", gap="Difference", times="Ratio", p="Adjusted p", n="Rows"
    )
    reference = alt.Chart().mark_tick(color=MUTED, size=22, thickness=1.5, opacity=1)
    panels = [
        (
            metric_title(str(name)),
            _dots(
                rows.drop("metric"), groups.names, legend, tips, reference.encode(x="reference:Q")
            ),
        )
        for (name,), rows in table.group_by("metric", maintain_order=True)
    ]
    notes = [
        "The grey line marks the reference group's value.",
        *interval_note("Whiskers are", call.level),
        *groups.notes,
    ]
    return Figure(titled("Fairness", key_title(result)), panels, notes, columns=2), result
