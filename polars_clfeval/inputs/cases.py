"""The kinds of label column that an expression must be ready for.

An expression is built before its frame is known. It holds one branch per case, and Polars keeps
only the one whose dtypes it finds. So Boolean labels, say, pay for no check. Polars still works
out the dtype of the other branches, so each case reads its columns in a way that suits any dtype.
"""

from collections.abc import Callable, Sequence

import polars as pl
import polars.selectors as cs

from polars_clfeval.inputs.columns import Column, Context, IntoColumn, all_of


class Case(Context):
    """A context in which every label column matches `selector`, and is read by `read`."""

    def __init__(
        self, selector: cs.Selector, read: Callable[[Column], Column], *, lists: bool = False
    ) -> None:
        self._selector, self._read, self._lists = selector, read, lists

    def applies(self, columns: Sequence[pl.Expr]) -> pl.Expr:
        return all_of([pl.dtype_of(c).matches(self._selector) for c in columns])

    def label_column(self, value: IntoColumn, role: str) -> Column:
        return self._read(self.column(value, role))

    def holds_lists(self, labels: Column) -> bool:
        return self._lists


class SameEnum(Case):
    def applies(self, columns: Sequence[pl.Expr]) -> pl.Expr:
        return super().applies(columns) & (pl.dtype_of(columns[0]) == pl.dtype_of(columns[-1]))


BOOLEANS = Case(cs.boolean(), lambda c: Column(c.expr.cast(pl.Boolean), c.title, pl.Boolean()))
TEXT = Case(
    cs.string(include_categorical=True) | cs.enum(),
    lambda c: Column(c.expr.cast(pl.String), c.title, pl.String()),
)
CATEGORIES = Case(
    cs.categorical(), lambda c: Column(c.expr.cast(pl.Categorical), c.title, pl.Categorical())
)
LISTS = Case(cs.list(), lambda c: Column(pl.concat_list(c.expr), c.title, None), lists=True)
ENUM_POSITIONS = SameEnum(
    cs.enum(), lambda c: Column(c.expr.to_physical().cast(pl.Int64), c.title, pl.Int64())
)
