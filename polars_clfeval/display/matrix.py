"""The confusion matrix as a heat map."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from polars_clfeval.display.calls import Call
from polars_clfeval.display.choice import Choice, key_title, largest, largest_segments
from polars_clfeval.display.figures import (
    INK,
    MAX_PANELS,
    MAX_POINTS,
    Figure,
    layered,
    tooltips,
)
from polars_clfeval.display.lines import joined, named_models, of_models, titled
from polars_clfeval.display.text import amount, chart_text, percent

MAX_CLASSES = 20
_SHADES = ["#f4f8fc", "#8fbfe0", "#08508a"]
_SHARE_OF = {"true": "its row", "pred": "its column", "all": "the whole", None: None}


def in_rows(size: pl.Expr, call: Call, rows: int | None) -> pl.Expr:
    """The sizes of classes, to hold against `min_size`: sums of weights are scaled to the rows."""
    return size if rows is None or call["sample_weight"] is None else size / size.sum() * rows


def _classes(pairs: pl.DataFrame, call: Call, rows: int | None) -> Choice:
    """The classes with the most true rows, in the verb's order."""
    sides = [
        pairs.select(label="y_true", size="count"),
        pairs.select(label="y_pred", size=pl.col("count") * 0),
    ]
    sizes = pl.concat(sides).group_by("label", maintain_order=True).agg(pl.col("size").sum())
    # Declared labels come complete and in their own order. Others are sorted, but sparse.
    if pairs.select("y_true", "y_pred").n_unique() < sizes.height**2:
        sizes = sizes.sort("label")
    sizes = sizes.with_columns(in_rows(pl.col("size"), call, rows))
    hidden_below = call.min_size if sizes.height > MAX_CLASSES else 0
    return largest(sizes, pl.col("label"), "size", "class", MAX_CLASSES, hidden_below)


def confusion(call: Call, rows: int | None = None) -> tuple[Figure, pl.DataFrame]:
    """The figure, and every pair of labels in the largest segments."""
    models, sizes = named_models(call), call.sizes()
    candidates = largest_segments(sizes, MAX_PANELS // len(models), 0).table
    pairs = of_models(models, lambda one: one.run("confusion", "y_true", candidates)).table
    if call["threshold"] is not None and call["pos_label"] is not None:
        positive = chart_text(str(call["pos_label"]), 30)
        names = {False: f"not {positive}", True: positive}
        sides = pl.col("y_true", "y_pred")
        pairs = pairs.with_columns(sides.replace_strict(names, return_dtype=pl.String))

    classes = _classes(pairs, call, rows)
    room = min(MAX_PANELS, MAX_POINTS // max(len(classes), 1) ** 2) // len(models)
    segments = largest_segments(sizes, room, 0)
    cells = segments.of(pairs).with_columns(panel=joined("segment", "model"))
    for side in ("y_true", "y_pred"):
        cells = classes.of(cells.rename({side: "label"}))
        cells = cells.drop("label", "class_in_full").rename({"class": side})

    shade = "share" if "share" in cells else "count"
    darkest = (
        1 if call["normalize"] in ("true", "pred") else max(cells[shade].drop_nulls(), default=1)
    )
    panels = [
        (heading, _heat_map(panel, classes.names, shade, darkest or 1))
        for (heading,), panel in cells.group_by("panel", maintain_order=True)
    ]
    whole = _SHARE_OF[call["normalize"]]
    notes = [f"Each cell is shaded by its share of {whole}."] if whole else []
    notes += [*classes.notes, *segments.notes]
    if whole and classes.notes:
        notes.append("Shares count the classes left out too.")
    title = titled("Confusion matrix", key_title(sizes))
    return Figure(title, panels, notes, columns=3 if len(classes) <= 10 else 2), pairs


def _heat_map(
    cells: pl.DataFrame, names: Sequence[str], shade: str, darkest: float
) -> alt.LayerChart:
    every = pl.DataFrame({"y_true": names}).join(
        pl.DataFrame({"y_pred": names}), how="cross", maintain_order="left_right"
    )
    cells = every.join(cells, on=every.columns, how="left", maintain_order="left").with_columns(
        pl.col("count").fill_null(0)
    )
    side = max(min(300 // len(names), 96), 27)
    roomy = side >= 48
    counts = [amount(count) for count in cells["count"]]
    shares = [percent(one) if one else "" for one in cells["share"]] if shade == "share" else None
    table = cells.select(
        "y_true", "y_pred", shade=pl.col(shade).fill_null(0), count=pl.Series(counts)
    )
    table = table.with_columns(share=pl.Series(shares) if shares else None)

    order = alt.Scale(domain=list(names))
    bare = {"domain": False, "ticks": False, "labelPadding": 6, "labelColor": INK}
    upright = max(map(len, names)) * 6.5 <= side
    x = alt.X(
        "y_pred:N",
        title="Predicted label",
        scale=order,
        axis={**bare, "labelAngle": 0 if upright else -45, "labelLimit": 190},
    )
    y = alt.Y("y_true:N", title="True label", scale=order, axis={**bare, "labelLimit": 190})
    scale = alt.Scale(domain=[0, darkest / 2, darkest], range=_SHADES, interpolate="rgb")
    tips = tooltips(y_true="True", y_pred="Predicted", count="Count")
    tips += tooltips(share="Share") if shares else []
    base = alt.Chart().encode(x, y, tooltip=tips)
    boxes = base.mark_rect(stroke="white", strokeWidth=1.5).encode(
        fill=alt.Fill("shade:Q", scale=scale, legend=None)
    )
    ink = alt.expr(f"datum.shade > {darkest * 0.72} ? 'white' : '{INK}'")

    def words(text: alt.Text, **style: Any) -> alt.Chart:
        layer: alt.Chart = base.mark_text(color=ink, **style).encode(text=text)
        return layer

    if roomy:
        size = min(13, int(side * 1.6 / max(map(len, counts))))
        texts = [words(alt.Text("count:N"), dy=-7 * bool(shares), fontSize=size, fontWeight="bold")]
        texts += [words(alt.Text("share:N"), dy=9, fontSize=11)] if shares else []
    else:
        brief = alt.Text("shade:Q", format=".0%" if shares else ".2~s")
        # A small cell says nothing where it would round to nothing.
        least = 0.005 if shares else 0
        texts = [words(brief, fontSize=9).transform_filter(f"datum.shade > {least}")]
    size = side * len(names)
    return layered(table, boxes, *texts, width=size, height=size)
