"""Puts the report together, and renders it as one page."""

import base64
import hashlib
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import polars as pl
import vl_convert
from markupsafe import Markup

from polars_clfeval.display import findings, sections, text
from polars_clfeval.display.calls import Call
from polars_clfeval.display.figures import CONFIG, HOVER, headed
from polars_clfeval.display.headline import PROBABILITY, Headline, baseline, binary_supports
from polars_clfeval.display.report import Report
from polars_clfeval.display.snapshot import snapshot
from polars_clfeval.errors import ClfError, require_whole

_ROLES = {
    "y_true": "True label",
    "y_pred": "Prediction",
    "y_score": "Score",
    "threshold": "Threshold",
    "sample_weight": "Weight",
    "count": "Count",
    "over": "Searched for weak slices",
}


def report(call: Call) -> Report:
    require_whole("min_size", call.min_size, 1)
    if not isinstance(call["title"], str):
        raise ClfError(f"title must be text, not {call['title']!r}.")
    if call["y_true"] is None:
        raise ClfError("A report needs the true labels. Pass y_true, or use plot.fairness.")
    if any(isinstance(call[role], list | tuple) for role in ("y_pred", "y_score")):
        raise ClfError("A report is of one model. For several, use compare or the charts.")
    title = text.printable(call["title"])
    return Report(title, _render(_contents(call) | {"title": title}))


def _contents(given: Call) -> dict[str, Any]:
    call = snapshot(given)
    whole = call.but(by=None)
    headline = Headline.of(whole)
    row, by_class, scores = headline.row, None, None
    if headline.kind != "binary" and row["n"]:
        by_class = sections.classes(whole, headline)
    # Through a handful of rows, a curve's steps would show each one's label and rank.
    if call["y_score"] is not None and row["n"] >= call.min_size:
        scores = sections.scores(whole, headline, by_class)

    supports = None
    if by_class and headline.kind == "multiclass":
        supports = by_class["result"].table
    elif row["n"] and "tp" in row:
        supports = binary_supports(row)
    elif scores and "slider" in scores:
        supports = binary_supports(scores["slider"]["cells"])
    no_skill = {} if supports is None else baseline(call, headline, supports)

    cohorts = None if call["by"] is None else sections.segments(call, headline)
    searched = "by" if call["over"] is None and cohorts and cohorts["can_slice"] else "over"
    slices = sections.weak_slices(whole, headline, call[searched])
    fairness = sections.fairness(whole, headline)
    return {
        "call": call,
        "kind": headline.kind,
        "row": row,
        "metrics": headline.metrics,
        "lacks_intervals": any(f"{name}_low" not in row for name in headline.metrics),
        "probability": [name for name in PROBABILITY if name in row],
        "baseline": no_skill,
        "findings": [
            *[findings.skill(row, no_skill)] * (headline.kind != "multilabel"),
            *([findings.agreement(row)] if "kappa_band" in row else []),
            findings.left_out(row, "score" if call["y_pred"] is None else "prediction"),
            slices["finding"],
            fairness["finding"],
        ],
        "classes": by_class,
        "scores": scores,
        "cohorts": cohorts,
        "slices": slices,
        "fairness": fairness,
        "periods": None if call["time"] is None else sections.periods(whole, headline),
        "inputs": {
            title: text.printable(_described(value))
            for role, title in _ROLES.items()
            if (value := given[searched if role == "over" else role]) is not None
        },
    }


def _described(given: Any) -> str:
    """Columns by name. An expression's text could quote values of the data, so it is left out."""
    if isinstance(given, str | int | float):
        return str(given)
    if isinstance(given, pl.Expr):
        names = given.meta.root_names()
        if given.meta.is_column():
            return names[0]
        return f"derived from {', '.join(dict.fromkeys(names))}" if names else "an expression"
    if isinstance(given, dict):
        return f"one for each of {text.counted(len(given), 'class')}"
    if isinstance(given, list | tuple):
        return ", ".join(map(_described, given))
    return "an expression"


def _svg(panel: Any, heading: str) -> Markup:
    """A still picture. Its marks carry no data, and the targets for a pointer are dropped."""
    still = headed(panel, heading).copy(deep=False)
    still.layer = [one for one in still.layer if getattr(one.mark, "style", None) != HOVER]
    spec = still.to_dict(validate=False) | {"config": CONFIG | {"aria": False}}
    # Vega escapes the text that it draws.
    return Markup(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))


def _render(contents: dict[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (
        *(text.amount, text.counted, text.in_sentence, text.metric_title, text.number),
        *(text.p_value, text.percent, text.printable, text.span, text.value_text),
    )
    templates.filters |= {helper.__name__: helper for helper in helpers} | {"svg": _svg}
    script = files(__package__).joinpath("templates/slider.js").read_text("utf-8")
    return templates.get_template("report.html").render(
        contents,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("polars-clfeval"),
    )
