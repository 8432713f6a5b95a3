"""The few kinds of row that a metric tells apart, and the influence of each on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from polars_clfeval.analyses.metrics import metrics
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.analyses.slice_levels import Ranges, Values, quantiles
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.slice_sums import Codes, Floats
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.sources import Source

# Influence is measured on scores in this many quantile bins of each class.
_SCORE_BINS = 32
# Measuring each kind of row costs their number squared. Past this, like kinds move together.
_MAX_KINDS = 1_000


def evaluate(metric: Metric, inputs: Inputs, frame: pl.DataFrame) -> pl.DataFrame:
    """`n` and `value` for each `part` of the frame."""
    given = {name: name for name in ("sample_weight", "count") if name in frame.schema}
    source = Source(frame.lazy(), frame)
    segments = Segments(source, replace(inputs, by="part", **given))  # type: ignore[arg-type]
    return source.collect(metrics(segments, [metric.alias("value")]))


@dataclass(frozen=True, eq=False)
class Kinds:
    """A `table` with a row of each kind, and in `codes` the kind of each row of the data."""

    metric: Metric
    inputs: Inputs
    table: pl.DataFrame
    codes: Codes

    @cached_property
    def alone(self) -> pl.DataFrame:
        """The metric of one row of each kind."""
        return evaluate(self.metric, self.inputs, self.table.with_row_index("part"))

    def values(self, kinds: Codes, rows: Floats, masses: Floats) -> Floats:
        """The metric for each line of `masses`, the weight that these kinds of row have in it."""
        part, place = np.nonzero(masses)
        counts = np.broadcast_to(rows, masses.shape)[part, place]
        frame = self.table[kinds[place]].with_columns(
            part=part, count=counts, sample_weight=masses[part, place] / counts
        )
        return evaluate(self.metric, self.inputs, frame)["value"].to_numpy()

    def influence(self, rows: Floats, mass: Floats, squared: Floats) -> Floats:
        """The change in the metric per unit of each kind's weight."""
        kinds = np.flatnonzero(mass)
        group = np.arange(len(kinds))
        if len(kinds) > _MAX_KINDS:
            alike = self.alone["value"].round(1).fill_null(np.inf).to_numpy()[kinds]
            group = np.unique(alike, return_inverse=True)[1]
        # A step the size of the sampling error also serves metrics that move in jumps.
        step = np.sqrt(np.bincount(group, squared[kinds])) / 2
        change = (group == np.arange(len(step))[:, None]) * mass[kinds]
        change *= (step / change.sum(1))[:, None]
        trials = np.vstack([mass[kinds] + change, mass[kinds] - change])
        up, down = np.split(self.values(kinds, rows[kinds], trials), 2)
        influence = np.zeros(len(mass))
        with np.errstate(invalid="ignore"):
            influence[kinds] = np.nan_to_num((up - down) / (2 * step), posinf=0, neginf=0)[group]
        return influence


def label_kinds(metric: Metric, inputs: Inputs, labels: pl.DataFrame) -> Kinds:
    """A kind for each pair of labels that occurs."""
    distinct = labels.lazy().select(pl.all().unique().implode()).collect()
    levels = {column.name: Values.of(column[0]) for column in distinct}
    sizes = [len(one) for one in levels.values()]
    cell = pl.lit(0, pl.Int16 if np.prod(sizes) < 2**15 else pl.Int64)
    for name, one in levels.items():
        cell = cell * len(one) + one.encode(pl.col(name))
    cells = labels.lazy().select(cell=cell).collect()
    found = Values.of(cells["cell"].unique())
    places = np.unravel_index(found.values.to_numpy(), sizes)
    table = pl.DataFrame(one.values[at] for one, at in zip(levels.values(), places, strict=True))
    codes = cells.select(found.encode(pl.col("cell"))).to_series().to_numpy()
    return Kinds(
        metric, inputs, table.select(pl.nth(i).alias(n) for i, n in enumerate(levels)), codes
    )


def score_kinds(
    metric: Metric, actual: pl.Series, score: pl.Series, counts: pl.Series | None
) -> Kinds:
    """A kind for each class and bin of scores. The bin's middle score stands for it."""
    marks = (
        quantiles(
            score.filter(side),
            None if counts is None else counts.filter(side),
            _SCORE_BINS,
            2 * _SCORE_BINS,
        )
        for side in (actual, ~actual)
    )
    edges, finer = (pl.concat(pair).unique().sort() for pair in zip(*marks, strict=True))
    bins = Ranges(edges[:-1]).encode(pl.col("score"))
    middles = (
        finer.to_frame("score")
        .group_by(bins.alias("bin"))
        .agg(pl.col("score").sort().gather((pl.len() - 1) // 2).first())
        .sort("bin")
    )
    table = middles.select("score").join(
        pl.DataFrame({"y_true": [False, True]}), how="cross", maintain_order="left_right"
    )
    rows = pl.LazyFrame({"score": score, "actual": actual})
    codes = rows.select(bins.cast(pl.Int16) * 2 + pl.col("actual")).collect().to_series()
    return Kinds(metric, Inputs("y_true", y_score="score"), table, codes.to_numpy())
