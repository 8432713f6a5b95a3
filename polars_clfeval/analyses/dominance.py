"""`dominance`: whether one model's curve encloses another's."""

from collections.abc import Callable
from typing import Literal

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.counts.lists import Getter, across
from polars_clfeval.counts.ranks import Curve, Ranking
from polars_clfeval.errors import ClfError, require_choice

type CurveName = Literal["roc", "pr"]
type End = Literal["top", "bottom"]

_ENDS: tuple[End, ...] = ("top", "bottom")

# Relative to a total, differences this small are the rounding of sums of weights.
_ROUNDING = 1e-12


def _inside(own: Curve, end: End) -> pl.Expr:
    """The true positives found just inside one end of each rise."""
    nudge = own.positives * _ROUNDING
    return own.tp - nudge if end == "top" else own.tp_above + nudge


def _leads(own: Curve, other: Curve, place: pl.Expr, end: End, curve: CurveName) -> pl.Expr:
    """By how much one curve beats the other at one end of each of its own rises.

    As a function of the true positives found, a ROC curve is straight on each rise and a PR curve
    is level. So the ends of both curves' rises are the only places where the order can change.
    `place` is the other curve's rise there.
    """

    def there(values: pl.Expr) -> pl.Expr:
        return values.gather(place, null_on_oob=True)

    if curve == "pr":
        lead = own.tp / (own.tp + own.fp) - there(other.tp / (other.tp + other.fp))
    else:
        tp, fp = (own.tp, own.fp) if end == "top" else (own.tp_above, own.fp_above)
        share = ((tp - there(other.tp_above)) / there(other.tp - other.tp_above)).clip(0, 1)
        lead = (
            there(other.fp_above) + there(other.fp - other.fp_above) * share - fp
        ) / own.negatives
    return lead.filter(own.tp - own.tp_above > 2 * own.positives * _ROUNDING).drop_nans()


def dominance(segments: Segments, curve: CurveName) -> pl.LazyFrame:
    require_choice("curve", curve, ("roc", "pr"))
    names = list(segments.models)
    if {"equal", "neither"} & set(names):
        raise ClfError(
            "A score named 'equal' or 'neither' would read as a verdict. Give it an alias."
        )
    rankings = [counts.ranking for counts in segments.count_models().values()]

    def leads(own: Ranking, other: Ranking, end: End) -> pl.Expr:
        def over_both(
            formula: Callable[[Curve, Curve, Getter], pl.Expr], **more: pl.Expr
        ) -> pl.Expr:
            def lists(name: str) -> pl.Expr:
                side, _, part = name.partition(" ")
                return more[name] if name in more else {"own": own, "other": other}[side][part]

            def evaluate(get: Getter) -> pl.Expr:
                mine = own.curve(lambda name: get(f"own {name}"))
                return formula(mine, other.curve(lambda name: get(f"other {name}")), get)

            return segments.summary.derive(across(lists, evaluate, scalar=False))

        place = over_both(lambda a, b, _: b.tp.search_sorted(_inside(a, end), "left"))
        return over_both(lambda a, b, get: _leads(a, b, get("place"), end, curve), place=place)

    derive = segments.summary.derive
    a, b = (
        derive(pl.concat_list(leads(own, other, end) for end in _ENDS)).list
        for own, other in (rankings, rankings[::-1])
    )
    a_wins = pl.max_horizontal(a.max(), -b.min()) > 10 * _ROUNDING
    b_wins = pl.max_horizontal(b.max(), -a.min()) > 10 * _ROUNDING
    verdicts = dict(enumerate(["equal", *names, "neither"]))
    verdict = (a_wins.cast(pl.Int8) + 2 * b_wins.cast(pl.Int8)).replace_strict(
        verdicts, return_dtype=pl.String
    )
    return segments.result(segments.frame(), {"dominant": verdict})
