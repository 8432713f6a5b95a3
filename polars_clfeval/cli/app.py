"""The group of subcommands, and how each kind of failure ends a run."""

import traceback
from typing import Any, NoReturn

import click
import polars as pl

from polars_clfeval.cli.messages import with_flags
from polars_clfeval.cli.terminal import first_paragraph, note
from polars_clfeval.errors import ClfError

BAD_INPUT, BUG, INTERRUPTED = 2, 3, 130


def _stop(code: int, *lines: str) -> NoReturn:
    note(*lines)
    raise click.exceptions.Exit(code)


class App(click.Group):
    """Exit code 1 is the gate's alone. Python and click would also give it for other failures."""

    def main(self, *args: Any, **options: Any) -> Any:
        # On Windows click would take any argument, such as the ? of --null, for a pattern of files.
        options["windows_expand_args"] = False
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException, click.exceptions.Exit:
            raise
        except KeyboardInterrupt:
            _stop(INTERRUPTED, "Interrupted.")
        except ClfError as error:
            # Polars adds the expression to an error that is raised inside a plan.
            message = str(error).partition("\n\nThis error occurred in")[0]
            _stop(BAD_INPUT, f"Error: {with_flags(message, self.commands.values())}")
        except OSError as error:
            name = f" {error.filename!r}" if error.filename else " the input"
            _stop(BAD_INPUT, f"Error: Cannot read{name}: {error.strerror or error}.")
        except pl.exceptions.PolarsError as error:
            _stop(BAD_INPUT, f"Error: Cannot evaluate the input: {first_paragraph(error)}.")
        except MemoryError:
            _stop(BAD_INPUT, "Error: The input does not fit in memory. Parquet files stream.")
        except Exception, pl.exceptions.PanicException:
            _stop(BUG, *traceback.format_exc().splitlines(), "This is a bug in clfeval.")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=App, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="polars-clfeval", prog_name="clfeval")
def main() -> None:
    """Evaluate a classifier from its logged predictions.

    FILE is a Parquet, CSV, TSV, NDJSON or Arrow file, a pattern, a folder, or - for standard
    input. The exit code is 0, or 1 if a --require condition fails, or 2 for bad input.

    \b
      clfeval demo
      clfeval metrics logs/ --true y --pred pred --by country --ci 0.95
      clfeval metrics logs/ --true y --pred pred --require "recall_low >= 0.8"
    """
