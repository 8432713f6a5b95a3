"""`--require` passes only where its condition is known to hold everywhere."""

import json

import pytest

from tests.test_cli import clfeval, refusal

# Recall is 4/5 in a, 1/2 in b, and undefined in c.
ROWS = "g,y,pred,other,k\na,1,1,1,4\na,1,0,1,1\na,0,0,0,5\nb,1,1,1,1\nb,1,0,1,1\nc,0,0,0,3\n"
FLAGS = "- --true y --pred pred --count k"


def gated(condition, flags="", verb="metrics"):
    return clfeval(f'{verb} {FLAGS} {flags} --require "{condition}" --format json', ROWS)


def test_a_value_on_the_bound_passes():
    run = gated("recall >= 0.8", "--where \"g = 'a'\"")
    assert (run.exit_code, run.stderr) == (0, "")
    assert gated("recall > 0.8", "--where \"g = 'a'\"").exit_code == 1


def test_failure_names_condition_and_segments_and_still_writes_the_result():
    run = gated("recall >= 0.8", "--by g --require 'accuracy > 0' --require 'n > 2'")
    assert run.exit_code == 1
    assert run.stderr.splitlines() == [
        "Failed in 1 segment(s): n > 2",
        "  g=b, n=2",
        "Failed in 2 segment(s): recall >= 0.8",
        "  g=b, recall=0.5",
        "  g=c, recall=null",
    ]
    assert len(json.loads(run.stdout)) == 3


def test_small_segments_can_be_excused():
    assert gated("recall >= 0.8 OR n < 5", "--by g").exit_code == 0


@pytest.mark.parametrize(
    ("verb", "flags", "condition"),
    [
        ("metrics", "", "fp <= 5"),
        ("metrics", "--by g", "fp <= 5"),
        ("confusion", "", "count >= 0"),
        ("per-class", "", "fp <= 5"),
        ("fairness", "--sensitive g", "recall_ratio >= 0.8"),
        ("slices", "--over g", "fp <= 5"),
    ],
)
def test_no_rows_fail(verb, flags, condition):
    run = gated(condition, f"{flags} --where 'k > 100'", verb)
    assert run.exit_code == 1
    assert "no rows" in run.stderr


@pytest.mark.parametrize("rows", ["y,pred\n", "y,pred", "y,pred\n,1\n,0\n"])
def test_a_file_without_usable_rows_fails(rows):
    run = clfeval("metrics - --true y --pred pred --require 'fp <= 5'", rows)
    assert (run.exit_code, "no rows" in run.stderr) == (1, True)


@pytest.mark.parametrize("flags", ["", "--metrics accuracy"])
def test_named_metrics_and_intervals_are_computed(flags):
    run = gated("npv > 0.5 AND fbeta(2)_low > 0.1 AND accuracy_high <= 1", flags)
    assert run.exit_code == 0
    [row] = json.loads(run.stdout)
    assert row["npv"] == pytest.approx(0.8)
    assert row["fbeta(2)_low"] < row["fbeta(2)"] == pytest.approx(25 / 33)
    assert ("kappa" in row) == (not flags)


@pytest.mark.parametrize(
    ("condition", "failing"),
    [
        ("recall_ratio >= 0.6", ["g=c, recall_ratio=null"]),
        ("accuracy >= 0.6", ["g=b, accuracy=0.5"]),
        ("accuracy >= 0.6 OR recall = 0.5", []),
        ("metric <> 'accuracy' OR value > 0.6", ["g=b, metric=accuracy, value=0.5"]),
        ("recall_low > 0 OR g = 'c'", []),
    ],
)
def test_a_result_with_a_row_per_metric_is_gated_by_metric(condition, failing):
    run = gated(condition, "--sensitive g --reference a", "fairness")
    assert [line.strip() for line in run.stderr.splitlines()[1:]] == failing
    assert run.exit_code == bool(failing)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--require 'recal > 0.8'", "Did you mean 'recall'?"),
        ("--require recall", "takes a condition"),
        ("--require 'recall => 0.8'", "cannot read"),
        ("--require 'recall > 80%'", "cannot read"),
        ("--require '1 = 1'", "names no column"),
        ("--require 'recall > 0.8' --average macro", "Did you mean 'recall_macro'?"),
        ("--require 'roc_auc > 0.8'", "--score"),
    ],
)
def test_a_condition_that_cannot_be_judged_is_bad_input(flags, said):
    assert said in refusal(f"metrics {FLAGS} {flags}", ROWS)


def test_weak_slices_fail_on_a_finding_or_on_no_rows():
    line = f"weak-slices {FLAGS} --over g --require-none"
    even = "g,y,pred,k\na,1,1,900\na,1,0,100\nb,1,1,900\nb,1,0,100\n"
    assert clfeval(line, even).exit_code == 0
    assert clfeval(f"{line} --where 'k < 0'", even).exit_code == 1
    run = clfeval(line, even + "b,1,0,300\n")
    assert (run.exit_code, "g = b" in run.stderr) == (1, True)
