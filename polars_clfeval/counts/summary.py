"""Collects the reductions that formulas ask for, and runs them all in one pass.

Each request returns a reference to its result. `Aggregation` makes the requests one Polars
expression, and `Grouping` makes them one `group_by`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_clfeval.counts.lists import Formula, Getter, across, field, merged, struct_of
from polars_clfeval.errors import passes
from polars_clfeval.inputs.columns import Reduction, Stages, Table, unchanged


@dataclass(frozen=True, eq=False)
class Amount:
    """What rows add to a sum: where `where` holds, `each`, or 1 if that is None."""

    where: pl.Expr
    each: pl.Expr | None = None

    def per_row(self) -> pl.Expr:
        return self.where if self.each is None else pl.when(self.where).then(self.each).otherwise(0)

    def widen(self, total: pl.Expr) -> pl.Expr:
        """Polars sums Booleans as UInt32, whose differences and products wrap."""
        return total.cast(pl.Int64) if self.each is None else total


def _reduce(expr: pl.Expr, how: Reduction) -> pl.Expr:
    return expr if how == "constant" else getattr(expr, how)()


def _flat(lists: pl.Expr) -> pl.Expr:
    return lists.explode(empty_as_null=False)


class Summary(ABC):
    one_segment = False
    """Whether all rows are known to fall in a single segment."""

    def __init__(self) -> None:
        self._faults: list[pl.Expr] = []

    def check(self, faults: Iterable[pl.Expr]) -> None:
        self._faults.extend(faults)

    def total(self, amount: Amount) -> pl.Expr:
        return amount.widen(self.aggregate(amount.per_row(), "sum"))

    @abstractmethod
    def aggregate(self, expr: pl.Expr, how: Reduction) -> pl.Expr:
        """One value per segment."""

    @abstractmethod
    def length(self) -> pl.Expr:
        """The number of rows in the frame's segment."""

    @abstractmethod
    def gather(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        """A list of the values, in no order."""

    @abstractmethod
    def descending(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        """A list of the values, highest first."""

    @abstractmethod
    def descending_rows(self, key: pl.Expr, where: pl.Expr, **payload: pl.Expr) -> pl.Expr:
        """A list of structs of `key` and the payload, highest key first."""

    @abstractmethod
    def table(self, keys: Mapping[str, pl.Expr], amounts: Mapping[str, Amount]) -> pl.Expr:
        """A list of structs: the amounts summed by key, less all-zero ones. A key may repeat."""

    @abstractmethod
    def derive(self, expr: pl.Expr) -> pl.Expr:
        """A value per segment, made from other results."""

    def across(self, lists: Getter, formula: Formula, *, scalar: bool = True) -> pl.Expr:
        """As `lists.across`, for lists that may be as long as the data."""
        return across(lists, formula, scalar=scalar)

    def apart(self) -> "Summary":
        """A summary for one of many parts, such as classes. `rejoin` brings its result back."""
        return self

    def share(self, of_rows: pl.Expr) -> pl.Expr:
        """How a part refers to a value of each row that other parts use too."""
        return of_rows

    def rejoin(self, result: pl.Expr) -> pl.Expr:
        """How the whole refers to the result of this part."""
        return self.derive(result)

    def after_checks(self, expr: pl.Expr) -> pl.Expr:
        """As `derive`, for a step that must never see faulty data, or that uses such a step."""
        return self.derive(expr)


def _descending(values: pl.Expr) -> pl.Expr:
    return values.sort(descending=True).implode()


def _descending_rows(key: pl.Expr, where: pl.Expr, payload: Mapping[str, pl.Expr]) -> pl.Expr:
    entries = struct_of({"key": key, **payload}).filter(where)
    return entries.sort_by(key.filter(where), descending=True).implode()


class _FieldStages(Stages):
    """Stages of the fields of a struct."""

    def reference(self, name: str) -> pl.Expr:
        return field(name)

    def referenced(self, expr: pl.Expr) -> Iterable[str]:
        # `root_names` sees columns but not fields.
        return re.findall(rf"{self.prefix}\d+", str(expr))


class Aggregation(Summary):
    """The summary behind an expression."""

    def __init__(self) -> None:
        super().__init__()
        self._fields: list[pl.Expr] = []
        self._derived = _FieldStages("_derived")
        self._shared: dict[str, pl.Expr] = {}

    def apart(self) -> Summary:
        return _Part(self._shared)

    def _bind(self, expr: pl.Expr) -> pl.Expr:
        name = f"_{len(self._fields)}"
        self._fields.append(expr.alias(name))
        return field(name)

    def aggregate(self, expr: pl.Expr, how: Reduction) -> pl.Expr:
        return self._bind(_reduce(expr, how))

    def length(self) -> pl.Expr:
        return self._bind(pl.len()).cast(pl.Int64)

    def gather(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        return self._bind(values.filter(where).implode())

    def descending(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        return self._bind(_descending(values.filter(where)))

    def descending_rows(self, key: pl.Expr, where: pl.Expr, **payload: pl.Expr) -> pl.Expr:
        return self._bind(_descending_rows(key, where, payload))

    def table(self, keys: Mapping[str, pl.Expr], amounts: Mapping[str, Amount]) -> pl.Expr:
        counted = pl.any_horizontal(amount.where for amount in amounts.values())
        per_row = {name: amount.widen(amount.per_row()) for name, amount in amounts.items()}
        if len(amounts) > 1 or any(amount.each is not None for amount in amounts.values()):
            entries = struct_of({**keys, **per_row}).filter(counted).implode()
            return self._bind(merged(entries, list(keys), amounts))
        # Unlike `value_counts` on the rows, this lets those that are not counted stream past.
        found = struct_of(keys).filter(counted).implode()
        counts = found.list.eval(pl.element().alias("key").value_counts())
        count = field("count").cast(pl.Int64).alias(*amounts)
        entry = pl.struct(*(field("key").struct.field(name) for name in keys), count)
        return self._bind(counts.list.eval(entry))

    def derive(self, expr: pl.Expr) -> pl.Expr:
        return self._derived.bind(expr)

    def evaluate(self, value: pl.Expr, finish: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        """The aggregation that checks the rows and gives `finish(value)`."""
        if self._faults:
            value = pl.when(passes(self._faults)).then(value)
        # A list of one struct names each aggregate once and, unlike `struct.eval`, still streams.
        shared = [struct_of(self._shared).implode().alias("_shared")] if self._shared else []
        bound = pl.list(pl.struct(*self._fields, *shared))
        for stage in self._derived.stages:
            bound = bound.list.eval(pl.element().struct.with_fields(stage))
        return bound.list.eval(value).list.eval(finish(pl.element())).list.first()


class _Part(Aggregation):
    """An aggregation inside another, over a list of the rows' shared values.

    An expression computes anew whatever it repeats, and Polars reads a struct's whole type for each
    use of a field. In one flat aggregation, k classes would take k squared steps for either reason.
    """

    def __init__(self, outer_shared: dict[str, pl.Expr]) -> None:
        super().__init__()
        self._outer_shared = outer_shared

    def share(self, of_rows: pl.Expr) -> pl.Expr:
        return field(_name_among(self._outer_shared, of_rows, "_value"))

    def _bind(self, expr: pl.Expr) -> pl.Expr:
        return super()._bind(field("_shared").list.agg(expr))

    def rejoin(self, result: pl.Expr) -> pl.Expr:
        return self.evaluate(result, unchanged)


def _name_among(known: dict[str, pl.Expr], expr: pl.Expr, prefix: str) -> str:
    """The name of an equal expression, or the new one under which this is added."""
    equal = (name for name, other in known.items() if other.meta.eq(expr))
    name = next(equal, f"{prefix}{len(known)}")
    known[name] = expr
    return name


@dataclass(frozen=True, eq=False)
class _Request:
    """A result straight from the rows, or in two steps where they are first grouped more finely."""

    direct: pl.Expr | None
    partial: Mapping[str, pl.Expr]
    combine: pl.Expr


class Grouping(Summary):
    """The summary behind a verb: a frame with a row per segment."""

    def __init__(self, table: Table, keys: Sequence[pl.Expr]) -> None:
        super().__init__()
        self._table = table
        self._keys = list(keys)
        self.one_segment = not keys
        self._finer_keys: dict[str, pl.Expr] = {}
        self._requests: dict[str, _Request] = {}
        self._sorted_by: dict[str, tuple[pl.Expr, pl.Expr]] = {}
        self._derived = Stages("_derived")
        self._checked = Stages("_checked")

    def _next_name(self) -> str:
        return f"_sum{len(self._requests)}"

    def _request(
        self, direct: pl.Expr, partial: pl.Expr, combine: Callable[[pl.Expr], pl.Expr]
    ) -> pl.Expr:
        name = self._next_name()
        self._requests[name] = _Request(direct, {name: partial}, combine(pl.col(name)))
        return pl.col(name)

    def aggregate(self, expr: pl.Expr, how: Reduction) -> pl.Expr:
        reduced = _reduce(expr, how)
        return self._request(reduced, reduced, lambda part: _reduce(part, how))

    def length(self) -> pl.Expr:
        return self._request(pl.len(), pl.len(), lambda part: part.cast(pl.Int64).sum()).cast(
            pl.Int64
        )

    def gather(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        found = values.filter(where).implode()
        return self._request(found, found, lambda part: _flat(part).implode())

    def descending(self, values: pl.Expr, where: pl.Expr) -> pl.Expr:
        found = values.filter(where)
        # Across segments, sorting the gathered lists is the quicker way; for one, it is not.
        direct = found.implode().list.sort(descending=True) if self._keys else _descending(found)
        return self._request(direct, found.implode(), lambda part: _descending(_flat(part)))

    def descending_rows(self, key: pl.Expr, where: pl.Expr, **payload: pl.Expr) -> pl.Expr:
        def combine(part: pl.Expr) -> pl.Expr:
            return _flat(part).sort_by(_flat(part).struct["key"], descending=True).implode()

        unsorted = struct_of({"key": key, **payload}).filter(where).implode()
        self._sorted_by[self._next_name()] = key, unsorted
        return self._request(_descending_rows(key, where, payload), unsorted, combine)

    def table(self, keys: Mapping[str, pl.Expr], amounts: Mapping[str, Amount]) -> pl.Expr:
        name = self._next_name()
        entry = {key: pl.col(_name_among(self._finer_keys, e, "_key")) for key, e in keys.items()}
        partial = {f"{name}_{part}": amount.per_row().sum() for part, amount in amounts.items()}
        sums = {part: amount.widen(pl.col(f"{name}_{part}")) for part, amount in amounts.items()}
        counted = pl.any_horizontal(total != 0 for total in sums.values())
        entries = struct_of(entry | sums).filter(counted).implode()
        self._requests[name] = _Request(None, partial, entries)
        return pl.col(name)

    def derive(self, expr: pl.Expr) -> pl.Expr:
        return self._derived.bind(expr)

    def across(self, lists: Getter, formula: Formula, *, scalar: bool = True) -> pl.Expr:
        if self._keys:
            return across(lists, formula, scalar=scalar)
        # The lists of a single segment are plain columns, which saves copying them side by side.
        value = formula(lambda name: _flat(lists(name)))
        return value if scalar else value.implode()

    def after_checks(self, expr: pl.Expr) -> pl.Expr:
        return self._checked.bind(expr)

    def frame(self, keep: pl.Expr | None = None) -> pl.LazyFrame:
        """The segments' keys and results, checked; then only those to `keep`."""
        frame = self._derived.apply(self._reduced())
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
