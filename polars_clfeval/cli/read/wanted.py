"""What a run needs of its input, and what the user said about how it is written."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from polars_clfeval.errors import ClfError, listing, suggestion

type Role = Literal["label", "number", "time", "cohort", "slice", "condition"]


@dataclass(frozen=True)
class Use:
    """The flag that names a column, and what its values must be."""

    flag: str
    role: Role


@dataclass(frozen=True, kw_only=True)
class Wanted:
    columns: Mapping[str, Use]
    labels: Collection[str] = ()
    """Every label, if the command line lists them."""
    pos_label: str | None = None
    input_format: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    null: Collection[str] = ()
    as_text: Collection[str] = ()
    time_format: str | None = None

    def require_columns(self, known: Collection[str], title: str) -> None:
        for name in self.columns:
            if name not in known:
                raise self.no_such_column(name, known, title)

    def no_such_column(self, name: str, known: Collection[str], title: str) -> ClfError:
        flag = self.columns[name].flag
        hint = suggestion(name, known, f"Its columns are {listing(known, 30) or 'none'}.")
        if flag == "--where":
            hint += " In SQL, text goes in single quotes: country = 'US'."
        return ClfError(f"{flag}: {title} has no column {name!r}. {hint}")
