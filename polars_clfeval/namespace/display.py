"""Verbs for charts and the report."""

from polars_clfeval.namespace.base import Frame, Verbs


class DisplayVerbs(Verbs[Frame]):
    pass
