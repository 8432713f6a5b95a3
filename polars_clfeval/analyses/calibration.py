"""`calibration`: in each bin of the scores, how often the event happened."""

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.rates import precision
from polars_clfeval.counts.bins import Binning, Bins
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.lists import field, struct_of, with_zeros
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.estimates import cell_columns, interval_needs
from polars_clfeval.inference.interval import Bounds, Interval
from polars_clfeval.inference.resampling import resample_table
from polars_clfeval.inputs.columns import Stages
from polars_clfeval.inputs.scores import on_scale

_OBSERVED = precision.alias("observed_rate")


def _every_bin(counts: Counts, binning: Binning) -> pl.Expr:
    """A list of bins with their edges. Uniform bins are all there, empty or not."""
    bins = counts.bins(binning)
    if binning.strategy == "quantile":
        return bins
    every = pl.int_range(binning.bins, eager=True).to_frame("bin")
    bins = with_zeros(bins, every, [*counts.bin_amounts, "score"])
    edges = pl.lit(binning.edges)
    return bins.list.eval(pl.element().sort_by(field("bin"))).list.eval(
        pl.element().struct.with_fields(
            bin_low=edges.gather(pl.field("bin")), bin_high=edges.gather(pl.field("bin") + 1)
        )
    )


def _against_the_rest(bins: pl.Expr, counts: Counts) -> pl.Expr:
    """Adds the rows outside each bin as `fn` and `tn`, so the observed rate is a precision."""
    outside = {"tp": "fn", "fp": "tn"}
    fields = {name: field(name) for name in ("bin_low", "bin_high", "score", *counts.bin_amounts)}
    for name in counts.bin_amounts:
        if name[:2] in outside:
            fields[outside[name[:2]] + name[2:]] = (field(name).sum() - field(name)).clip(0)
    return bins.list.eval(struct_of(fields))


def _resample_clusters(
    counts: Counts, bins: pl.Expr, interval: Interval
) -> tuple[pl.Expr, dict[str, Bounds]]:
    def top_of_bin(scores: pl.Series, tops: pl.Series) -> pl.Series:
        return tops.gather(tops.search_sorted(scores, "left"), null_on_oob=True)

    score, top = on_scale(counts.rows.require_score(), field("bin_high"))
    columns = {"true": counts.rows.actual, "score": score}
    inside, keys = pl.col("score") == pl.col("key"), bins.list.eval(top)
    return resample_table(
        [_OBSERVED], counts, columns, keys, pl.col("true"), inside, interval, top_of_bin
    )


def calibration(segments: Segments, binning: Binning, interval: Interval | None) -> pl.LazyFrame:
    needs = interval_needs(interval)
    counts = segments.count({"every_score", *needs} if binning.strategy == "quantile" else needs)
    if segments.rows.class_scores is not None:
        counts.check_probabilities()
        counts = counts.top_label
    lists, margins = {"bin": segments.summary.derive(_every_bin(counts, binning))}, None
    if interval is not None:
        lists["bin"] = segments.summary.derive(_against_the_rest(lists["bin"], counts))
        if interval.cluster is not None:
            lists["_margins"], margins = _resample_clusters(counts, lists["bin"], interval)
    frame = (
        segments.frame().select(*segments.keys, **lists).explode(list(lists), empty_as_null=False)
    )
    stages, one = Stages("_value"), Bins(pl.col("bin").struct.field)
    columns = {
        "bin_low": one.get("bin_low"),
        "bin_high": one.get("bin_high"),
        "n": one.get("rows").cast(pl.Int64),
        "mean_score": one.mean_score.clip(0, 1).fill_nan(None),
    }
    columns |= cell_columns(
        [_OBSERVED], Cells(one.get, counts.weighted), interval, stages.bind, margins
    )
    return segments.result(stages.apply(frame), columns)
