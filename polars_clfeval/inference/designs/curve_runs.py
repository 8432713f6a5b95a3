"""A long curve as a short sample, made in the plan so that no row of it reaches Python."""

import polars as pl

from polars_clfeval.counts.lists import field, struct_of
from polars_clfeval.counts.ranks import Curve
from polars_clfeval.counts.segment import Counts

# Rates at which a curve is cut into blocks: even steps, then ever finer ones towards 0. They lie
# off the simple fractions, so that rounding cannot decide on which side a count falls.
_MARKS = [(i + 0.4142) / 48 for i in range(48)] + [0.7071**i / 48 for i in range(1, 28)]


def curve_sample(counts: Counts, *, every_score: bool) -> pl.Expr:
    """The curve as runs in score order, merged into a few hundred blocks if there are many.

    A block has the negatives that lie above the next positive kept, or the rows up to that one.
    """
    powers = {"mass": "", "squared": "_squared" if counts.weighted else ""}

    def kept_points(c: Curve) -> pl.Expr:
        marks = pl.lit(pl.Series([*_MARKS, 1.0]))
        found = c.tp.search_sorted(marks * c.positives, "left")
        flagged = c.fp.search_sorted(marks * c.negatives, "left")
        if not every_score:
            # Only the scores of positives are points of every form of the curve.
            above = c.tp_above.gather(flagged, null_on_oob=True).drop_nulls()
            flagged = c.tp.search_sorted(above, "right")
        kept = found.append(flagged).unique().sort()
        fields = {
            name + suffix: getattr(c.squared if suffix else c, name)
            for name in ("tp", "tp_above", "fp", "fp_above", "negatives")
            for suffix in powers.values()
        }
        return struct_of(fields).gather(kept, null_on_oob=True).drop_nulls()

    def masses(suffix: str) -> list[pl.Expr]:
        tp, tp_above, fp, fp_above, negatives = (
            field(name + suffix) for name in ("tp", "tp_above", "fp", "fp_above", "negatives")
        )
        rest = (negatives - fp) * fp.shift(-1).is_null()
        before = [tp_above - tp.shift(1, fill_value=0.0), fp_above - fp.shift(1, fill_value=0.0)]
        return [*before, tp - tp_above, fp - fp_above, rest]

    place = -3 * field("tp").cum_count().cast(pl.Int64)
    layout = [(True, 2), (False, 2), (True, 1), (False, 1), (False, 0)]
    blocks = pl.list(
        pl.struct(true0=pl.lit(true), score0=place + offset, mass=mass, squared=squared)
        for (true, offset), mass, squared in zip(layout, *map(masses, powers.values()), strict=True)
    )
    points = counts.summary.derive(counts.ranking.evaluate(kept_points, scalar=False))
    return points.list.eval(blocks.explode(empty_as_null=False))
