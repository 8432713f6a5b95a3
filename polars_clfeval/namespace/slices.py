"""Verbs that search slices of the data."""

from polars_clfeval.namespace.base import Frame, Verbs


class SliceVerbs(Verbs[Frame]):
    pass
