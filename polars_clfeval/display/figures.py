"""What all charts share: limits, colours, type, and how panels become one chart."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from polars_clfeval.display.text import chart_text, estimate

type Chart = alt.LayerChart | alt.ConcatChart

MAX_POINTS = 4000
MAX_PANELS = 9
# Okabe and Ito's colours for colour-blind readers, less the yellow, which is faint on white.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222"]
INK, MUTED, FAINT = "#1c2430", "#5b6675", "#e6e9ee"
WIDTH, HEIGHT = 300, 260
DASH = [4, 4]
HOVER = "hover"

CONFIG: dict[str, Any] = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "concat": {"spacing": 28},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 15,
        "offset": 10,
        "subtitleColor": MUTED,
        "subtitleFontSize": 11,
        "subtitleLineHeight": 15,
        "subtitlePadding": 5,
    },
    "axis": {
        "domainColor": "#aab2bd",
        "gridColor": FAINT,
        "labelColor": MUTED,
        "labelFlush": False,
        "labelFontSize": 11,
        "labelLimit": 260,
        "labelSeparation": 4,
        "tickColor": "#aab2bd",
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
    "legend": {
        "direction": "vertical",
        "labelColor": INK,
        "labelFontSize": 11,
        "labelLimit": 420,
        "offset": 10,
        "orient": "bottom",
        "symbolOpacity": 1,
        "symbolStrokeWidth": 2.5,
    },
}


@dataclass(frozen=True, eq=False)
class Figure:
    """Panels by their headings. A chart sets them side by side; the report lets them flow."""

    title: str
    panels: Sequence[tuple[str, alt.LayerChart]]
    notes: Sequence[str]
    columns: int = 3
    own_legends: bool = False

    def chart(self) -> Chart:
        panels = [headed(panel, heading) for heading, panel in self.panels]
        notes = self.notes if panels else ["There are no rows to show."]
        width = 62 * min(max(len(panels), 1), self.columns)
        title = alt.Title(self.title, subtitle=textwrap.wrap(" ".join(notes), width))
        whole: Chart
        if not panels:
            whole = layered(pl.DataFrame({"none": []}), alt.Chart().mark_point(), height=1)
        elif len(panels) == 1 and not self.panels[0][0]:
            whole = panels[0]
        else:
            whole = alt.concat(*panels, columns=self.columns)
            whole = whole.resolve_scale(color="independent" if self.own_legends else "shared")
        chart: Chart = whole.properties(title=title).configure(**CONFIG)
        return chart


def headed(panel: alt.LayerChart, heading: str) -> alt.LayerChart:
    title = alt.Title(chart_text(heading), fontSize=12, frame="group", limit=WIDTH, offset=6)
    return panel.properties(title=title) if heading else panel


def layered(
    table: pl.DataFrame, *layers: alt.Chart, width: int = WIDTH, height: int = HEIGHT
) -> alt.LayerChart:
    """Layers over one table. JSON has no infinity, so a bound that is one is not drawn."""
    floats = pl.col(pl.Float32, pl.Float64)
    table = table.with_columns(pl.when(floats.is_finite()).then(floats).name.keep())
    return alt.LayerChart(data=table, layer=list(layers), width=width, height=height)


def colour(
    field: str, names: Sequence[str], colours: Sequence[str] = COLOURS, **legend: Any
) -> alt.Color:
    """Users' text is never a channel's title: Vega-Lite pastes those into expressions."""
    scale = alt.Scale(domain=list(names), range=list(colours[: len(names)]))
    shown = alt.Legend(**legend) if any(names) else None
    return alt.Color(f"{field}:N", scale=scale, legend=shown, title=None)


def tooltips(**titles: str) -> list[alt.Tooltip]:
    return [alt.Tooltip(f"{field}:N", title=title) for field, title in titles.items()]


def hover(**channels: Any) -> alt.Chart:
    """Unseen targets for the pointer, since a line has one tooltip for its whole length."""
    layer: alt.Chart = alt.Chart().mark_circle(size=160, opacity=0, style=HOVER).encode(**channels)
    return layer


def long_form(table: pl.DataFrame, metrics: Sequence[str], *keep: str) -> pl.DataFrame:
    """A row per metric: `metric`, `value`, `value_low`, `value_high`, and all that as `text`."""

    def one(metric: str) -> pl.DataFrame:
        ends = {
            f"value{end}": pl.lit(table.get_column(metric + end, default=None))
            for end in ("", "_low", "_high")
        }
        return table.select(*keep, metric=pl.lit(metric), **ends).cast(
            dict.fromkeys(ends, pl.Float64)
        )

    return with_text(pl.concat(map(one, metrics)), text="value")


def with_text(table: pl.DataFrame, **columns: str) -> pl.DataFrame:
    """Adds columns that spell out other ones, each with its interval."""
    rows = table.rows(named=True)
    return table.with_columns(
        pl.Series(name, [estimate(row, source) for row in rows], pl.String)
        for name, source in columns.items()
    )


def interval_note(marks: str, level: float | None) -> list[str]:
    return [] if level is None else [f"{marks} {level * 100:g}% confidence intervals."]
