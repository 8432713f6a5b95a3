"""The examples in docstrings run, and print what they say."""

import doctest
import importlib
import pkgutil

import polars as pl
import pytest

import polars_clfeval as ce

MODULES = [
    module.name
    for module in pkgutil.walk_packages(ce.__path__, "polars_clfeval.")
    if not module.name.endswith("__main__")
]


@pytest.mark.parametrize("name", MODULES)
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    module = importlib.import_module(name)
    assert doctest.testmod(module, globs={"pl": pl, "ce": ce}, optionflags=flags).failed == 0
