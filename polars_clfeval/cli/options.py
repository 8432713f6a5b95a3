"""The flags. Each is defined once, under the name of the verbs' argument that it stands for."""

import codecs
import csv
import re
from collections.abc import Callable
from typing import Any

import click

from polars_clfeval.catalog.metric import AVERAGES
from polars_clfeval.cli.read import files
from polars_clfeval.cli.write import destination

type Flag = Callable[[Any], Any]


def _split(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """Lists are written as a line of CSV, so a name with a comma goes in double quotes."""
    try:
        rows = [next(csv.reader([text], skipinitialspace=True)) for text in given]
    except csv.Error:
        raise click.BadParameter("Put a name with a line break in double quotes.") from None
    if not all(rows):
        raise click.BadParameter("It is empty. Give it a value, or leave it out.")
    return [item for row in rows for item in row]


def _split_metrics(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
    metrics = []
    for text in given:
        pending = ""
        for part in text.split(","):
            pending += part
            if pending.count("(") > pending.count(")"):
                pending += ","
            else:
                metrics.append(pending.strip())
                pending = ""
        metrics += [pending[:-1]] if pending else []
    return metrics


def _split_numbers(
    context: click.Context, flag: click.Parameter, given: tuple[str, ...]
) -> list[float]:
    return [click.FLOAT(text, flag, context) for text in _split(context, flag, given)]


def _once(_: click.Context, __: click.Parameter, given: tuple[Any, ...]) -> Any:
    """click would keep the last value, and `--pred a --pred b` would quietly ignore `a`."""
    if len(set(given)) > 1:
        raise click.BadParameter("It takes one value, but was given more than once.")
    return given[0] if given else None


def _separator(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    mark = "\t" if given in ("tab", r"\t") else given
    if mark is not None and not re.fullmatch(r"[\x01-\x09 !#-~]", mark):
        raise click.BadParameter("It is one ASCII character, or the word tab.")
    return mark


def _encoding(_: click.Context, __: click.Parameter, given: str) -> str:
    try:
        "".encode(given)
    except LookupError:
        raise click.BadParameter(f"There is no encoding {given!r}. Try cp1252 or utf-16.") from None
    return codecs.lookup(given).name


def one(*names: str, help: str, metavar: str | None = "COLUMN", **more: Any) -> Flag:
    return click.option(*names, help=help, metavar=metavar, multiple=True, callback=_once, **more)


def several(*names: str, help: str, metavar: str = "COLUMNS", **more: Any) -> Flag:
    more = {"callback": _split} | more
    return click.option(*names, help=help, metavar=metavar, multiple=True, **more)


def choice(*names: str, of: tuple[str, ...], help: str) -> Flag:
    return one(*names, help=help, metavar=None, type=click.Choice(of))


def whole(*names: str, help: str) -> Flag:
    return one(*names, help=help, metavar="N", type=int)


def conditions(*names: str, help: str) -> Flag:
    return click.option(*names, help=f"{help} Repeatable.", metavar="SQL", multiple=True)


def group(*flags: Flag) -> Flag:
    """Several flags as one decorator, listed in this order."""

    def decorate(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


truth = one("--true", "y_true", required=True, help="The true label.")
optional_truth = one("--true", "y_true", help="The true label, if it is known.")
score = one("--score", "y_score", required=True, help="The score of the positive class.")
pos_label = one(
    "--pos-label", metavar="LABEL", help="The positive one of two labels, if not 1 or true."
)
labels = several(
    "--labels", metavar="LABELS", help="Every class, in order. Makes the labels multiclass."
)
threshold = one(
    "--threshold",
    metavar="NUMBER",
    help="Predict positive where the score is at least this number, or this column.",
)
class_scores = several(
    "--class-scores",
    metavar="LABEL=COLUMN,...",
    help="A score per class. A column alone stands for the label of its name.",
)
optional_score = one("--score", "y_score", help="The score of the positive class.")
pred = one("--pred", "y_pred", help="The predicted label.")
model = group(pred, optional_score, class_scores, threshold, pos_label, labels)
models = group(
    several("--pred", "y_pred", help="Each model's predicted label."),
    several("--score", "y_score", help="Each model's score."),
)
metrics = several(
    "--metrics",
    metavar="NAMES",
    callback=_split_metrics,
    help="Replaces the default metrics, as in 'recall,fbeta(2),5*fn+fp AS cost'.",
)
average = choice("--average", of=AVERAGES, help="How rates are averaged over classes.")
zero_division = one(
    "--zero-division",
    metavar="NUMBER",
    type=float,
    help="In place of an undefined precision, recall, F-score, Jaccard index or MCC.",
)
thresholds = several(
    "--thresholds",
    metavar="NUMBERS",
    callback=_split_numbers,
    help="The thresholds to try, in place of every distinct score.",
)
interval = group(
    one("--ci", metavar="LEVEL", type=float, help="The level of intervals, as in 0.95."),
    choice("--ci-method", "method", of=("auto", "exact", "bootstrap"), help="How to find them."),
    one("--cluster", help="Rows with the same value, such as a user's id, are resampled whole."),
    whole("--replicates", help="How many times to resample."),
    whole("--seed", help="The seed for resampling."),
)
where = conditions("--where", help="Keep only the rows that meet this condition.")
periods = group(
    one("--time", help="A result for each period of this column."),
    one("--every", metavar="PERIOD", help="The period, as in 1h, 1w or 1mo; by default 1d."),
)
segments = group(
    several("--by", help="A result for each combination of these columns' values."), periods
)
weights = group(
    one("--weight", "sample_weight", help="The importance of each row."),
    one("--count", help="How many identical rows each row stands for."),
)
missing = choice(
    "--missing", of=("skip", "raise"), help="Count rows with a null in n_missing, or refuse them."
)
rows = group(segments, where, weights, missing)
reference = group(
    several(
        "--reference",
        metavar="VALUES",
        help="The group to compare with, a value or null per column; by default the largest.",
    ),
    click.option(
        "--reference-highest", is_flag=True, help="Compare with the group whose value is highest."
    ),
)
sensitive = several("--sensitive", required=True, help="The columns whose values form the groups.")
favorable = one(
    "--favorable", metavar="LABEL", help="The outcome that counts as selected, if not the positive."
)
over = several("--over", required=True, help="The columns to slice by.")
depth = whole("--depth", help="The most columns in one slice.")
min_size = whole("--min-size", help="Leave out groups with fewer rows.")
require = conditions(
    "--require", help="Exit with 1 unless this holds in every segment, as in 'recall >= 0.8'."
)
output = group(
    choice(
        "--format",
        "output_format",
        of=destination.FORMATS,
        help="By default a table, or what the name of --output says.",
    ),
    one("--output", "-o", metavar="FILE", help="Write to this file, whole or not at all."),
)
gated_output = group(require, output)
source = group(
    click.argument("paths", metavar="FILE...", nargs=-1, required=True),
    choice("--input-format", of=files.FORMATS, help="By default, what the file's name says."),
    click.option(
        "--encoding",
        metavar="NAME",
        default="utf-8",
        callback=_encoding,
        help="Of text files, if not UTF-8.",
    ),
    click.option("--separator", metavar="CHAR", callback=_separator, help="Between CSV fields."),
    choice("--decimal", of=(".", ","), help="The decimal mark in CSV, where it is in doubt."),
    click.option(
        "--null", metavar="TEXT", multiple=True, help="CSV text that means no value. Repeatable."
    ),
    several("--as-text", help="CSV columns to keep as text, even if they look like numbers."),
    one(
        "--time-format", metavar="PATTERN", help="How times are written, as in %d/%m/%Y, %s or ms."
    ),
)
