"""Charts show what the verbs return, stay small, and keep users' text as text."""

import json
import subprocess
import sys
from datetime import date, datetime
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import vl_convert
from sklearn import metrics as sk

import polars_clfeval as ce

LOG = ce.datasets.fraud_log(3000)
KNOWN = LOG.drop_nulls("y")
QUICK = ce.Interval(replicates=20)
HOSTILE = [
    "</script><script>alert(1)</script>",
    "<!--<script>",
    "constructor",
    "__proto__",
    "a\x00\x1b[31m\nb\u202e",
    "\\\"' {{7*7}}",
    "x" * 999,
]

CHARTS = {
    "confusion": lambda plot, **more: plot.confusion("y", "pred", **more),
    "roc": lambda plot, **more: plot.roc("y", "score", **more),
    "pr": lambda plot, **more: plot.pr("y", "score", ci=QUICK, **more),
    "sweep": lambda plot, **more: plot.sweep("y", "score", ci=QUICK, **more),
    "calibration": lambda plot, **more: plot.calibration("y", "score", **more),
    "metrics": lambda plot, **more: plot.metrics("y", "pred", **more),
    "time": lambda plot, **more: plot.metrics("y", "pred", time="ts", every="1d", **more),
    "fairness": lambda plot, **more: plot.fairness("y", "pred", sensitive="channel", **more),
}
each_chart = pytest.mark.parametrize("draw", CHARTS.values(), ids=CHARTS)


def words(chart):
    """The text that the chart draws. Its specification must be valid, and strict JSON."""
    svg = vl_convert.vegalite_to_svg(json.dumps(chart.to_dict(), allow_nan=False))
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return [" ".join(text.itertext()).replace("\u2060", "") for text in texts]


def subtitle(chart):
    return " ".join(chart.title.subtitle)


def size(chart):
    return sum(len(rows) for rows in chart.to_dict()["datasets"].values())


def classes(rows, count):
    random = np.random.default_rng(0)
    truth = random.integers(0, count, rows)
    scores = random.random((rows, count))
    scores[np.arange(rows), truth] += 0.5
    scores /= scores.sum(axis=1, keepdims=True)
    return pl.DataFrame({"y": truth, "pred": scores.argmax(axis=1), "score": scores})


def test_roc_draws_real_points_with_the_auc_and_thresholds():
    chart = LOG.clf.plot.roc("y", "score")
    fpr, tpr, thresholds = sk.roc_curve(KNOWN["y"], KNOWN["score"], drop_intermediate=False)
    real = dict(zip(thresholds, zip(fpr, tpr, strict=True), strict=True))
    assert 100 < chart.data.height <= 400
    for point in chart.data.rows(named=True):
        assert (point["fpr"], point["tpr"]) == pytest.approx(real[float(point["threshold"])])
    auc = sk.roc_auc_score(KNOWN["y"], KNOWN["score"])
    assert any(word.startswith(f"AUC {auc:.3f} (0.") for word in words(chart))
    chance, _, hover = chart.layer
    assert chance.data.rows() == [(0, 0), (1, 1)]
    assert "threshold:N" in [tip.shorthand for tip in hover.encoding.tooltip]


def test_a_log_axis_drops_the_rates_of_zero_and_says_so():
    chart = LOG.clf.plot.roc("y", "score", log_fpr=True)
    scale = chart.to_dict()["layer"][1]["encoding"]["x"]["scale"]
    assert scale["type"] == "log"
    assert 0 < scale["domain"][0] <= chart.data["fpr"].min()
    assert "rate of 0" in subtitle(chart)


def test_the_area_under_the_pr_steps_is_average_precision():
    few = KNOWN.head(300)
    chart = few.clf.plot.pr("y", "score", ci=None)
    chance, steps, _ = chart.layer
    assert steps.mark.interpolate == "step-before"
    points = chart.data.sort("step")
    area = (points["recall"].diff() * points["precision"]).sum()
    assert area == pytest.approx(sk.average_precision_score(few["y"], few["score"]))
    assert chance.data["precision"].item() == pytest.approx(few["y"].mean())


def test_models_get_colours_and_segments_panels_unless_asked_otherwise():
    both = ("y", ["score", "score_b"])
    chart = LOG.clf.plot.roc(*both, by="channel", ci=None)
    assert [panel.title.text for panel in chart.concat] == ["app", "store", "web"]
    web = KNOWN.filter(channel="web")
    assert chart.concat[2].data["line"].unique().sort().to_list() == [
        f"{name}:  AUC {sk.roc_auc_score(web['y'], web[name]):.3f}" for name in both[1]
    ]
    by_model = LOG.clf.plot.roc(*both, by="channel", facet="model")
    assert [panel.title.text for panel in by_model.concat] == both[1]


def test_confusion_shows_counts_and_shares_in_the_declared_order():
    frame = pl.DataFrame({"y": ["hot", "hot", "hot", "cold"], "p": ["hot", "hot", "warm", "cold"]})
    chart = frame.clf.plot.confusion("y", "p", labels=["hot", "warm", "cold"])
    assert "hot warm cold Predicted label hot warm cold True label" in " ".join(words(chart))
    assert chart.data.filter(y_true="hot").select("y_pred", "count", "share").sort(
        "y_pred"
    ).rows() == [
        ("cold", "0", ""),
        ("hot", "2", "66.7%"),
        ("warm", "1", "33.3%"),
    ]


def test_confusion_at_a_threshold_names_the_positive_label():
    frame = pl.DataFrame({"y": ["spam", "ham"], "s": [0.9, 0.8]})
    chart = frame.clf.plot.confusion("y", "s", threshold=0.5, pos_label="spam", normalize=None)
    assert chart.data.filter(count="1").select("y_true", "y_pred").sort("y_true").rows() == [
        ("not spam", "spam"),
        ("spam", "spam"),
    ]


def test_sweep_uses_round_thresholds_and_has_bands():
    recall = LOG.clf.plot.sweep("y", "score").data.filter(metric="Recall")
    assert recall["threshold"].sort().to_list() == [i / 100 for i in range(recall.height)]
    at = recall.filter(threshold=0.3).row(0, named=True)
    assert at["value"] == pytest.approx(sk.recall_score(KNOWN["y"], KNOWN["pred"]))
    assert at["value_low"] < at["value"] < at["value_high"]


@pytest.mark.parametrize(
    "scores",
    [[1, 2, 3, 10], [0.5] * 4, [0.0] * 4, [-1e308, 0, 1, 1e308], [1e-9, 2e-9, 3e-9, float("inf")]],
)
def test_sweep_spans_any_scale_of_scores(scores):
    frame = pl.DataFrame({"y": [0, 1, 0, 1], "s": scores}, strict=False)
    thresholds = frame.clf.plot.sweep("y", "s", ci=None).data["threshold"]
    finite = frame["s"].filter(frame["s"].is_finite())
    assert thresholds.min() <= finite.min() <= finite.max() <= thresholds.max()
    assert thresholds.n_unique() <= 125


def test_calibration_has_the_verbs_bins_and_whiskers():
    columns = ["mean_score", "observed_rate", "observed_rate_low", "observed_rate_high"]
    expected = LOG.clf.calibration("y", "score", bins=5, ci=0.95)
    assert LOG.clf.plot.calibration("y", "score", bins=5).data[columns].equals(expected[columns])


def test_metrics_are_dots_over_categories_and_lines_over_time():
    dots = LOG.clf.plot.metrics("y", "pred", by="age_band", metrics="recall")
    expected = LOG.clf.metrics("y", "pred", by="age_band", metrics="recall", ci=0.95)
    assert [layer.mark.type for layer in dots.concat[0].layer[:2]] == ["rule", "circle"]
    assert dots.data.select("row", "value", "value_low").rows() == (
        expected.select(pl.col("age_band").fill_null("(missing)"), "recall", "recall_low").rows()
    )
    week = pl.col("ts").dt.truncate("1w")
    line = LOG.clf.plot.metrics("y", "pred", by=week, metrics="recall")
    assert [layer.mark.type for layer in line.concat[0].layer[:2]] == ["area", "line"]
    assert line.data["value"].equals(LOG.clf.metrics("y", "pred", by=week)["recall"])


def test_time_is_shown_on_the_columns_own_clock():
    times = pl.Series([datetime(2026, 3, 2, 23), None]).dt.replace_time_zone("Asia/Tokyo")
    frame = pl.DataFrame({"y": [1, 1], "p": [1, 0], "t": times})
    for time in ("t", pl.col("t").dt.date()):
        chart = frame.clf.plot.metrics("y", "p", time=time, metrics="recall")
        midnight = (date(2026, 3, 2) - date(1970, 1, 1)).days * 86_400_000
        assert chart.data.select("period", "time").rows() == [("2026-03-02", midnight)]
        assert "1 row without a time" in subtitle(chart)


def test_fairness_marks_only_the_real_gap():
    counts = {"g": list("aabbcc"), "p": [1, 0] * 3, "rows": [600, 400, 295, 205, 100, 400]}
    chart = pl.DataFrame(counts).clf.plot.fairness(None, "p", sensitive="g", count="rows")
    shown = chart.data
    assert shown.filter(pl.col("verdict").str.starts_with("Differs"))["row"].to_list() == ["c"]
    assert shown["reference"].to_list() == [0.6] * 3


@each_chart
def test_hundreds_of_segments_are_cut_to_the_largest(draw):
    log = LOG.with_columns(shop=pl.when(pl.col("amount") > 60).then(-7).otherwise("user_id"))
    chart = draw(log.clf.plot, by="shop")
    assert size(chart) <= 4100
    assert "largest of" in subtitle(chart)
    assert any(word.startswith("-7") for word in words(chart))


def test_hundreds_of_classes_are_cut_to_the_largest():
    chart = classes(3000, 300).clf.plot.confusion("y", "pred")
    assert size(chart) == 400
    assert "20 largest of 300 classes" in subtitle(chart)
    chart = classes(2000, 30).clf.plot.pr("y", "score", labels=range(30))
    assert chart.data["line"].n_unique() == 7
    assert "intervals are left out. Showing the 7 largest of 30 classes" in subtitle(chart)


def test_long_curves_and_series_stay_within_the_budget():
    log = ce.datasets.fraud_log(60_000)
    assert size(log.clf.plot.roc("y", ["score", "score_b"], by=["country", "channel"])) <= 4100
    minutes = log.clf.plot.metrics("y", "pred", time="ts", every="1m")
    assert size(minutes) <= 4000
    assert "Showing the latest 1,333 of" in subtitle(minutes)
    fine = log.clf.plot.sweep("y", "score", thresholds=np.linspace(0, 1, 9001), ci=None)
    assert size(fine) <= 4000
    assert "one threshold in 7" in subtitle(fine)


@each_chart
def test_hostile_text_stays_text(draw):
    name = "</script>\\\"'.[0]"
    values = pl.Series([*HOSTILE, "constructor"]).gather(LOG["user_id"] % (len(HOSTILE) + 1))
    chart = draw(LOG.with_columns(values.alias(name)).clf.plot, by=name)
    drawn = words(chart)
    assert any(name in word for word in drawn)
    assert any(word.startswith("constructor") for word in drawn)
    page, plain = chart.to_html(), draw(LOG.clf.plot).to_html()
    assert page.count("</script") == plain.count("</script")
    assert "<!--" not in page


def test_segments_that_read_alike_are_not_merged():
    groups = [None, "(missing)", "a" * 99 + "1" + "a" * 99, "a" * 99 + "2" + "a" * 99]
    frame = pl.DataFrame({"y": [1] * 4, "p": [1, 0, 1, 0], "g": groups})
    assert frame.clf.plot.metrics("y", "p", by="g").concat[0].data["row"].n_unique() == 4


@each_chart
def test_a_segment_column_may_have_one_of_our_names(draw):
    names = ["n", "threshold", "label", "model", "_key0", "y_true", "metric", "bin_low"]
    chart = draw(LOG.with_columns(**dict.fromkeys(names, pl.col("amount") > 30)).clf.plot, by=names)
    assert any(word.startswith("True · True") for word in words(chart))


@each_chart
@pytest.mark.parametrize("by", [None, "country"])
def test_no_rows_and_one_class_still_draw(draw, by):
    assert words(draw(LOG.clear().clf.plot, by=by))
    assert words(draw(LOG.filter(y=False).head(50).clf.plot, by=by))


@each_chart
def test_every_source_gives_the_same_chart(draw):
    duckdb = pytest.importorskip("duckdb")
    log = LOG.head(600).with_columns(pl.col("score").round(2))
    expected = words(draw(log.clf.plot, by="country"))
    for source in (log.lazy(), duckdb.connect().from_arrow(log.to_arrow())):
        assert words(draw(ce.clf(source).plot, by="country")) == expected


@pytest.mark.parametrize(
    ("draw", "says"),
    [
        (lambda plot: plot.roc("y", "scroe"), "Did you mean 'score'"),
        (lambda plot: plot.roc("country", "score", by="channel"), "pos_label"),
        (lambda plot: plot.roc("y", "score", facet="country"), "facet must be one of"),
        (lambda plot: plot.roc("y", ["score"] * 8), "at most 7 models"),
        (lambda plot: plot.roc("y", "score", ci=95), "level of ci"),
        (lambda plot: plot.calibration("y", "amount"), "probabilities"),
        (lambda plot: plot.metrics("y", "pred", metrics="kappa_band"), "not a number"),
        (lambda plot: plot.metrics("y", "pred", time="country"), "Date or a Datetime"),
        (lambda plot: plot.metrics("y", "pred", time="ts", every="day"), "every must be"),
    ],
)
def test_bad_input_is_explained(draw, says):
    with pytest.raises(ce.ClfError, match=says):
        draw(LOG.lazy().clf.plot)


def test_a_period_that_an_engine_lacks_is_explained():
    relation = pytest.importorskip("duckdb").connect().from_arrow(LOG.to_arrow())
    with pytest.raises(ce.ClfError, match="periods of '1w' in duckdb"):
        ce.clf(relation).plot.metrics("y", "pred", time="ts", every="1w")


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "altair", None)
    for call in (LOG.clf.plot.confusion, LOG.clf.report):
        with pytest.raises(ce.ClfError, match=r'pip install "\.\[plot\]"'):
            call("y", "pred")


def test_importing_the_package_loads_no_chart_library():
    code = "import sys, polars_clfeval; print({'altair', 'jinja2', 'vl_convert'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
