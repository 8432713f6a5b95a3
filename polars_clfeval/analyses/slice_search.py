"""Tests every slice of every segment, and keeps the list within its false discovery rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from polars_clfeval.analyses.slice_levels import FEW_VALUES
from polars_clfeval.analyses.slice_losses import Losses
from polars_clfeval.analyses.slice_selection import Finding, Selection
from polars_clfeval.counts.slice_sums import Lattice
from polars_clfeval.errors import require_number, require_whole
from polars_clfeval.inference.slice_tests import false_discovery_rates


@dataclass(frozen=True)
class Search:
    depth: int
    min_size: int
    alpha: float
    bins: int
    limit: int

    def __post_init__(self) -> None:
        require_whole("min_size", self.min_size, 0)
        require_number("alpha", self.alpha, 0, 1, strict=True)
        require_whole("bins", self.bins, 2, FEW_VALUES)
        require_whole("limit", self.limit, 1, 200)


def find_weak(
    frame: pl.DataFrame, by: Sequence[pl.Expr], losses: Losses, lattice: Lattice, search: Search
) -> list[tuple[int, Finding]]:
    """Each weak slice with its adjusted p-value, after the row at which its segment starts."""
    columns = [frame[f"code{i}"].to_numpy() for i in range(len(lattice.sizes))]
    segment, bounds = np.zeros(frame.height, np.int8), np.array([0, frame.height])
    if by:
        segment = frame.select(pl.struct(by).rle_id().cast(pl.Int32)).to_series().to_numpy()
        bounds = np.searchsorted(segment, np.arange(segment[-1] + 2))
    terms, test = losses.terms(), losses.test
    sums = lattice.sums(terms, columns, segment, len(bounds) - 1, np.arange(lattice.starts[-1]))

    large = sums[0] >= search.min_size
    owners, numbers = np.nonzero(large & test.testable(sums[:, None], sums[:, None, :, :1]))
    p = test.against_rest(sums[:, None, owners, numbers], sums[:, None, owners, 0], search.alpha)
    weak = false_discovery_rates(p, len(p)) <= search.alpha
    if not weak.any():
        return []
    # No slice with a larger p-value than this can be reported.
    room = search.limit * len(np.unique(owners[weak]))
    threshold = search.alpha * min(int(weak.sum()), room) / len(p)

    selections = {}
    for owner in np.unique(owners[weak]):
        rows, own = slice(*bounds[owner : owner + 2]), weak & (owners == owner)
        selection = Selection(
            lattice, [c[rows] for c in columns], terms.take(rows), test, threshold
        )
        candidates, compare = np.append(0, numbers[own]), partial(losses.compare, rows)
        selection.choose(
            candidates, sums[:, owner, candidates], np.append(1, p[own]), compare, search.limit
        )
        selections[int(rows.start)] = selection

    def significant(found: list[tuple[int, Finding]]) -> list[tuple[int, Finding]]:
        """Adjusted as a list of its own: dropped slices, true as they are, must not dilute it."""
        rates = false_discovery_rates(np.array([finding.p for _, finding in found]), len(p))
        pairs = zip(found, rates, strict=True)
        return [(start, f._replace(p=rate)) for (start, f), rate in pairs if rate <= search.alpha]

    chosen = significant([(start, f) for start, one in selections.items() for f in one.findings])
    kept = {(start, finding.number) for start, finding in chosen}
    return significant(
        [
            (start, finding)
            for start, one in selections.items()
            for finding in one.unexplained(
                [i for i, f in enumerate(one.findings) if (start, f.number) in kept]
            )
        ]
    )
