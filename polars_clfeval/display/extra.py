"""The optional packages that charts and the report need."""

from importlib.util import find_spec

from polars_clfeval.errors import ClfError


def require_plot_extra(*modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise ClfError(
                f"Charts and the report need {module}, which is not installed. Install this package"
                ' with its extra "plot": in a clone, run pip install ".[plot]".'
            )
