"""`compare`: models on the same rows, each against the first."""

import polars as pl

from polars_clfeval.analyses.metrics import default_metrics, numeric_metrics
from polars_clfeval.analyses.segments import Segments
from polars_clfeval.catalog.lookup import IntoMetrics
from polars_clfeval.catalog.metric import Average, Metric, adapt
from polars_clfeval.counts.cells import CELLS
from polars_clfeval.counts.segment import Counts
from polars_clfeval.errors import ClfError
from polars_clfeval.inference.estimates import contain, interval_needs
from polars_clfeval.inference.interval import Interval
from polars_clfeval.inference.paired import paired_tests
from polars_clfeval.inference.significance import holm


def _values(metrics: list[Metric], counts: Counts) -> dict[str, pl.Expr]:
    derive = counts.summary.derive
    return {m.name: derive(m.finish(derive(m.value(counts))).cast(pl.Float64)) for m in metrics}


def compare(
    segments: Segments,
    wanted: IntoMetrics | None,
    average: Average | None,
    zero_division: float | None,
    interval: Interval | None,
) -> pl.LazyFrame:
    if interval is None:
        raise ClfError("compare always gives intervals. Pass a level as ci=, such as 0.95.")
    default = [name for name in default_metrics(segments.rows, average) if name not in CELLS]
    asked = numeric_metrics("compare", default if wanted is None else wanted)
    forms = [adapt(asked, rows, average, zero_division) for rows in segments.models.values()]
    metrics = forms[0][0]
    if any([m.name for m in other] != [m.name for m in metrics] for other, _ in forms):
        raise ClfError("The models must be alike: all with one score, or all with class scores.")
    needs = set.intersection(*(needs for _, needs in forms)) | interval_needs(interval)
    (_, baseline), *others = segments.count_models(needs).items()

    bind, before = segments.summary.after_checks, _values(metrics, baseline)
    results = []
    for name, model in others:
        after = _values(metrics, model)
        differences = {m: segments.summary.derive(_difference(after[m], before[m])) for m in after}
        tests = paired_tests(metrics, differences, baseline, model, interval)
        for metric in metrics:
            difference, test = differences[metric.name], tests[metric.name]
            span = metric.bounds[1] - metric.bounds[0]
            low, high = contain(difference, test.bounds, (-span, span))
            n = model.n_for(metric.needs)
            result = pl.struct(
                model=pl.lit(name),
                metric=pl.lit(metric.name),
                n=n,
                n_missing=model.n_rows - n,
                value=after[metric.name],
                baseline=before[metric.name],
                difference=difference,
                difference_low=low,
                difference_high=high,
                p_value=pl.when(difference.is_not_null()).then(test.p_value),
                test=pl.lit(test.name),
            )
            results.append(bind(result))
    frame = segments.frame().select(*segments.keys, result=pl.list(results))
    frame = frame.explode("result", empty_as_null=False).unnest("result")
    names = frame.collect_schema().names()[len(segments.keys) : -1]
    columns = {name: pl.col(name) for name in names}
    columns |= {"p_adjusted": holm(pl.col("p_value")), "test": pl.col("test")}
    return segments.result(frame, columns)


def _difference(value: pl.Expr, baseline: pl.Expr) -> pl.Expr:
    """Sums of weights in another order differ in their last digits, which is no difference."""
    return pl.when(value.is_close(baseline, rel_tol=1e-13)).then(0.0).otherwise(value - baseline)
