"""`roc_curve` and `pr_curve`."""

import math
from collections.abc import Callable

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.kinds import CellMetric
from polars_clfeval.catalog.rates import fpr, precision, recall, tpr
from polars_clfeval.counts.cells import Cells
from polars_clfeval.counts.lists import Getter, struct_of
from polars_clfeval.counts.segment import Counts
from polars_clfeval.counts.thinning import kept_places, logarithmic, rate_of
from polars_clfeval.errors import require_whole
from polars_clfeval.inputs.columns import Stages

MAX_POINTS = 1_000_000


def _points(counts: Counts, *, roc: bool, max_points: int | None) -> dict[str, pl.Expr]:
    """Lists of `threshold`, `tp` and `fp`, and the totals `positives` and `negatives`."""
    ranking, derive = counts.ranking, counts.summary.derive
    score = counts.rows.require_score().dtype
    dtype = score if score is not None and score.is_float() else pl.Float64()
    lists = {
        "threshold": ranking["key"].cast(pl.List(dtype)),
        "tp": ranking["tp"],
        "fp": ranking["fp"],
    }
    totals = {"positives": lists["tp"].list.last(), "negatives": lists["fp"].list.last()}
    if max_points is not None:

        def kept(get: Getter) -> pl.Expr:
            found, flagged = (rate_of(get(name), get(name).last()) for name in ("tp", "fp"))
            third = flagged if roc else logarithmic(found)
            return kept_places(
                [found, logarithmic(flagged), third], get("tp").len(), max_points - roc
            )

        keep = derive(ranking.transform(kept))
        lists = {name: values.list.gather(keep) for name, values in lists.items()}
    if roc:
        # No threshold lies above an infinite score.
        top = pl.when(lists["threshold"].list.first() != math.inf).then(pl.lit(math.inf, dtype))
        origin = {"threshold": top, "tp": pl.lit(0), "fp": pl.lit(0)}
        lists = {name: pl.concat_list(origin[name], values) for name, values in lists.items()}
    return lists | totals


def _curve(
    segments: Segments, rates: list[CellMetric], *, roc: bool, max_points: int | None
) -> pl.LazyFrame:
    if max_points is not None:
        require_whole("max_points", max_points, 3 if roc else 2, MAX_POINTS)
    counts, scores = segments.count({"all_points"}), segments.rows.class_scores
    columns: dict[str, pl.Expr] = {}
    if scores is None:
        points = _points(counts, roc=roc, max_points=max_points)
        frame = segments.frame().select(*segments.keys, **points)
    else:
        frame = each_class(
            segments, counts, lambda one: _points(one, roc=roc, max_points=max_points)
        )
        columns["label"] = pl.col("label")
    frame = frame.filter(pl.col("positives").is_not_null())
    frame = frame.explode("threshold", "tp", "fp", empty_as_null=False)

    tp, fp = pl.col("tp"), pl.col("fp")
    cells = Cells(
        {
            "tp": tp,
            "fp": fp,
            "fn": pl.col("positives") - tp,
            "tn": pl.col("negatives") - fp,
        }.__getitem__
    )
    stages = Stages("_value")
    columns["threshold"] = pl.col("threshold")
    columns |= {rate.name: rate.finish(stages.bind(rate.of_cells(cells))) for rate in rates}
    return segments.result(stages.apply(frame), columns)


def each_class(
    segments: Segments, counts: Counts, values: Callable[[Counts], dict[str, pl.Expr]]
) -> pl.LazyFrame:
    """A row per segment and class score: `label`, and the values of that class against the rest."""
    labels = segments.rows.labels.series(segments.rows.require_class_scores().labels)
    classes = pl.list(
        struct_of({"label": pl.lit(label, labels.dtype), **values(counts.against_rest(index))})
        for index, label in enumerate(labels)
    )
    frame = segments.frame().select(*segments.keys, one=classes)
    return frame.explode("one", empty_as_null=False).unnest("one")


def roc_curve(segments: Segments, max_points: int | None) -> pl.LazyFrame:
    return _curve(segments, [fpr, tpr], roc=True, max_points=max_points)


def pr_curve(segments: Segments, max_points: int | None) -> pl.LazyFrame:
    return _curve(segments, [recall, precision], roc=False, max_points=max_points)
