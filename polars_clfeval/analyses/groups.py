"""A row per segment, group and metric: what `contrast` and `fairness_gaps` start from."""

from collections.abc import Sequence

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.metric import Average, Metric, adapt
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.closed_forms import share_in
from polars_clfeval.inference.estimates import interval_needs, segment_columns
from polars_clfeval.inference.interval import Interval


def by_keys(segments: Segments) -> list[pl.Expr]:
    return [column.expr for column in segments.by.values()]


def measure_groups(
    segments: Segments,
    asked: Sequence[Metric],
    average: Average | None,
    zero_division: float | None,
    interval: Interval | None,
) -> tuple[pl.LazyFrame, list[Metric]]:
    """A row per group: its keys, its `size`, and a struct per metric, `m0`, `m1` and so on.

    A struct has `n`, `n_missing`, `value`, `low` and `high`; and `part` and `whole`, whose
    quotient is the value: counts, for a proportion, so that a ratio of two is rounded only once.
    """
    if not segments.groups:
        raise ClfError("Name at least one column whose values are the groups.")
    metrics, needs = adapt(asked, segments.rows, average, zero_division)
    counts = segments.count(needs | interval_needs(interval))
    columns = segment_columns(metrics, counts, interval)

    def measured(metric: Metric) -> pl.Expr:
        value = segments.summary.after_checks(columns[metric.name].cast(pl.Float64))
        part, whole = value, pl.lit(1.0)
        if (share := share_in(metric, counts)) is not None:
            total = share.part + share.rest
            part = pl.when(total > 0).then(share.part).otherwise(value)
            whole = pl.when(total > 0).then(total).otherwise(1.0)
        low, high = (columns.get(f"{metric.name}_{end}", value) for end in ("low", "high"))
        n = counts.n_for(metric.needs)
        return pl.struct(
            n=n,
            n_missing=counts.n_rows - n,
            value=value,
            low=low,
            high=high,
            part=part,
            whole=whole,
        )

    structs = [measured(metric).alias(f"m{index}") for index, metric in enumerate(metrics)]
    size = counts.n_rows.alias("size")
    return segments.frame().select(*segments.keys, size, *structs), metrics
