"""`contrast` and `fairness`: groups of different rows, each against a reference group."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any, NamedTuple

import polars as pl

from polars_clfeval.analyses.groups import by_keys, group_name, measure_groups
from polars_clfeval.analyses.metrics import default_metrics, numeric_metrics
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.kinds import CellMetric
from polars_clfeval.catalog.lookup import IntoMetrics
from polars_clfeval.catalog.metric import Average, Metric
from polars_clfeval.counts.cells import CELLS
from polars_clfeval.errors import ClfError, message, passes, require_whole
from polars_clfeval.inference.estimates import contain
from polars_clfeval.inference.interval import Estimate, Interval
from polars_clfeval.inference.proportions import difference_bounds, p_from_bounds, ratio_bounds
from polars_clfeval.inference.significance import holm
from polars_clfeval.inputs.columns import Column
from polars_clfeval.inputs.labels import Label, as_label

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


class TwoLabels(NamedTuple):
    pos_label: Label | None
    labels: Iterable[Label] | None
    negatives_selected: bool


def with_favorable(
    favorable: Label | None,
    pos_label: Label | None,
    labels: Iterable[Label] | None,
    threshold: object,
) -> TwoLabels:
    """Which of two labels `favorable` is. Declaring both has the data checked against them."""
    label = None if favorable is None else as_label(favorable, "favorable")
    if label is None or label == (1 if pos_label is None else pos_label):
        return TwoLabels(pos_label, labels, False)
    if label in (0, -1) and (pos_label is None or threshold is not None):
        return TwoLabels(pos_label, labels, True)
    if pos_label is None:
        return TwoLabels(label, labels, False)
    return TwoLabels(pos_label, [pos_label, label], True)


def selecting_negatives(metric: Metric) -> Metric:
    """A selection rate turned round, so that a negative prediction counts as selected."""
    if metric.key != "selection_rate" or not isinstance(metric, CellMetric) or metric.share is None:
        return metric
    share = metric.share
    return replace(
        metric, share=lambda c: share(c.flipped), formula=lambda c: share(c.flipped).value
    )


def _is_value(column: Column, value: Any) -> pl.Expr:
    """Text also matches a value's spelling, as it must on a command line."""
    if value is None:
        return column.expr.is_null()
    assert column.dtype is not None
    try:
        given = pl.Series([value])
        if isinstance(value, str) and column.dtype == pl.Boolean:
            given = given.str.to_lowercase().replace_strict(
                {"true": True, "false": False}, default=None
            )
        elif isinstance(value, str) and isinstance(column.dtype, pl.Date | pl.Datetime):
            given = given.str.to_datetime(time_zone=getattr(column.dtype, "time_zone", None))
        cast = given.cast(column.dtype, strict=False)
    except (pl.exceptions.PolarsError, TypeError):
        return pl.lit(False)
    if column.dtype.is_integer() and isinstance(value, float) and not value.is_integer():
        return pl.lit(False)
    return (column.expr == pl.lit(cast).first()).fill_null(False)


def _is_named(groups: Mapping[str, Column], reference: Any) -> pl.Expr:
    if isinstance(reference, Mapping):
        values = [reference[name] for name in groups] if reference.keys() == groups.keys() else []
    else:
        values = list(reference) if isinstance(reference, tuple | list) else [reference]
    if len(values) != len(groups):
        raise ClfError(
            f"reference must give a value for each of {list(groups)}, as a tuple or a dict,"
            f" not {reference!r}."
        )
    return pl.all_horizontal(map(_is_value, groups.values(), values))


def _require_reference(frame: pl.LazyFrame, segments: Segments, reference: Any) -> pl.LazyFrame:
    names = group_name(segments).unique().sort()
    found = pl.concat_str(
        names.head(20).str.join("', '"),
        pl.when(names.len() > 20).then(pl.lit("', '...")).otherwise(pl.lit("")),
    )
    fault = message(
        f"The reference group {reference!r} does not occur. Choose one of '", found, "'."
    )
    return frame.filter(passes([pl.when(~pl.col("_named").any() & (pl.len() > 0)).then(fault)]))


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
        frame = frame.with_columns(_named=_is_named(segments.groups, reference))
        frame, named = _require_reference(frame, segments, reference), pl.when("_named").then(1)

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
