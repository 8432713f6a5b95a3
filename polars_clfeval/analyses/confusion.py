"""`confusion` and `confusion_matrix`: how often each true label got each prediction."""

import math
from collections.abc import Sequence
from typing import Literal

import polars as pl

from polars_clfeval.analyses.segments import Segments, free_names
from polars_clfeval.counts.lists import field, merged
from polars_clfeval.errors import ClfError, require_choice
from polars_clfeval.inputs.labels import Labels

type Normalize = Literal["true", "pred", "all"] | None

MAX_MATRIX_LABELS = 1000
MAX_MATRIX_CELLS = 10_000_000


def in_label_order(labels: Labels, label: pl.Expr) -> pl.Expr:
    """What to sort labels by."""
    return label if labels.declared is None else labels.position(label)


def _pairs(segments: Segments, normalize: Normalize) -> pl.LazyFrame:
    require_choice("normalize", normalize, (None, "true", "pred", "all"))
    if segments.rows.multilabel:
        raise ClfError("confusion needs one label per row. For lists of labels use per_class.")
    labels = segments.rows.as_labels().labels
    pairs = segments.count().pairs.list.eval(pl.struct(*map(field, ("true", "pred", "mass"))))
    pairs = segments.summary.derive(pairs)
    if labels.complete is None:
        pairs = merged(pairs, ["true", "pred"], ["mass"])
    else:
        every = labels.complete.to_frame("true").join(labels.complete.to_frame("pred"), how="cross")
        pairs = segments.summary.padded(pairs, every, ["mass"])
    order = [in_label_order(labels, field(side)) for side in ("true", "pred")]
    pairs = pairs.list.eval(pl.element().sort_by(order))
    frame = segments.frame().select(*segments.keys, pair=pairs).explode("pair", empty_as_null=False)
    pair = pl.col("pair").struct
    return frame.select(
        *segments.keys, y_true=pair["true"], y_pred=pair["pred"], count=pair["mass"]
    )


def _share(count: pl.Expr, normalize: Normalize, keys: Sequence[str | pl.Expr]) -> pl.Expr:
    side = count.is_null() if normalize == "all" else pl.col(f"y_{normalize}")
    return (count / count.sum().over(*keys, side)).fill_nan(None)


def confusion(segments: Segments, normalize: Normalize) -> pl.LazyFrame:
    columns = {name: pl.col(name) for name in ("y_true", "y_pred", "count")}
    frame = _pairs(segments, normalize)
    if normalize is not None:
        columns["share"] = _share(pl.col("count"), normalize, segments.keys)
    return segments.result(frame, columns)


def confusion_matrix(segments: Segments, normalize: Normalize) -> pl.DataFrame:
    segments.summary.room, segments.summary.most_segments = MAX_MATRIX_CELLS, math.inf
    pairs = segments.source.collect(_pairs(segments, normalize))
    found = pl.concat([pairs["y_true"], pairs["y_pred"]]).unique().to_frame("y_true")
    found = found.sort(in_label_order(segments.rows.as_labels().labels, pl.col("y_true")))
    keys = [key.meta.output_name() for key in segments.keys]
    size = found.height
    if size > MAX_MATRIX_LABELS or (keys and pairs.n_unique(keys) * size**2 > MAX_MATRIX_CELLS):
        raise ClfError(
            f"confusion_matrix shows at most {MAX_MATRIX_LABELS:,} labels and {MAX_MATRIX_CELLS:,}"
            f" cells, and there are {size:,} labels. Use confusion, which lists only the pairs"
            " that occur."
        )

    def cross(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
        return left.join(right, how="cross", maintain_order="left_right")

    index = cross(pairs.select(keys).unique(maintain_order=True), found) if keys else found
    cells = cross(index, found.rename({"y_true": "y_pred"})).join(
        pairs, on=[*keys, "y_true", "y_pred"], how="left", nulls_equal=True, maintain_order="left"
    )
    count = pl.col("count").fill_null(0)
    values = cells.select(
        count if normalize is None else _share(count, normalize, keys)
    ).to_series()
    titles = free_names([str(label) for label in found["y_true"]], ["y_true"])
    shown = {title: pl.lit(values.gather_every(size, i)) for i, title in enumerate(titles)}
    return segments.result(index.lazy(), {"y_true": pl.col("y_true"), **shown}).collect()
