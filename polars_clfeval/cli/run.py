"""One run of a subcommand: read, call the verb, write, and judge."""

import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click
import polars as pl

from polars_clfeval.cli import gate
from polars_clfeval.cli.arguments import Flags
from polars_clfeval.cli.read.files import find_files, require_not_an_input
from polars_clfeval.cli.read.scan import naming_damage, scan, with_columns_of
from polars_clfeval.cli.terminal import note, on_signal, progress
from polars_clfeval.cli.write.destination import choose_destination
from polars_clfeval.errors import plan_faults
from polars_clfeval.inference.interval import Interval
from polars_clfeval.namespace import clf

GATE_FAILED = 1


@dataclass(frozen=True)
class Verb:
    """`keys` are the verb's own columns that, with the user's, say what a row is about."""

    name: str
    keys: Sequence[str] = ()
    time_in: str | None = "by"


@contextmanager
def opened(flags: Flags, data: pl.LazyFrame | None = None) -> Iterator[pl.LazyFrame]:
    """The rows to evaluate, from the files unless `data` stands in for them."""
    wanted, paths = flags.wanted(), flags.given.get("paths", ())
    # Polars finishes a long step before it heeds Ctrl-C, and there is nothing yet to clean up.
    with on_signal(signal.SIGINT, signal.SIG_DFL), progress("Evaluating"):
        files = find_files(paths)
        if flags.given.get("output", "-") != "-":
            require_not_an_input(flags.given["output"], paths, files)
        with naming_damage(files, wanted), plan_faults():
            rows = scan(files, wanted) if data is None else with_columns_of(data, wanted, "the log")
            yield flags.filtered(rows)


def _call(frame: pl.LazyFrame, verb: Verb, arguments: Mapping[str, Any]) -> pl.LazyFrame:
    result: pl.DataFrame | pl.LazyFrame = getattr(clf(frame), verb.name)(**arguments)
    return result.lazy()


def _with_gated_metrics(
    frame: pl.LazyFrame, verb: Verb, arguments: dict[str, Any], conditions: Sequence[gate.Condition]
) -> pl.DataFrame:
    """The result, with every metric and interval that the conditions name."""
    takes = click.get_current_context().params
    plan = _call(frame, verb, arguments)
    columns = plan.collect_schema().names()
    absent = [c for c in conditions if not set(c.names) <= set(columns)]
    if "ci" in takes and "ci" not in arguments and any(c.needs_intervals for c in absent):
        arguments = arguments | {"ci": Interval.level}
        plan = _call(frame, verb, arguments)
        columns = plan.collect_schema().names()
    if "metrics" not in takes or not gate.lacking(conditions, columns, []):
        return plan.collect()
    result = None
    if "metric" in verb.keys:
        # Which metrics such a verb has by default shows only in its rows.
        result = plan.collect()
        have = result["metric"].unique(maintain_order=True).to_list()
    else:
        have = columns[len(_keys(verb, arguments, columns)) :]
    if lacking := gate.lacking(conditions, columns, have):
        asked = arguments.get("metrics") or list(filter(gate.is_metric, have))
        extra = [
            name for name in lacking if not any(name == m for m in asked if isinstance(m, str))
        ]
        return _call(frame, verb, arguments | {"metrics": [*asked, *extra]}).collect()
    return plan.collect() if result is None else result


def _keys(verb: Verb, arguments: Mapping[str, Any], columns: Sequence[str]) -> list[str]:
    """The columns that say what a row is about."""
    if verb.name == "tally":
        return list(columns[:-1])
    # A verb that reduces its groups to a gap has no column for them.
    roles = ("by", "across", "sensitive") if "metric" in verb.keys else ("by",)
    return [*columns[: sum(len(arguments.get(role, ())) for role in roles)], *verb.keys]


def run(verb: Verb, parsed: Mapping[str, Any], data: pl.LazyFrame | None = None) -> None:
    """Write the result. If the gate fails, say how and exit."""
    flags = Flags.of(parsed)
    destination = choose_destination(parsed["output"], parsed["output_format"])
    conditions = [gate.Condition.parse(text) for text in parsed.get("require", ())]
    with opened(flags, data) as frame:
        arguments = flags.arguments(frame.collect_schema(), time_in=verb.time_in)
        result = _with_gated_metrics(frame, verb, arguments, conditions)
    keys = _keys(verb, arguments, result.columns)
    failures = gate.judge(conditions, result, keys)
    destination.write(result, keys)
    if failures:
        fail_gate(failures)


def fail_gate(lines: Sequence[str]) -> None:
    note(*lines)
    raise click.exceptions.Exit(GATE_FAILED)
