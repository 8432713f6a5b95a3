"""`contrast` and `fairness`: groups of different rows, each against a reference group."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

import polars as pl

from polars_clfeval.analyses.favorable import selecting_negatives
from polars_clfeval.analyses.group_names import with_named
from polars_clfeval.analyses.groups import by_keys, measure_groups
from polars_clfeval.analyses.metrics import default_metrics, numeric_metrics
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.lookup import IntoMetrics
from polars_clfeval.catalog.metric import Average, Metric
from polars_clfeval.counts.cells import CELLS
from polars_clfeval.errors import require_whole
from polars_clfeval.inference.estimates import contain
from polars_clfeval.inference.interval import Estimate, Interval
from polars_clfeval.inference.proportions import difference_bounds, p_from_bounds, ratio_bounds
from polars_clfeval.inference.significance import holm

AUDIT_METRICS = ["selection_rate", "recall", "fpr", "fnr", "precision"]


class Reference(Enum):
    """A reference group that is chosen by a rule, and not by name.

    Examples
    --------
    >>> df = pl.DataFrame({"hired": [1, 1, 1, 0], "sex": list("ffmm")})
    >>> df.clf.fairness(None, "hired", sensitive="sex", reference=ce.HIGHEST)["ratio"].to_list()
    [1.0, 0.5]
    """

    HIGHEST = "highest"
    """For each metric and segment, the group with the highest value."""


HIGHEST = Reference.HIGHEST


def _against_reference(
    frame: pl.LazyFrame,
    segments: Segments,
    metrics: Sequence[Metric],
    reference: Any,
    min_size: int,
) -> pl.LazyFrame:
    """A row per group and metric: `own` and `other` measurements, and `is_reference`."""
    window = by_keys(segments) or [pl.col("size").is_null()]
    if reference is None or reference is HIGHEST:
        named = pl.col("size")
    else:
        frame, named = with_named(frame, segments, reference), pl.when("_named").then(1)

    def pair(index: int, metric: Metric) -> pl.Expr:
        own = pl.col(f"m{index}")
        eligible = pl.when(own.struct["n"] >= min_size).then(own.struct["value"])
        # Groups are in order, so of equals the first is taken.
        place = (eligible if reference is HIGHEST else named).arg_max()
        return pl.struct(
            metric=pl.lit(metric.name),
            own=own,
            other=own.get(place).over(window),
            is_reference=(pl.int_range(pl.len()) == place).over(window),
            n_groups=eligible.count().clip(2).over(window),
            span=pl.lit(metric.bounds[1] - metric.bounds[0]),
        )

    pairs = pl.list(pair(index, metric) for index, metric in enumerate(metrics))
    return (
        frame.select(*segments.keys, pair=pairs).explode("pair", empty_as_null=False).unnest("pair")
    )


def _uncertainty(own: Estimate, other: Estimate, interval: Interval) -> dict[str, pl.Expr]:
    difference, ratio, compared = pl.col("difference"), pl.col("ratio"), ~pl.col("is_reference")
    ends = contain(difference, difference_bounds(own, other))
    of_difference = Estimate(difference, *(end.clip(-pl.col("span"), "span") for end in ends))
    signed = (own.low < 0) | (other.low < 0)
    of_ratio = contain(ratio, ratio_bounds(own, other), (0.0, float("inf")))
    unbounded = (float("-inf"), float("inf"))
    columns = {"value_low": own.low, "value_high": own.high}
    for index, end in enumerate(("low", "high")):
        columns[f"difference_{end}"] = (
            pl.when(compared).then(of_difference[index + 1]).otherwise(difference)
        )
    for index, end in enumerate(("low", "high")):
        # The ratio of values that may have either sign has no useful interval.
        bound = (
            pl.when(signed & ratio.is_not_null()).then(unbounded[index]).otherwise(of_ratio[index])
        )
        columns[f"ratio_{end}"] = pl.when(compared).then(bound).otherwise(ratio)
    known = compared & own.low.is_not_null() & other.low.is_not_null()
    return columns | {"p_value": pl.when(known).then(p_from_bounds(of_difference, interval.z))}


def contrast(
    segments: Segments,
    wanted: IntoMetrics | None,
    reference: Any,
    min_size: int,
    average: Average | None,
    zero_division: float | None,
    interval: Interval | None,
    *,
    negatives_selected: bool = False,
) -> pl.LazyFrame:
    require_whole("min_size", min_size, 0)
    default = [name for name in default_metrics(segments.rows, average) if name not in CELLS]
    asked = numeric_metrics("A contrast", default if wanted is None else wanted)
    if negatives_selected:
        asked = [selecting_negatives(metric) for metric in asked]
    frame, metrics = measure_groups(segments, asked, average, zero_division, interval)
    frame = _against_reference(frame, segments, metrics, reference, min_size)

    a, b = pl.col("own").struct, pl.col("other").struct
    ours, theirs = a["part"] * b["whole"], b["part"] * a["whole"]
    frame = frame.with_columns(
        difference=((ours - theirs) / (a["whole"] * b["whole"])).fill_nan(None),
        ratio=(ours / theirs).fill_nan(None),
    )
    columns = {
        "metric": pl.col("metric"),
        "n": a["n"],
        "n_missing": a["n_missing"],
        "value": a["value"],
        "reference": b["value"],
        "difference": pl.col("difference"),
        "ratio": pl.col("ratio"),
    }
    if interval is not None:
        own, other = (Estimate(side["value"], side["low"], side["high"]) for side in (a, b))
        added = _uncertainty(own, other, interval)
        frame = frame.with_columns(**added)
        p_value = pl.col("p_value")
        if reference is HIGHEST:
            # The data chose the reference, so every pair of groups was in effect tested.
            p_value = (p_value * pl.col("n_groups") / 2).clip(0, 1)
        frame = frame.with_columns(p_adjusted=holm(p_value))
        columns |= {name: pl.col(name) for name in [*added, "p_adjusted"]}
    return segments.result(frame, columns)
