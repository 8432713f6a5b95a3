"""Metrics against the threshold."""

import math
from collections.abc import Sequence

import altair as alt
import polars as pl

from polars_clfeval.catalog.lookup import find_metrics
from polars_clfeval.display.calls import Call
from polars_clfeval.display.choice import key_title, largest_segments
from polars_clfeval.display.figures import (
    COLOURS,
    MAX_POINTS,
    Figure,
    colour,
    hover,
    interval_note,
    layered,
    long_form,
    tooltips,
)
from polars_clfeval.display.lines import joined, named_models, of_models, titled
from polars_clfeval.display.text import chart_text, distinct, metric_title
from polars_clfeval.errors import ClfError

DEFAULT_METRICS = ["precision", "recall", "f1"]
_MAX_PANELS = 6
_MAX_STEPS = 120
_TAIL = 0.002


def round_thresholds(curve: pl.DataFrame) -> list[float]:
    """Evenly spaced round numbers across the thresholds of ROC curves, far outliers aside."""
    finite = curve.filter(pl.col("threshold").is_finite())
    rates = pl.col("fpr", "tpr")
    inner = (pl.max_horizontal(rates) >= _TAIL) & (pl.min_horizontal(rates) <= 1 - _TAIL)
    # The first point past the tail stays too: ties can put much of the data there.
    scores = finite.filter(inner | inner.shift(1))["threshold"]
    scores = (scores if scores.n_unique() > 1 else finite["threshold"]).cast(pl.Float64)
    low, high = min(scores, default=0.0), max(scores, default=1.0)
    least = (high / _MAX_STEPS - low / _MAX_STEPS) or abs(high) / _MAX_STEPS or 1.0
    if (scores == scores.round()).all():
        least = max(least, 1.0)
    power = math.floor(math.log10(least))
    factor = next(factor for factor in (1, 2, 5, 10) if factor * 10.0**power >= least)
    step = factor * 10.0**power
    multiples = range(math.floor(low / step), math.ceil(high / step) + 1)
    # Reading the decimal gives 0.3, where multiplying would give 0.30000000000000004.
    return sorted({float(f"{multiple * factor}e{power}") for multiple in multiples})


def sweep(call: Call) -> Figure:
    wanted = DEFAULT_METRICS if call["metrics"] is None else call["metrics"]
    metrics = [metric.name for metric in find_metrics(wanted)]
    if not 0 < len(metrics) <= len(COLOURS):
        raise ClfError(f"plot.sweep draws 1 to {len(COLOURS)} metrics, not {len(metrics)}.")
    models, sizes = named_models(call), call.sizes()
    segments = largest_segments(sizes, max(_MAX_PANELS // len(models), 1), call.min_size)

    thresholds, notes = call["thresholds"], segments.notes
    if thresholds is None:
        curves = of_models(
            models, lambda one: one.run("roc_curve", "threshold", by=None, max_points=200)
        )
        thresholds = round_thresholds(curves.table)
    result = of_models(
        models,
        lambda one: one.run(
            "sweep", "threshold", segments.table, metrics=wanted, thresholds=thresholds
        ),
    )
    table = segments.of(result.table).with_columns(panel=joined("segment", "model"))
    if (stride := math.ceil(table.height * len(metrics) / MAX_POINTS)) > 1:
        table = table.filter(pl.int_range(pl.len()).over("panel") % stride == 0)
        notes = [*notes, f"Showing one threshold in {stride:,}."]
    panels = [
        (heading, sweep_panel(rows, metrics))
        for (heading,), rows in table.group_by("panel", maintain_order=True)
    ]
    title = titled("Threshold sweep", key_title(sizes))
    return Figure(title, panels, [*interval_note("Bands are", call.level), *notes])


def sweep_panel(table: pl.DataFrame, metrics: Sequence[str]) -> alt.LayerChart:
    titles = distinct(chart_text(metric_title(metric), 40) for metric in metrics)
    points = long_form(table, metrics, "threshold").with_columns(
        pl.col("metric").replace(metrics, titles)
    )
    rates = points["value"].is_between(0, 1).all()
    x = alt.X(
        "threshold:Q",
        title="Threshold",
        scale=alt.Scale(zero=False, nice=False),
        axis={"tickCount": 6},
    )
    scale = alt.Scale(domain=[0, 1]) if rates else alt.Scale()
    y, low = (
        alt.Y(f"{field}:Q", title=None, scale=scale, axis={"tickCount": 5})
        for field in ("value", "value_low")
    )
    legend = colour("metric", titles, symbolType="stroke", direction="horizontal", columns=3)
    tips = tooltips(threshold="Threshold", metric="Metric", text="Value")
    return layered(
        points,
        alt.Chart().mark_area(opacity=0.18).encode(x, low, legend, y2="value_high:Q"),
        alt.Chart().mark_line().encode(x, y, legend),
        hover(x=x, y=y, tooltip=tips),
    )
