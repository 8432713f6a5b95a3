"""`calibration`: in each bin of the scores, how often the event happened."""

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.counts.bins import Binning, Bins
from polars_clfeval.counts.lists import field, with_zeros
from polars_clfeval.counts.segment import Counts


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


def calibration(segments: Segments, binning: Binning) -> pl.LazyFrame:
    counts = segments.count({"every_score"} if binning.strategy == "quantile" else ())
    if segments.rows.class_scores is not None:
        counts.check_probabilities()
        counts = counts.top_label
    bins = _every_bin(counts, binning)
    frame = segments.frame().select(*segments.keys, bin=bins).explode("bin", empty_as_null=False)
    one = Bins(pl.col("bin").struct.field)
    columns = {
        "bin_low": one.get("bin_low"),
        "bin_high": one.get("bin_high"),
        "n": one.get("rows").cast(pl.Int64),
        "mean_score": one.mean_score.clip(0, 1).fill_nan(None),
        "observed_rate": one.observed_rate.fill_nan(None),
    }
    return segments.result(frame, columns)
