"""Of one segment's weak slices, those that the others do not explain."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_clfeval.counts.slice_sums import Codes, Floats, Lattice, Terms
from polars_clfeval.inference.slice_tests import SliceTest

# A slice splits only this many of the strata that it meets, the largest, or they would multiply.
_MAX_SPLITS = 16
# Strata times candidates. Past this the weakest candidates are let go.
_MAX_CELLS = 2_000_000
# A further column must earn this much in squared standard errors, or the simpler slice is chosen.
_COLUMN_COST = 4.0

Compare = Callable[[NDArray[np.bool_]], tuple[float, float, float] | None]


class Finding(NamedTuple):
    number: int
    n: float
    value: float
    rest: float
    p: float


class Selection:
    """Takes the strongest slice, tests the others again with it held fixed, and so on.

    Rows that are in the same chosen slices form a stratum, and a slice is compared only with other
    rows of its strata. So a parent that is weak only through its child drops out, while a child
    that is worse still than its weak parent stays.
    """

    def __init__(
        self,
        lattice: Lattice,
        columns: Sequence[Codes],
        terms: Terms,
        test: SliceTest,
        threshold: float,
    ) -> None:
        self._lattice, self._columns, self._terms = lattice, columns, terms
        self._test, self._threshold = test, threshold
        self._strata = np.zeros(len(columns[0]), np.int16)
        self._members = np.zeros((1, 0), bool)
        self.findings: list[Finding] = []

    def choose(self, numbers: Codes, sums: Floats, p: Floats, compare: Compare, limit: int) -> None:
        """Takes candidates in ascending order, after the whole, with their sums and p-values."""
        self._numbers, self._sums = numbers, sums[:, None, :].copy()
        chosen = np.zeros(len(numbers), bool)
        open_ = numbers > 0
        while open_.any() and len(self.findings) < limit:
            strength, given = self._test.run(self._sums, self._sums[..., :1])
            now = np.maximum(p, given) if self.findings else p
            merit = strength**2 - _COLUMN_COST * self._lattice.depths(self._numbers)
            # Rounding lets the order of `over`, not noise, pick among slices of the same rows.
            order = np.argsort(-merit.astype(np.float32), kind="stable")
            order = order[(open_ & (now <= self._threshold))[order]]
            for place, best in enumerate(order):
                inside = self._lattice.holds(self._numbers[best], self._columns)
                compared = compare(inside)
                if compared is not None and compared[2] <= self._threshold:
                    value, rest, confirmed = compared
                    order = order[place + 1 :]
                    break
            else:
                return
            n = self._sums[0, :, best].sum()
            self.findings.append(
                Finding(self._numbers[best], n, value, rest, max(now[best], confirmed))
            )
            chosen[best] = True
            open_[:] = False
            open_[order[: _MAX_CELLS // (len(self._members) + _MAX_SPLITS)]] = True
            kept = open_ | chosen | (self._numbers == 0)
            self._numbers, self._sums = self._numbers[kept], self._sums[..., kept]
            p, chosen, open_ = p[kept], chosen[kept], open_[kept]
            self._split(np.flatnonzero(inside))

    def _split(self, rows: Codes) -> None:
        """Move a new slice's rows to strata of their own."""
        n_strata = len(self._members)
        sizes = np.bincount(self._strata[rows], self._terms.take(rows).line(0), n_strata)
        met = np.flatnonzero(np.bincount(self._strata[rows]))
        sources = met[np.argsort(-sizes[met], kind="stable")[:_MAX_SPLITS]]
        piece_of = np.full(n_strata, -1, np.int16)
        piece_of[sources] = np.arange(len(sources))
        pieces = piece_of[self._strata[rows]]
        rows, pieces = rows[pieces >= 0], pieces[pieces >= 0]
        columns = [codes[rows] for codes in self._columns]
        moved = self._lattice.sums(
            self._terms.take(rows), columns, pieces, len(sources), self._numbers
        )
        left = self._sums[:, sources] - moved
        # Subtraction leaves rounding where a stratum gave up all its rows.
        self._sums[:, sources] = left * (np.abs(left) > 1e-12 * np.abs(moved))
        self._sums = np.concatenate([self._sums, moved], axis=1)
        self._strata[rows] = n_strata + pieces
        members = np.vstack([self._members, self._members[sources]])
        self._members = np.column_stack([members, np.arange(len(members)) >= n_strata])

    def unexplained(self, kept: Sequence[int]) -> list[Finding]:
        """These findings, less any that later ones turned out to explain."""
        kept = list(kept)
        while len(kept) > 1:
            p = [self._given(one, [other for other in kept if other != one]) for one in kept]
            if max(p) <= self._threshold:
                break
            del kept[int(np.argmax(p))]
        return [self.findings[one] for one in kept]

    def _given(self, one: int, others: list[int]) -> float:
        """A finding's p-value in the strata that the others make."""
        merged = np.unique(self._members[:, others], axis=0, return_inverse=True)[1].ravel()
        places = np.searchsorted(self._numbers, [0, self.findings[one].number])
        sums = (merged == np.arange(merged.max() + 1)[:, None]) @ self._sums[..., places]
        return float(self._test.run(sums[..., 1:], sums[..., :1])[1][0])
