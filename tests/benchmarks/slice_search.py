"""How often `weak_slices` finds a planted slice, and how often it reports one that is not there.

    python -m tests.benchmarks.slice_search [runs] [words]

All data is synthetic: logs with 8 cohort columns, searched at depth 2.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtri

import polars_clfeval as ce

LEVELS = {"a": 7, "b": 7, "c": 2, "d": 3, "e": 4, "f": 5, "g": 10, "h": 20}
OVER = list(LEVELS)
PLANTED = "a = 1 & b = 2"
FOUND_AT_LEAST, FALSE_AT_MOST = 0.95, 0.07


def cohorts(rows, random):
    """The last two columns have common and rare values, so slices come in every size."""
    columns = {name: random.integers(0, size, rows) for name, size in LEVELS.items()}
    for name in "gh":
        shares = 1 / np.arange(1, LEVELS[name] + 1) ** 1.5
        columns[name] = random.choice(LEVELS[name], rows, p=shares / shares.sum())
    return pl.DataFrame(columns)


def log(rows, seed, *, error=0.1, factor=1.0, prevalence=lambda _: 0.3, shift=lambda _: 0.0):
    """Each class is misjudged at the rate `error`, times `factor` in the planted 2% of rows.

    `prevalence` and a `shift` of both classes' scores may depend on the cohorts.
    """
    random = np.random.default_rng(seed)
    frame = cohorts(rows, random)
    planted = frame.select((pl.col("a") == 1) & (pl.col("b") == 2)).to_series().to_numpy()
    y = random.random(rows) < prevalence(frame)
    margin = -ndtri(np.where(planted, error * factor, error))
    signal = random.normal(size=rows) + np.where(y, margin, -margin)
    log_odds = logit(0.3) - 2 * ndtri(error) * (signal + shift(frame))
    return frame.with_columns(
        y=y, pred=signal > 0, score=expit(log_odds), w=random.lognormal(0, 1.5, rows)
    )


def three_classes(rows, seed, factor=1.0):
    random = np.random.default_rng(seed)
    frame = log(rows, seed + 10**6, factor=factor)
    y = random.choice(3, rows, p=[0.8, 0.17, 0.03])
    wrong = (frame["y"] != frame["pred"]).to_numpy()
    return frame.with_columns(y=y, pred=(y + wrong * random.integers(1, 3, rows)) % 3)


def calibrated(rows, seed):
    """Scores are true probabilities everywhere, though some cohorts' are far higher."""
    random = np.random.default_rng(seed)
    frame = cohorts(rows, random)
    score = expit(random.normal(size=rows) + frame["a"].to_numpy() / 2 - 3)
    return frame.with_columns(y=random.random(rows) < score, pred=score > 0.5, score=score)


def varied_prevalence(frame):
    return 0.02 + 0.1 * frame["a"].to_numpy()


@dataclass(frozen=True)
class Scenario:
    name: str
    metric: str
    options: dict = field(default_factory=dict)
    arguments: dict = field(default_factory=dict)
    data: Callable = log

    @property
    def planted(self):
        return "factor" in self.options

    def rate(self, runs, rows=100_000):
        """The share of runs in which the planted slice is first, or else anything is reported."""
        hits = 0
        for seed in range(runs):
            found = ce.clf(self.data(rows, seed, **self.options)).weak_slices(
                "y", "pred", y_score="score", over=OVER, metric=self.metric, **self.arguments
            )["slice"]
            hits += found.first() == PLANTED if self.planted else len(found) > 0
        return hits / runs


DOUBLED, RARE, WEIGHTED = {"factor": 2.0}, {"error": 0.002}, {"sample_weight": "w"}
SCENARIOS = [
    *(
        Scenario(name, metric, options)
        for name, options in (("planted", DOUBLED), ("nothing planted", {}))
        for metric in ("error_rate", "f1", "roc_auc", "average_precision", "log_loss")
    ),
    Scenario("nothing planted", "ece"),
    Scenario("nothing planted", "f1_macro", data=three_classes),
    Scenario("nothing planted, in segments", "error_rate", {}, {"by": pl.col("w") > 1}),
    *(Scenario("rare errors", m, RARE) for m in ("error_rate", "mcc", "roc_auc", "log_loss")),
    *(Scenario("mostly errors", m, {"error": 0.98}) for m in ("error_rate", "f1")),
    *(Scenario("uneven weights", m, {}, WEIGHTED) for m in ("error_rate", "roc_auc", "log_loss")),
    # Cohorts differ here, but not in the metric.
    Scenario("risk varies", "ece", data=calibrated),
    *(
        Scenario("prevalence varies", metric, {"prevalence": varied_prevalence})
        for metric in ("recall", "balanced_accuracy", "roc_auc")
    ),
    Scenario(
        "one cohort's scores shifted", "roc_auc", {"shift": lambda f: f["c"].to_numpy() * 1.0}
    ),
]


def main(runs="200", *words):
    missed = False
    for scenario in SCENARIOS:
        title = f"{scenario.name}: {scenario.metric}"
        if all(word in title for word in words):
            rate = scenario.rate(int(runs))
            met = rate >= FOUND_AT_LEAST if scenario.planted else rate <= FALSE_AT_MOST
            what = "ranks first" if scenario.planted else "reports anything"
            print(f"{title:48}{what:>17} {rate:6.1%}  {'met' if met else 'MISSED'}", flush=True)
            missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
