"""What the verbs found, in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from polars_clfeval.display.text import (
    counted,
    estimate,
    in_sentence,
    metric_title,
    number,
    percent,
    printable,
    span,
)

MAX_ITEMS = 5
MAX_SLICES = 50
FOUR_FIFTHS = 0.8
_MANY_MISSING = 0.05

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Finding:
    """`status` is `attention` for what a reviewer should look into, `open` for what was not
    or could not be checked, and else `noted`."""

    topic: str
    status: Literal["attention", "noted", "open"]
    text: str
    items: Sequence[str] = ()


def _first_few(items: Sequence[str]) -> list[str]:
    rest = len(items) - MAX_ITEMS
    return [*items[:MAX_ITEMS], *[f"And {rest:,} more: see the section below."] * (rest > 0)]


def skill(row: Row, baseline: Row) -> Finding:
    topic = "Against the baseline"
    name = next((m for m in ("accuracy", "roc_auc") if row.get(m) is not None), None)
    if name is None or baseline.get(name) is None:
        return Finding(topic, "open", "These rows give no baseline to compare with.")
    if name == "accuracy":
        text = (
            f"Accuracy is {percent(row[name])}. Always predicting the commonest class gives"
            f" {percent(baseline[name])}."
        )
    else:
        text = f"ROC AUC is {number(row[name])}. Guessing gives {number(baseline[name])}."
    if row[name] <= baseline[name]:
        return Finding(topic, "attention", f"{text} By this measure the model does no better.")
    if row.get(f"{name}_low", row[name]) <= baseline[name]:
        return Finding(topic, "attention", f"{text} The lead is within the margin of error.")
    return Finding(topic, "noted", text)


def agreement(row: Row) -> Finding:
    topic, band = "Agreement beyond chance", row["kappa_band"]
    if band is None:
        return Finding(topic, "open", "Kappa is undefined: there is at most one class.")
    text = f"Cohen's kappa is {estimate(row, 'kappa')}: “{band}” on Landis and Koch's scale."
    return Finding(topic, "attention" if band in ("worse than chance", "slight") else "noted", text)


def left_out(row: Row, deciding: str) -> Finding:
    topic, missing, total = "Rows left out", row["n_missing"], row["n"] + row["n_missing"]
    if not missing:
        return Finding(topic, "noted", "None: no row lacks a value that the metrics need.")
    lacking = {"true label": row["n_missing_true"], deciding: row["n_missing_pred"]}
    causes = [
        f"{'all' if count == missing else format(count, ',')} with no {what}"
        for what, count in lacking.items()
        if count
    ]
    if sum(lacking.values()) < missing:
        causes.append(f"{'the rest' if causes else 'all'} with no score or weight")
    text = (
        f"{missing:,} of {counted(total, 'row')} ({percent(missing / total)}), {', '.join(causes)}."
        " If they differ from the others, no interval here allows for that."
    )
    return Finding(topic, "attention" if missing > _MANY_MISSING * total else "noted", text)


def weak_slices(slices: pl.DataFrame | None, metric: str) -> Finding:
    topic, measure = "Weak slices", in_sentence(metric_title(metric))
    if slices is None:
        return Finding(topic, "open", "Not searched for: no columns to slice by were given.")
    if slices.is_empty():
        text = f"No slice searched has a significantly worse {measure} than the other rows."
        return Finding(topic, "noted", text)
    items = [
        f"Where {printable(one['slice'], 120)} ({counted(one['n'], 'row')}), it is"
        f" {number(one['value'])}, against {number(one['rest'])} elsewhere."
        for one in slices.rows(named=True)
    ]
    found = "at least " * (slices.height == MAX_SLICES) + counted(slices.height, "slice")
    text = f"The {measure} is significantly worse in {found}."
    return Finding(topic, "attention", text, _first_few(items))


def fairness(groups: pl.DataFrame | None, by: str = "", parity: Row | None = None) -> Finding:
    """`groups` has the rows of `fairness`, with `group_in_full`, `differs` and `is_reference`.
    `parity` is the row of `fairness_gaps`."""
    topic = "Fairness"
    if groups is None:
        return Finding(topic, "open", "Not assessed: no sensitive columns were given.")
    compared = groups["group_in_full"].n_unique()
    if compared < 2 or groups["p_adjusted"].count() == 0:
        return Finding(topic, "open", "Not assessed: fewer than two groups can be measured.")
    references = dict(groups.filter("is_reference").select("metric", "group_in_full").rows())
    items = [
        f"Where {by} is {one['group_in_full']}, {in_sentence(metric_title(one['metric']))} is"
        f" {number(one['value'])}, against {number(one['reference'])} for"
        f" {references.get(one['metric'], 'the reference group')}."
        for one in groups.filter("differs").sort("p_adjusted", maintain_order=True).rows(named=True)
    ]
    *others, last = (in_sentence(metric_title(name)) for name in dict.fromkeys(groups["metric"]))
    text = (
        f"{counted(len(items), 'gap')} between groups {'is' if len(items) == 1 else 'are'} too"
        " large to put down to chance."
        if items
        else f"Among {compared:,} groups of {by}, none differs significantly from the reference in"
        f" {', '.join(others)}{' or ' if others else ''}{last}. Small groups can hide real gaps."
    )
    name = "demographic_parity_ratio"
    short = False
    if parity is not None and parity[name] is not None:
        short, interval = parity[name] < FOUR_FIFTHS, span(parity, name)
        text += (
            f" The lowest selection rate is {number(parity[name])} times the highest"
            f"{f' ({interval})' if interval else ''}, which is {'below' if short else 'not below'}"
            " four fifths"
        )
        unsure = parity[f"{name}_low"] < FOUR_FIFTHS <= parity[f"{name}_high"]
        text += ", though the interval reaches both sides." if unsure else "."
    return Finding(topic, "attention" if items or short else "noted", text, _first_few(items))
