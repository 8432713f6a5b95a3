"""The reference has every public name, each with an example.

test_docs.py runs the pages' examples, and test_docstrings.py those of the docstrings.
"""

import doctest
import inspect
import pkgutil
import re

import pytest

import polars_clfeval as ce
from polars_clfeval.display.plots import Plots
from polars_clfeval.display.report import Report
from tests.test_docs import BLOCK, ROOT

TEXT = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("reference*.md"))
RENDERED = [pkgutil.resolve_name(path) for path in re.findall(r"^::: (\S+)$", TEXT, re.MULTILINE)]
NAMES = [name for name in ce.__all__ if name != "datasets"] + [
    f"datasets.{name}"
    for name, function in inspect.getmembers(ce.datasets, inspect.isfunction)
    if function.__module__ == ce.datasets.__name__ and not name.startswith("_")
]
METHODS = [(cls, name) for cls in (ce.Clf, Plots, Report) for name in dir(cls) if name[0] != "_"]


def example_code(text):
    return "".join(example.source for example in doctest.DocTestParser().get_examples(text))


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_is_used_in_an_example(name):
    public = pkgutil.resolve_name(f"polars_clfeval.{name}")
    if any(public is rendered for rendered in RENDERED):
        assert example_code(inspect.getdoc(public)), "Give its docstring an example."
    else:
        code = "".join(example_code(block) for _, block in BLOCK.findall(TEXT))
        assert re.search(rf"\bce\.{name}\b", code), "Add it to docs/reference-metrics.md."


@pytest.mark.parametrize(("cls", "name"), METHODS, ids=[f"{c.__name__}.{n}" for c, n in METHODS])
def test_a_method_is_used_in_its_own_example(cls, name):
    assert cls in RENDERED
    assert re.search(rf"\.{name}\b", example_code(inspect.getdoc(getattr(cls, name))))
