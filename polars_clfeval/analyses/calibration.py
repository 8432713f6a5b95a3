"""`calibration`: in each bin of the scores, how often the event happened."""

import polars as pl

from polars_clfeval.analyses.cell_tables import cell_table
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.rates import precision
from polars_clfeval.counts.bins import Binning, Bins
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.lists import field, struct_of
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.clustered_tables import Keys
from polars_clfeval.inference.estimates import interval_needs
from polars_clfeval.inference.interval import Interval

_OBSERVED = precision.alias("observed_rate")


def _every_bin(counts: Counts, binning: Binning) -> pl.Expr:
    """A list of bins with their edges. Uniform bins are all there, empty or not."""
    bins = counts.bins(binning)
    if binning.strategy == "quantile":
        return bins
    every = pl.int_range(binning.bins, eager=True).to_frame("bin")
    bins = counts.summary.padded(bins, every, [*counts.bin_amounts, "score"])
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


def calibration(segments: Segments, binning: Binning, interval: Interval | None) -> pl.LazyFrame:
    needs = interval_needs(interval)
    counts = segments.count({"every_score", *needs} if binning.strategy == "quantile" else needs)
    if segments.rows.class_scores is not None:
        counts.check_probabilities()
        counts = counts.top_label
    bins = segments.summary.derive(_every_bin(counts, binning))
    if interval is not None:
        bins = segments.summary.derive(_against_the_rest(bins, counts))
    one = Bins(pl.col("bin").struct.field)
    frame, observed = cell_table(
        segments,
        counts,
        {"bin": bins},
        lambda: Keys.bins(counts, bins.list.eval(field("bin_high"))),
        [_OBSERVED],
        Cells(one.get, counts.weighted),
        interval,
    )
    columns = {
        "bin_low": one.get("bin_low"),
        "bin_high": one.get("bin_high"),
        "n": one.get("rows").cast(pl.Int64),
        "mean_score": one.mean_score.clip(0, 1).fill_nan(None),
    }
    return segments.result(frame, columns | observed)
