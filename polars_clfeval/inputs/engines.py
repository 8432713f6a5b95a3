"""The columns of a DuckDB relation, a Dask DataFrame or a PySpark DataFrame, through Narwhals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_clfeval.errors import ClfError, listing, suggestion
from polars_clfeval.inputs.columns import column
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.sources import is_instance

if TYPE_CHECKING:
    import narwhals as nw

_ENGINES = {
    "duckdb": ("duckdb", "DuckDBPyRelation"),
    "dask": ("dask.dataframe", "DataFrame"),
    "spark": ("pyspark.sql", "DataFrame"),
}
_MANY_COLUMNS = ("by", "groups", "sensitive", "over")


def engine_of(data: object) -> str | None:
    """The engine that holds this table, by the name of its extra."""
    return next((name for name, kind in _ENGINES.items() if is_instance(data, *kind)), None)


@dataclass(frozen=True, eq=False)
class EngineColumn:
    """A column's name in the engine's plan, its name once it is back, and the role it plays."""

    remote: str
    local: str
    role: str
    title: str


class EngineTable:
    """Selects the columns that a call reads, under names of ours.

    `inputs` is the same call for a Polars frame that holds each column under its `local` name.
    """

    def __init__(self, data: Any, inputs: Inputs) -> None:
        self.engine = engine_of(data)
        try:
            import narwhals as nw
        except ImportError:
            raise ClfError(
                f"This source needs Narwhals. Install polars-clfeval[{self.engine}]."
            ) from None
        self._frame: nw.LazyFrame[Any] = nw.from_native(data)
        self._names = self._frame.columns
        self._selected: dict[str, nw.Expr] = {}
        self._seen: dict[object, list[tuple[str, str, str]]] = {}
        self.columns: list[EngineColumn] = []
        self.inputs = self._local(inputs)

    def rows(self) -> nw.LazyFrame[Any]:
        return self._frame.select(*self._selected.values())

    def as_in_engine(self, values: pl.Expr, dtype: nw.dtypes.DType) -> pl.Expr:
        """Arrow brings an Enum without its order, and Spark's instants without their time zone."""
        from zoneinfo import available_timezones

        import narwhals as nw

        if self.engine == "duckdb" and isinstance(dtype, nw.Enum):
            return values.cast(pl.Enum(dtype.categories))
        zone = dtype.time_zone if isinstance(dtype, nw.Datetime) else None
        # A session's zone may be a bare offset, which Polars has no name for.
        if self.engine == "spark" and zone is not None and zone in available_timezones():
            return values.dt.convert_time_zone(zone)
        return values

    def _local(self, inputs: Inputs) -> Inputs:
        import narwhals as nw

        # With a threshold, a lone second argument is a score.
        def model(y_pred: Any, y_score: Any) -> tuple[Any, Any]:
            scored = inputs.threshold is not None and y_score is None
            pred = self.read(y_pred, "y_score" if scored else "y_pred")
            return pred, self.read(y_score, "y_score")

        roles = ("by", "groups", "cluster", "y_true", "sample_weight", "count")
        local = {role: self.read(getattr(inputs, role), role) for role in roles}
        if isinstance(inputs.threshold, str | nw.Expr | pl.Expr):
            local["threshold"] = self.read(inputs.threshold, "threshold")
        if inputs.models is None:
            local["y_pred"], local["y_score"] = model(inputs.y_pred, inputs.y_score)
        else:
            local["models"] = {name: model(*pair) for name, pair in inputs.models.items()}
        return replace(inputs, **local)

    def read(self, given: Any, role: str) -> Any:
        """Selects an argument's columns, and returns it with each replaced by its local twin."""
        import narwhals as nw

        if given is None:
            return None
        if isinstance(given, str | nw.Expr):
            found = self._select(given, role)
            self.columns += [
                EngineColumn(remote, local, role, f"{role} column {name!r}")
                for remote, local, name in found
            ]
            if isinstance(given, str):
                return given
            twins = [column(local).alias(name) for _, local, name in found]
            if len(twins) == 1:
                return twins[0]
            if role not in _MANY_COLUMNS:
                raise ClfError(f"{role} must give one column, but gives {len(twins)}: {given}.")
            return twins
        if isinstance(given, Mapping):
            return {key: self.read(value, role) for key, value in given.items()}
        if isinstance(given, Iterable) and not isinstance(given, pl.Expr | pl.Series):
            found = [self.read(value, role) for value in given]
            return [one for twin in found for one in (twin if isinstance(twin, list) else [twin])]
        raise ClfError(
            f"{role}: with {self.engine}, pass a column name or a Narwhals expression such as"
            f" nw.col(...), not {'a Polars one' if isinstance(given, pl.Expr) else repr(given)}."
        )

    def _select(self, given: str | nw.Expr, role: str) -> list[tuple[str, str, str]]:
        """For each column that it gives: the remote name, the local one and the user's."""
        key = given if isinstance(given, str) else id(given)
        if key not in self._seen:
            expr = self.named(given, role) if isinstance(given, str) else given
            names = [given] if isinstance(given, str) else self._outputs(given, role)
            remote = {name: f"c{len(self._selected)}_{i}" for i, name in enumerate(names)}
            if names:
                first = remote[names[0]]
                single = len(names) == 1
                self._selected[first] = (
                    expr.alias(first) if single else expr.name.map(remote.__getitem__)
                )
            self._seen[key] = [
                (ours, name if isinstance(given, str) else self.unused(ours), name)
                for name, ours in remote.items()
            ]
        return self._seen[key]

    def unused(self, name: str) -> str:
        """A name like this that none of the user's columns has."""
        while name in self._names:
            name += "_"
        return name

    def named(self, name: str, role: str) -> nw.Expr:
        """The column of exactly this name."""
        import narwhals as nw

        if name not in self._names:
            hint = suggestion(name, self._names, f"The columns are {listing(self._names)}.")
            raise ClfError(f"{role}: there is no column {name!r}. {hint}")
        if self.engine == "spark":
            # Spark would read a dot as a step into a struct.
            return nw.col("`" + name.replace("`", "``") + "`")
        if self.engine == "duckdb" and name == "*":
            raise ClfError(f"{role}: DuckDB reads the name '*' as every column. Rename it.")
        return nw.col(name)

    def _outputs(self, expr: nw.Expr, role: str) -> list[str]:
        import narwhals as nw

        try:
            return self._frame.select(expr).columns
        except nw.exceptions.NarwhalsError as error:
            raise ClfError(f"{role}: {error}") from None
