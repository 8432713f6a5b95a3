"""How the rows of a sample add up to each kind of count, so that replicates are a matrix product.

A sample is one segment's distinct rows, in a fixed order, with their `mass` and `squared` mass.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from polars_clfeval.catalog.kinds import (
    CellMetric,
    ClassMetric,
    CountMetric,
    LabelSetMetric,
    RankMetric,
)
from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.classes import sample_cells
from polars_clfeval.counts.lists import across
from polars_clfeval.counts.matrix import over_classes
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.counts.segment import Counts, Need
from polars_clfeval.counts.summary import Grouping
from polars_clfeval.inference.cell_bootstrap import evaluate_cells
from polars_clfeval.inference.draws import PRIOR_ROWS, Floats, Integers, incidence
from polars_clfeval.inputs.arguments import read_rows
from polars_clfeval.inputs.columns import Table
from polars_clfeval.inputs.labels import Labels
from polars_clfeval.inputs.rows import Inputs

_BLOCKS = 256
_RECOMBINED_ROWS = 32


@dataclass(frozen=True, eq=False)
class Design:
    """`features` has a row for each row of the sample, then one for each imagined row.

    `evaluate` takes the features' sums of weights and their sums of squared weights, with a row
    per replicate, and gives an array with a row per metric and the replicates along its last axis.
    """

    features: sparse.csr_array
    prior_rows: Floats
    prior_weights: Floats
    """How many rows each imagined row counts for, and the weight of one of them."""
    evaluate: Callable[[Floats, Floats], Floats]
    shared_rows: Integers | None = None
    """Where rows share a row of `features`: which one each has."""


def _indicators(*masks: Any) -> sparse.csr_array:
    return sparse.hstack(
        [sparse.csr_array(np.asarray(m, float).reshape(len(m), -1)) for m in masks], "csr"
    )


def _typical_weights(true: pl.Series, sample: pl.DataFrame, wanted: pl.Series) -> Floats:
    """For each wanted class the typical weight of its rows, or of all rows if it has none."""
    typical = pl.col("squared").sum() / pl.col("mass").sum()
    classes = sample.group_by(true.alias("class")).agg(weight=typical)
    found = wanted.to_frame("class").join(classes, on="class", how="left", maintain_order="left")
    return found["weight"].fill_null(sample.select(typical).item()).to_numpy()


def _lists(**matrices: Floats) -> pl.Series:
    """A list of structs per replicate, from a matrix per field."""
    shape = next(iter(matrices.values())).shape
    flat = pl.DataFrame({name: matrix.ravel() for name, matrix in matrices.items()}).to_struct()
    return flat.reshape(shape).arr.to_list()


def _select(frame: pl.DataFrame, values: Sequence[pl.Expr]) -> Floats:
    named = (value.cast(pl.Float64).alias(str(i)) for i, value in enumerate(values))
    result: Floats = frame.select(named).to_numpy().T
    return result


def cell_design(
    actual: Any, predicted: Any, sample: pl.DataFrame, metrics: Sequence[CountMetric]
) -> Design:
    """`actual` and `predicted` have a row per row and a column per table of cells.

    The sample's `used` says which rows are in the four cells; the rest only have a prediction.
    """
    tables, used = actual.shape[1], sample["used"].to_numpy()[:, None]
    imagined = np.array([[1, 1], [0, 1], [1, 0], [0, 0]], bool)
    actual, predicted, used = (
        np.vstack([seen, np.broadcast_to(prior, (4, seen.shape[1]))])
        for seen, prior in ((actual, imagined[:, :1]), (predicted, imagined[:, 1:]), (used, True))
    )
    masks = {
        "tp": actual & predicted & used,
        "fp": ~actual & predicted & used,
        "fn": actual & ~predicted & used,
        "tn": ~actual & ~predicted & used,
        "selected": predicted,
        "passed": ~predicted,
    }

    def evaluate(mass: Floats, squared: Floats) -> Floats:
        def cell(name: str) -> Floats:
            own, _, is_squared = name.partition("_")
            start = list(masks).index(own) * tables
            return (squared if is_squared else mass)[:, start : start + tables].T

        return evaluate_cells(metrics, cell)

    weights = _typical_weights(pl.Series(actual[:-4, 0]), sample, pl.Series(imagined[:, 0]))
    return Design(_indicators(*masks.values()), np.full(4, PRIOR_ROWS / 4), weights, evaluate)


def table_design(
    sample: pl.DataFrame,
    columns: Sequence[str],
    keys: pl.Series,
    actual: pl.Expr,
    predicted: pl.Expr,
    metrics: Sequence[CountMetric],
) -> Design:
    """Four cells for each key; `actual` and `predicted` are over the `columns` and a `key`."""
    atoms, place = _distinct(sample.select(*columns, "used"))
    pairs = atoms.join(keys.to_frame("key"), how="cross", maintain_order="left_right")
    masks = pairs.select(actual=actual, predicted=predicted).fill_null(False)
    atoms = atoms.with_columns(
        pl.Series(name, np.bincount(place, sample[name].to_numpy())) for name in ("mass", "squared")
    )
    is_actual, is_predicted = (mask.to_numpy().reshape(atoms.height, -1) for mask in masks)
    design = cell_design(is_actual, is_predicted, atoms, metrics)
    imagined = atoms.height + np.arange(len(design.prior_rows))
    return replace(design, shared_rows=np.concatenate([place, imagined]))


def class_design(sample: pl.DataFrame, metrics: Sequence[Metric], labels: Labels) -> Design:
    """For labels, or lists of labels, in `true` and `pred`."""
    pairs = sample.select("true", "pred", "used")
    multilabel = isinstance(pairs["true"].dtype, pl.List)
    seen = pl.concat([pairs.filter("used")[side] for side in ("true", "pred")])
    classes = (seen.explode(empty_as_null=False) if multilabel else seen).unique().sort()
    size = len(classes)
    # A fixed number of imagined rows, however many classes: half right, half off by one class.
    wrong = classes.gather((np.arange(size) + 1) % size)
    prior = pl.DataFrame(
        {"true": pl.concat([classes] * 2), "pred": pl.concat([classes, wrong]), "used": True}
    )
    if multilabel:
        prior = prior.with_columns(pl.concat_list(side) for side in ("true", "pred"))
    pairs = pl.concat([pairs, prior])

    def members(side: str) -> sparse.csr_array:
        entries = pairs.select(side).with_row_index("row")
        entries = entries.explode(side, empty_as_null=False) if multilabel else entries
        found = entries.join(classes.to_frame(side).with_row_index("class"), on=side)
        return incidence(found["row"].to_numpy(), found["class"].to_numpy(), (pairs.height, size))

    used = pairs["used"].to_numpy()[:, None]
    true, selected = members("true").multiply(used), members("pred")
    pred, tp = selected.multiply(used), true.multiply(selected)
    blocks = [tp, pred - tp, true - tp, selected, _indicators(used, used | True)]
    with_pairs = any(m.needs & {"order", "squared"} for m in metrics)
    distinct, cell = (
        _distinct(pairs.select("true", "pred")) if with_pairs else (pairs.head(0), None)
    )
    if cell is not None:
        blocks.append(
            incidence(np.arange(len(cell)), cell, (len(cell), distinct.height)).multiply(used)
        )

    def evaluate(mass: Floats, squared: Floats) -> Floats:
        fields: dict[str, Floats] = {}
        for suffix, sums in {"": mass, "_squared": squared}.items():
            own = dict(
                zip(
                    ("tp", "fp", "fn", "selected"), np.split(sums[:, : 4 * size], 4, 1), strict=True
                )
            )
            own["tn"] = np.maximum(sums[:, [4 * size]] - own["tp"] - own["fp"] - own["fn"], 0)
            own["passed"] = np.maximum(sums[:, [4 * size + 1]] - own["selected"], 0)
            fields |= {
                name + suffix: matrix for name, matrix in own.items() if not suffix or with_pairs
            }
        frame = pl.DataFrame({"classes": _lists(**fields)})
        table = pl.col("classes")
        if with_pairs:
            frame = frame.with_columns(
                pairs=_lists(mass=mass[:, 4 * size + 2 :], mass_squared=squared[:, 4 * size + 2 :])
            )
            frame = frame.select(
                _labelled("classes", classes.to_frame("label"), len(mass), frame),
                _labelled("pairs", distinct, len(mass), frame),
            )

        def value(metric: Metric) -> pl.Expr:
            if isinstance(metric, ClassMetric):
                return over_classes(pl.col("pairs"), table, labels, metric.formula, weighted=True)
            assert isinstance(metric, CellMetric)
            return metric.over(table)

        return _select(frame, [value(metric) for metric in metrics])

    weights = _typical_weights(sample["true"], sample, prior["true"])
    return Design(
        sparse.hstack(blocks, "csr"), np.full(2 * size, PRIOR_ROWS / (2 * size)), weights, evaluate
    )


def label_set_design(
    sample: pl.DataFrame, metrics: Sequence[CellMetric | LabelSetMetric], labels: Labels
) -> Design:
    """For means over rows of a formula on their lists of labels in `true` and `pred`."""
    seen = pl.concat([sample["true"], sample["pred"]]).explode(empty_as_null=False).unique().sort()
    # Imagined rows get one label right, or miss it, or add it.
    one, none = seen.head(1).implode(), seen.head(0).implode()
    prior = pl.DataFrame({"true": pl.concat([one, one, none]), "pred": pl.concat([one, none, one])})
    cells = sample_cells(pl.struct("true", "pred"), pl.lit(len(labels.order or seen)))
    rows = pl.concat([sample.select("true", "pred"), prior])
    values = _select(rows, [metric.formula(cells) for metric in metrics]).T
    fills = [m.fill_in_average if isinstance(m, CellMetric) else None for m in metrics]
    values = np.where(np.isnan(values), np.array(fills, float), values)

    def evaluate(mass: Floats, _: Floats) -> Floats:
        sums, totals = np.split(mass.T, 2)
        return np.divide(sums, totals, out=np.full_like(sums, np.nan), where=totals > 0)

    features = _indicators(np.nan_to_num(values), ~np.isnan(values))
    weights = np.full(3, sample["squared"].to_numpy().sum() / sample["mass"].to_numpy().sum())
    return Design(features, np.array([2, 1, 1]) * PRIOR_ROWS / 8, weights, evaluate)


def _labelled(name: str, keys: pl.DataFrame, replicates: int, frame: pl.DataFrame) -> pl.Series:
    """A column of lists of structs, with the same keys added to each list."""
    flat = frame[name].explode(empty_as_null=False).struct.unnest()
    flat = flat.hstack(keys[np.tile(np.arange(keys.height), replicates)])
    return flat.to_struct(name).reshape((replicates, keys.height)).arr.to_list()


def _distinct(rows: pl.DataFrame) -> tuple[pl.DataFrame, Integers]:
    """The distinct rows in order, and which of them each row is."""
    place = (rows.to_struct().rank("dense") - 1).cast(pl.Int64).to_numpy()
    return rows[np.unique(place, return_index=True)[1]], place


def _blocks(mass: NDArray[Any], most: int) -> Integers:
    """Merges ordered masses into at most this many runs, which are finest at the two ends."""
    if len(mass) <= most:
        return np.arange(len(mass))
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    logit = np.log(np.maximum(middle, 1e-300)) - np.log(np.maximum(1 - middle, 1e-17))
    progress = (middle + (logit - logit[0]) / (logit[-1] - logit[0])) / 2
    return np.unique(np.minimum(progress * most, most - 1).astype(np.int64), return_inverse=True)[1]


def curve_design(sample: pl.DataFrame, metrics: Sequence[RankMetric], *, in_blocks: bool) -> Design:
    """For a Boolean `true` and a `score`. Unless `in_blocks`, near scores are merged here."""
    true, mass = sample["true"].to_numpy(), sample["mass"].to_numpy()
    place = (sample["score"].rank("dense", descending=True) - 1).cast(pl.Int64).to_numpy()
    if not in_blocks:
        # Both classes' tails matter, however rare one class is.
        shares = mass / np.where(true, mass[true].sum(), mass[~true].sum())
        place = _blocks(np.bincount(place, shares), 4 * _BLOCKS)[place]
    # Imagined rows of each class stand above all scores and below them.
    size = int(place.max()) + 5
    place = np.concatenate([place + 2, [0, 1, size - 2, size - 1]])
    imagined = [True, False, True, False]
    column = place + size * ~np.concatenate([true, imagined])

    def evaluate(sums: Floats, squared: Floats) -> Floats:
        built: dict[str, pl.Series] = {}

        def cumulative(name: str) -> pl.Expr:
            cell, _, is_squared = name.partition("_")
            tp, fp = np.split(squared if is_squared else sums, 2, axis=1)
            values = {"tp": tp, "fp": fp}.get(cell)
            values = _rows(sums, squared) if values is None else values
            # The sample itself has no imagined rows, and no curve starts with an empty entry.
            steps = pl.Series(np.cumsum(values, axis=1) + (cell == "fp") * 1e-300)
            built[name] = steps.arr.to_list()
            return pl.col(name)

        def value(metric: RankMetric) -> pl.Expr:
            found = across(cumulative, lambda get: metric.of_curve(Curve(get, False, True)))
            # A replicate that cannot reach a precision finds nothing at it.
            return found.fill_null(0) if metric.key == "recall_at" else found

        values = [value(metric) for metric in metrics]
        return _select(pl.DataFrame(built), values)

    features = incidence(np.arange(len(column)), column, (len(column), 2 * size))
    weights = _typical_weights(sample["true"], sample, pl.Series(imagined))
    # Rows at the very ends pull a curve much harder than rows in a cell pull a rate.
    return Design(features, np.full(4, PRIOR_ROWS / 8), weights, evaluate)


def _rows(mass: Floats, squared: Floats) -> Floats:
    """The number of rows in each entry, taken as its effective number."""
    rows = np.divide(mass * mass, squared, out=np.zeros_like(mass), where=squared > 0)
    summed: Floats = np.add(*np.split(rows, 2, axis=1))
    return summed


def row_design(
    sample: pl.DataFrame,
    metrics: Sequence[Metric],
    labels: Sequence[str | int] | None,
    random: np.random.Generator,
) -> Design:
    """For any metric of scores: the replicates are weighted rows, counted as users' rows are.

    Where the sample is long, one row stands in for its neighbours of the same class and `order`.
    """
    columns = ["true", "score"]
    single = not isinstance(sample["true"].dtype, pl.List)
    atoms, place = _distinct(sample.select(*["true"] * single, "order", *columns[single:]))
    mass = np.bincount(place, sample["mass"].to_numpy())
    if atoms.height > 4 * _BLOCKS:
        starts = np.flatnonzero(atoms["true"].is_first_distinct()) if single else np.array([0])
        most = max(4 * _BLOCKS // len(starts), 8)
        blocks = [_blocks(part, most) for part in np.split(mass, starts[1:])]
        offsets = np.cumsum([0] + [part[-1] + 1 for part in blocks])
        block = np.concatenate(
            [part + offset for part, offset in zip(blocks, offsets, strict=False)]
        )
        _, first, lengths = np.unique(block, return_index=True, return_counts=True)
        atoms, place, mass = atoms[first + lengths // 2], block[place], np.bincount(block, mass)
    # Imagined rows pair the truth of one row with the prediction of another. With class scores
    # nearly all of them are wrong and pull one way, so there they count for less.
    prior_rows = PRIOR_ROWS if labels is None else PRIOR_ROWS / 4
    like = random.integers(0, sample.height, _RECOMBINED_ROWS)
    other = random.integers(0, sample.height, _RECOMBINED_ROWS)
    atoms = pl.concat(
        [atoms.select(columns), sample[other].select(columns).with_columns(sample["true"][like])]
    )
    column = np.concatenate([place, np.arange(atoms.height - _RECOMBINED_ROWS, atoms.height)])
    inputs = Inputs("true", None, "score", labels=labels, sample_weight="weight", count="count")
    needs: set[Need] = {need for metric in metrics for need in metric.needs}

    def evaluate(sums: Floats, squared: Floats) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            weight = np.nan_to_num(squared / sums).ravel()
            count = np.nan_to_num(sums.ravel() / weight)
        rows = atoms.lazy().gather(pl.lit(pl.Series(np.tile(np.arange(atoms.height), len(sums)))))
        replicate = np.repeat(np.arange(len(sums)), atoms.height)
        table = Table(
            rows.with_columns(
                weight=pl.Series(weight), count=pl.Series(count), replicate=pl.Series(replicate)
            )
        )
        key = table.column("replicate", "by").expr
        summary = Grouping(table, [key])
        counts = Counts(read_rows(table, inputs).with_fractional_counts(), summary, needs)
        values = [metric.value(counts) for metric in metrics]
        return _select(summary.frame().sort(key).collect(engine="in-memory"), values)

    features = incidence(np.arange(len(column)), column, (len(column), atoms.height))
    weights = _typical_weights(sample["true"], sample, sample["true"][like])
    return Design(
        features, np.full(_RECOMBINED_ROWS, prior_rows / _RECOMBINED_ROWS), weights, evaluate
    )
