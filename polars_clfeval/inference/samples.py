"""What metrics are resampled from: a list of weighted rows per segment."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from polars_clfeval.catalog.kinds import CellMetric, ClassMetric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.lists import field, struct_of
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.counts.segment import Counts
from polars_clfeval.counts.summary import Amount
from polars_clfeval.errors import message

# Rates at which a curve is cut into blocks: even steps, then ever finer ones towards 0. They lie
# off the simple fractions, so that rounding cannot decide on which side a count falls.
_MARKS = [(i + 0.4142) / 48 for i in range(48)] + [0.7071**i / 48 for i in range(1, 28)]


def is_of_cells(metric: Metric, counts: Counts) -> bool:
    """Whether the segment's one table of four cells determines it."""
    if isinstance(metric, ClassMetric):
        return "two_classes" in counts.needs
    return isinstance(metric, CellMetric) and metric.average is None


def label_columns(counts: Counts) -> dict[str, pl.Expr]:
    rows = counts.rows.as_labels()
    sides = {"true": rows.require_truth(), "pred": rows.require_pred()}
    if not rows.multilabel:
        return {side: rows.labels.canonical(column) for side, column in sides.items()}
    return {side: rows.labels.canonical_sets(column).list.sort() for side, column in sides.items()}


def reads_selection(metrics: Sequence[Metric]) -> bool:
    """Whether rows with a prediction and no truth count too."""
    return any("selection" in metric.needs for metric in metrics)


def counted_rows(counts: Counts, metrics: Sequence[Metric]) -> pl.Expr:
    return counts.rows.decided if reads_selection(metrics) else counts.rows.used


def is_plain(models: Sequence[Counts]) -> bool:
    """Whether a table of counts will do as the sample: neither pairs nor clusters tie its rows."""
    return len(models) == 1 and models[0].rows.cluster is None


def side_by_side(models: Iterable[Mapping[str, pl.Expr]]) -> dict[str, pl.Expr]:
    return {f"{i}:{name}": expr for i, own in enumerate(models) for name, expr in own.items()}


def of_model(sample: pl.DataFrame, index: int) -> pl.DataFrame:
    """Undoes `side_by_side` for one model."""
    return sample.rename(lambda name: name.removeprefix(f"{index}:"))


def row_sample(
    counts: Counts,
    columns: Mapping[str, pl.Expr],
    where: pl.Expr,
    *,
    weighted: bool = True,
    of_scores: bool = False,
) -> pl.Expr:
    """The rows that are `where`, as these columns, with their cluster if there is one.

    Rows `of_scores` seldom repeat, so they are not grouped.
    """
    rows, summary = counts.rows, counts.summary
    keys = dict(columns)
    if rows.cluster is not None:
        keys["cluster"] = rows.cluster.expr
        unknown = summary.aggregate(where & ~rows.cluster.known(), "any")
        text = f"{rows.cluster.title} holds null. Give those rows clusters, as with .fill_null."
        summary.check([pl.when(unknown).then(message(text))])
    masses = [rows.weights.mass(power) if weighted else rows.weights.size for power in (1, 2)]
    amounts = {
        name: Amount(where, mass) for name, mass in zip(("mass", "squared"), masses, strict=True)
    }
    if of_scores:
        return summary.gather(struct_of(keys | {n: a.per_row() for n, a in amounts.items()}), where)
    return summary.table(keys, amounts)


def curve_sample(counts: Counts, *, every_score: bool) -> pl.Expr:
    """The curve as runs in score order, merged into a few hundred blocks if there are many.

    A block has the negatives that lie above the next positive kept, or the rows up to that one.
    """

    powers = {"mass": "", "squared": "_squared" if counts.weighted else ""}

    def kept_points(c: Curve) -> pl.Expr:
        marks = pl.lit(pl.Series([*_MARKS, 1.0]))
        found = c.tp.search_sorted(marks * c.positives, "left")
        flagged = c.fp.search_sorted(marks * c.negatives, "left")
        if not every_score:
            # Only the scores of positives are points of every form of the curve.
            above = c.tp_above.gather(flagged, null_on_oob=True).drop_nulls()
            flagged = c.tp.search_sorted(above, "right")
        kept = found.append(flagged).unique().sort()
        fields = {
            name + suffix: getattr(c.squared if suffix else c, name)
            for name in ("tp", "tp_above", "fp", "fp_above", "negatives")
            for suffix in powers.values()
        }
        return struct_of(fields).gather(kept, null_on_oob=True).drop_nulls()

    def masses(suffix: str) -> list[pl.Expr]:
        tp, tp_above, fp, fp_above, negatives = (
            field(name + suffix) for name in ("tp", "tp_above", "fp", "fp_above", "negatives")
        )
        rest = (negatives - fp) * fp.shift(-1).is_null()
        before = [tp_above - tp.shift(1, fill_value=0.0), fp_above - fp.shift(1, fill_value=0.0)]
        return [*before, tp - tp_above, fp - fp_above, rest]

    place = -3 * field("tp").cum_count().cast(pl.Int64)
    layout = [(True, 2), (False, 2), (True, 1), (False, 1), (False, 0)]
    blocks = pl.list(
        pl.struct(true0=pl.lit(true), score0=place + offset, mass=mass, squared=squared)
        for (true, offset), mass, squared in zip(layout, *map(masses, powers.values()), strict=True)
    )
    points = counts.summary.derive(counts.ranking.evaluate(kept_points, scalar=False))
    return points.list.eval(blocks.explode(empty_as_null=False))


def pair_sample(counts: Counts) -> pl.Expr:
    squared = field("mass_squared" if counts.weighted else "mass")
    true, pred = (
        field(s).list.sort() if counts.rows.multilabel else field(s) for s in ("true", "pred")
    )
    used = field("mass").is_not_null()
    return counts.pairs.list.eval(
        pl.struct(true=true, pred=pred, used=used, mass=field("mass"), squared=squared)
    )
