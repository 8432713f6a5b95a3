"""Finds metrics by name, and lists them."""

import ast
import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import polars as pl

from polars_clfeval.catalog import (
    agreement,
    class_scores,
    combined,
    counts,
    multilabel,
    probability,
    ranking,
    rates,
)
from polars_clfeval.catalog.custom import custom_metric
from polars_clfeval.catalog.kinds import CountMetric
from polars_clfeval.catalog.metric import AVERAGES, Metric
from polars_clfeval.errors import ClfError, suggestion

type IntoMetric = str | Metric | pl.Expr
type IntoMetrics = IntoMetric | Iterable[IntoMetric]

_FAMILIES = (counts, rates, combined, agreement, ranking, probability, class_scores, multilabel)


@cache
def definitions() -> dict[str, tuple[str, Metric | Callable[..., Metric]]]:
    """Each name's family, and its metric or the function that makes it."""
    found: dict[str, tuple[str, Any]] = {}
    for module in _FAMILIES:
        family = module.__name__.rpartition(".")[2].replace("_", " ")
        for name, value in vars(module).items():
            if isinstance(value, Metric) or hasattr(value, "example"):
                found.setdefault(name, (family, value))
    return found


def example_of(name: str) -> Metric:
    """The metric of this name, with example parameters if it takes any."""
    definition: Any = definitions()[name][1]
    return definition if isinstance(definition, Metric) else definition(**definition.example)


def _called(make: Callable[..., Metric], text: str) -> Metric:
    """The metric that text such as `fbeta(2)` asks for."""
    try:
        call: Any = ast.parse(text if "(" in text else f"{text}()", mode="eval").body
        args = [ast.literal_eval(arg) for arg in call.args]
        kwargs = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except SyntaxError, ValueError, TypeError, AttributeError:
        raise ClfError(f"Cannot read the metric {text!r}. Write it as in 'fbeta(2)'.") from None
    return make(*args, **kwargs).alias(text)


def _by_name(text: str) -> Metric:
    stem, _, suffix = text.rpartition("_")
    for average in AVERAGES if text not in definitions() else ():
        if suffix == average and stem.partition("(")[0] in definitions():
            return _by_name(stem).averaged(average)
    name = text.partition("(")[0]
    if name not in definitions() or (name != text and isinstance(definitions()[name][1], Metric)):
        averaged = [f"{known}_{suffix}" for known in definitions() if suffix in AVERAGES]
        hint = suggestion(
            name.removesuffix("_score"), averaged or definitions(), "See ce.list_metrics()."
        )
        raise ClfError(f"There is no metric {text!r}. {hint}")
    definition = definitions()[name][1]
    return definition if isinstance(definition, Metric) else _called(definition, text)


def find_metric(wanted: IntoMetric) -> Metric:
    if isinstance(wanted, Metric):
        return wanted
    if isinstance(wanted, str):
        return _by_name(wanted)
    if isinstance(wanted, pl.Expr):
        known = {
            n: m for n, (_, m) in definitions().items() if isinstance(m, CountMetric) and m.numeric
        }
        return custom_metric(wanted, known)
    if hasattr(wanted, "example"):
        return _by_name(wanted.__name__)
    raise ClfError(f"A metric is a name, one of ce's metrics or an expression, not {wanted!r}.")


def find_metrics(wanted: IntoMetrics) -> list[Metric]:
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str | pl.Expr)
    return [find_metric(one) for one in (wanted if several else [wanted])]  # type: ignore[arg-type, union-attr]


def require_distinct(metrics: Sequence[Metric], reserved: Iterable[str] = ()) -> None:
    taken = set(reserved)
    for metric in metrics:
        if metric.name in taken:
            raise ClfError(
                f"Two columns would be named {metric.name!r}. Drop one, or rename it with .alias."
            )
        taken.add(metric.name)


def list_metrics() -> pl.DataFrame:
    """The catalog: a row per metric.

    `better` says whether higher or lower values are, and is null where neither is. `low` and
    `high` bound the metric, and `undefined` says when it is null.

    Examples
    --------
    >>> ce.list_metrics().filter(name="recall").select("family", "better", "aliases").row(0)
    ('rates', 'higher', ['sensitivity', 'tpr'])
    """
    metrics = {name: example_of(name) for name in definitions()}
    rows = []
    for name, (family, definition) in definitions().items():
        metric = metrics[name]
        if metric.key == name:
            text, _, undefined = (" ".join(p.split()) for p in metric.doc.partition("\n\n"))
            takes = [] if definition is metric else list(inspect.signature(definition).parameters)
            rows.append(
                {
                    "name": name,
                    "family": family,
                    "aliases": [n for n, other in metrics.items() if other.key == name != n],
                    "parameters": takes,
                    "better": metric.better,
                    "low": metric.bounds[0],
                    "high": metric.bounds[1],
                    "definition": text,
                    "undefined": undefined or None,
                }
            )
    return pl.DataFrame(rows)
