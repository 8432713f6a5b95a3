"""Every example in the README and the docs runs, and prints what the page shows."""

import doctest
import re
from pathlib import Path

import polars as pl
import pytest

from tests import metric_table

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    # A page may change how tables print; the next page must not see that.
    with pl.Config():
        for block in BLOCK.finditer(text):
            language, code = block.groups()
            line = text.count("\n", 0, block.start(2))
            if language == "python":
                exec(compile("\n" * line + code, str(page), "exec"), namespace)
                continue
            test = doctest.DocTestParser().get_doctest(code, namespace, page.name, str(page), line)
            report = []
            runner = doctest.DocTestRunner(optionflags=FLAGS)
            result = runner.run(test, out=report.append, clear_globs=False)
            assert not result.failed, "".join(report)
            namespace = test.globs


def test_the_table_of_metrics_is_that_of_the_catalog():
    page = metric_table.PAGE.read_text(encoding="utf-8")
    assert page == metric_table.updated_page(), "Run: python -m tests.metric_table"
