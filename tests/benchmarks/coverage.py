"""How often the default 95% intervals hold the true value, on synthetic data.

Run `python -m tests.benchmarks.coverage [runs]`; it prints the tables of docs/intervals.md.
"""

import sys
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit, softmax

import polars_clfeval as ce
from polars_clfeval.catalog.lookup import example_of
from tests import oracles

POPULATION = 2_000_000
# These estimate no property of the population: they shrink with the sample, or are 0 here.
NO_TRUE_VALUE = ("kappa_se", "roc_auc_se", "roc_auc_tie_bound", "n_missing_true", "n_missing_pred")
CELLS = ("tp", "fp", "fn", "tn")
BINARY = [name for name in oracles.BINARY if name not in (*NO_TRUE_VALUE, "kappa_band")]
AVERAGED = ["precision_macro", "recall_macro", "f1_macro", "f1_weighted", "f1_micro"]
OF_LABELS = ["accuracy", "balanced_accuracy", "kappa", "kappa_quadratic", "mcc", *AVERAGED]
OF_CURVES = ["roc_auc_macro", "average_precision_macro", "ks_macro", "eer_macro"]
OF_SCORES = [*OF_CURVES, "roc_auc_ovo", "d2_log_loss", "top_k_accuracy", "log_loss", "brier", "ece"]
MULTILABEL = ["subset_accuracy", "hamming_loss", "f1_macro", "f1_micro", "f1_samples"]


def binary(prevalence, skill):
    """Normal scores `skill` deviations apart, a little overconfident, cut midway."""

    def draw(n, random):
        y = random.random(n) < prevalence
        signal = random.normal(size=n) + skill * (y - 0.5)
        log_odds = np.log(prevalence / (1 - prevalence)) + 1.25 * skill * signal
        return pl.DataFrame({"y": y, "p": signal > 0, "s": expit(log_odds)})

    return draw


def multiclass(classes, skill):
    """The first class is three times as common as the last."""
    shares = np.linspace(3, 1, classes) / (2 * classes)

    def draw(n, random):
        y = random.choice(classes, n, p=shares)
        signal = random.normal(size=(n, classes)) + skill * (y[:, None] == np.arange(classes))
        columns = {"y": y, "p": signal.argmax(axis=1)}
        return pl.DataFrame(columns | {"s": softmax(1.25 * skill * signal, 1)})

    return draw


def many_classes(n, random):
    y = random.integers(0, 200, n)
    return pl.DataFrame(
        {"y": y, "p": np.where(random.random(n) < 0.9, y, random.integers(0, 200, n))}
    )


def multilabel(error):
    def draw(n, random):
        y = random.random((n, 5)) < [0.5, 0.4, 0.3, 0.3, 0.2]
        sides = {"y": y, "p": y ^ (random.random((n, 5)) < error)}
        as_labels = pl.all().arr.to_list().list.eval(pl.element().arg_true())
        return pl.DataFrame({name: pl.Series(side) for name, side in sides.items()}).select(
            as_labels
        )

    return draw


def down_sampled(false_positives):
    """1 in 100 negatives is kept, among them this many false positives on average."""

    def draw(n, random):
        y = random.random(n) < 0.2
        p = random.random(n) < np.where(y, 0.8, false_positives / 800)
        return pl.DataFrame(
            {"y": y, "p": p, "s": random.normal(size=n) + 3 * y, "w": np.where(y, 1, 100)}
        )

    return draw


def clustered(n, random):
    """20 rows a user, who has a fraud rate and a difficulty of their own."""
    user = np.arange(n) // 20
    rate, ease = (
        values[user] for values in (random.beta(1, 3, n // 20), random.normal(1.5, 1, n // 20))
    )
    y = random.random(n) < rate
    signal = random.normal(size=n) + ease * (y - 0.5)
    return pl.DataFrame({"y": y, "p": signal > 0, "s": expit(signal), "user": user})


def coverage(draw, names, rows, runs, population=POPULATION, ci=0.95, **options):
    """For each metric, the share of the samples with an interval in which that holds the truth."""
    random = np.random.default_rng(rows)
    metrics = [example_of(n).alias(n) if n in ce.list_metrics()["name"] else n for n in names]
    samples = draw(rows * runs, random).with_columns(run=pl.int_range(pl.len()) // rows)
    reads_scores = any(ce.catalog.lookup.find_metric(m).reads_scores for m in metrics)
    options |= {"metrics": metrics, "y_score": "s" if reads_scores else None}
    truth = draw(population, random).clf.metrics("y", "p", **options).row(0, named=True)
    found = samples.clf.metrics("y", "p", by="run", ci=ci, **options)
    shares = {}
    for name in names:
        true = truth[name] * (rows / population if name in CELLS else 1)
        if true is not None:
            shares[name] = ((found[f"{name}_low"] <= true) & (found[f"{name}_high"] >= true)).mean()
    return shares


def percent(share):
    return f"{100 * share:.1f}"


def print_grid(title, settings, runs):
    """`settings` gives, for a number of rows, the coverages of each point of a grid."""
    small, large = (pl.DataFrame(list(settings(rows, runs))) for rows in (50, 1000))
    print(f"\n| {title} | 50 rows: lowest | mean | 1,000 rows: lowest | mean | highest | misses |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in small.columns:
        a, b = small[name], large[name]
        misses = (a < 0.92).sum() + (~b.is_between(0.935, 0.97)).sum()
        figures = " | ".join(map(percent, (a.min(), a.mean(), b.min(), b.mean(), b.max())))
        print(f"| `{name}` | {figures} | {misses} of {a.count() + b.count()} |", flush=True)


def binary_grid(rows, runs):
    for prevalence, skill in product((0.1, 0.3, 0.5), (0.5, 1.5, 2.5)):
        yield coverage(binary(prevalence, skill), BINARY, rows, runs)


def multiclass_grid(rows, runs):
    for classes, skill in product((3, 10), (1, 2, 3)):
        draw, labels = multiclass(classes, skill), range(classes)
        yield coverage(draw, OF_LABELS, rows, runs, labels=labels) | coverage(
            draw,
            OF_SCORES,
            rows,
            runs // 5 if classes == 3 else runs // 10,
            POPULATION // 4,
            labels=labels,
            ci=ce.Interval(replicates=400),
        )


def multilabel_grid(rows, runs):
    for error in (0.05, 0.2):
        yield coverage(multilabel(error), MULTILABEL, rows, runs, POPULATION // 4)


def print_special_cases(runs):
    rates = ["precision", "recall", "f1", "kappa", "mcc", "roc_auc", "average_precision"]
    cases = {"200 classes in 2,000 rows": coverage(many_classes, ["f1_macro", "kappa"], 2000, runs)}
    for expected in (1, 2, 20):
        title = f"negatives 1 in 100, {expected} false positives expected"
        cases[title] = coverage(down_sampled(expected), rates, 1000, runs, sample_weight="w")
    for users in (20, 200):
        ci = ce.Interval(cluster="user")
        cases[f"{users} users of 20 rows"] = coverage(clustered, rates, 20 * users, runs, ci=ci)
    cases["200 users, without `cluster`"] = coverage(clustered, rates[:-1], 4000, runs)
    print("\n| case | coverage |\n|---|---|")
    for title, shares in cases.items():
        print(f"| {title} | " + ", ".join(f"`{n}` {percent(s)}" for n, s in shares.items()) + " |")


def false_alarms(rows, runs, **options):
    """For each metric, how often `compare` tells two equally good models apart at 5%."""
    random = np.random.default_rng(rows)
    y = random.random(rows * runs) < 0.3
    shared = random.normal(size=len(y)) + 1.5 * (y - 0.5)
    scores = {name: expit(shared + random.normal(size=len(y))) for name in "ab"}
    run = pl.int_range(pl.len()) // rows
    frame = pl.DataFrame({"y": y, **scores})
    result = frame.clf.compare("y", y_score=["a", "b"], threshold=0.5, by=run, **options)
    return dict(
        result.group_by("metric", maintain_order=True).agg((pl.col("p_value") < 0.05).mean()).rows()
    )


def print_false_alarms(runs):
    names = ["accuracy", "recall", "f1", "mcc", "roc_auc", "average_precision"]
    print("\n| rows | false alarms of `compare` |\n|--:|---|")
    for rows in (50, 1000):
        shares = false_alarms(rows, runs, metrics=names, ci=ce.Interval(replicates=400))
        print(f"| {rows:,} | " + ", ".join(f"`{n}` {percent(s)}" for n, s in shares.items()) + " |")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print_grid("binary", binary_grid, runs)
    print_grid("3 or 10 classes", multiclass_grid, runs)
    print_grid("5 labels", multilabel_grid, runs)
    print_special_cases(runs // 2)
    print_false_alarms(runs)
