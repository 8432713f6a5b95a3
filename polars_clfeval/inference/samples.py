"""What metrics are resampled from: a list of weighted rows per segment."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from polars_clfeval.catalog.kinds import CellMetric, ClassMetric
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.lists import field, struct_of
from polars_clfeval.counts.segment import Counts
from polars_clfeval.counts.summary import Amount
from polars_clfeval.errors import message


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


def pair_sample(counts: Counts) -> pl.Expr:
    squared = field("mass_squared" if counts.weighted else "mass")
    true, pred = (
        field(s).list.sort() if counts.rows.multilabel else field(s) for s in ("true", "pred")
    )
    used = field("mass").is_not_null()
    return counts.pairs.list.eval(
        pl.struct(true=true, pred=pred, used=used, mass=field("mass"), squared=squared)
    )
