"""The package's error, and how a query plan raises it."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

import polars as pl

_START, _END = "[clfeval] ", " [/clfeval]"
# Any error of Polars may quote the expression too, where a quotation mark follows the start.
_MARKED = re.compile(f'{re.escape(_START)}(?!")(.*?){re.escape(_END)}', re.DOTALL)


class ClfError(ValueError):
    """A fault in the arguments, the schema or the data. The message names cause and remedy.

    Examples
    --------
    >>> try:
    ...     pl.DataFrame({"y": [1], "pred": [1]}).clf.metrics("y", "prde")
    ... except ce.ClfError as error:
    ...     print(error)
    y_pred: there is no column 'prde'. Did you mean 'pred'?
    """


def message(*parts: str | pl.Expr) -> pl.Expr:
    """Text for a fault in the data. It is null, so no fault, where any part is null."""
    return pl.concat_str(pl.lit(part) if isinstance(part, str) else part for part in parts)


def raising(faults: Iterable[pl.Expr]) -> pl.Expr:
    """Null where every fault is null. Otherwise the query fails with the first one's text.

    Polars has no assertion, but a failed strict cast quotes the value that it could not read.
    """
    return message(_START, pl.coalesce(faults), _END).cast(pl.Int8)


def passes(faults: Iterable[pl.Expr]) -> pl.Expr:
    """True, unless a fault fails the query."""
    return raising(faults).is_null()


@contextmanager
def plan_faults() -> Iterator[None]:
    """Turn a fault that a plan raises into a `ClfError`. Other errors pass unchanged."""
    try:
        yield
    except pl.exceptions.InvalidOperationError as error:
        if marked := _MARKED.search(str(error)):
            raise ClfError(marked[1]) from None
        raise


def listing(values: Collection[object], limit: int = 10) -> str:
    """The first few values, quoted as in Python."""
    shown = ", ".join(repr(value) for value in list(values)[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def suggestion(name: str, known: Collection[str], otherwise: str) -> str:
    """A question that offers the nearest known name, if one is near."""
    from difflib import get_close_matches

    folded = {candidate.casefold(): candidate for candidate in known}
    near = get_close_matches(name.strip().casefold(), folded, n=1)
    return f"Did you mean {folded[near[0]]!r}?" if near else otherwise


def require_choice(argument: str, value: object, allowed: Collection[object]) -> None:
    if not any(
        value is option or (isinstance(value, str) and value == option) for option in allowed
    ):
        raise ClfError(f"{argument} must be one of {listing(allowed)}, not {value!r}.")


def require_number(
    argument: str, value: object, low: float, high: float, *, strict: bool = False
) -> None:
    """Refuse what is not a number from `low` to `high`; with `strict`, also those two."""
    from numbers import Real

    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else None
    if number is None or not (low < number < high if strict else low <= number <= high):
        span = f"above {low:g} and below {high:g}" if strict else f"from {low:g} to {high:g}"
        raise ClfError(f"{argument} must be a number {span}, not {value!r}.")


def require_whole(argument: str, value: object, low: int, high: int = 2**62) -> None:
    from numbers import Integral

    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        span = f"of at least {low:,}" if high == 2**62 else f"from {low:,} to {high:,}"
        raise ClfError(f"{argument} must be a whole number {span}, not {value!r}.")
