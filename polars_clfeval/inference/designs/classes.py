"""Metrics over the cells of many classes, for labels or lists of labels."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from polars_clfeval.catalog.kinds import CellMetric, ClassMetric
from polars_clfeval.counts.matrix import over_classes
from polars_clfeval.counts.segment import Counts
from polars_clfeval.inference.designs.base import LabelDesign, Layout, Sums, places, typical_weights
from polars_clfeval.inference.draws import PRIOR_ROWS, Floats, Integers
from polars_clfeval.inference.formulas import Formulas
from polars_clfeval.inference.samples import reads_selection

# The imagined rows are spread over no more classes than this.
_IMAGINED_CLASSES = 32


def _lists(matrices: Mapping[str, Floats], keys: pl.DataFrame | None) -> pl.Series:
    """A list of structs per replicate, from a matrix per field and the `keys` of its columns."""
    replicates, size = next(iter(matrices.values())).shape
    flat = pl.DataFrame({name: matrix.ravel() for name, matrix in matrices.items()})
    if keys is not None:
        flat = flat.hstack(keys[np.tile(np.arange(size), replicates)])
    return flat.to_struct().reshape((replicates, size)).arr.to_list()


def _members(sample: pl.DataFrame) -> tuple[pl.Series, Integers, Integers]:
    """The classes; and for truth and prediction, each label as `row * len(classes) + class`."""
    labels = pl.concat([sample["true"], sample["pred"]])
    owner = np.arange(len(labels))
    if isinstance(labels.dtype, pl.List):
        owner = owner.repeat(labels.list.len().fill_null(0).to_numpy())
        labels = labels.drop_nulls().explode(empty_as_null=False)
    is_pred, row = np.divmod(owner, sample.height)
    place, used = places(labels), sample["used"].to_numpy()[row]
    # A label that only rows without a truth have is no class.
    occurring, first = np.unique(place[used], return_index=True)
    code = row * len(occurring) + np.searchsorted(occurring, place)
    true, pred = code[(is_pred == 0) & used], code[(is_pred == 1) & np.isin(place, occurring)]
    return labels.gather(np.flatnonzero(used)[first]), true, pred


class ClassDesign(LabelDesign[CellMetric | ClassMetric]):
    def __init__(self, metrics: Sequence[CellMetric | ClassMetric], counts: Counts) -> None:
        super().__init__(metrics, counts)
        self._with_pairs = any(metric.needs & {"order", "squared"} for metric in metrics)
        pairs, classes = pl.col("pairs"), pl.col("classes")
        self._formulas = Formulas(
            over_classes(pairs, classes, self.labels, metric.formula, weighted=True)
            if isinstance(metric, ClassMetric)
            else metric.over(classes)
            for metric in metrics
        )

    def layout(self, sample: pl.DataFrame, random: np.random.Generator) -> Layout | None:
        classes, true, pred = _members(sample)
        if not (size := len(classes)):
            return None
        # A fixed number of imagined rows, however many classes: half right, half off by one class.
        some = np.linspace(0, size, min(size, _IMAGINED_CLASSES), endpoint=False).astype(np.int64)
        imagined_true, imagined_pred = np.tile(some, 2), np.concatenate([some, (some + 1) % size])
        weights = typical_weights(sample, *np.divmod(true, size), size)[imagined_true]
        start = (sample.height + np.arange(len(weights))) * size
        true, pred = np.append(true, start + imagined_true), np.append(pred, start + imagined_pred)
        used = np.append(sample["used"].to_numpy(), np.ones(len(weights), bool))

        hit, counted = np.isin(true, pred), used[pred // size]
        cells = {"tp": true[hit], "fp": pred[counted & ~np.isin(pred, true)], "fn": true[~hit]}
        cells |= {"selected": pred} if reads_selection(self.metrics) else {}
        rows = [code // size for code in cells.values()]
        columns = [code % size + i * size for i, code in enumerate(cells.values())]
        # After the cells come the total of the rows in use, that of the others, and the pairs.
        totals = len(cells) * size
        rows, columns = [*rows, np.arange(len(used))], [*columns, totals + ~used]
        pairs = np.empty(0, np.int64)
        if self._with_pairs:
            pairs, pair = np.unique(true % size * size + pred[counted] % size, return_inverse=True)
            rows, columns = [*rows, np.flatnonzero(used)], [*columns, totals + 2 + pair]

        def evaluate(sums: Sums) -> Floats:
            of_classes: dict[str, Floats] = {}
            of_pairs: dict[str, Floats] = {}
            for power, suffix in [(1, ""), (2, "_squared")][: 1 + self._with_pairs]:
                *parts, in_use, others, of_pairs["mass" + suffix] = np.hsplit(
                    sums(power), [*range(size, totals + 1, size), totals + 1, totals + 2]
                )
                own = dict(zip(cells, parts, strict=True))
                own["tn"] = np.maximum(in_use - own["tp"] - own["fp"] - own["fn"], 0)
                if "selected" in own:
                    own["passed"] = np.maximum(in_use + others - own["selected"], 0)
                of_classes |= {name + suffix: matrix for name, matrix in own.items()}
            if not self._with_pairs:
                return self._formulas(pl.DataFrame({"classes": _lists(of_classes, None)}))
            sides = {"true": classes.gather(pairs // size), "pred": classes.gather(pairs % size)}
            lists = {
                "classes": _lists(of_classes, classes.to_frame("label")),
                "pairs": _lists(of_pairs, pl.DataFrame(sides)),
            }
            return self._formulas(pl.DataFrame(lists))

        return Layout(
            rows=np.concatenate(rows),
            columns=np.concatenate(columns),
            width=totals + 2 + len(pairs),
            prior_rows=np.full(len(weights), PRIOR_ROWS / len(weights)),
            prior_weights=weights,
            evaluate=evaluate,
        )
