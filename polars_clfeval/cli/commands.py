"""The subcommands: which flags each takes, and which verb it calls."""

from typing import Any

import click

from polars_clfeval.catalog.lookup import list_metrics
from polars_clfeval.cli import gate
from polars_clfeval.cli import options as flag
from polars_clfeval.cli.app import main
from polars_clfeval.cli.arguments import Flags
from polars_clfeval.cli.run import Verb, fail_gate, opened, run
from polars_clfeval.cli.write.destination import choose_destination, print_chunks, saving
from polars_clfeval.datasets import fraud_log
from polars_clfeval.errors import ClfError, require_whole
from polars_clfeval.namespace import clf

__all__ = ["main"]

_reference_size = flag.whole("--min-size", help="The fewest rows of a highest reference group.")
_measures = flag.group(flag.metrics, flag.average, flag.zero_division, flag.interval)
_files = flag.group(flag.gated_output, flag.source)


@main.command()
@flag.group(flag.optional_truth, flag.model, _measures, flag.rows, _files)
def metrics(**parsed: Any) -> None:
    """Metrics for each segment."""
    run(Verb("metrics"), parsed)


@main.command()
@flag.group(flag.truth, flag.model)
@flag.choice("--normalize", of=("true", "pred", "all"), help="Add each pair's share of these rows.")
@click.option("--matrix", is_flag=True, help="A row per true label and a column per predicted one.")
@flag.group(flag.rows, _files)
def confusion(matrix: bool, **parsed: Any) -> None:
    """The count of each pair of true and predicted label."""
    if matrix and parsed["require"]:
        raise ClfError("--require needs columns that do not depend on the data. Drop --matrix.")
    pairs = Verb("confusion", ["y_true", "y_pred"])
    run(Verb("confusion_matrix", ["y_true"]) if matrix else pairs, parsed)


@main.command("per-class")
@flag.group(flag.truth, flag.model, flag.metrics, flag.zero_division, flag.interval)
@flag.group(flag.rows, _files)
def per_class(**parsed: Any) -> None:
    """Metrics of each class against the rest."""
    run(Verb("per_class", ["label"]), parsed)


@main.command()
@flag.group(flag.truth, flag.score, flag.pos_label, flag.thresholds, flag.metrics)
@flag.group(flag.zero_division, flag.interval, flag.rows, _files)
def sweep(**parsed: Any) -> None:
    """Counts and metrics at every threshold."""
    run(Verb("sweep", ["threshold"]), parsed)


@main.command()
@flag.group(flag.truth, flag.score, flag.pos_label)
@flag.one("--maximize", metavar="METRIC", help="The goal, as in f1.")
@flag.one("--minimize", metavar="METRIC", help="The goal, as in '5*fn + fp AS cost'.")
@flag.conditions("--subject-to", help="What a threshold must meet, as in 'precision >= 0.9'.")
@flag.group(flag.thresholds, flag.metrics, flag.zero_division, flag.rows, _files)
def threshold(**parsed: Any) -> None:
    """The best threshold for a goal."""
    run(Verb("best_threshold", ["threshold"]), parsed)


@main.command()
@flag.group(flag.truth, flag.optional_score, flag.class_scores, flag.pos_label, flag.labels)
@flag.whole("--bins", help="How many; by default 10.")
@flag.choice("--strategy", of=("uniform", "quantile"), help="Bins of equal width, or equal size.")
@flag.group(flag.interval, flag.rows, _files)
def calibration(**parsed: Any) -> None:
    """Mean score against observed rate, in bins."""
    if not (parsed["y_score"] or parsed["class_scores"]):
        raise ClfError("Pass --score or --class-scores.")
    run(Verb("calibration", ["bin_low", "bin_high"]), parsed)


@main.command()
@flag.group(flag.truth, flag.models, flag.threshold, flag.pos_label, flag.labels)
@flag.group(_measures, flag.rows, _files)
def compare(**parsed: Any) -> None:
    """Models on the same rows, each against the first."""
    run(Verb("compare", ["model", "metric"]), parsed)


@main.command()
@flag.group(flag.optional_truth, flag.model)
@flag.several("--across", help="The columns whose values form the groups; by default --time.")
@flag.group(flag.reference, _reference_size, _measures, flag.rows, _files)
def contrast(**parsed: Any) -> None:
    """Groups, such as weeks or A/B arms, against a reference."""
    across, time = parsed["across"], parsed["time"]
    if not across and time is None:
        raise ClfError("Pass --across with the groups' columns, or --time to contrast periods.")
    periods_are_groups = time is not None and (not across or time in across)
    run(Verb("contrast", ["metric"], "across" if periods_are_groups else "by"), parsed)


@main.command()
@flag.group(flag.optional_truth, flag.model, flag.sensitive, flag.reference, flag.favorable)
@flag.group(_reference_size, _measures, flag.rows, _files)
def fairness(**parsed: Any) -> None:
    """Selection and error rates of groups, against a reference."""
    run(Verb("fairness", ["metric"]), parsed)


@main.command("fairness-gaps")
@flag.group(flag.optional_truth, flag.pred, flag.optional_score, flag.threshold, flag.pos_label)
@flag.group(flag.sensitive, flag.favorable, flag.min_size, flag.interval, flag.rows, _files)
def fairness_gaps(**parsed: Any) -> None:
    """The widest gap between groups, by four criteria."""
    run(Verb("fairness_gaps"), parsed)


@main.command()
@flag.group(flag.optional_truth, flag.model, flag.over, flag.depth, flag.min_size)
@flag.group(_measures, flag.rows, _files)
def slices(**parsed: Any) -> None:
    """Metrics for every combination of a few columns' values."""
    run(Verb("slices", ["slice"]), parsed)


@main.command("weak-slices")
@flag.group(flag.optional_truth, flag.model, flag.over, flag.depth, flag.min_size)
@flag.one("--metric", metavar="METRIC", help="By default error_rate, or roc_auc of a score.")
@flag.choice("--better", of=("higher", "lower"), help="For a metric with no direction of its own.")
@flag.one("--alpha", metavar="NUMBER", type=float, help="The false discovery rate.")
@flag.whole("--bins", help="How many ranges a continuous column is cut into.")
@flag.whole("--limit", help="The most slices to report for a segment.")
@flag.group(flag.average, flag.rows)
@click.option("--require-none", is_flag=True, help="Exit with 1 if a weak slice is found.")
@flag.group(flag.output, flag.source)
def weak_slices(require_none: bool, **parsed: Any) -> None:
    """The slices that are significantly worse than the rest."""
    flags = Flags.of(parsed)
    destination = choose_destination(parsed["output"], parsed["output_format"])
    with opened(flags) as frame:
        arguments = flags.arguments(frame.collect_schema())
        result = clf(frame).weak_slices(**arguments)
        # Finding no weak slice proves nothing where there was nothing to search.
        searched = not (require_none and result.is_empty()) or flags.has_complete_rows(frame)
    keys = result.columns[: result.get_column_index("slice") + 1]
    destination.write(result, keys)
    if not searched:
        fail_gate(["Failed: there are no rows to evaluate."])
    if require_none and result.height:
        fail_gate([f"Failed: {result.height} weak slice(s)", *gate.describe(result[keys])])


@main.command()
@flag.group(flag.optional_truth, flag.models, flag.class_scores)
@flag.whole("--decimals", help="Round scores down to this many decimals.")
@flag.group(flag.segments, flag.where, flag.weights, flag.output, flag.source)
def tally(**parsed: Any) -> None:
    """Reduce a log to counts, to be read with --count count."""
    run(Verb("tally"), parsed)


@main.command()
@flag.group(flag.truth, flag.model, flag.average)
@flag.several("--by", help="Cohorts: a section with the metrics of each.")
@flag.several("--sensitive", help="The columns whose values form the groups of a fairness audit.")
@flag.group(flag.reference, flag.favorable)
@flag.several("--over", help="The columns to search for weak slices.")
@flag.group(flag.periods, flag.min_size, flag.interval, flag.where, flag.weights, flag.missing)
@flag.one("--title", metavar="TEXT", help="The page's heading.")
@flag.one("--output", "-o", metavar="FILE", required=True, help="The HTML file to write.")
@flag.source
def report(**parsed: Any) -> None:
    """One HTML page for a reviewer."""
    flags = Flags.of(parsed)
    with opened(flags) as frame:
        page = clf(frame).report(**flags.arguments(frame.collect_schema(), time_in=None))
    if parsed["output"] == "-":
        print_chunks([page.html.encode()])
        return
    with saving(parsed["output"]):
        page.save(parsed["output"])


@main.command("list-metrics")
@flag.output
def catalog(output: str | None, output_format: str | None) -> None:
    """The metrics that --metrics and --require can name."""
    choose_destination(output, output_format).write(list_metrics(), ["name"])


@main.command()
@flag.whole("--rows", help="The size of the log; by default 100,000.")
@flag.one("--save", metavar="FILE", help="Also write the log, to try other subcommands on.")
@flag.group(flag.segments, flag.metrics, flag.interval, flag.where, flag.gated_output)
def demo(rows: int | None, save: str | None, **parsed: Any) -> None:
    """Evaluate a fraud model on a synthetic log."""
    if rows is not None:
        require_whole("--rows", rows, 0, 100_000_000)
    log = fraud_log() if rows is None else fraud_log(rows)
    if save is not None:
        choose_destination(save, None, "--save").write(log, [])
    model = {"y_true": "y", "y_pred": "pred", "y_score": "score"}
    tour = not any(value for value in parsed.values())
    if tour:
        print_chunks([f"A fraud model on {log.height:,} synthetic payments:\n\n".encode()])
    defaults = {
        "by": parsed["by"] or ([] if parsed["time"] else ["country"]),
        "metrics": parsed["metrics"] or ["recall", "roc_auc"],
        "ci": 0.95 if parsed["ci"] is None else parsed["ci"],
    }
    run(Verb("metrics"), parsed | model | defaults, log.lazy())
    if tour:
        weak = clf(log).weak_slices(
            "y", "pred", over=["country", "channel", "age_band"], metric="recall"
        )
        print_chunks([b"\nWhere its recall is significantly worse than elsewhere:\n\n"])
        choose_destination(None, None).write(weak.drop("columns", "values"), ["slice"])
        print_chunks([_NEXT_STEPS.encode()])


_NEXT_STEPS = """
To go on with this log, or with your own:

  clfeval demo --save log.parquet
  clfeval metrics log.parquet --true y --pred pred --score score --by country --ci 0.95
"""
