"""A tally of a scan in memory that does not grow with its rows.

Polars' streaming `group_by` adds up only the keys that fit a small table, and holds the rows of all
others until the scan ends. Segments times a grid of scores are too many keys for that table. So the
rows are counted a batch at a time, and the batches' tallies are merged as they come.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl
from polars.io.plugins import register_io_source

from polars_clfeval.counts.tallies import COUNT, WEIGHT, count_combinations
from polars_clfeval.inputs.columns import Column, Table
from polars_clfeval.inputs.weights import Weights

BATCH_ROWS = 500_000


def count_in_batches(table: Table, keys: Sequence[pl.Expr], weights: Weights) -> pl.LazyFrame:
    """What `count_combinations` gives."""
    schema = count_combinations(table, keys, weights).collect_schema()
    names = [key.meta.output_name() for key in keys]
    given = {WEIGHT: weights.weight, COUNT: weights.count}
    read = {name: column for name, column in given.items() if column is not None}
    rows = table.rows().select(*keys, **{name: column.expr for name, column in read.items()})

    def counted(frame: pl.DataFrame) -> pl.DataFrame:
        """The tally of rows, or of tallies, which have the same columns and `COUNT`."""
        part = Table(frame.lazy())

        def amount(name: str) -> Column | None:
            found = part.column(name, "count") if name in frame.schema else None
            return replace(found, title=read[name].title) if found and name in read else found

        own = [part.column(name, "by").expr for name in names]
        result = count_combinations(part, own, Weights(amount(WEIGHT), amount(COUNT))).collect()
        return result.rename(dict(zip(result.columns, schema, strict=True)))

    def source(
        columns: list[str] | None, wanted: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        on_keys = wanted is not None and limit is None and {*wanted.meta.root_names()} <= {*names}
        scan = rows.filter(wanted) if wanted is not None and on_keys else rows
        total, waiting = schema.to_frame(), []
        for batch in scan.collect_batches(chunk_size=BATCH_ROWS, maintain_order=False):
            waiting.append(counted(batch))
            # Merging no sooner keeps the time linear where the tally hardly shrinks.
            if sum(map(len, waiting)) >= max(2 * total.height, BATCH_ROWS // 4):
                total, waiting = counted(pl.concat([total, *waiting])), []
        total = counted(pl.concat([total, *waiting]))[:limit]
        yield (total if wanted is None else total.filter(wanted)).select(columns or schema.names())

    return register_io_source(source, schema=schema)
