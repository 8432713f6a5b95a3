"""The command gives what the verbs do, and speaks of flags when it cannot."""

import io
import os
import re
import shlex
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import polars_clfeval as ce
from polars_clfeval.cli import main

LOG = ce.datasets.fraud_log(3000)
WEEK = pl.col("ts").dt.truncate("1w")
COST = (5 * pl.col("fn") + pl.col("fp")).alias("cost")
PETS = pl.DataFrame(
    {"y": ["cat", "dog", "dog"], "pred": ["cat", "cat", "dog"], "cat": [0.8, 0.6, 0.1]}
).with_columns(dog=1 - pl.col("cat"))


def clfeval(line, stdin=None):
    return CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)


def result_of(line, stdin=None):
    run = clfeval(f"{line} --format parquet", stdin)
    assert run.exit_code == 0, run.stderr
    return pl.read_parquet(io.BytesIO(run.stdout_bytes))


def refusal(line, stdin=None):
    """The one message of a run that ends as bad input should."""
    run = clfeval(line, stdin)
    assert (run.exit_code, run.stdout) == (2, ""), run.output
    assert run.stderr.count("Error:") == 1
    return run.stderr


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOG.write_parquet("log.parquet")


CALLS = {
    "metrics --pred pred --score score --by country,channel --ci 0.9": lambda clf: clf.metrics(
        "y", "pred", y_score="score", by=["country", "channel"], ci=0.9
    ),
    "metrics --score score --threshold 0.2 --weight amount --time ts --every 1w": lambda clf: (
        clf.metrics("y", y_score="score", threshold=0.2, sample_weight="amount", by=WEEK)
    ),
    "metrics --score score --threshold score_b --pos-label false": lambda clf: clf.metrics(
        "y", y_score="score", threshold="score_b", pos_label=False
    ),
    "metrics --pred pred --score score --metrics 'fbeta(2),calibration_error(5, \"quantile\")'": (
        lambda clf: clf.metrics(
            "y", "pred", y_score="score", metrics=["fbeta(2)", 'calibration_error(5, "quantile")']
        )
    ),
    "metrics --pred pred --metrics f1 --cluster user_id --seed 3 --replicates 50": lambda clf: (
        clf.metrics("y", "pred", metrics="f1", ci=ce.Interval(0.95, "auto", 50, 3, "user_id"))
    ),
    "metrics --pred pred --average weighted --zero-division 0": lambda clf: clf.metrics(
        "y", "pred", average="weighted", zero_division=0
    ),
    "confusion --pred pred --normalize true": lambda clf: clf.confusion(
        "y", "pred", normalize="true"
    ),
    "confusion --pred pred --matrix": lambda clf: clf.confusion_matrix("y", "pred"),
    "per-class --pred pred --labels 1,0": lambda clf: clf.per_class("y", "pred", labels=[1, 0]),
    "sweep --score score --thresholds 0.1,0.5": lambda clf: clf.sweep(
        "y", "score", thresholds=[0.1, 0.5]
    ),
    "threshold --score score --minimize '5*fn + fp AS cost' --subject-to 'precision >= 0.7'": (
        lambda clf: clf.best_threshold(
            "y", "score", minimize=COST, subject_to=pl.col("precision") >= 0.7
        )
    ),
    "calibration --score score --bins 4": lambda clf: clf.calibration("y", "score", bins=4),
    "compare --score score --score score_b": lambda clf: clf.compare(
        "y", y_score=["score", "score_b"]
    ),
    "contrast --pred pred --time ts --every 1w --reference 2026-03-09 --metrics recall": (
        lambda clf: clf.contrast(
            "y", "pred", across=WEEK, reference=datetime(2026, 3, 9), metrics="recall"
        )
    ),
    "contrast --pred pred --across channel --time ts --every 1w --reference app --metrics fpr": (
        lambda clf: clf.contrast(
            "y", "pred", across="channel", by=WEEK, reference="app", metrics="fpr"
        )
    ),
    "fairness --pred pred --sensitive country,channel --reference DE,web": lambda clf: clf.fairness(
        "y", "pred", sensitive=["country", "channel"], reference=("DE", "web")
    ),
    "fairness --pred pred --sensitive age_band --reference-highest --favorable 0": lambda clf: (
        clf.fairness("y", "pred", sensitive="age_band", reference=ce.HIGHEST, favorable=False)
    ),
    "fairness-gaps --pred pred --sensitive country --min-size 400": lambda clf: clf.fairness_gaps(
        "y", "pred", sensitive="country", min_size=400
    ),
    "slices --pred pred --over country,channel --depth 1": lambda clf: clf.slices(
        "y", "pred", over=["country", "channel"], depth=1
    ),
    "weak-slices --pred pred --over country,channel --metric recall --alpha 0.5": lambda clf: (
        clf.weak_slices("y", "pred", over=["country", "channel"], metric="recall", alpha=0.5)
    ),
    "tally --pred pred,pred_b --score score --decimals 1 --by country": lambda clf: clf.tally(
        "y", ["pred", "pred_b"], y_score="score", decimals=1, by="country"
    ),
}


@pytest.mark.parametrize("line", CALLS)
def test_subcommands_give_what_the_verbs_do(line):
    assert_frame_equal(result_of(f"{line} --true y log.parquet"), CALLS[line](LOG.clf))


def test_a_saved_tally_gives_what_its_rows_do():
    flags = "--true y --pred pred --by country"
    for name in ("tally.parquet", "tally.csv", "tally.json"):
        assert clfeval(f"tally log.parquet {flags} --output {name}").exit_code == 0
        found = result_of(f"metrics {name} {flags} --count count")
        assert_frame_equal(found, LOG.clf.metrics("y", "pred", by="country"))


@pytest.mark.parametrize("scores", ["cat,dog", "dog=dog,cat=cat"])
def test_class_scores_are_matched_by_label(scores):
    found = result_of(
        f"metrics - --true y --class-scores {scores} --metrics log_loss", PETS.write_csv()
    )
    expected = PETS.clf.metrics("y", y_score={"cat": "cat", "dog": "dog"}, metrics="log_loss")
    assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("labels", "typed"),
    [([2, 1], "2"), ([2.0, 1.0], "2"), ([False, True], "FALSE"), ([0, 1], "false"), ("21", "2")],
)
def test_typed_labels_match_the_column(labels, typed):
    positive, other = labels
    rows = {"y": [positive, positive, other], "pred": [positive, other, other]}
    pl.DataFrame(rows).write_parquet("labels.parquet")
    found = result_of(f"metrics labels.parquet --true y --pred pred --pos-label {typed}")
    assert found.select("tp", "fp", "fn", "tn").row(0) == (1, 0, 1, 1)


def test_where_filters_rows_and_reads_text_as_a_date():
    found = result_of(
        "metrics log.parquet --true y --pred pred --where \"ts >= '2026-03-20'\""
        " --where \"country IN ('US', 'select -- x;') AND amount > 10\""
    )
    kept = LOG.filter(pl.col("ts") >= datetime(2026, 3, 20), pl.col("amount") > 10, country="US")
    assert_frame_equal(found, kept.clf.metrics("y", "pred"))


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ("user_id IN (SELECT user_id FROM read_parquet('log.parquet'))", "cannot take 'SELECT'"),
        ("user_id IN (FROM read_parquet('log.parquet'))", "cannot take '(FROM'"),
        ("amount > 1; DROP TABLE self", "cannot take ';'"),
        ("amount > 1 -- AND y", "cannot take '--'"),
        ("amount > 1 pred", "cannot read"),
        ("amount > 1) OR (true", "cannot read"),
        ("amount", "takes a condition"),
        ("country = US", "single quotes"),
        ("country > 1", "'country' holds text"),
    ],
)
def test_where_is_one_condition_and_nothing_else(where, said):
    assert said in refusal(f"metrics log.parquet --true y --pred pred --where {shlex.quote(where)}")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--pred prde", "--pred: 'log.parquet' has no column 'prde'. Did you mean 'pred'?"),
        ("--pred score", "pass them as --score with a --threshold."),
        ("--score score --metrics f1", "Pass --pred, or --score with a --threshold"),
        ("--pred pred --missing raise", "pass --missing skip"),
        ("--pred pred --ci 95", "--ci must be a number above 0 and below 1"),
        ("--pred pred --pos-label fraud", "--pos-label gives 'fraud'"),
        ("--pred pred --metrics nonsense_", "clfeval list-metrics"),
        ("--pred pred --pred pred_b", "more than once"),
        ("--pred pred --threshold 0.5", "without --pred"),
        ("--pred pred --every 1d", "--every needs --time"),
        ("--pred pred --time ts --every daily", "--every must be a length of time"),
        ("--pred pred --time ts --every 0d", "--every must be a length of time"),
        ("--pred pred --time amount", "holds no times"),
        ("--pred pred --by ''", "It is empty"),
        ("--pred pred --output result.xyz", "pass --format"),
    ],
)
def test_messages_name_flags(flags, said):
    assert said in refusal(f"metrics log.parquet --true y {flags}")


def test_columns_may_have_any_name():
    rows = {"y_true": [1, 2], "^p.*$": [1, 2], "a,b": ["x", "x"], "*": [1, 1]}
    pl.DataFrame(rows).write_csv("odd.csv")
    flags = "odd.csv --true y_true --pred '^p.*$' --by '\"a,b\",*'"
    assert result_of(f"metrics {flags} --pos-label 2").select(pl.nth(0, 1), "tp").rows() == [
        ("x", 1, 1)
    ]
    assert "--true column 'y_true'" in refusal(f"metrics {flags}")
    for output_format in ("table", "csv", "json"):
        line = f"tally odd.csv --true y_true --score '^p.*$' --by '*' --format {output_format}"
        assert "^p.*$" in clfeval(line).stdout


def test_report_is_the_verbs_page():
    flags = "--true y --pred pred --by channel --time ts --every 1w --title 'Our model'"
    assert clfeval(f"report log.parquet {flags} -o page.html").exit_code == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "Our model" in page
    assert "store" in page
    assert "one of the inputs" in refusal(f"report log.parquet {flags} -o log.parquet")


def test_report_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    assert "[plot]" in refusal("report log.parquet --true y --pred pred -o page.html")


def test_demo_finds_the_weak_cohort_and_saves_its_log():
    run = clfeval("demo --rows 30000 --save demo.parquet")
    assert "synthetic" in run.stdout
    assert "country = BR & channel = app" in run.stdout
    assert_frame_equal(pl.read_parquet("demo.parquet"), ce.datasets.fraud_log(30_000))


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "polars_clfeval", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert run.stdout.startswith("Usage: clfeval")
    loaded = set(re.findall(r"\| +(\w+)$", run.stderr, re.MULTILINE))
    assert "click" in loaded
    assert not loaded & {"numpy", "scipy", "pyarrow", "pandas", "altair", "jinja2"}


@pytest.mark.skipif(os.name != "posix", reason="the examples are for a POSIX shell")
def test_the_manuals_examples_run_and_print_what_it_shows():
    page = (Path(__file__).parents[1] / "docs" / "command.md").read_text(encoding="utf-8")
    shell = f'clfeval() {{ {shlex.quote(sys.executable)} -m polars_clfeval "$@"; }}\nset -e\n'
    blocks = re.findall(r"^```(sh|console)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
    assert blocks
    for language, block in blocks:
        script, shown = block, None
        if language == "console":
            script, shown = re.fullmatch(r"\$ ((?:[^\n]*\\\n)*[^\n]*\n)(.*)", block, re.S).groups()
        run = subprocess.run(
            ["sh", "-c", shell + script],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert run.returncode == (1 if "Failed" in (shown or "") else 0), run.stdout
        assert shown in (None, run.stdout)
    workflow = re.search(r"run: >-\n((?: {10}.*\n)+)", page)[1]
    assert clfeval(" ".join(workflow.split()[1:])).exit_code == 0
