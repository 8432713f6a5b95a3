"""Verbs that set models or groups against each other."""

from polars_clfeval.namespace.base import Frame, Verbs


class ComparisonVerbs(Verbs[Frame]):
    pass
