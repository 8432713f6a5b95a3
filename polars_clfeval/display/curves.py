"""Charts of scores: ROC, precision and recall, and calibration."""

import math

import altair as alt
import polars as pl

from polars_clfeval.display.calls import Call, Result
from polars_clfeval.display.figures import (
    DASH,
    MAX_POINTS,
    MUTED,
    Figure,
    hover,
    interval_note,
    layered,
    tooltips,
    with_text,
)
from polars_clfeval.display.lines import Lines
from polars_clfeval.errors import ClfError

_POINTS_PER_CURVE = 400
_ENDS = ("low", "high")
_UNIT = alt.Scale(domain=[0, 1])
_UNIT_AXIS = alt.Axis(tickCount=5, format=".1f")


def unit_x(field: str, title: str) -> alt.X:
    return alt.X(f"{field}:Q", title=title, scale=_UNIT, axis=_UNIT_AXIS)


def unit_y(field: str, title: str) -> alt.Y:
    return alt.Y(f"{field}:Q", title=title, scale=_UNIT, axis=_UNIT_AXIS)


def _curve_points(lines: Lines, verb: str) -> pl.DataFrame:
    most = min(_POINTS_PER_CURVE, MAX_POINTS // len(lines) - 1)
    return lines.points(verb, "threshold", max_points=most).with_row_index("step", 1)


def _rate_tips(**titles: str) -> list[alt.Tooltip]:
    rates = [alt.Tooltip(f"{name}:Q", title=title, format=".4~g") for name, title in titles.items()]
    return [*tooltips(line="Curve", threshold="Threshold"), *rates]


def _spelled(points: pl.DataFrame) -> pl.DataFrame:
    """Thresholds as text: exact, so that one can be copied, and able to say `inf`."""
    return points.with_columns(pl.col("threshold").cast(pl.String))


def _diagonal(x: alt.X, y: alt.Y, names: tuple[str, str], along: list[float]) -> alt.Chart:
    points = alt.Chart(pl.DataFrame(dict.fromkeys(names, along)))
    line: alt.Chart = points.mark_line(color=MUTED, strokeDash=DASH, strokeWidth=1).encode(x, y)
    return line


def roc(call: Call, known: Result | None = None) -> tuple[Figure, pl.DataFrame]:
    """The figure, and the points that it draws."""
    lines = Lines.choose(call, "roc_auc", "AUC", known=known)
    points = _curve_points(lines, "roc_curve").drop_nulls(["fpr", "tpr"])
    x, y = unit_x("fpr", "False positive rate"), unit_y("tpr", "True positive rate (recall)")
    along = [0.0, 1.0]
    notes = ["The dashed line is chance."]
    if call["log_fpr"]:
        points = points.filter(pl.col("fpr") > 0)
        decades = math.ceil(-math.log10(min([0.1, *points["fpr"]])))
        along = [10 ** (-decades * i / 40) for i in range(41)]
        ticks = [10.0**-i for i in range(0, decades + 1, decades // 7 + 1)]
        x = alt.X(
            "fpr:Q",
            title="False positive rate (log scale)",
            scale=alt.Scale(type="log", domain=[10.0**-decades, 1]),
            axis=alt.Axis(values=ticks, format="~g" if decades < 5 else "~e"),
        )
        notes.append("A log scale has no place for a false positive rate of 0.")

    def draw(table: pl.DataFrame, colour: alt.Color) -> alt.LayerChart:
        tips = _rate_tips(fpr="False positive rate", tpr="True positive rate")
        return layered(
            _spelled(table),
            _diagonal(x, y, ("fpr", "tpr"), along),
            alt.Chart().mark_line(strokeJoin="round").encode(x, y, colour, order="step:Q"),
            hover(x=x, y=y, tooltip=tips),
        )

    return lines.figure("ROC curve", points, draw, notes), points


def pr(call: Call, known: Result | None = None) -> Figure:
    lines = Lines.choose(call, "average_precision", "AP", known=known)
    points = _curve_points(lines, "pr_curve").drop_nulls(["recall", "precision"])
    x, y = unit_x("recall", "Recall"), unit_y("precision", "Precision")

    def draw(table: pl.DataFrame, colour: alt.Color) -> alt.LayerChart:
        each = table.group_by("line", maintain_order=True)
        # A precision holds over the recall that it gains, so the first step starts at 0.
        starts = each.first().with_columns(recall=0.0, step=0, threshold=None)
        # At the lowest threshold all rows are flagged, and precision is the prevalence.
        chance = alt.Chart(each.agg(pl.col("precision").last()))
        steps = alt.Chart().mark_line(interpolate="step-before", strokeJoin="round")
        tips = _rate_tips(recall="Recall", precision="Precision")
        return layered(
            _spelled(pl.concat([starts, table], how="diagonal_relaxed")),
            chance.mark_rule(strokeDash=DASH).encode(y, colour),
            steps.encode(x, y, colour, order="step:Q"),
            hover(x=x, y=y, tooltip=tips).transform_filter("datum.step > 0"),
        )

    notes = ["AP is average precision. A dashed line is chance: the share of positives."]
    return lines.figure("Precision and recall", points, draw, notes)


def calibration(call: Call, known: Result | None = None) -> Figure:
    lines = Lines.choose(call.but(ci=None), "brier", "Brier score", by_class=False, known=known)
    bins = lines.points("calibration", "bin_low", ci=call["ci"]).filter(pl.col("n") > 0)
    if bins.height > MAX_POINTS:
        raise ClfError(
            f"A chart holds at most {MAX_POINTS:,} points, and these bins make {bins.height:,}."
            " Ask for fewer bins."
        )
    large = bins.filter(pl.col("n") >= call.min_size)
    points = with_text(large, score="mean_score", rate="observed_rate").with_columns(
        bin=pl.format("{} to {}", *(pl.col(f"bin_{end}").round_sig_figs(4) for end in _ENDS))
    )
    top_label = next(iter(lines.models.values())).has_class_scores
    x = unit_x("mean_score", "Mean highest score" if top_label else "Mean score")
    y_title = "Share predicted correctly" if top_label else "Share that is positive"
    y = unit_y("observed_rate", y_title)

    def draw(table: pl.DataFrame, colour: alt.Color) -> alt.LayerChart:
        tips = tooltips(line="Curve", bin="Scores", n="Rows", score="Mean score", rate="Observed")
        low = unit_y("observed_rate_low", y_title)
        whiskers = alt.Chart().mark_rule().encode(x, low, colour, y2="observed_rate_high:Q")
        return layered(
            table.drop("bin_low", "bin_high"),
            _diagonal(x, y, ("mean_score", "observed_rate"), [0.0, 1.0]),
            *[whiskers] * ("observed_rate_low" in table),
            alt.Chart().mark_line(strokeWidth=1.5).encode(x, y, colour),
            alt.Chart().mark_circle(size=45, opacity=1).encode(x, y, colour, tooltip=tips),
        )

    notes = ["The dashed line is perfect calibration.", *interval_note("Whiskers are", call.level)]
    if large.height < bins.height:
        notes.append(f"Bins of fewer than {call.min_size:,} rows are left out.")
    return lines.figure("Calibration", points, draw, notes)
