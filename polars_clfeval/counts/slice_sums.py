"""Sums over every slice of rows whose columns are small whole numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from polars_clfeval.counts.slice_grouping import Combination

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]

# Tables this small, and runs of rows this short, stay in the processor's cache.
_TABLE_CELLS = 2**17
_RUN_ROWS = 2**18


@dataclass(frozen=True, eq=False)
class Terms:
    """What rows add to sums: a line of `values` per sum, with an entry per row.

    If rows are of a few `kinds`, the entries are per kind, and one count serves every sum.
    """

    values: Floats
    kinds: Codes | None = None

    def take(self, rows: Codes | slice) -> Terms:
        if self.kinds is None:
            return Terms(self.values[:, rows])
        return Terms(self.values, self.kinds[rows])

    def line(self, index: int) -> Floats:
        """What each row adds to one sum."""
        return np.asarray(self.values[index, slice(None) if self.kinds is None else self.kinds])

    @property
    def width(self) -> int:
        """How many numbers a cell needs while rows are counted."""
        return 1 if self.kinds is None else self.values.shape[1]

    def sum_by(self, columns: Sequence[Codes], sizes: Sequence[int]) -> Floats:
        """An array with an axis for the sums, and one per column."""
        cells = math.prod(sizes)
        if self.kinds is not None and cells * self.width > 16 * _TABLE_CELLS:
            return Terms(self.values[:, self.kinds]).sum_by(columns, sizes)
        totals = np.zeros((len(self.values), cells) if self.kinds is None else cells * self.width)
        step = max(_RUN_ROWS, 4 * cells * self.width)
        for start in range(0, len(columns[0]), step):
            run = slice(start, start + step)
            cell = columns[0][run].astype(np.int32)
            for codes, size in zip(columns[1:], sizes[1:], strict=True):
                cell *= size
                cell += codes[run]
            if self.kinds is None:
                places = cell.astype(np.intp)
                totals += [np.bincount(places, line[run], cells) for line in self.values]
            else:
                totals += np.bincount(cell * self.width + self.kinds[run], minlength=totals.size)
        if self.kinds is not None:
            totals = self.values @ totals.reshape(cells, self.width).T
        return totals.reshape(-1, *sizes)


@dataclass(frozen=True, eq=False)
class Lattice:
    """Every possible slice has a number: by combination first, and then by its columns' codes."""

    sizes: Sequence[int]
    combinations: Sequence[Combination]

    def shape(self, combination: Combination) -> list[int]:
        return [self.sizes[position] for position in combination]

    @cached_property
    def starts(self) -> Codes:
        return np.cumsum([0, *(math.prod(self.shape(one)) for one in self.combinations)])

    def combination_of(self, slices: Codes) -> Codes:
        return np.searchsorted(self.starts, slices, "right") - 1

    def depths(self, slices: Codes) -> Codes:
        return np.array([len(one) for one in self.combinations])[self.combination_of(slices)]

    def codes(self, number: int) -> dict[int, int]:
        """A slice's code in each column that it fixes."""
        [index] = self.combination_of(np.array([number]))
        combination = self.combinations[index]
        codes = np.unravel_index(number - self.starts[index], self.shape(combination))
        return dict(zip(combination, map(int, codes), strict=True))

    def holds(self, number: int, columns: Sequence[Codes]) -> NDArray[np.bool_]:
        """Which rows are in a slice."""
        first, *others = (columns[i] == code for i, code in self.codes(number).items())
        for other in others:
            first &= other
        return np.asarray(first)

    def sums(
        self, terms: Terms, columns: Sequence[Codes], groups: Codes, n_groups: int, slices: Codes
    ) -> Floats:
        """The terms' sums by group and slice, for slices given in ascending order."""
        ends = np.searchsorted(slices, self.starts)
        wanted = [i for i in range(len(self.combinations)) if ends[i] < ends[i + 1]]
        result = np.empty((len(terms.values), n_groups, len(slices)))
        room = min(_TABLE_CELLS, len(groups)) // (n_groups * terms.width)
        for block, covered in self._blocks(wanted, room):
            table = terms.sum_by(
                [groups, *(columns[i] for i in block)], [n_groups, *self.shape(block)]
            )
            for index in covered:
                free = (
                    2 + axis for axis, i in enumerate(block) if i not in self.combinations[index]
                )
                flat = table.sum(tuple(free)).reshape(*result.shape[:2], -1)
                span = slice(ends[index], ends[index + 1])
                result[..., span] = flat[..., slices[span] - self.starts[index]]
        return result

    def _blocks(self, wanted: Sequence[int], room: int) -> Iterator[tuple[Combination, list[int]]]:
        """Sets of columns whose table has at most `room` cells, and the combinations in each.

        One pass over the rows fills a table, and each of those combinations is a margin of it.
        """
        left = {index: frozenset(self.combinations[index]) for index in wanted}
        while left:
            block = left[max(left)]
            while True:
                cells = math.prod(self.sizes[i] for i in block)
                gains = dict.fromkeys(frozenset().union(*left.values()) - block, 0)
                for missing in (one - block for one in left.values()):
                    if len(missing) == 1:
                        gains[min(missing)] += 1
                fitting = [i for i in sorted(gains) if cells * self.sizes[i] <= room]
                if not fitting:
                    break
                block |= {max(fitting, key=gains.__getitem__)}
            covered = [index for index, one in left.items() if one <= block]
            yield tuple(sorted(block)), covered
            left = {index: one for index, one in left.items() if not one <= block}
