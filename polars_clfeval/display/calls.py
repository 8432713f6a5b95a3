"""The only way from a chart or the report to the data: calls of the verbs."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import MAXYEAR, MINYEAR
from typing import Any

import polars as pl
import polars.selectors as cs

from polars_clfeval.counts.engines import EngineSource
from polars_clfeval.display.periods import period_start
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.interval import Interval, as_interval
from polars_clfeval.inputs.models import name_models
from polars_clfeval.inputs.sources import Source

KEYS = cs.starts_with("_key")


@dataclass(frozen=True, eq=False)
class Result:
    """A verb's result. Its key columns are renamed to match `KEYS`, and `names` has their own.

    A constant key comes first, so that results join alike with and without `by`.
    """

    table: pl.DataFrame
    names: Sequence[str]

    @property
    def keys(self) -> list[str]:
        return self.table.select(KEYS).columns


@dataclass(frozen=True, eq=False)
class Call:
    """A namespace, and the user's arguments. Each verb gets those that it takes."""

    verbs: Any
    source: Source
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def given(self, arguments: Mapping[str, Any]) -> Call:
        """The call that a method's `locals()` describe."""
        # Several verbs read each argument, which an iterator would not survive.
        found: dict[str, Any] = {
            k: list(v) if isinstance(v, Iterator) else v for k, v in arguments.items()
        }
        del found["self"]
        for role in found.keys() & {"by", "sensitive", "over"}:
            if isinstance(found[role], list | tuple) and not found[role]:
                found[role] = None
        if found.get("threshold") is not None and found["y_score"] is None:
            found |= {"y_pred": None, "y_score": found["y_pred"]}
        if "ci" in found:
            as_interval(found["ci"])
        if found.get("time") is not None:
            found["period"] = period_start(self.source, found["time"], found["every"])
        return replace(self, arguments=found)

    def __getitem__(self, name: str) -> Any:
        return self.arguments.get(name)

    def but(self, **arguments: Any) -> Call:
        return replace(self, arguments={**self.arguments, **arguments})

    def on(self, table: pl.DataFrame | pl.LazyFrame) -> Any:
        """The verbs of another table."""
        return type(self.verbs)(table)

    def run(self, verb: str, first: str, among: pl.DataFrame | None = None, **more: Any) -> Result:
        """Call a verb, whose own columns start with `first`.

        `among` has the keys of the segments to keep. A lazy plan then skips the others' work.
        """
        wanted = pl.DataFrame() if among is None else among.select(KEYS).drop("_key")
        lazily = wanted.width and not isinstance(self.source, EngineSource)
        method = getattr(self.on(self.source.frame) if lazily else self.verbs, verb)
        takes = inspect.signature(method).parameters
        plan = method(**{k: v for k, v in self.arguments.items() if k in takes} | more).lazy()
        columns = plan.collect_schema().names()
        names, own = columns[: columns.index(first)], range(columns.index(first), len(columns))
        keys = (pl.nth(i).alias(f"_key{i}") for i in range(len(names)))
        plan = plan.select(*keys, *map(pl.nth, own)).select(pl.lit(True).alias("_key"), pl.all())
        for key in wanted:
            plan = plan.filter(pl.col(key.name).is_in(key.unique().implode(), nulls_equal=True))
        table = self.source.collect(plan)
        for name, key in zip(names, table.select(KEYS).drop("_key"), strict=True):
            _require_calendar_years(name, key)
        return Result(table, names)

    def sizes(self) -> Result:
        """Each segment's `n`: a quick count, so that only those shown need be measured."""
        if self["by"] is None:
            return Result(pl.DataFrame({"_key": [True], "n": [1]}), [])
        model = next(iter(self.models().values()))
        return model.run("metrics", "n", metrics=["n_missing_pred"], average=None, ci=None)

    def models(self) -> dict[str, Call]:
        """A call per model where `y_pred` or `y_score` is a list; else this one, unnamed."""
        given = [self["y_pred"], self["y_score"]]
        if not any(isinstance(one, list | tuple) for one in given):
            return {"": self}
        if all(one is None or (isinstance(one, list | tuple) and len(one) == 1) for one in given):
            y_pred, y_score = (one and one[0] for one in given)
            return {"": self.but(y_pred=y_pred, y_score=y_score)}
        models = name_models(*given).items()
        return {name: self.but(y_pred=pred, y_score=score) for name, (pred, score) in models}

    @property
    def has_class_scores(self) -> bool:
        declared = self["labels"] is not None and self["pos_label"] is None
        return isinstance(self["y_score"], Mapping) or (self["y_score"] is not None and declared)

    @property
    def n_class_scores(self) -> int:
        classes = self["y_score"] if self["labels"] is None else self["labels"]
        return len(classes) if self.has_class_scores else 0

    @property
    def has_predictions(self) -> bool:
        return self["y_pred"] is not None or self["threshold"] is not None or self.has_class_scores

    @property
    def level(self) -> float | None:
        interval = as_interval(self["ci"])
        return None if interval is None else interval.level

    @property
    def min_size(self) -> int:
        """Segments of fewer rows are neither shown nor named."""
        return self["min_size"] or 0

    def with_intervals(self) -> Call:
        """For an audit, whose tests need them."""
        return self.but(ci=self["ci"] or Interval())

    def in_periods(self) -> Call:
        """The same call, with the start of each row's period first in `by`."""
        by = self["by"]
        several = isinstance(by, Iterable) and not isinstance(by, str)
        others = [] if by is None else by if several else [by]
        return self.but(by=[self["period"], *others])


def _require_calendar_years(name: str, key: pl.Series) -> None:
    """Python, which spells the keys, has no later year than 9999."""
    if isinstance(key.dtype, pl.Date | pl.Datetime):
        years = key.dt.year()
        if len(odd := years.filter(~years.is_between(MINYEAR, MAXYEAR))):
            raise ClfError(
                f"{name!r} has a time in the year {odd[0]}. If the times were numbers, convert them"
                " with the right unit."
            )


def matching(left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
    """Join on the columns that both have. Null is a key like any other, and the order stays."""
    on = [name for name in right.collect_schema() if name in left.collect_schema()]
    return left.join(right, on=on, nulls_equal=True, maintain_order="left")
