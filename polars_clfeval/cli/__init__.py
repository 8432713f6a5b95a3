"""The `clfeval` command: it reads files, calls a verb, and writes the result."""

from polars_clfeval.cli.commands import main

__all__ = ["main"]
