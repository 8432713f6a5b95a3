"""The summary behind a verb: every request in one `group_by`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_clfeval.counts.lists import Formula, Getter, across, flat, struct_of
from polars_clfeval.counts.summary import (
    Amount,
    Summary,
    name_among,
    reduced,
    sorted_rows,
    sorted_values,
)
from polars_clfeval.errors import message, passes
from polars_clfeval.inputs.columns import Reduction, Stages, Table

MAX_PADDED_ROWS = 50_000_000
# Counting the segments keeps a later filter from reaching the scan, so only wider tables do it.
_WIDE_TABLE = 10_000


@dataclass(frozen=True, eq=False)
class _Request:
    """A result straight from the rows, or in two steps where they are first grouped more finely."""

    direct: pl.Expr | None
    partial: Mapping[str, pl.Expr]
    combine: pl.Expr


class Grouping(Summary):
    """A frame with a row per segment."""

    def __init__(self, table: Table, keys: Sequence[pl.Expr]) -> None:
        super().__init__()
        self._table = table
        self._keys = list(keys)
        self.one_segment = not keys
        self._finer_keys: dict[str, pl.Expr] = {}
        self._requests: dict[str, _Request] = {}
        self._unsorted: list[str] = []
        self._sorted_by: dict[str, tuple[pl.Expr, pl.Expr]] = {}
        self._derived = Stages("_derived")
        self._checked = Stages("_checked")
        self._padding = 0
        self.room = MAX_PADDED_ROWS
        """How many rows the `padded` tables of all segments may have."""
        self.most_segments: float | None = None
        """A bound on their number, where nothing is to be gained from pushdown."""

    def _next_name(self) -> str:
        return f"_sum{len(self._requests)}"

    def _request(
        self, direct: pl.Expr, partial: pl.Expr, combine: Callable[[pl.Expr], pl.Expr]
    ) -> pl.Expr:
        name = self._next_name()
        self._requests[name] = _Request(direct, {name: partial}, combine(pl.col(name)))
        return pl.col(name)

    def aggregate(self, expr: pl.Expr, how: Reduction) -> pl.Expr:
        whole = reduced(expr, how)
        return self._request(whole, whole, lambda part: reduced(part, how))

    def length(self) -> pl.Expr:
        return self._request(pl.len(), pl.len(), lambda part: part.cast(pl.Int64).sum()).cast(
            pl.Int64
        )

    def gather(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        found = values.filter(where).implode()
        return self._request(found, found, lambda part: flat(part).implode())

    def descending(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        if self._keys:
            # Across segments, sorting the gathered lists is the quicker way; for one, it is not.
            self._unsorted.append(self._next_name())
            return self.gather(values, where)
        found = values.filter(where)
        return self._request(
            sorted_values(found), found.implode(), lambda part: sorted_values(flat(part))
        )

    def descending_rows(self, key: pl.Expr, where: pl.Expr, **payload: pl.Expr) -> pl.Expr:
        def combine(part: pl.Expr) -> pl.Expr:
            return flat(part).sort_by(flat(part).struct["key"], descending=True).implode()

        unsorted = struct_of({"key": key, **payload}).filter(where).implode()
        self._sorted_by[self._next_name()] = key, unsorted
        return self._request(sorted_rows(key, where, payload), unsorted, combine)

    def table(self, keys: Mapping[str, pl.Expr], amounts: Mapping[str, Amount]) -> pl.Expr:
        name = self._next_name()
        entry = {key: pl.col(name_among(self._finer_keys, e, "_key")) for key, e in keys.items()}
        partial = {f"{name}_{part}": amount.per_row().sum() for part, amount in amounts.items()}
        sums = {part: amount.widen(pl.col(f"{name}_{part}")) for part, amount in amounts.items()}
        counted = pl.any_horizontal(total != 0 for total in sums.values())
        entries = struct_of(entry | sums).filter(counted).implode()
        self._requests[name] = _Request(None, partial, entries)
        return pl.col(name)

    def derive(self, expr: pl.Expr) -> pl.Expr:
        return self._derived.bind(expr)

    def padded(self, entries: pl.Expr, keys: pl.DataFrame, values: Sequence[str]) -> pl.Expr:
        self._padding = max(self._padding, keys.height)
        return super().padded(entries, keys, values)

    def _within_room(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        each, most = self._padding, self.most_segments
        if not self._keys or not (each > _WIDE_TABLE if most is None else each * most > self.room):
            return frame
        fault = message(
            pl.when(pl.len() > self.room // each).then(pl.len()),
            f" segments of {each:,} rows each are more than the {self.room:,} that a result may"
            " have. Filter the rows first, or use fewer segments, labels, bins or thresholds.",
        )
        return frame.filter(passes([fault]))

    def _reference(self, name: str) -> pl.Expr:
        return pl.col(name)

    def across(self, lists: Getter, formula: Formula, *, scalar: bool = True) -> pl.Expr:
        if self._keys:
            return across(lists, formula, scalar=scalar)
        # The lists of a single segment are plain columns, which saves copying them side by side.
        value = formula(lambda name: flat(lists(name)))
        return value if scalar else value.implode()

    def after_checks(self, expr: pl.Expr) -> pl.Expr:
        return self._checked.bind(expr)

    def frame(self, keep: pl.Expr | None = None) -> pl.LazyFrame:
        """The segments' keys and results, checked; then only those to `keep`."""
        frame = self._within_room(self._reduced())
        if self._unsorted:
            frame = frame.with_columns(pl.col(self._unsorted).list.sort(descending=True))
        if late := self._built_late():
            frame = frame.with_columns(late)
        frame = self._derived.apply(frame)
        if self._faults:
            # A filter, since a column that nothing reads would be pruned along with its check.
            # And just one, since Polars may run a second filter first.
            sound = passes(self._faults)
            frame = frame.filter(sound if keep is None else pl.when(sound).then(keep))
        return self._checked.apply(frame)

    def _reduced(self) -> pl.LazyFrame:
        rows = self._table.rows()
        if self._finer_keys:
            partial = {
                n: e for request in self._requests.values() for n, e in request.partial.items()
            }
            finer = (key.alias(name) for name, key in self._finer_keys.items())
            rows = rows.group_by(*self._keys, *finer).agg(**partial)
            results = {name: request.combine for name, request in self._requests.items()}
        else:
            results = {n: r.direct for n, r in self._requests.items() if r.direct is not None}
            if len(self._sorted_by) == 1 and not self._keys:
                # Sorting a frame is over twice as fast as `sort_by`.
                [(name, (key, unsorted))] = self._sorted_by.items()
                rows, results[name] = rows.sort(key, descending=True), unsorted
        return rows.group_by(self._keys).agg(**results) if self._keys else rows.select(**results)
