"""Values, numbers and metric names as a reader should see them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, time
from typing import Any

# Control characters, those that reorder or break the line around them, and those that XML forbids.
UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufffe\uffff]"
# Only Python's text can hold half a surrogate pair.
_UNPRINTABLE = re.compile(rf"{UNPRINTABLE}|[\ud800-\udfff]")
# Altair pastes a chart into a script element unescaped, and Vega fails to draw a title that is
# the name of a property of every JavaScript object.
_ACTIVE = re.compile(
    r"<(?=[/!])|^(__\w+__|constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable"
    r"|to(Locale)?String|valueOf)$"
)
_METRIC_TITLES = {
    "f1": "F1",
    "fnr": "False negative rate",
    "fpr": "False positive rate",
    "kappa": "Cohen's kappa",
    "mcc": "Matthews correlation",
    "npv": "Negative predictive value",
    "roc_auc": "ROC AUC",
    "brier": "Brier score",
    "ece": "Expected calibration error",
    "tpr": "True positive rate",
}
UNDEFINED = "undefined"


def inert(text: str) -> str:
    """The text on one line, with what a terminal or a page would act on spelled as in Python."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable(text: str, limit: int = 200) -> str:
    """One line of at most `limit` characters. Long names often differ at the end, which stays."""
    text, tail = inert(text), limit // 3
    return text if len(text) <= limit else f"{text[: limit - tail - 1]}…{text[-tail:]}"


def chart_text(text: str, limit: int = 200) -> str:
    """Text for a chart, with an invisible word joiner wherever it could act as code."""
    return _ACTIVE.sub("\\g<0>\u2060", printable(text, limit))


def value_text(value: object) -> str:
    if value is None:
        return "(missing)"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value) if str(value).strip() else "(blank)"


def distinct(names: Iterable[str]) -> list[str]:
    """The names, numbered where they would read alike: a chart merges what has one name."""
    found: dict[str, None] = {}
    times: Counter[str] = Counter()
    for name in names:
        unique = name
        while unique in found:
            times[name] += 1
            unique = f"{name} ({times[name] + 1})"
        found[unique] = None
    return list(found)


def metric_title(name: str) -> str:
    for average in ("macro", "micro", "weighted", "samples"):
        if name.endswith(f"_{average}"):
            return f"{metric_title(name.removesuffix(f'_{average}'))}, {average} average"
    return _METRIC_TITLES.get(name, name[:1].upper() + name[1:].replace("_", " "))


def in_sentence(title: str) -> str:
    proper = title.startswith(("F1", "ROC", "Cohen", "Matthews", "Brier"))
    return title if proper else title[:1].lower() + title[1:]


def number(value: float | None) -> str:
    """Three decimals. What is not quite 0 or 1 never reads as if it were."""
    if value is None:
        return UNDEFINED
    if not math.isfinite(value):
        return "∞" if value > 0 else "-∞"
    if 0 < abs(value) < 0.0005:
        return f"{value:.1g}"
    if 0.9995 <= value < 1:
        return ">0.999"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}"


def percent(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return "<0.1%" if 0 < value < 0.0005 else ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"


def p_value(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def amount(value: float) -> str:
    """A count, or a sum of weights."""
    return f"{value:,.0f}" if value == int(value) or value >= 1000 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def span(row: Mapping[str, Any], name: str) -> str:
    """The interval of a column of a verb's result; nothing where it has none."""
    low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
    return "" if low is None or high is None else f"{number(low)} to {number(high)}"


def estimate(row: Mapping[str, Any], name: str) -> str:
    interval = span(row, name)
    return f"{number(row[name])} ({interval})" if interval else number(row[name])
