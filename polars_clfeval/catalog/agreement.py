"""Agreement beyond chance."""

from typing import Literal

import polars as pl

from polars_clfeval.catalog.combined import determinant
from polars_clfeval.catalog.define import from_classes
from polars_clfeval.catalog.metric import SIGNED, UNBOUNDED
from polars_clfeval.counts.matrix import Classes, Pair

_BAND_TOPS = {"slight": 0.2, "fair": 0.4, "moderate": 0.6, "substantial": 0.8}
_BANDS = pl.Enum(["worse than chance", *_BAND_TOPS, "almost perfect"])


@from_classes()
def expected_agreement(classes: Classes) -> pl.Expr:
    """The accuracy `pe` of shuffled predictions: the sum of true share times predicted share.

    Undefined without rows.
    """
    return classes.sum(lambda c: c.positives * c.flagged) / classes.total**2


@from_classes(better="higher", bounds=SIGNED)
def kappa(classes: Classes) -> pl.Expr:
    """Cohen's kappa: `(accuracy - pe) / (1 - pe)`, with `pe` the expected agreement.

    Undefined when truth and prediction are all one class.
    """
    return classes.sum(determinant) / classes.sum(lambda c: c.positives * (c.fn + c.tn))


def _weighted_kappa(classes: Classes, power: Literal[1, 2]) -> pl.Expr:
    observed = classes.sum_pairs(lambda pair: pair.count * pair.distance**power)
    return 1 - observed * classes.total / classes.chance_distance(power)


@from_classes(better="higher", bounds=SIGNED, needs={"order"})
def kappa_linear(classes: Classes) -> pl.Expr:
    """Kappa for ordered classes: 1 - the mean distance of a miss over that expected by chance.

    Undefined when truth and prediction are all one class.
    """
    return _weighted_kappa(classes, 1)


@from_classes(better="higher", bounds=SIGNED, needs={"order"})
def kappa_quadratic(classes: Classes) -> pl.Expr:
    """As `kappa_linear`, with distances squared.

    Undefined when truth and prediction are all one class.
    """
    return _weighted_kappa(classes, 2)


def _band(value: pl.Expr) -> pl.Expr:
    # Sums of weights leave noise in the last digits, which must not cross a boundary.
    value = value.round(12)
    index = sum((value > top for top in _BAND_TOPS.values()), (value >= 0).cast(pl.UInt8))
    return index.replace_strict(dict(enumerate(_BANDS.categories)), return_dtype=_BANDS)


@from_classes(better="higher", bounds=SIGNED, show=_band)
def kappa_band(classes: Classes) -> pl.Expr:
    """Kappa in Landis and Koch's words, as an Enum: `worse than chance` below 0; `slight`, `fair`,
    `moderate` and `substantial` up to and including 0.2, 0.4, 0.6 and 0.8; then `almost perfect`.

    Undefined where kappa is.
    """
    return kappa.formula(classes)


@from_classes(bounds=UNBOUNDED, needs={"squared"})
def kappa_se(classes: Classes) -> pl.Expr:
    """The large-sample standard error of kappa (Fleiss, Cohen and Everitt, 1969).

    Undefined where kappa is.
    """
    n, k, chance = classes.total, kappa.formula(classes), expected_agreement.formula(classes)

    def squared_influence(pair: Pair) -> pl.Expr:
        margins = (pair.true.flagged + pair.pred.positives) / n
        return pair.squared() * (pair.agrees - margins * (1 - k) - (k - chance * (1 - k))) ** 2

    return classes.sum_pairs(squared_influence).sqrt() / (n * (1 - chance))
