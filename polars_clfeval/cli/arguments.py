"""Flags, which are text, become the columns to read and a verb's arguments."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from polars_clfeval.analyses.contrast import HIGHEST
from polars_clfeval.catalog.lookup import IntoMetric, definitions
from polars_clfeval.cli import sql
from polars_clfeval.cli.read.times import parse_times
from polars_clfeval.cli.read.wanted import Role, Use, Wanted
from polars_clfeval.display.periods import require_period
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.interval import Interval
from polars_clfeval.inputs.columns import column, kind_of

# Where flags name one column twice, the first one's use decides how it is read.
_COLUMN_FLAGS: dict[str, tuple[str, Role]] = {
    "y_true": ("--true", "label"),
    "y_pred": ("--pred", "label"),
    "y_score": ("--score", "number"),
    "sample_weight": ("--weight", "number"),
    "count": ("--count", "number"),
    "time": ("--time", "time"),
    "by": ("--by", "cohort"),
    "across": ("--across", "cohort"),
    "sensitive": ("--sensitive", "cohort"),
    "over": ("--over", "slice"),
    "cluster": ("--cluster", "cohort"),
}
_READING = [field.name for field in fields(Wanted) if field.name != "columns"]
_INTERVAL = ("method", "cluster", "replicates", "seed")
_NOT_FOR_VERBS = {
    *_READING,
    *_INTERVAL,
    *("paths", "where", "require", "output", "output_format"),
    *("class_scores", "time", "every", "reference_highest"),
} - {"labels", "pos_label"}
_WHERE_EXAMPLE = "\"country = 'US' AND amount > 10\""


def _listed(value: str | Sequence[str] | None) -> Sequence[str]:
    return [value] if isinstance(value, str) else value or []


def _number(text: str) -> int | float | None:
    for read in (int, float):
        try:
            return read(text)
        except ValueError:
            continue
    return None


def typed_like(text: str, dtype: pl.DataType, flag: str, name: str) -> Any:
    """What text from the command line means beside a column of this type."""
    while isinstance(dtype, pl.List | pl.Array):
        dtype = dtype.inner  # type: ignore[assignment]
    if isinstance(dtype, pl.Date | pl.Datetime):
        times = parse_times(pl.Series([text]), None)
        if zone := getattr(dtype, "time_zone", None):
            times = times.dt.replace_time_zone(zone)
        value = times.cast(dtype).item()
    elif kind_of(dtype) in ("boolean", "integer", "fraction"):
        value = {"true": 1, "false": 0}.get(text.lower(), _number(text))
        value = bool(value) if dtype == pl.Boolean and value in (0, 1) else value
    else:
        value = text
    if value is None:
        raise ClfError(f"{flag} gives {text!r}, but the column {name!r} holds {dtype} values.")
    return value


def _group_value(text: str, dtype: pl.DataType, name: str) -> Any:
    """As in SQL, null is the missing value, and 'null' in quotes is the word."""
    if text == "null":
        return None
    return typed_like("null" if text == "'null'" else text, dtype, "--reference", name)


def metric(text: str, flag: str) -> IntoMetric:
    """A metric's name, or SQL arithmetic on the cells."""
    called = re.fullmatch(r"(\w*)(\([^()]*\)\w*)?", text)
    if called and (not called[2] or called[1] in definitions() or "=" in text):
        return text
    expr = sql.parse(text, flag, "'5*fn + fp AS cost'", named=True)
    return expr.alias(text) if expr.meta.undo_aliases().meta.eq(expr) else expr


@dataclass(frozen=True)
class Flags:
    """`given` holds the flags that the user passed, under the names of the verbs' arguments."""

    given: Mapping[str, Any]

    @classmethod
    def of(cls, parsed: Mapping[str, Any]) -> Flags:
        given = {k: v for k, v in parsed.items() if v is not False and v not in (None, (), [])}
        if "every" in given and "time" not in given:
            raise ClfError("--every needs --time, the column to cut into periods.")
        if "class_scores" in given and "y_score" in given:
            raise ClfError("Pass --score or --class-scores, not both.")
        if "reference" in given and "reference_highest" in given:
            raise ClfError("Pass --reference or --reference-highest, not both.")
        if {"y_pred", "threshold"} <= given.keys():
            raise ClfError("--threshold makes predictions of --score. Pass it without --pred.")
        return cls(given)

    def wanted(self) -> Wanted:
        columns: dict[str, Use] = {}
        for name, use in self._uses():
            columns.setdefault(name, use)
        reading = {name: self.given[name] for name in _READING if name in self.given}
        reading.setdefault("labels", list(self._class_scores()))
        return Wanted(columns=columns, **reading)

    def filtered(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        for text in self.given.get("where", ()):
            frame = sql.evaluate(frame, "SELECT * FROM self WHERE {}", text, "--where")
        return frame

    def has_complete_rows(self, frame: pl.LazyFrame) -> bool:
        """Whether any row has its labels and scores."""
        uses = self.wanted().columns.items()
        needed = [column(name) for name, use in uses if use.role in ("label", "number")]
        return not frame.select(needed).drop_nulls().drop_nans().head(1).collect().is_empty()

    def arguments(self, schema: pl.Schema, *, time_in: str | None = "by") -> dict[str, Any]:
        """The verb's arguments. The periods of --time join the argument named `time_in`."""
        given = self.given
        found = {name: value for name, value in given.items() if name not in _NOT_FOR_VERBS}
        found.setdefault("y_true", None)
        found |= self._labels(schema)
        if "threshold" in given and (number := _number(given["threshold"])) is not None:
            found["threshold"] = number
        if "metrics" in given:
            found["metrics"] = [metric(text, "--metrics") for text in given["metrics"]]
        for name in {"metric", "maximize", "minimize"} & given.keys():
            found[name] = metric(given[name], f"--{name}")
        if "subject_to" in given:
            found["subject_to"] = [
                sql.parse(sql.quote_metrics(text), "--subject-to", "'precision >= 0.9'")
                for text in given["subject_to"]
            ]
        if settings := {name: given[name] for name in _INTERVAL if name in given}:
            found["ci"] = Interval(given.get("ci", Interval.level), **settings)
        if "time" in given:
            found |= self._periods(schema, time_in)
        return found | self._reference(schema, time_in)

    def _uses(self) -> Iterator[tuple[str, Use]]:
        for key, use in _COLUMN_FLAGS.items():
            yield from ((name, Use(*use)) for name in _listed(self.given.get(key)))
            if key == "y_score":
                for name in self._class_scores().values():
                    yield name, Use("--class-scores", "number")
                if _number(self.given.get("threshold", "0")) is None:
                    yield self.given["threshold"], Use("--threshold", "number")
        for text in self.given.get("where", ()):
            for name in sql.parse(text, "--where", _WHERE_EXAMPLE).meta.root_names():
                yield name, Use("--where", "condition")

    def _class_scores(self) -> dict[str, str]:
        pairs = [item.rpartition("=") for item in self.given.get("class_scores", ())]
        columns = {label if equals else name: name for label, equals, name in pairs}
        if len(columns) < len(pairs):
            raise ClfError("--class-scores repeats a label. List each class once.")
        return columns

    def _labels(self, schema: pl.Schema) -> dict[str, Any]:
        given = self.given
        names = [*_listed(given.get("y_true")), *_listed(given.get("y_pred"))]
        name = next((name for name in names if schema[name] != pl.Null), None)

        def label(text: str, flag: str) -> Any:
            if name is None:
                return text if (number := _number(text)) is None else number
            return typed_like(text, schema[name], flag, name)

        found: dict[str, Any] = {
            key: label(given[key], f"--{key.replace('_', '-')}")
            for key in {"pos_label", "favorable"} & given.keys()
        }
        if "labels" in given:
            found["labels"] = [label(text, "--labels") for text in given["labels"]]
        if scores := self._class_scores():
            found["y_score"] = {label(text, "--class-scores"): c for text, c in scores.items()}
        return found

    def _periods(self, schema: pl.Schema, time_in: str | None) -> dict[str, Any]:
        name, every = self.given["time"], self.given.get("every", "1d")
        require_period(every)
        if time_in is None:
            return {"time": name, "every": every}
        periods, listed = column(name).dt.truncate(every), self.given.get(time_in, [])
        placed = listed if name in listed else [*listed, name]
        return {time_in: [periods if other == name else other for other in placed]}

    def _reference(self, schema: pl.Schema, time_in: str | None) -> dict[str, Any]:
        if "reference_highest" in self.given:
            return {"reference": HIGHEST}
        if "reference" not in self.given:
            return {}
        texts = self.given["reference"]
        names = list(self.given.get("sensitive") or self.given.get("across", ()))
        if time_in == "across" and self.given["time"] not in names:
            names.append(self.given["time"])
        if len(names) == 1:
            texts = [",".join(texts)]
        if len(texts) != len(names):
            raise ClfError(f"--reference takes a value for each of {len(names)} group column(s).")
        values = tuple(
            _group_value(text, schema[name], name) for text, name in zip(texts, names, strict=True)
        )
        return {"reference": values[0] if len(values) == 1 and values != (None,) else values}
