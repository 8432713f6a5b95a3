"""Calls a verb in each way that users can, and pairs each segment's result with its rows."""

from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from hypothesis import strategies as st

from polars_clfeval.errors import ClfError, plan_faults
from tests.strategies import CLASSES

ways = st.fixed_dictionaries(
    {
        "by": st.sampled_from([None, "g"]),
        "sample_weight": st.sampled_from([None, "w"]),
        "count": st.sampled_from([None, "c"]),
        "engine": st.sampled_from([None, "in-memory", "streaming"]),
    }
)


def each_segment(frame, way, verb, *columns, **options):
    """Yields a segment's part of the result, and its complete rows, repeated as `count` says.

    The rows get a column `mass`: their weight, or 1.
    """
    arguments = {name: way[name] for name in ("by", "sample_weight", "count")}
    source = frame if way["engine"] is None else frame.lazy()
    result = getattr(source.clf, verb)(*columns, **arguments, **options)
    if isinstance(result, pl.LazyFrame):
        schema, result = result.collect_schema(), result.collect(engine=way["engine"])
        assert result.schema == schema

    if way["count"]:
        frame = frame[[row for row, times in enumerate(frame["c"]) for _ in range(times)]]
    needed = [*columns, *filter(None, [options.get("y_score"), way["sample_weight"]])]
    rows = frame.drop_nulls(needed).with_columns(mass=way["sample_weight"] or pl.lit(1.0))
    if way["by"] is None:
        yield result, rows
        return
    assert result.columns[0] == "g"
    assert result["g"].equals(result["g"].sort(nulls_last=True))
    assert set(result["g"]) <= set(frame["g"])
    for segment in frame["g"].unique().sort():
        inside = pl.col("g").eq_missing(segment)
        yield result.filter(inside).drop("g"), rows.filter(inside)


def indicators(labels):
    """A Boolean column for each of `CLASSES`, from labels or lists of them."""
    sets = [[row] if isinstance(row, str) else row for row in labels.to_list()]
    return np.array([[c in row for c in CLASSES] for row in sets], dtype=bool).reshape(-1, 4)


@contextmanager
def raises_fault(match=None):
    """Expects our error, from a verb or a plan. Polars' error also quotes the whole expression,
    with every message that it could have given, so matching on that would prove nothing."""
    with pytest.raises(ClfError, match=match) as error, plan_faults():
        yield error
