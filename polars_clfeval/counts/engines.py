"""A tally in DuckDB, Dask or Spark: one `GROUP BY`, of which only the counts come back."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_clfeval.counts.engine_scores import Cuts, EvenCuts, RowCuts
from polars_clfeval.counts.tallies import COUNT, WEIGHT, WeightSums, with_weights
from polars_clfeval.errors import ClfError
from polars_clfeval.inputs.engines import EngineColumn, EngineTable
from polars_clfeval.inputs.rows import Inputs
from polars_clfeval.inputs.sources import Source, open_source
from polars_clfeval.inputs.weights import COUNT_LIMIT

if TYPE_CHECKING:
    import narwhals as nw

MAX_ROWS = 5_000_000


class TooManyRowsError(ClfError):
    """A tally would be too large to bring back."""


@dataclass(frozen=True, eq=False)
class EngineSource(Source):
    """A table that stays in its engine. `cuts` are all that the verb will ask of the scores."""

    frame: pl.LazyFrame = field(default_factory=pl.LazyFrame)
    in_memory: pl.DataFrame | None = field(default_factory=pl.DataFrame)
    data: Any = None
    cuts: Cuts | None = None

    def read(self, inputs: Inputs) -> tuple[Source, Inputs]:
        counted, inputs = tally_in_engine(EngineTable(self.data, inputs), self.cuts)
        return open_source(counted), inputs


def tally_in_engine(table: EngineTable, cuts: Cuts | None) -> tuple[pl.DataFrame, Inputs]:
    """A tally, and the inputs that read from it what the rows would give.

    Faulty weights and counts come back in combinations of their own, for the verb to refuse.
    """
    if not any(found.role in ("y_pred", "y_score") for found in table.columns):
        raise ClfError("There is nothing to evaluate. Pass y_pred, y_score or both.")
    query = _Query(table, cuts)
    count = pl.col(query.count_name)
    if (named := table.inputs.count) is not None:
        count = count.alias(named if isinstance(named, str) else named.meta.output_name())
    return query.restore(query.run()), replace(table.inputs, count=count)


class _Query:
    """Keys to group by, values of each row to reduce, and how to read the result as rows."""

    def __init__(self, table: EngineTable, cuts: Cuts | None) -> None:
        import narwhals as nw

        self._table, self._rows = table, table.rows()
        self._schema = self._rows.collect_schema()
        self._roles: dict[str, set[str]] = {}
        for found in table.columns:
            self._roles.setdefault(found.remote, set()).add(found.role)
        self._keys = {
            remote: nw.col(remote)
            for remote, roles in self._roles.items()
            if not roles <= {"count", "sample_weight"}
        }
        self._values: dict[str, nw.Expr] = {}
        self._reductions: dict[str, nw.Expr] = {}
        self._restored = {
            remote: table.as_in_engine(pl.col(remote), self._schema[remote])
            for remote in self._keys
        }
        self._size: nw.Expr | None = None
        self._mass: nw.Expr | None = None
        self._sums: WeightSums | None = None
        self._exact_scores = False
        self.count_name = table.unused(COUNT)

        self._count(self._number("count"))
        self._weigh(self._number("sample_weight"))
        for remote, roles in self._roles.items():
            if self._table.engine == "dask" and self._schema[remote].is_nested():
                raise ClfError(
                    f"Dask cannot group by lists, which {self._with_name(remote).title} holds."
                    " Pass class scores as {label: column}, or use DuckDB or Spark."
                )
            if "y_score" in roles:
                self._coarsen(remote, cuts if roles == {"y_score"} else None)

    def _with_name(self, remote: str) -> EngineColumn:
        return next(found for found in self._table.columns if found.remote == remote)

    def _with_role(self, role: str) -> EngineColumn | None:
        return next((found for found in self._table.columns if found.role == role), None)

    def _number(self, role: str) -> nw.Expr | None:
        import narwhals as nw

        found = self._with_role(role)
        if found is None:
            return None
        dtype = self._schema[found.remote]
        if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Unknown)):
            raise ClfError(f"{found.title} has dtype {dtype}. Cast it to a number.")
        return nw.col(found.remote).cast(nw.Float64)

    def _reduce(self, name: str, values: nw.Expr, *hows: str) -> list[pl.Expr]:
        """Dask reduces only plain columns, so each value is first given a name."""
        import narwhals as nw

        self._values[name] = values
        self._reductions |= {f"{name}_{how}": getattr(nw.col(name), how)() for how in hows}
        return [pl.col(f"{name}_{how}") for how in hows]

    def _count(self, size: nw.Expr | None) -> None:
        import narwhals as nw

        if size is None:
            self._reductions["n"] = nw.len()
            self._n = pl.col("n").cast(pl.Int64)
            return
        self._keys["size_kind"] = (
            nw.when(size == size.clip(1.0, float(COUNT_LIMIT)).floor())
            .then(1.0)
            .otherwise(nw.when(size == 0).then(0.0).otherwise(-1.0))
        )
        total, least = self._reduce("size", size, "sum", "min")
        self._size = size
        self._n = pl.when(pl.col("size_kind") < 0).then(least).otherwise(total)

    def _weigh(self, weight: nw.Expr | None) -> None:
        import narwhals as nw

        self._mass = self._size
        if weight is None:
            return
        self._mass = weight if self._size is None else weight * self._size
        # Neither null nor NaN is at most infinity, in any engine.
        sign = nw.when(weight < 0).then(-1.0).otherwise((weight > 0).cast(nw.Float64))
        self._keys["weight_sign"] = nw.when(weight <= math.inf).then(sign)
        self._sums = WeightSums(
            *self._reduce("mass", self._mass, "sum"),
            *self._reduce("square", self._mass * weight, "sum"),
            *self._reduce("weight", weight, "min", "max"),
        )

    def _coarsen(self, remote: str, cuts: Cuts | None) -> None:
        import narwhals as nw

        given = self._schema[remote]
        if cuts is None or given not in (nw.Float32, nw.Float64, nw.Decimal):
            self._exact_scores = True
            return
        dtype = pl.Float32() if given == nw.Float32 else pl.Float64()
        score, key = nw.col(remote).cast(nw.Float64), pl.col(remote)
        if isinstance(cuts, RowCuts):
            threshold = self._number("threshold")
            if threshold is None:
                raise ClfError("threshold must be a number, a column name or an expression.")
            self._keys[remote] = cuts.stand_in_at(score, threshold, dtype)
        else:
            self._keys[remote] = cuts.stand_in(score, dtype)
        if isinstance(cuts, EvenCuts) and cuts.keep_mean:
            key = self._mean(remote, score)
        self._restored[remote] = key.cast(dtype)

    def _mean(self, remote: str, score: nw.Expr) -> pl.Expr:
        """The mean score of a combination; outside 0 to 1, a real one for the error to quote."""
        least, most = self._reduce(f"{remote}_score", score, "min", "max")
        [total] = self._reduce(
            f"{remote}_moment", score if self._mass is None else score * self._mass, "sum"
        )
        mean = total / (self._n if self._sums is None else self._sums.total)
        inside = pl.when(mean > most).then(most).when(mean > least).then(mean).otherwise(least)
        return pl.when(least < 0).then(least).when(most > 1).then(most).otherwise(inside)

    def run(self) -> pl.DataFrame:
        rows = self._rows.select(**self._keys, **self._values)
        counted = rows.group_by(*self._keys).agg(**self._reductions).head(MAX_ROWS + 1)
        table = counted.collect(backend="pyarrow").to_native()
        if table.num_rows > MAX_ROWS:
            remedy = (
                'Round the scores with tally(..., decimals=4) and pass count="count" to the verb,'
                " or ask only for metrics at a threshold."
                if self._exact_scores
                else "Use fewer segments, filter the source, or tally with a lower decimals=."
            )
            raise TooManyRowsError(
                f"More than {MAX_ROWS:,} distinct combinations would come back from"
                f" {self._table.engine}. {remedy}"
            )
        return pl.DataFrame(table.select([*self._keys, *self._reductions]))

    def restore(self, counted: pl.DataFrame) -> pl.DataFrame:
        """The result under the local names, with at most two weighted rows per combination."""
        frame = counted.lazy().with_columns(**self._restored, **{COUNT: self._n})
        columns = {remote: pl.col(remote) for remote in self._restored}
        weight = self._with_role("sample_weight")
        if self._sums is not None and weight is not None:
            frame = with_weights(frame, self._sums)
            columns.setdefault(weight.remote, pl.col(WEIGHT))
        return frame.select(
            *(expr.alias(self._with_name(remote).local) for remote, expr in columns.items()),
            pl.col(COUNT).alias(self.count_name),
        ).collect()
