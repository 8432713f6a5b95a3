"""Synthetic data to try the package on."""

from datetime import datetime

import polars as pl

from polars_clfeval.errors import require_whole

_DAYS = 28
_COUNTRIES = {"US": 0.40, "DE": 0.18, "GB": 0.17, "BR": 0.15, "IN": 0.10}
_CHANNELS = {"web": 0.5, "app": 0.35, "store": 0.15}
_AGE_BANDS = {"18-29": 0.25, "30-44": 0.32, "45-64": 0.26, "65+": 0.11, None: 0.06}


def fraud_log(n: int = 100_000, seed: int = 0) -> pl.DataFrame:
    """A synthetic log of `n` card payments over four weeks, scored by two fraud models.

    | column | meaning |
    |---|---|
    | `ts` | when the payment was made, ascending |
    | `user_id` | who made it; about ten payments each |
    | `country`, `channel`, `age_band` | cohorts; `age_band` has nulls |
    | `amount` | its value |
    | `y` | whether it was fraud, about 8% of the time; null for many of the latest payments |
    | `score`, `pred` | the current model's probability of fraud, and whether that is 0.3 or more |
    | `score_b`, `pred_b` | the same from a better model |

    Both models are calibrated, except in one weak cohort: app payments in `BR`, where the
    current model misses most fraud.

    Examples
    --------
    >>> ce.datasets.fraud_log(1000).shape
    (1000, 11)
    """
    import numpy as np

    require_whole("n", n, 0)
    require_whole("seed", seed, 0)
    random = np.random.default_rng(seed)

    def cohort(shares: dict[str, float] | dict[str | None, float]) -> pl.Series:
        return pl.Series(list(shares)).gather(
            random.choice(len(shares), n, p=list(shares.values()))
        )

    day = np.sort(random.random(n)) * _DAYS
    country, channel, age_band = cohort(_COUNTRIES), cohort(_CHANNELS), cohort(_AGE_BANDS)
    weak = ((country == "BR") & (channel == "app")).to_numpy()
    prevalence = 0.08
    fraud = random.random(n) < prevalence
    shared_noise = random.normal(size=n)

    def score(skill: float, skill_where_weak: float) -> pl.Series:
        noise = 0.8 * shared_noise + 0.6 * random.normal(size=n)
        signal = noise + fraud * np.where(weak, skill_where_weak, skill)
        log_odds = np.log(prevalence / (1 - prevalence)) + skill * (signal - skill / 2)
        return pl.Series(1 / (1 + np.exp(-log_odds)))

    first, second = score(2.4, 1.0), score(2.6, 2.6)
    # A chargeback takes days to arrive, so the latest outcomes are the likeliest to be unknown.
    pending = random.random(n) < 0.5 * np.exp((day - _DAYS) / 2)
    return pl.DataFrame(
        {
            "ts": pl.Series((day * 86_400).astype(np.int64) * 10**6).cast(pl.Duration("us"))
            + datetime(2026, 3, 2),
            "user_id": random.integers(0, max(n // 10, 1), n),
            "country": country,
            "channel": channel,
            "age_band": age_band,
            "amount": random.lognormal(3.5, 1.0, n).round(2),
            "y": pl.Series(fraud).set(pl.Series(pending), None),
            "score": first,
            "pred": first >= 0.3,
            "score_b": second,
            "pred_b": second >= 0.3,
        }
    )
