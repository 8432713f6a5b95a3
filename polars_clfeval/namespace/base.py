"""What every group of verbs shares: the source, and how a result is returned."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, cast

import polars as pl

from polars_clfeval.analyses.score_needs import cuts_for
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.counts.engines import EngineSource
from polars_clfeval.inputs.engines import engine_of
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.sources import Source, open_source

_INPUTS = [field.name for field in fields(Inputs)]
_GROUP_ROLES = ("sensitive", "across", "over")


def _group_role(arguments: Mapping[str, Any]) -> str:
    return next((name for name in _GROUP_ROLES if name in arguments), "groups")


class Verbs[Frame: (pl.DataFrame, pl.LazyFrame)]:
    def __init__(self, data: Any) -> None:
        self._source = EngineSource(data=data) if engine_of(data) else open_source(data)

    def _segments(self, arguments: Mapping[str, Any], **more: Any) -> Segments:
        """The segments that a verb's arguments describe. Pass its `locals()`."""
        return Segments(*self._read(arguments, **more), _group_role(arguments))

    def _read(self, arguments: Mapping[str, Any], **more: Any) -> tuple[Source, Inputs]:
        given = {name: arguments[name] for name in _INPUTS if name in arguments} | more
        given["groups"] = arguments.get(_group_role(arguments))
        given["cluster"] = getattr(arguments.get("ci"), "cluster", None)
        # A verb may read its arguments twice, which an iterator would not survive.
        for name, value in given.items():
            if isinstance(value, Iterator):
                given[name] = list(value)
        source = self._source
        if isinstance(source, EngineSource):
            source = replace(source, cuts=cuts_for(arguments))
        return source.read(Inputs(**given))

    def _finish(self, plan: pl.LazyFrame) -> Frame:
        return cast("Frame", self._source.finish(plan))
