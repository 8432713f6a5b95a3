"""The report's sections. Each asks the verbs, and returns what its template shows."""

from typing import Any

import altair as alt
import polars as pl

from polars_clfeval.counts.cells import CELLS
from polars_clfeval.display import cohorts, curves, findings, matrix, thresholds
from polars_clfeval.display.calls import KEYS, Call
from polars_clfeval.display.choice import identifies, key_title, largest, largest_segments
from polars_clfeval.display.figures import INK, WIDTH, Figure
from polars_clfeval.display.headline import MAX_AVERAGED, Headline
from polars_clfeval.display.lines import MAX_RESAMPLED
from polars_clfeval.display.text import amount, number, value_text

Section = dict[str, Any]

MAX_TABLE_ROWS = 50
_SHORT_LIST = 10
_AUDIT = ["selection_rate", "recall", "fpr", "precision"]
SLIDER_RATES = ["precision", "recall", "fpr", "f1", "accuracy"]


def classes(call: Call, headline: Headline) -> Section:
    """Each class against the rest; and, with one label per row, the confusion matrix."""
    metrics = ["precision", "recall", "f1"] * (
        call["y_pred"] is not None or "kappa" in headline.row
    )
    metrics += ["roc_auc"] * call.has_class_scores
    metrics += ["average_precision"] * (0 < call.n_class_scores <= MAX_RESAMPLED)
    result = call.run("per_class", "label", metrics=metrics)
    table = result.table.with_columns(
        size=matrix.in_rows(pl.col("support"), call, headline.row["n"])
    )
    many = table.height > matrix.MAX_CLASSES
    min_size = call.min_size if many else 0
    shown = largest(table, pl.col("label"), "size", "class", matrix.MAX_CLASSES, min_size)
    section = {"result": result, "metrics": metrics, "rows": shown.of(table), "notes": shown.notes}

    nameable = table.filter(pl.col("size") >= min_size) if len(shown) else table.clear()
    if many and "recall" in table:
        weakest = nameable.drop_nulls("recall").sort("recall", maintain_order=True)
        section["weakest"] = weakest.head(_SHORT_LIST)
    if headline.kind == "multiclass":
        section["matrix"], pairs = matrix.confusion(call.but(normalize="true"), headline.row["n"])
        known = pl.col("y_true", "y_pred").is_in(nameable["label"].implode())
        mistakes = pairs.filter(
            pl.all_horizontal(known), pl.col("y_true") != pl.col("y_pred"), pl.col("count") > 0
        )
        mistakes = mistakes.sort("count", descending=True, maintain_order=True)
        section["mistakes"] = mistakes.head(_SHORT_LIST)
    return section


def scores(call: Call, headline: Headline, by_class: Section | None) -> Section:
    """Curves, the slider and calibration. They need no prediction, so may have more rows."""
    row = headline.row
    same_rows = call["y_pred"] is None or not row["n_missing_pred"]
    summary = by_class["result"] if by_class else headline.result
    scored = call.but(y_pred=None, threshold=None)
    roc, points = curves.roc(scored, summary if same_rows else None)
    pr = curves.pr(scored, summary if same_rows and "average_precision" in summary.table else None)
    if "tp" in row:
        roc, pr = _marked(roc, row, "fpr", "recall"), _marked(pr, row, "recall", "precision")
    section: Section = {"curves": [roc, pr], "same_rows": same_rows}
    if "brier" in row:
        section["calibration"] = curves.calibration(scored, headline.result if same_rows else None)
    if headline.kind == "binary":
        section["slider"] = _slider(call, row, thresholds.round_thresholds(points))
    return section


def _marked(figure: Figure, row: findings.Row, x: str, y: str) -> Figure:
    """Adds the point at which the predictions operate."""
    if row[x] is None or row[y] is None:
        return figure
    point = alt.Chart(pl.DataFrame({"one": [1]})).mark_point(
        size=70, stroke=INK, strokeWidth=2, fill="white", opacity=1
    )
    point = point.encode(x=alt.datum(row[x]), y=alt.datum(row[y]))
    panels = [(heading, panel + point) for heading, panel in figure.panels]
    return Figure(figure.title, panels, ["The ring marks the predictions.", *figure.notes])


def _slider(call: Call, row: findings.Row, grid: list[float]) -> Section:
    """The script only swaps text, so every step's figures are spelled out here."""
    given = call["threshold"]
    fixed = isinstance(given, int | float) and abs(given) < float("inf")
    grid = sorted({*grid, float(given)}) if fixed else grid
    table = call.run("sweep", "threshold", metrics=SLIDER_RATES, thresholds=grid).table.reverse()
    if fixed:
        start = grid.index(given)
    elif "tp" in row:
        distance = (table["tp"] - row["tp"]).abs() + (table["fp"] - row["fp"]).abs()
        start = distance.arg_min() or 0
    else:
        start = table["f1"].arg_max() or 0
    reach = (grid[-1] - grid[0]) or 1
    steps = [
        {
            "threshold": f"{step['threshold']:,.15g}",
            "cursor": round((step["threshold"] - grid[0]) / reach * WIDTH, 1),
            **{name: amount(step[name]) for name in CELLS},
            **{name: number(step[name]) for name in SLIDER_RATES},
        }
        for step in table.rows(named=True)
    ]
    cursor = alt.Chart(pl.DataFrame({"one": [1]}), name="cursor").mark_rule(color=INK)
    panel = thresholds.sweep_panel(table, thresholds.DEFAULT_METRICS)
    panel += cursor.encode(x=alt.value(0))
    notes = ["The vertical line follows the slider."]
    return {
        "steps": steps,
        "start": start,
        "rates": SLIDER_RATES,
        "cells": table.row(0, named=True),
        "figure": Figure("Metrics at each threshold", [("", panel)], notes),
    }


def _briefly(call: Call, headline: Headline, n_segments: int) -> Call:
    """The same call, for the few metrics that cohorts and periods show."""
    shown = ["subset_accuracy", "accuracy", "precision", "recall", "roc_auc"]
    if call["ci"] is None or headline.n_classes * n_segments <= MAX_AVERAGED:
        shown.append(f"f1_{call['average'] or 'macro'}")
    metrics = [name for name in headline.metrics if name in shown] or headline.metrics[:1]
    return call.but(metrics=metrics)


def segments(call: Call, headline: Headline) -> Section:
    sizes = call.sizes()
    listed, drawn = (
        largest_segments(sizes, limit, call.min_size, "cohort")
        for limit in (MAX_TABLE_ROWS, cohorts.MAX_ROWS)
    )
    table = cohorts.measure(_briefly(call, headline, len(listed)), listed.table)
    return {
        "by": key_title(sizes),
        "figure": cohorts.over_segments(call, table, drawn, key_title(sizes)),
        "metrics": cohorts.metric_columns(table),
        "rows": listed.of(table),
        "notes": listed.notes,
        "can_slice": not identifies(sizes.table["n"], call.min_size)
        and not any(dtype.is_nested() for dtype in sizes.table.dtypes),
    }


def periods(call: Call, headline: Headline) -> Section:
    call = call.in_periods()
    sizes = call.sizes()
    starts = sizes.table.filter(pl.col("n") >= call.min_size)[sizes.keys[1]].drop_nulls()
    return {
        "figure": cohorts.over_time(_briefly(call, headline, len(starts)), sizes, sizes.keys[1]),
        "span": [value_text(start) for start in starts.gather([0, -1])] if len(starts) else None,
    }


def weak_slices(call: Call, headline: Headline, over: Any) -> Section:
    metric = "error_rate" if "accuracy" in headline.row else headline.metrics[0]
    if over is None:
        return {"finding": findings.weak_slices(None, metric)}
    table = call.run(
        "weak_slices", "slice", over=over, metric=metric, limit=findings.MAX_SLICES
    ).table
    return {"finding": findings.weak_slices(table, metric), "metric": metric, "rows": table}


def fairness(call: Call, headline: Headline) -> Section:
    if call["sensitive"] is None:
        return {"finding": findings.fairness(None)}
    selects = "tp" in headline.row or call["favorable"] is not None
    metrics = _AUDIT if selects else headline.metrics[:1]
    call = call.with_intervals().but(metrics=metrics)
    figure, result = cohorts.fairness(call)
    every = largest_segments(result, result.table.height, call.min_size, "group")
    listed = largest_segments(result, MAX_TABLE_ROWS, call.min_size, "group")
    table = result.table.with_columns(
        differs=cohorts.differs(call),
        is_reference=pl.col("difference").eq_missing(0) & pl.col("p_adjusted").is_null(),
    )
    parity = None
    if selects and len(every) > 1:
        parity = call.run("fairness_gaps", "demographic_parity_difference").table.row(0, named=True)
    return {
        "finding": findings.fairness(every.of(table), key_title(result), parity),
        "by": key_title(result),
        "figure": figure,
        "rows": listed.of(table).drop(KEYS),
        "notes": listed.notes,
        "parity": parity,
    }
