"""Verbs for tallies."""

from polars_clfeval.namespace.base import Frame, Verbs


class TallyVerbs(Verbs[Frame]):
    pass
