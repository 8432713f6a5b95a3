"""`python -m polars_clfeval` is the `clfeval` command."""

from polars_clfeval.cli import main

if __name__ == "__main__":
    main(prog_name="clfeval")
