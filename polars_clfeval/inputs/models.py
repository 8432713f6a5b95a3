"""Several models on the same rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.arguments import read_rows
from polars_clfeval.inputs.columns import Context, IntoColumn
from polars_clfeval.inputs.rows import Inputs, Rows
from polars_clfeval.inputs.scores import IntoScores

type Models = dict[str, tuple[IntoColumn | None, IntoScores | None]]


def _named(given: Any, role: str) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(name), model) for name, model in given.items()]
    if isinstance(given, str | pl.Expr) or not isinstance(given, Iterable):
        raise ClfError(f"{role} must list a column per model, the baseline first, not {given!r}.")

    def name(index: int, model: object) -> str:
        found = (
            model.meta.output_name(raise_if_undetermined=False)
            if isinstance(model, pl.Expr)
            else model
        )
        return found if isinstance(found, str) else f"model_{index + 1}"

    return [(name(index, model), model) for index, model in enumerate(given)]


def name_models(y_pred: Any, y_score: Any) -> Models:
    """Pair up lists of predictions and of scores. A list's columns name its models."""
    given = {
        r: _named(v, r) for r, v in (("y_pred", y_pred), ("y_score", y_score)) if v is not None
    }
    sizes = {len(models) for models in given.values()}
    if len(sizes) != 1 or min(sizes) < 2:
        raise ClfError("Give two or more models in y_pred or y_score; in both, the same number.")
    models: Models = {}
    for index, (name, _) in enumerate(next(iter(given.values()))):
        pred, score = (given[r][index][1] if r in given else None for r in ("y_pred", "y_score"))
        models[name if name not in models else f"{name}_{index + 1}"] = pred, score
    return models


def read_models(context: Context, inputs: Inputs) -> dict[str, Rows]:
    """Each model's rows. A row that is missing for one model is missing for all."""
    if inputs.models is None:
        return {"": read_rows(context, inputs)}
    models = {
        name: read_rows(context, replace(inputs, y_pred=y_pred, y_score=y_score))
        for name, (y_pred, y_score) in inputs.models.items()
    }
    known: dict[str, pl.Expr] = {}
    for title, has_value in (item for rows in models.values() for item in rows.known.items()):
        known[title] = known[title] & has_value if title in known else has_value
    decided = pl.all_horizontal(rows.pred_known for rows in models.values())
    return {name: replace(rows, known=known, pred_known=decided) for name, rows in models.items()}
