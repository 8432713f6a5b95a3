"""The report: what it says, what it withholds, and how it behaves in a browser."""

import html
import re
import shutil
import stat

import narwhals as nw
import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source
from sklearn import metrics as sk

import polars_clfeval as ce
from polars_clfeval.counts import engines
from polars_clfeval.display import snapshot
from polars_clfeval.display.files import write_whole
from tests.test_plots import HOSTILE, QUICK, classes

LOG = ce.datasets.fraud_log(40_000)
KNOWN = LOG.drop_nulls("y")
SMALL = LOG.head(1500)
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def sections(report):
    """Each section's text, by its id."""
    found = re.findall(r'<section id="(\w+)">(.*?)</section>', report.html, re.DOTALL)
    return {
        name: " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split()) for name, body in found
    }


@pytest.fixture(scope="module")
def full():
    return LOG.clf.report(
        "y",
        y_score="score",
        threshold=0.3,
        by="channel",
        over=["country", "channel"],
        sensitive="country",
        time="ts",
    )


@pytest.fixture(scope="module")
def hostile():
    frame = classes(700, len(HOSTILE)).select(
        pl.lit(pl.Series(HOSTILE)).gather(pl.col("y")).alias(HOSTILE[0]),
        pl.lit(pl.Series(HOSTILE)).gather(pl.col("pred")).alias(HOSTILE[1]),
        "score",
    )
    groups = {"by": HOSTILE[0], "sensitive": HOSTILE[1]}
    return frame.clf.report(
        HOSTILE[0],
        y_score="score",
        labels=HOSTILE,
        ci=QUICK,
        title="</title>" + HOSTILE[0],
        **groups,
    )


def test_it_leads_with_metrics_baseline_and_findings(full):
    found = sections(full)
    assert " ".join(found) == (
        "summary confusion curves threshold calibration cohorts slices fairness time method"
    )
    truth, pred, summary = KNOWN["y"], KNOWN["pred"], found["summary"]
    for title, value, baseline in [
        ("Accuracy", sk.accuracy_score(truth, pred), 1 - truth.mean()),
        ("Recall", sk.recall_score(truth, pred), 0),
        ("ROC AUC", sk.roc_auc_score(truth, KNOWN["score"]), 0.5),
        ("Average precision", sk.average_precision_score(truth, KNOWN["score"]), truth.mean()),
    ]:
        assert re.search(rf"{title} {value:.3f} 0\.\d+ to 0\.\d+ {baseline:.3f}", summary)
    assert f"kappa is {sk.cohen_kappa_score(truth, pred):.3f}" in summary
    assert "“substantial”" in summary
    assert f"{LOG['y'].null_count():,} of 40,000 rows" in summary
    assert "Where country = BR & channel = app" in summary
    br, us = (KNOWN.filter(country=country, y=True)["pred"].mean() for country in ("BR", "US"))
    assert f"Where country is BR, recall is {br:.3f}, against {us:.3f} for US." in summary
    assert len(full.html.encode()) < 3_000_000


def test_what_was_not_checked_is_not_called_fine():
    summary = sections(SMALL.clf.report("y", "pred"))["summary"]
    assert "Weak slices Not checked" in summary
    assert "Fairness Not checked" in summary


def test_a_model_no_better_than_the_baseline_is_flagged():
    frame = pl.DataFrame({"y": [1, 0], "p": [0, 0], "rows": [5, 95]})
    summary = sections(frame.clf.report("y", "p", count="rows"))["summary"]
    assert "Needs attention Accuracy is 95.0%" in summary
    assert "does no better" in summary
    assert "Precision undefined" in summary


@pytest.mark.parametrize(("hired", "says"), [(60, "is not below four"), (59, "is below four")])
def test_the_four_fifths_rule_at_its_boundary(hired, says):
    rows = [hired, 100 - hired, 75, 25]
    frame = pl.DataFrame({"y": 1, "denied": [0, 1, 0, 1], "g": list("aabb"), "rows": rows})
    report = frame.clf.report("y", "denied", sensitive="g", favorable=0, count="rows")
    assert says in sections(report)["summary"]


def test_multiclass():
    frame = classes(900, 3)
    found = sections(frame.clf.report("y", y_score="score", labels=range(3), ci=QUICK))
    assert " ".join(found) == "summary confusion classes curves calibration method"
    f1 = sk.f1_score(frame["y"], frame["pred"], average="macro")
    assert f"F1, macro average {f1:.3f}" in found["summary"]
    commonest = frame["y"].value_counts()["count"].max() / 900
    assert f"commonest class gives {commonest:.1%}" in found["summary"]
    matrix = sk.confusion_matrix(frame["y"], frame["pred"])
    assert " ".join(map(str, matrix.flat)) in found["confusion"]


def test_multilabel():
    frame = pl.DataFrame({"y": [["a", "b"], ["b"], []] * 10, "p": [["a"], ["b"], []] * 10, "g": 1})
    found = sections(frame.clf.report("y", "p", by="g", sensitive="g", ci=QUICK))
    assert "Subset accuracy 0.667" in found["summary"]
    assert "b 20 1.000" in found["classes"]


def test_scores_alone_that_are_no_probabilities():
    found = sections(SMALL.clf.report("y", y_score="amount", by="channel", ci=None))
    assert "Guessing gives 0.500" in found["summary"]
    assert "not probabilities" in found["calibration"]
    assert "confusion" not in found


def test_text_labels_weights_and_rows_without_a_prediction():
    named = {True: "fraud", False: "fine"}
    frame = SMALL.with_columns(pl.col("y", "pred").replace_strict(named, default=None))
    frame = frame.with_columns(pl.when(pl.col("amount") > 9).then("pred"))
    report = frame.clf.report(
        "y", "pred", y_score="score", pos_label="fraud", sample_weight="amount", ci=QUICK
    )
    found, used = sections(report), frame.drop_nulls(["y", "pred"])
    hits = used.filter(y="fraud", pred="fraud")["amount"].sum()
    assert f"{hits:,.0f} true positives" in found["confusion"]
    assert f"{frame.height - used.height} of 1,500 rows" in found["summary"]
    assert "a score but no prediction count here" in found["curves"]


@pytest.mark.parametrize("rows", [0, 1, 6])
def test_a_tiny_input_shows_no_score_cohort_or_time(rows):
    frame = LOG.head(rows).with_columns(name=pl.format("person-{}", "user_id"))
    everything = {"by": "name", "sensitive": "name", "over": "name", "time": "ts"}
    report = frame.clf.report("y", y_score="score", threshold=0.3, **everything)
    assert "would show single rows" in sections(report)["curves"]
    assert not re.search("person-|2026|<svg", report.html)


def test_no_score_is_in_the_page(full):
    assert not re.search(r"\d\.\d{7}", " ".join(sections(full).values()))
    digits = set(re.findall(r"0\.\d{12}", full.html))
    assert digits.isdisjoint(str(score)[:14] for score in LOG["score"])


def test_small_cohorts_and_individuals_are_not_named():
    frame = SMALL.with_row_index().with_columns(
        shop=pl.when(pl.col("index") < 19).then(pl.lit("tiny-shop")).otherwise("channel"),
        user=pl.format("user-{}", pl.when(pl.col("index") < 40).then(0).otherwise("index")),
    )
    report = frame.clf.report("y", "pred", by="shop", sensitive="shop")
    assert "tiny-shop" not in report.html
    assert "Left out: 1 cohort of fewer than 20 rows" in sections(report)["cohorts"]
    assert "tiny-shop" in frame.clf.report("y", "pred", by="shop", min_size=19).html
    report = frame.clf.report("y", "pred", by="user", sensitive="user")
    assert "user-" not in report.html
    assert "may be individuals" in sections(report)["cohorts"]
    assert "user-" not in frame.clf.report("user", "user", ci=None).html


def test_hundreds_of_classes_cohorts_and_periods_fit():
    frame = classes(20_000, 200).with_columns(LOG.head(20_000).select("ts", "user_id"))
    many = pl.col("user_id") % 300
    report = frame.clf.report(
        "y", "pred", labels=range(200), by=many, sensitive=many, time="ts", every="30m", ci=QUICK
    )
    found = sections(report)
    assert "20 largest of 200 classes" in found["confusion"]
    assert "lowest recall" in found["classes"]
    assert "50 largest of 300 cohorts" in found["cohorts"]
    assert len(report.html.encode()) < 1_500_000


def test_every_source_gives_the_same_report():
    duckdb = pytest.importorskip("duckdb")
    log = SMALL.with_columns(pl.col("score").round(2))
    given = {"threshold": 0.3, "by": "channel", "sensitive": "country", "time": "ts", "ci": QUICK}
    expected = sections(log.clf.report("y", "score", **given))
    for source in (log.lazy(), duckdb.connect().from_arrow(log.to_arrow())):
        assert sections(ce.clf(source).report("y", "score", **given)) == expected


def watched(frame):
    """A lazy source, and a list that gets the columns of each scan of it."""
    scans = []

    def scan(columns, *_):
        scans.append(columns)
        yield frame.select(columns or frame.columns)

    return register_io_source(scan, schema=frame.schema), scans


def test_a_scan_is_read_once_unless_it_is_too_large_to_hold(monkeypatch):
    given = {"by": pl.col("amount") > 30, "time": "ts", "ci": None}
    expected = SMALL.clf.report("y", "pred", **given).html
    source, scans = watched(SMALL)
    assert source.clf.report("y", "pred", **given).html == expected
    assert [set(columns) for columns in scans] == [{"y", "pred", "amount", "ts"}]
    monkeypatch.setattr(snapshot, "MAX_VALUES", 4 * SMALL.height - 1)
    assert source.clf.report("y", "pred", **given).html == expected
    assert len(scans) > 2


def test_selectors_in_a_lazy_report_see_every_column():
    given = {"by": pl.nth(3), "sensitive": pl.col("^c.*y$").str.to_lowercase(), "ci": None}
    lazy, eager = (f.clf.report("y", "pred", **given).html for f in (SMALL.lazy(), SMALL))
    assert lazy == eager


def test_a_misspelt_column_costs_no_scan():
    source, scans = watched(SMALL)
    with pytest.raises(ce.ClfError, match=r"over: .* Did you mean 'country'"):
        source.clf.report("y", "pred", over="contry")
    assert scans == []


def test_an_engine_groups_once_unless_too_much_would_come_back(monkeypatch):
    duckdb = pytest.importorskip("duckdb")

    def report(source, col):
        ci = ce.Interval(replicates=20, cluster=col("user_id") % 7)
        given = {"by": col("amount") > 30, "sensitive": "channel", "time": "ts", "every": "1mo"}
        found = sections(ce.clf(source).report("y", "pred", ci=ci, **given))
        return found | {"method": None}

    expected, connection = report(SMALL, pl.col), duckdb.connect()
    assert report(connection.from_arrow(SMALL.to_arrow().to_reader()), nw.col) == expected
    monkeypatch.setattr(engines, "MAX_ROWS", 130)
    assert report(connection.from_arrow(SMALL.to_arrow()), nw.col) == expected


def test_integer_classes_take_the_average_that_the_error_asks_for():
    frame = classes(600, 4).with_columns(g=pl.int_range(600) % 2)
    with pytest.raises(ce.ClfError, match="average="):
        frame.clf.report("y", "pred")
    found = sections(frame.clf.report("y", "pred", average="weighted", by="g", sensitive="g"))
    f1 = sk.f1_score(frame["y"], frame["pred"], average="weighted")
    assert f"F1, weighted average {f1:.3f}" in found["summary"]
    assert "F1, weighted average" in found["cohorts"]


def test_thousands_of_classes_are_not_resampled(monkeypatch):
    monkeypatch.delattr(np.random, "default_rng")
    labels = pl.int_range(12_000, eager=True) % 6000
    frame = pl.DataFrame({"y": labels, "pred": labels // 2 * 2, "g": labels % 3})
    found = sections(frame.clf.report("y", "pred", average="macro", by="g"))
    assert "Accuracy 0.500 0.491 to 0.509" in found["summary"]
    assert "have no interval" in found["summary"]
    assert "F1" not in found["cohorts"]


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"min_size": 0}, "min_size"),
        ({"title": None}, "title must be text"),
        ({"time": "amount"}, "Date or a Datetime"),
        ({"sensitive": "contry"}, "Did you mean 'country'"),
        ({"y_score": ["score", "score_b"]}, "one model"),
    ],
)
def test_bad_input_is_explained(given, says):
    with pytest.raises(ce.ClfError, match=says):
        SMALL.clf.report("y", "pred", **given)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")

    def fail():
        with write_whole(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("report.html", "old")]


def test_save_follows_a_link_keeps_permissions_and_explains_bad_paths(full, tmp_path):
    real, link = tmp_path / "real.html", tmp_path / "link.html"
    real.touch(0o600)
    link.symlink_to(real)
    full.save(link)
    assert real.read_text("utf-8") == full.html
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    for path in (tmp_path, tmp_path / "absent" / "report.html"):
        with pytest.raises(ce.ClfError, match="Cannot write"):
            full.save(path)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. It must log nothing, open no dialog, and ask for nothing but itself."""
    path, events = tmp_path / "report.html", []
    page = browser.new_page()
    for event in ("console", "pageerror"):
        page.on(event, lambda message: events.append(str(message)))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: events.append(request.url))

    def open_page(text, width=1100):
        path.write_text(text, "utf-8")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert set(events) == {path.as_uri()}


def counts(page):
    fields = (f"#threshold [data-field={cell}]" for cell in ("tn", "fp", "fn", "tp"))
    return [int(page.inner_text(field).replace(",", "")) for field in fields]


def counts_at(threshold):
    return list(sk.confusion_matrix(KNOWN["y"], KNOWN["score"] >= threshold).flat)


def test_the_slider_updates_the_counts_and_the_cursor(visit, full):
    page = visit(full.html)
    cursor = page.locator(".cursor_marks")
    assert counts(page) == counts_at(0.3)
    start = cursor.bounding_box()["x"]
    page.press("#threshold-slider", "ArrowRight")
    assert page.inner_text("[data-field=threshold]") == "0.31"
    assert counts(page) == counts_at(0.31)
    page.press("#threshold-slider", "Home")
    assert counts(page) == counts_at(0)
    assert cursor.bounding_box()["x"] < start


def test_the_slider_works_in_a_notebook(visit, full):
    [frame] = visit(full._repr_html_()).main_frame.child_frames
    frame.press("#threshold-slider", "ArrowLeft")
    assert counts(frame) == counts_at(0.29)


def test_hostile_text_stays_text(visit, hostile):
    page = visit(hostile.html)
    assert page.inner_text("h1") == page.title() == "</title>" + HOSTILE[0]
    assert page.locator("script").count() == 0
    assert HOSTILE[0] in page.locator("#classes th").all_inner_texts()
    assert "constructor" in page.text_content("#confusion svg")
    assert page.locator("#method").is_visible()
    assert visit(hostile._repr_html_()).locator("body > *").count() == 1


@pytest.mark.parametrize("width", [340, 1280])
def test_the_page_never_scrolls_sideways(visit, full, hostile, width):
    for report in (full, hostile):
        assert visit(report.html, width).evaluate("document.documentElement.scrollWidth") == width
