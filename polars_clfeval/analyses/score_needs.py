"""What a verb's arguments show that it will ask of the scores."""

from collections.abc import Collection, Iterator, Mapping
from numbers import Number, Real
from typing import Any

from polars_clfeval.catalog.lookup import find_metrics
from polars_clfeval.counts.bins import Binning
from polars_clfeval.counts.engine_scores import Cuts, EvenCuts, RowCuts, cuts_at


def cuts_for(arguments: Mapping[str, Any]) -> Cuts | None:
    """The only places where the verb tells scores apart; None if it may need each exact one."""
    # First, so that a misspelt metric costs no scan.
    reads_scores = _may_read_scores(arguments)
    if arguments.get("decimals") is not None:
        return EvenCuts(10.0 ** -int(arguments["decimals"]))
    if "bins" in arguments and arguments.get("strategy") == "uniform":
        # Of class scores only the highest is binned, and finding it takes them all as they are.
        if isinstance(arguments["y_score"], Mapping):
            return None
        bins = Binning(arguments["bins"], "uniform").bins
        return EvenCuts(1 / bins, last=bins, keep_mean=True)
    thresholds, threshold = arguments.get("thresholds"), arguments.get("threshold")
    if isinstance(thresholds, Collection):
        return _at_numbers(list(thresholds))
    if threshold is None or reads_scores:
        return None
    number: Any = threshold
    return _at_numbers([float(number)]) if isinstance(threshold, Number) else RowCuts()


def _at_numbers(given: list[Any]) -> Cuts | None:
    """What is not a number is for the verb to refuse."""
    return cuts_at([float(value) for value in given if isinstance(value, Real) and value == value])


def _may_read_scores(arguments: Mapping[str, Any]) -> bool:
    wanted = arguments.get("metrics", arguments.get("metric"))
    if wanted is None:
        return not _counts_by_default(arguments)
    return isinstance(wanted, Iterator) or any(m.reads_scores for m in find_metrics(wanted))


def _counts_by_default(arguments: Mapping[str, Any]) -> bool:
    """Whether this is a fairness audit or a table by label, which rank nothing unless asked."""
    return "favorable" in arguments or "average" not in arguments
