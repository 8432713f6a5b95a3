"""`fairness_gaps`: for each criterion, the highest group's rate against the lowest group's."""

import polars as pl

from polars_clfeval.analyses.favorable import selecting_negatives
from polars_clfeval.analyses.group_names import group_name
from polars_clfeval.analyses.groups import by_keys, measure_groups
from polars_clfeval.analyses.segments import Segments, free_names
from polars_clfeval.catalog.metric import is_binary
from polars_clfeval.catalog.rates import fpr, precision, recall, selection_rate
from polars_clfeval.errors import ClfError, require_whole
from polars_clfeval.inference.gaps import gap_of
from polars_clfeval.inference.interval import Interval
from polars_clfeval.inputs.columns import Stages

_RATES = (selection_rate, recall, fpr, precision)
_CRITERIA = {
    "demographic_parity": (selection_rate,),
    "equal_opportunity": (recall,),
    "equalized_odds": (recall, fpr),
    "predictive_parity": (precision,),
}


def fairness_gaps(
    segments: Segments, min_size: int, interval: Interval | None, *, negatives_selected: bool
) -> pl.LazyFrame:
    require_whole("min_size", min_size, 0)
    rows = segments.rows
    if not is_binary(rows, None):
        raise ClfError("Fairness gaps need two labels. Name the positive one with pos_label=.")
    rates = list(_RATES if rows.truth is not None else _RATES[:1])
    asked = [selecting_negatives(rate) if negatives_selected else rate for rate in rates]
    frame, _ = measure_groups(segments, asked, None, None, interval)

    measured = {rate: pl.col(f"m{index}") for index, rate in enumerate(rates)}
    # The rows with a prediction: those without an outcome are still people in the group.
    large = measured[selection_rate].struct["n"] >= min_size
    counted = {rate: large & m.struct["value"].is_not_null() for rate, m in measured.items()}
    complete = pl.col(f"m{len(rates) - 1}").struct
    results = [
        *(measured[rate].filter(counted[rate]).implode().alias(rate.name) for rate in rates),
        complete["n"].sum(),
        complete["n_missing"].sum(),
        pl.len().cast(pl.Int64).alias("n_groups"),
        group_name(segments)
        .filter(~pl.all_horizontal(counted.values()))
        .implode()
        .alias("unmeasured"),
    ]
    keys = by_keys(segments)
    frame = (
        frame.group_by(keys).agg(results).sort(keys, nulls_last=True)
        if keys
        else frame.select(results)
    )

    stages = Stages("_gap")
    columns: dict[str, pl.Expr] = {}
    for criterion, its_rates in _CRITERIA.items():
        gaps = [
            gap_of(pl.col(rate.name), interval, len(its_rates), stages.bind)
            for rate in its_rates
            if rate in rates
        ]
        for name in gaps[0] if gaps else ():
            worst = pl.max_horizontal if name.startswith("difference") else pl.min_horizontal
            defined = pl.all_horizontal(gap["difference"].is_not_null() for gap in gaps)
            columns[f"{criterion}_{name}"] = pl.when(defined).then(worst(gap[name] for gap in gaps))
    columns |= {name: pl.col(name) for name in ("n", "n_missing", "n_groups", "unmeasured")}
    named = (
        key.alias(name) for key, name in zip(keys, free_names(segments.by, columns), strict=True)
    )
    return stages.apply(frame).select(*named, **columns)
