"""A user's own expression over the cells, as a metric."""

import io
import json
import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from polars_clfeval.catalog.kinds import CellMetric, CountMetric
from polars_clfeval.counts.cells import CELLS, Cells
from polars_clfeval.errors import ClfError, suggestion


def _as_tree(expr: pl.Expr) -> Any:
    return json.loads(expr.meta.serialize(format="json"))


def _substitute(expr: pl.Expr, columns: Mapping[str, pl.Expr]) -> pl.Expr:
    """The expression with other expressions in place of its columns.

    Averages evaluate a formula inside a list, where `pl.col` is not allowed, and Polars offers
    no other way to rewrite an expression than through its serialized tree.
    """
    trees = {name: _as_tree(column) for name, column in columns.items()}

    def swap(node: dict[str, Any]) -> Any:
        return trees[node["Column"]] if node.keys() == {"Column"} else node

    tree = json.loads(expr.meta.serialize(format="json"), object_hook=swap)
    return pl.Expr.deserialize(io.StringIO(json.dumps(tree)), format="json")


def _require_arithmetic(expr: pl.Expr, roots: set[str]) -> None:
    """Try the expression on a few made-up cells, together and one at a time."""
    cells = pl.DataFrame(dict.fromkeys(roots, (1.0, 3.0, 2.0)))
    try:
        rewritten = _substitute(expr, {name: pl.col(name) for name in roots})
        together = cells.select(rewritten).to_series()
        apart = [row.select(rewritten).to_series() for row in cells.iter_slices(1)]
    except pl.exceptions.PolarsError:
        together, apart = pl.Series([""]), []
    if not (together.dtype.is_numeric() or together.dtype == pl.Boolean):
        raise ClfError(f"A metric's expression is a number with finite constants, unlike {expr}.")
    if not apart or not together.cast(pl.Float64).round(9).equals(
        pl.concat(apart).cast(pl.Float64).round(9)
    ):
        raise ClfError(
            f"A metric's expression is arithmetic on {', '.join(CELLS)}, with no aggregation or"
            f" window, unlike {expr}."
        )


def custom_metric(expr: pl.Expr, known: Mapping[str, CountMetric]) -> CellMetric:
    """The expression may name the four cells and any `known` metric of them."""
    roots = set(expr.meta.root_names())
    for name in sorted(roots - set(known)):
        hint = suggestion(name, known, "To evaluate a column of the data, use group_by().agg.")
        raise ClfError(
            f"A metric's expression may use {', '.join(CELLS)} and metrics of them, but not"
            f" {name!r}. {hint} (A catalog metric goes in uncalled: metrics=[ce.recall].)"
        )
    _require_arithmetic(expr, roots)

    def formula(cells: Cells) -> pl.Expr:
        values = {
            name: known[name].finish(known[name].of_cells(cells)).cast(pl.Float64) for name in roots
        }
        return _substitute(expr, values).cast(pl.Float64).fill_null(math.nan)

    name = expr.meta.output_name()
    if expr.meta.undo_aliases().meta.eq(expr):
        raise ClfError(f'Name this metric with .alias("..."): {expr}.')
    needs = frozenset(need for root in roots for need in known[root].needs)
    bounds = (-math.inf, math.inf)
    return CellMetric(key="", name=name, doc="", bounds=bounds, needs=needs, formula=formula)
