"""Which lines a chart of scores draws: one per segment, model and class that there is room for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from polars_clfeval.display.calls import KEYS, Call, Result, matching
from polars_clfeval.display.choice import key_title, largest, largest_segments
from polars_clfeval.display.figures import COLOURS, MAX_PANELS, Figure, colour, interval_note
from polars_clfeval.display.text import chart_text, distinct, estimate
from polars_clfeval.errors import ClfError, require_choice

# Average precision has no closed form for its interval, and each curve is resampled by itself.
MAX_RESAMPLED = 14


def named_models(call: Call) -> dict[str, Call]:
    models = call.models()
    if len(models) > len(COLOURS):
        raise ClfError(
            f"A chart tells at most {len(COLOURS)} models apart, not {len(models)}. Draw fewer."
        )
    names = distinct(chart_text(name, 24) for name in models)
    return dict(zip(names, models.values(), strict=True))


def of_models(models: dict[str, Call], run: Callable[[Call], Result]) -> Result:
    """Each model's result, one under another, with a `model` column."""
    results = {name: run(call) for name, call in models.items()}
    tables = [r.table.with_columns(model=pl.lit(name, pl.String)) for name, r in results.items()]
    return Result(pl.concat(tables, how="vertical_relaxed"), next(iter(results.values())).names)


def joined(*columns: str) -> pl.Expr:
    """The names in these columns as one, without the empty ones."""
    parts = [pl.col(name).replace("", None) for name in columns] or [pl.lit("")]
    return pl.concat_str(parts, separator=" · ", ignore_nulls=True)


@dataclass(frozen=True, eq=False)
class Lines:
    """`table` has a row per line: its keys, `model`, perhaps `label`, `panel`, `name`, `line`."""

    models: dict[str, Call]
    table: pl.DataFrame
    by: str
    notes: Sequence[str]

    @classmethod
    def choose(
        cls,
        call: Call,
        metric: str,
        caption: str,
        *,
        by_class: bool = True,
        known: Result | None = None,
    ) -> Lines:
        """The legend gives each line's `metric`, which is looked up unless it is `known`."""
        require_choice("facet", call["facet"], (None, "segment", "model"))
        models, sizes = named_models(call), call.sizes()
        classes = next(iter(models.values())).n_class_scores if by_class else 0
        varied = {"segment": bool(sizes.names), "model": len(models) > 1, "class": classes > 0}
        parts = [part for part, varies in varied.items() if varies]
        facet = call["facet"] or (parts[0] if len(parts) > 1 else None)
        colours = len(COLOURS) // (1 if facet == "model" else len(models))
        room = MAX_PANELS if facet == "segment" else max(colours // max(classes, 1), 1)
        segments = largest_segments(sizes, room, call.min_size)

        ci, notes = call["ci"], interval_note("Brackets hold", call.level)
        curves = len(segments) * len(models) * max(classes, 1)
        if ci is not None and metric == "average_precision" and curves > MAX_RESAMPLED:
            ci, notes = None, [f"With over {MAX_RESAMPLED} curves, intervals are left out."]
        verb, first = ("per_class", "label") if classes else ("metrics", "n")
        table = of_models(
            models,
            lambda one: known or one.run(verb, first, segments.table, metrics=[metric], ci=ci),
        ).table
        notes += segments.notes
        if classes:
            table = table.with_columns(pl.col("support").sum().over("label", "model"))
            shown = largest(table, pl.col("label"), "support", "class", colours)
            table, notes = shown.of(table), notes + shown.notes
        table = segments.of(table).with_columns(
            panel=joined(*(part for part in parts if part == facet)),
            name=joined(*(part for part in parts if part != facet)),
        )
        captions = [f"{caption} {estimate(row, metric)}" for row in table.rows(named=True)]
        line = pl.concat_str(
            pl.col("name").replace("", None),
            pl.Series(captions, dtype=pl.String),
            separator=":  ",
            ignore_nulls=True,
        )
        table = table.select(KEYS, "model", *["label"] * bool(classes), "panel", "name", line=line)
        return cls(models, table, key_title(sizes), notes)

    def __len__(self) -> int:
        return max(self.table.height, 1)

    def points(self, verb: str, first: str, **more: Any) -> pl.DataFrame:
        """A verb's rows for these lines, with their `panel` and `line`."""
        first = "label" if "label" in self.table else first
        result = of_models(self.models, lambda one: one.run(verb, first, self.table, **more))
        points = matching(result.table.lazy(), self.table.lazy()).collect()
        return points.drop(KEYS, "model", "label", "name", strict=False)

    def figure(
        self,
        title: str,
        points: pl.DataFrame,
        draw: Callable[[pl.DataFrame, alt.Color], alt.LayerChart],
        notes: Sequence[str],
    ) -> Figure:
        """A name has the same colour in every panel, though the legends' figures differ."""
        colours = dict(zip(self.table["name"].unique(maintain_order=True), COLOURS, strict=False))
        panels = []
        for (heading,), lines in self.table.group_by("panel", maintain_order=True):
            legend = colour(
                "line",
                lines["line"].to_list(),
                [colours[name] for name in lines["name"]],
                symbolType="stroke",
            )
            panels.append((heading, draw(points.filter(panel=heading).drop("panel"), legend)))
        return Figure(titled(title, self.by), panels, [*notes, *self.notes], own_legends=True)


def titled(title: str, by: str) -> str:
    return f"{title} by {by}" if by else title
