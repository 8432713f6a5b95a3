"""Verbs for tallies."""

from collections.abc import Iterable

import polars as pl

from polars_clfeval.analyses.tally import tally, tally_roles
from polars_clfeval.inputs.columns import IntoColumn, IntoColumns
from polars_clfeval.inputs.scores import IntoScores
from polars_clfeval.namespace.base import Verbs


class TallyVerbs[Frame: (pl.DataFrame, pl.LazyFrame)](Verbs[Frame]):
    def tally(
        self,
        y_true: IntoColumn | None,
        y_pred: IntoColumns = None,
        *,
        y_score: IntoScores | Iterable[IntoScores] | None = None,
        by: IntoColumns = None,
        decimals: int | None = None,
        sample_weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
    ) -> Frame:
        """A row per distinct combination of the columns given, under their names, and `count`.

        Any verb that is given a tally, or several concatenated, with `count="count"` returns what
        it would for the rows. Tallying a tally, with `count="count"`, compacts it.

        Parameters
        ----------
        y_pred, y_score
            One model's columns, or a list with those of several.
        by
            Every other column that a later verb will need: segments, groups and clusters.
        decimals
            Round scores down to this many decimals, from 0 to 12, which bounds the tally's size.
            Counts at thresholds on that grid stay exact. Without `y_score`, it rounds the second
            argument.
        sample_weight
            Kept under its name, in at most two rows per combination that have the sum and the sum
            of squares of its weights. Pass it to later verbs along with `count`.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 1, 0, None], "score": [0.57, 0.579, 0.2, 0.9]})
        >>> tally = df.clf.tally("y", y_score="score", decimals=2)
        >>> tally.rows()
        [(0, 0.2, 1), (1, 0.57, 2), (None, 0.9, 1)]
        >>> tally.clf.metrics("y", y_score="score", count="count").row(0, named=True)
        {'n': 3, 'roc_auc': 1.0, 'average_precision': 1.0, 'n_missing': 1}
        """
        source, inputs = self._read(locals(), **tally_roles(y_pred, y_score, decimals))
        return self._finish(tally(source, inputs, decimals))
