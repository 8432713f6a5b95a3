"""Resamples clusters for a verb that has several tables of four cells per segment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.interval import Interval
from polars_clfeval.inference.resampling import ends_dtype
from polars_clfeval.inference.samples import counted_rows, label_columns, row_sample
from polars_clfeval.inputs.scores import on_scale

# A segment's tables times the distinct rows of its sample.
MAX_CLUSTERED_CELLS = 20_000_000

_KEY = pl.col("key")


@dataclass(frozen=True, eq=False)
class Keys:
    """A list with a key per table, and how a row falls in the table of a `key`."""

    keys: pl.Expr
    columns: Mapping[str, pl.Expr]
    actual: pl.Expr
    predicted: pl.Expr
    """Both are over the `columns` and the `key`."""
    place_of: Callable[[pl.Series, pl.Series], pl.Series] | None = None
    """From the keys and the scores: the place of the key that a score can be rounded to."""

    @classmethod
    def labels(cls, counts: Counts, labels: pl.Expr) -> Keys:
        actual, predicted = (
            pl.col(side).list.contains(_KEY) if counts.rows.multilabel else pl.col(side) == _KEY
            for side in ("true", "pred")
        )
        return cls(labels, label_columns(counts), actual, predicted)

    @classmethod
    def thresholds(cls, counts: Counts, descending: pl.Expr) -> Keys:
        score, key = on_scale(counts.rows.require_score(), pl.element())
        return cls(
            descending.list.eval(key),
            {"true": counts.rows.actual, "score": score},
            pl.col("true"),
            pl.col("score") >= _KEY,
            lambda keys, scores: keys.search_sorted(scores, "left", descending=True),
        )

    @classmethod
    def bins(cls, counts: Counts, tops: pl.Expr) -> Keys:
        """A row is predicted positive in the table of its own bin."""
        return replace(
            cls.thresholds(counts, tops),
            predicted=pl.col("score") == _KEY,
            place_of=lambda keys, scores: keys.search_sorted(scores, "left"),
        )


def table_margins(
    metrics: Sequence[CountMetric], counts: Counts, by: Keys, interval: Interval
) -> pl.Expr:
    """A list per segment, with an entry per key for `unpack`."""
    import numpy as np

    from polars_clfeval.inference.designs.cells import table_layout
    from polars_clfeval.inference.formulas import CellFormulas
    from polars_clfeval.inference.row_bootstrap import canonical, margins

    formulas, names, dtype = CellFormulas(metrics), list(by.columns), ends_dtype(metrics)

    def one(sample: pl.DataFrame, keys: pl.Series) -> pl.Series:
        if keys.is_empty():
            return pl.Series(dtype=dtype)
        if by.place_of is not None:
            rounded = keys.gather(by.place_of(keys, sample["score"]), null_on_oob=True)
            sample = sample.with_columns(score=rounded)
        if sample.n_unique(names) * len(keys) > MAX_CLUSTERED_CELLS:
            raise ClfError(
                f"Resampling clusters for {len(keys):,} rows of one segment would take too long."
                " Ask for fewer, as with thresholds=, or drop cluster=."
            )
        sample, _ = canonical(sample.to_struct().implode())
        ends = margins(
            sample,
            lambda _: [table_layout(sample, names, keys, by.actual, by.predicted, formulas)],
            interval,
        )
        shape = (dtype.size, len(keys))
        return pl.Series((np.full(shape, np.nan) if ends is None else ends.reshape(shape)).T)

    def run(both: pl.Series) -> pl.Series:
        pairs = zip(both.struct["sample"], both.struct["keys"], strict=True)
        return pl.Series([one(s.struct.unnest(), k) for s, k in pairs], dtype=pl.List(dtype))

    columns = {**by.columns, "used": counts.rows.used}
    where = counted_rows(counts, metrics)
    sample = row_sample(counts, columns, where, of_scores=by.place_of is not None)
    both = pl.struct(sample=sample, keys=by.keys)
    return counts.summary.after_checks(both.map_batches(run, pl.List(dtype), is_elementwise=True))
