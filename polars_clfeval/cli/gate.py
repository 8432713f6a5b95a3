"""`--require`: conditions that every row of a result must meet."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from polars_clfeval.catalog.lookup import find_metric
from polars_clfeval.catalog.metric import AVERAGES
from polars_clfeval.cli import sql
from polars_clfeval.cli.write.table import cells
from polars_clfeval.counts.cells import CELLS
from polars_clfeval.errors import ClfError, listing, suggestion
from polars_clfeval.inputs.columns import column

_SHOWN_SEGMENTS = 20
_BOUND = r"_(?:low|high)$"


def is_metric(name: str) -> bool:
    try:
        find_metric(name)
    except ClfError:
        return False
    return True


@dataclass(frozen=True)
class Condition:
    text: str
    query: str
    names: Sequence[str]

    @classmethod
    def parse(cls, text: str) -> Condition:
        query = sql.quote_metrics(text)
        names = sql.parse(query, "--require", "'recall >= 0.8'").meta.root_names()
        if not names:
            raise ClfError(f"--require names no column in {text!r}. Write it as 'recall >= 0.8'.")
        return cls(text, query, list(dict.fromkeys(names)))

    @property
    def needs_intervals(self) -> bool:
        return any(re.search(_BOUND, name) for name in self.names)

    def metrics(self, columns: Collection[str]) -> Iterator[str]:
        """The metrics that it names, other than by the columns that a result already has."""
        for name in self.names:
            if name not in columns and is_metric(metric := _split(name, columns)[0]):
                yield metric
        if "metric" in self.names:
            yield from filter(is_metric, re.findall(r"'([^']*)'", self.text))

    def check(self, columns: Collection[str], metrics: Collection[str]) -> None:
        """`metrics` are those that have rows, where a result has a row per metric."""
        for name in self.names:
            if name not in columns and _split(name, columns)[0] not in metrics:
                known = [*columns, *metrics]
                hint = suggestion(name, known, f"It has {listing(known, 30)}.")
                raise ClfError(f"--require: the result has no {name!r}. {hint}")
        for name in self.metrics(columns) if metrics else ():
            if name not in metrics:
                raise ClfError(f"--require: the result has no {name!r}, but {listing(metrics)}.")

    def failures(self, result: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
        """The keys, and the values that it names, of the rows where it is false or null."""
        spread = {n: _split(n, result.columns) for n in self.names if n not in result.columns}
        others = [key for key in keys if key != "metric"]
        for name, (metric, part) in spread.items():
            value = pl.col(part).filter(pl.col("metric") == metric).first()
            value = value.over([column(key) for key in others]) if others else value
            result = result.with_columns(value.alias(name))
        if spread and "metric" not in self.names:
            first = next(iter(spread.values()))[0]
            result, keys = result.filter(pl.col("metric") == first), others
        holds = sql.evaluate(result.lazy(), "SELECT {} FROM self", self.query, "--require")
        fails = ~holds.collect().to_series().cast(pl.Boolean).fill_null(False)
        return result.filter(fails)[list(dict.fromkeys([*keys, *self.names]))]


def _split(name: str, columns: Collection[str]) -> tuple[str, str]:
    """A name such as `recall_low` or `recall_ratio`, as a metric and the column with its value."""
    if "metric" in columns:
        for part in sorted(columns, key=len, reverse=True):
            if name.endswith(f"_{part}") and part.startswith(
                ("difference", "ratio", "p_", "value")
            ):
                return name.removesuffix(f"_{part}"), part
    metric = re.sub(_BOUND, "", name)
    return metric, "value" + name.removeprefix(metric)


def lacking(
    conditions: Sequence[Condition], columns: Collection[str], have: Sequence[str]
) -> list[str]:
    """The metrics to compute besides those that a result would `have`."""
    named = dict.fromkeys(name for c in conditions for name in c.metrics(columns))
    # With many classes `recall` is `recall_macro`, and a condition must call it that.
    return [n for n in named if n not in have and not any(f"{n}_{a}" in have for a in AVERAGES)]


def _evaluated_nothing(result: pl.DataFrame, keys: Sequence[str]) -> bool:
    values = result[[name for name in result.columns if name not in keys]]
    sizes = next((c for c in (["n"], [*CELLS], ["count"]) if set(c) <= set(values.columns)), [])
    return result.is_empty() or bool(sizes and not any(values[name].sum() for name in sizes))


def judge(conditions: Sequence[Condition], result: pl.DataFrame, keys: Sequence[str]) -> list[str]:
    """The lines that say how the gate failed; none if it passed."""
    lines = []
    metrics = result["metric"].unique(maintain_order=True).to_list() if "metric" in keys else []
    for condition in conditions:
        if result.height:
            condition.check(result.columns, metrics)
        if _evaluated_nothing(result, keys):
            lines.append(f"Failed: {condition.text}: there are no rows to evaluate.")
        elif (failed := condition.failures(result, keys)).height:
            where = f" in {failed.height:,} segment(s)" if keys else ""
            lines += [f"Failed{where}: {condition.text}", *describe(failed)]
    return lines


def describe(rows: pl.DataFrame) -> list[str]:
    shown = [
        [f"{values.name}={text}" for text in cells(values, exact=True)]
        for values in rows.head(_SHOWN_SEGMENTS)
    ]
    more = rows.height - _SHOWN_SEGMENTS
    lines = ["  " + ", ".join(row) for row in zip(*shown, strict=True)]
    return [*lines, f"  and {more:,} more"] if more > 0 else lines
