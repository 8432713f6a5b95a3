"""`dominance`: whether one model's curve encloses another's."""

from typing import Literal, TypeAlias

import polars as pl

from polars_clfeval.analyses.segments import Segments
from polars_clfeval.counts.lists import Getter
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.errors import ClfError, require_choice

CurveName: TypeAlias = Literal["roc", "pr"]

# Relative to a total, differences this small are the rounding of sums of weights.
_ROUNDING = 1e-12


def _leads(own: Curve, other: Curve, curve: CurveName) -> pl.Expr:
    """By how much one curve beats the other at both ends of each of its own rises.

    As a function of the true positives found, a ROC curve is straight on each rise and a PR curve
    is level. So the ends of both curves' rises are the only places where the order can change.
    """
    nudge = own.positives * _ROUNDING
    rises = own.tp - own.tp_above > 2 * nudge
    leads = []
    for tp, fp, inside in (
        (own.tp, own.fp, own.tp - nudge),
        (own.tp_above, own.fp_above, own.tp_above + nudge),
    ):
        place = other.tp.search_sorted(inside, "left")
        tp0, fp0, tp1, fp1 = (
            values.gather(place, null_on_oob=True)
            for values in (other.tp_above, other.fp_above, other.tp, other.fp)
        )
        if curve == "roc":
            share = ((tp - tp0) / (tp1 - tp0)).clip(0, 1)
            lead = (fp0 + (fp1 - fp0) * share - fp) / own.negatives
        else:
            lead = own.tp / (own.tp + own.fp) - tp1 / (tp1 + fp1)
        leads.append(lead.filter(rises).fill_nan(None))
    return pl.struct(
        ahead=pl.max_horizontal(lead.max() for lead in leads),
        behind=-pl.min_horizontal(lead.min() for lead in leads),
    )


def dominance(segments: Segments, curve: CurveName) -> pl.LazyFrame:
    require_choice("curve", curve, ("roc", "pr"))
    names = list(segments.models)
    if {"equal", "neither"} & set(names):
        raise ClfError(
            "A score named 'equal' or 'neither' would read as a verdict. Give it an alias."
        )
    rankings = [counts.ranking for counts in segments.count_models().values()]

    def leads(own: int) -> pl.Expr:
        def formula(get: Getter) -> pl.Expr:
            first, second = (
                rankings[side].curve(lambda name, side=side: get(f"{side}{name}"))  # type: ignore[misc]
                for side in (own, 1 - own)
            )
            return _leads(first, second, curve)

        return segments.summary.derive(
            segments.summary.across(lambda name: rankings[int(name[0])][name[1:]], formula)
        )

    a, b = leads(0).struct, leads(1).struct
    a_wins = pl.max_horizontal(a["ahead"], b["behind"]) > 10 * _ROUNDING
    b_wins = pl.max_horizontal(b["ahead"], a["behind"]) > 10 * _ROUNDING
    verdicts = dict(enumerate(["equal", *names, "neither"]))
    verdict = (a_wins.cast(pl.Int8) + 2 * b_wins.cast(pl.Int8)).replace_strict(
        verdicts, return_dtype=pl.String
    )
    return segments.result(segments.frame(), {"dominant": verdict})
