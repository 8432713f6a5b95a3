"""Tests of the difference between two models on the same rows."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from polars_clfeval.catalog.metric import Metric
from polars_clfeval.counts.lists import field, struct_of
from polars_clfeval.counts.segment import Counts
from polars_clfeval.counts.summary import Amount
from polars_clfeval.inference.interval import Bounds, Estimate, Interval, two_sided_p
from polars_clfeval.inference.proportions import p_from_bounds
from polars_clfeval.inference.resampling import around, resample_segments
from polars_clfeval.inference.score_forms import smaller_class
from polars_clfeval.inputs.scores import ranked

# For each rate whose rows the truth alone picks: which rows, and whether it counts their hits.
_MCNEMAR = {
    "accuracy": (None, True),
    "error_rate": (None, False),
    "recall": (True, True),
    "fnr": (True, False),
    "specificity": (False, True),
    "fpr": (False, False),
}


class PairedTest(NamedTuple):
    name: str
    bounds: Bounds
    p_value: pl.Expr


def _is_right(counts: Counts) -> pl.Expr:
    rows = counts.rows
    if "two_classes" in counts.needs:
        return rows.actual == rows.predicted
    rows = rows.as_labels()
    return rows.labels.canonical(rows.require_truth()) == rows.labels.canonical(rows.require_pred())


def _sign_test(discordant: pl.Series) -> pl.Series:
    import numpy as np
    from scipy.special import betainc

    fewer, more = np.sort(discordant.struct.unnest().to_numpy().astype(float)).T
    return pl.Series(np.where(fewer == more, 1.0, np.minimum(2 * betainc(more, fewer + 1, 0.5), 1)))


def _mcnemar(key: str, baseline: Counts, model: Counts, interval: Interval) -> PairedTest:
    """The exact test, with Bonett and Price's interval: a row is added to each discordant cell."""
    truth, counts_hits = _MCNEMAR[key]
    where = model.rows.used if truth is None else model.rows.used & (model.rows.actual == truth)
    before, after = (_is_right(counts) == counts_hits for counts in (baseline, model))
    gained, lost = model.size(where & after & ~before), model.size(where & before & ~after)
    n = model.size(where) + 2.0
    centre = (gained - lost) / n
    margin = interval.z * (((gained + lost + 2) / n - centre**2) / n).sqrt()
    p_value = pl.struct(gained=gained, lost=lost).map_batches(
        _sign_test, pl.Float64, is_elementwise=True
    )
    return PairedTest(
        "mcnemar", Bounds(centre - margin, centre + margin), model.summary.after_checks(p_value)
    )


def _with_placements(entries: pl.Expr, score: str) -> pl.Expr:
    """Replaces a score by the share of the other class that its row is ranked rightly against."""
    key, positive, mass = field(score), field("positive"), field("mass")

    def share_above(weights: pl.Expr) -> pl.Expr:
        through = weights.cum_sum()
        end = pl.when(key.ne_missing(key.shift(-1))).then(through).backward_fill()
        start = pl.when(key.ne_missing(key.shift(1))).then(through - weights).forward_fill()
        return (start + end) / (2 * weights.sum())

    placement = (
        pl.when(positive)
        .then(1 - share_above(mass * ~positive))
        .otherwise(share_above(mass * positive))
    )
    fields = {name: field(name) for name in ("a", "b", "positive", "mass", "squared")}
    in_order = entries.list.eval(pl.element().sort_by(key, descending=True))
    return in_order.list.eval(struct_of(fields | {score: placement}))


def _delong_error(baseline: Counts, model: Counts) -> pl.Expr:
    """The standard error of the difference of two AUCs, from each row's two placements."""
    rows, derive = model.rows, model.summary.derive
    mass, squared = (
        Amount(rows.used, rows.weights.mass(p)).per_row().cast(pl.Float64) for p in (1, 2)
    )
    a, b = (ranked(counts.rows.require_score()) for counts in (baseline, model))
    entries = model.summary.gather(
        pl.struct(a=a, b=b, positive=rows.actual, mass=mass, squared=squared), rows.used
    )
    placed = derive(_with_placements(derive(_with_placements(entries, "a")), "b"))

    def variance(of_class: pl.Expr) -> pl.Expr:
        gap, weight, square = (
            v.filter(of_class) for v in (field("b") - field("a"), field("mass"), field("squared"))
        )
        mean = (weight * gap).sum() / weight.sum()
        return (square * (gap - mean) ** 2).sum() / (weight.sum() ** 2 - square.sum())

    return derive(
        placed.list.agg((variance(field("positive")) + variance(~field("positive"))).sqrt())
    )


def _delong(
    difference: pl.Expr, scale: float, baseline: Counts, model: Counts, interval: Interval
) -> PairedTest:
    bind = model.summary.after_checks
    error, rows = _delong_error(baseline, model), bind(smaller_class(model))
    # Where the sample shows no variance, one row of the smaller class could still change sides.
    usable = (error > 1e-9 / rows) & error.is_finite() & (rows > 1 + 1e-9)
    error = bind(scale * pl.when(usable).then(error).otherwise(1 / rows))
    margin = interval.z * error
    return PairedTest(
        "delong", Bounds(difference - margin, difference + margin), two_sided_p(difference / error)
    )


def paired_tests(
    metrics: Sequence[Metric],
    differences: dict[str, pl.Expr],
    baseline: Counts,
    model: Counts,
    interval: Interval,
) -> dict[str, PairedTest]:
    """The best test for each metric, given its value for the model less that for the baseline."""
    tests: dict[str, PairedTest] = {}
    for metric in () if interval.always_resamples else metrics:
        if metric.average is None and metric.key in _MCNEMAR and not model.weighted:
            tests[metric.name] = _mcnemar(metric.key, baseline, model, interval)
        elif metric.average is None and metric.key in ("roc_auc", "gini"):
            scale = 1 if metric.key == "roc_auc" else 2
            tests[metric.name] = _delong(differences[metric.name], scale, baseline, model, interval)
    rest = [metric for metric in metrics if metric.name not in tests]
    for name, margins in resample_segments(rest, [baseline, model], interval).items():
        bounds = around(differences[name], margins)
        p_value = p_from_bounds(Estimate(differences[name], *bounds), interval.z)
        tests[name] = PairedTest("bootstrap", bounds, p_value)
    return tests
