"""Cornfield's exact interval for an odds ratio, for many tables at once."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import gammaln

from polars_clfeval.inference.interval import normal_quantile

# From here on the smallest cell is so large that Woolf's interval agrees to three digits.
_LARGE = 2000
_TABLES_AT_ONCE = 2000


def _lower_log_bound(cells: NDArray[np.float64], tail: float) -> NDArray[np.float64]:
    """The log odds ratio at which a first cell this large, given the margins, has `tail` chance."""
    reach = int(40 + 8 * np.sqrt(cells.min(axis=1).max()))
    steps = np.arange(-reach, reach + 1)
    tables = cells[:, :, None] + np.array([1, -1, -1, 1])[:, None] * steps
    possible = (tables >= 0).all(axis=1)
    log_chance = np.where(possible, -gammaln(np.maximum(tables, 0) + 1).sum(axis=1), -np.inf)
    log_chance -= log_chance[:, [reach]]
    centre = np.log(cells + 0.5) @ [1, -1, -1, 1]
    low, high = centre - 40, centre + 10
    for _ in range(45):
        middle = (low + high) / 2
        tilted = log_chance + middle[:, None] * steps
        chance = np.exp(tilted - tilted.max(axis=1, keepdims=True))
        too_high = chance[:, reach:].sum(axis=1) > tail * chance.sum(axis=1)
        low, high = np.where(too_high, low, middle), np.where(too_high, middle, high)
    return np.asarray(np.where(possible[:, reach - 1], low, -np.inf))


def exact_odds_bounds(tables: pl.Series, tail: float) -> pl.Series:
    """Structs of `low` and `high`, from structs of whole `tp`, `fp`, `fn` and `tn`."""
    cells, place = np.unique(
        tables.struct.unnest().fill_nan(0).fill_null(0).to_numpy(), axis=0, return_inverse=True
    )
    padded = np.maximum(cells, 1)
    centre = np.log(padded) @ [1, -1, -1, 1]
    margin = normal_quantile(tail) * np.sqrt((1 / padded).sum(axis=1))
    low, high = centre - margin, centre + margin
    by_size = np.argsort(cells.min(axis=1))
    small = by_size[cells[by_size].min(axis=1) < _LARGE]
    for start in range(0, len(small), _TABLES_AT_ONCE):
        some = small[start : start + _TABLES_AT_ONCE]
        low[some] = _lower_log_bound(cells[some], tail)
        high[some] = -_lower_log_bound(cells[some][:, [1, 0, 3, 2]], tail)
    place = place.reshape(-1)
    return pl.DataFrame({"low": np.exp(low)[place], "high": np.exp(high)[place]}).to_struct()
