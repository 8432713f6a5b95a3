"""CSV as people save it gives what a clean file does, or a message that names the cause."""

import csv
import io
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tests.test_cli import clfeval, refusal, result_of

CLEAN = "g,y,s,note\nNA,1,0.75,a\nNA,0,0.25,b\n007,1,0.5,c\n007,0,0.625,d\nCôte,,0.5,e\n007,,,f\n"
EXPECTED = pl.DataFrame(
    {
        "g": ["NA", "NA", "007", "007", "Côte", "007"],
        "y": [1, 0, 1, 0, None, None],
        "s": [0.75, 0.25, 0.5, 0.625, 0.5, None],
    }
).clf.metrics("y", y_score="s", by="g", metrics=["roc_auc", "brier"])
LINE = "metrics - --true y --score s --by g --metrics roc_auc,brier"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "a comma in a name": GERMAN.replace("note", "note, if any"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("b\n", "b\n\n,,,\n  \n , , , \n,\n") + ",,,\n\n",
    "a title": "Scores; March, final\n\n" + CLEAN,
    "a title from a spreadsheet": "\ufeffScores;;;\r\n;;;\r\n" + GERMAN.replace("\n", "\r\n"),
    "Excel's separator line": "sep=;\n" + GERMAN,
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": 'y, s, g\n1, .75, "NA"\n0, .25, NA\n1, .5, 007\n0, .625, 007\n'
    ", .5, Côte\n, , 007\n",
    "names in capitals": CLEAN.replace("g,y,s", "G,Y,S"),
    "a separator at each end": CLEAN.replace("\n", ",\n"),
    "a line break in a value": CLEAN.replace(",a\n", ',"a,\n""a"""\n'),
    "inch marks": CLEAN.replace(",a\n", ',5" nail\n'),
    "a decomposed accent": CLEAN.replace("ô", "o\u0302"),
    "pandas": CLEAN.replace(",1,", ",1.0,").replace(",0,", ",0.0,").replace("0.25", "2.5e-1"),
    "R": '"","g","y","s"\n"1","NA",TRUE,0.75\n"2","NA",FALSE,0.25\n"3","007",TRUE,0.5\n'
    '"4","007",FALSE,0.625\n"5","Côte",NA,0.5\n"6","007",NA,NA\n',
    "readr": CLEAN.replace(",,,", ",NA,NA,").replace(",,", ",NA,").replace(",1,", ",TRUE,"),
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_this_way_it_gives_the_same(way):
    assert_frame_equal(result_of(LINE, SAVED[way].encode()), EXPECTED)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_asked_for_and_then_read(encoding):
    data = SAVED["a title"].encode(encoding)
    assert "--encoding" in refusal(LINE, data)
    assert_frame_equal(result_of(f"{LINE} --encoding {encoding}", data), EXPECTED)


def test_a_fault_far_into_a_file_is_found():
    rows = b"y,s,g\n" + b"1,1,a\n" * 1_000_000
    assert result_of(LINE, rows + b"0,0.5,a\n").select("n", "roc_auc").row(0) == (1_000_001, 1)
    assert "--encoding" in refusal(LINE, rows[:600_000] + b"0,0.5,\xf4\n")


def test_lines_above_the_header_are_mentioned():
    assert "line 3" in clfeval(LINE, SAVED["a title"]).stderr


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN.replace(",b\n", "\n"), "Line 3 of standard input has 3 field(s)"),
        (CLEAN.replace(",b\n", ",b,b\n"), "Line 3 of standard input has 5 field(s)"),
        (CLEAN + "007,1", "Line 8 "),
        (CLEAN.replace(".", ","), "Line 2 "),
        (CLEAN.replace(",b\n", ',"b\n'), "Line 3 of standard input opens a quote"),
        (CLEAN.replace(",b\n", ',"b\n').replace(",d\n", ',"d\n'), "Line 3 "),
        (CLEAN.replace("0.25", "#DIV/0!"), "'#DIV/0!' on line 3"),
        (CLEAN.replace("0.25", "25%"), "'25%' on line 3"),
        (CLEAN.replace("NA,0", "NA,?"), "'?' on line 3"),
        (CLEAN + CLEAN, "line 8"),
        (CLEAN.replace("note", "s"), "2 columns"),
        (CLEAN.replace(",", ":"), "--separator"),
        (CLEAN.replace("g,y,s", "g,y,z"), "no column 's'"),
        (GERMAN.replace("0,25", "0.25"), "--decimal"),
        ("", "empty"),
    ],
)
def test_what_is_malformed_is_refused_with_its_place(text, said):
    assert said in refusal(LINE, text)


@pytest.mark.parametrize(("number", "thousands"), [("1,250", "."), ("1.250", ",")])
def test_a_mark_that_may_group_thousands_is_not_guessed(number, thousands):
    line, text = "metrics - --true y --pred y --weight w", f"y;w\n1;{number}\n1;2\n"
    assert "--decimal" in refusal(line, text)
    assert result_of(f"{line} --decimal {thousands}", text)["tp"].item() == 1252
    assert result_of(f"{line} --decimal {number[1]}", text)["tp"].item() == 3.25


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("10 9 NA", [9, 10, None]),
        ("TRUE false", [False, True]),
        ("0.5 1", [0.5, 1.0]),
        ("1.1 1.10", ["1.1", "1.10"]),
        ("1 1.0", ["1", "1.0"]),
        ("007 7", ["007", "7"]),
        ("1e3 +1", ["+1", "1e3"]),
        ("12345678901234567890123", ["12345678901234567890123"]),
        ("NA", ["NA"]),
        ("NA null None", ["NA", "None", "null"]),
    ],
)
def test_cohorts_stay_what_they_are(cells, values):
    text = "y,g\n" + "".join(f"1,{cell}\n" for cell in cells.split())
    assert result_of("metrics - --true y --pred y --by g", text)["g"].to_list() == values


def test_r_tells_namibia_from_a_missing_cohort():
    text = '"y","g"\n1,"NA"\n1,NA\n'
    assert result_of("metrics - --true y --pred y --by g", text)["g"].to_list() == ["NA", None]


@pytest.mark.parametrize(
    ("flags", "missing"),
    [
        ("--null NA", 1),
        ("--null ''", 0),
        ("--pos-label DE", 1),
        ("--labels DE,US", 1),
        ("--labels DE,US,NA", 0),
    ],
)
def test_na_among_text_labels_is_a_class_or_missing_as_the_user_says(flags, missing):
    line, text = "metrics - --true y --pred p", "y,p\nDE,DE\nUS,DE\nNA,US\n"
    assert "--null 'NA'" in refusal(line, text)
    assert result_of(f"{line} {flags}", text)["n_missing"].item() == missing


@pytest.mark.parametrize(
    ("rows", "flags", "labels"),
    [
        ("007,7\n7,7\n", "", ["007", "7"]),
        ("2,4+\n4+,2\n", "", ["2", "4+"]),
        ("1,1\nx,1\n", "--as-text y", ["1", "x"]),
        ("10,9.0\n", "", [9, 10]),
    ],
)
def test_truth_and_prediction_are_read_alike(rows, flags, labels):
    found = result_of(f"per-class - --true y --pred p {flags}", "y,p\n" + rows)
    assert found["label"].to_list() == labels


def test_a_repeated_header_or_a_total_is_no_case():
    line = "metrics - --true y --pred p"
    assert "header is repeated on line 3" in refusal(line, "y,p\na,b\n" * 2)
    assert "line 3" in refusal(f"{line} --count k", "y,p,k\na,b,5\nTotal,,5\n")
    assert result_of(line, "y,p\ny,y\np,p\nTotal,Total\n")["accuracy"].item() == 1


def test_values_that_may_be_typing_errors_are_mentioned():
    run = clfeval("metrics - --true y --pred y --by g", "y,g\ndog,US\ndog.,us\n")
    assert run.exit_code == 0
    assert "'dog', 'dog.'" in run.stderr
    assert "'US', 'us'" in run.stderr


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        ("2026-03-02 23:59:59.5|2026-03-02T10:00|2026/03/02", ""),
        ("2026-03-03T01:00:00+02:00|2026-03-02T10:00:00Z|2026-03-02 10:00:00 UTC", ""),
        ("02/03/2026|2/3/2026", "--time-format %d/%m/%Y"),
    ],
)
def test_times(cells, flags):
    text = "y,t\n" + "".join(f"1,{cell}\n" for cell in cells.split("|"))
    found = result_of(f"metrics - --true y --pred y --time t {flags}", text)
    assert found["t"].to_list() == [datetime(2026, 3, 2)]


@pytest.mark.parametrize("flags", ["--time t", "--where \"t >= '2026-03-01'\""])
@pytest.mark.parametrize("cell", ["02/03/2026", "02.03.26", "2026-02-30"])
def test_the_order_of_day_and_month_is_not_guessed(flags, cell):
    assert "--time-format" in refusal(f"metrics - --true y --pred y {flags}", f"y,t\n1,{cell}\n")


@given(
    st.lists(st.text('ab,;"\n\t|é#', min_size=1).filter(lambda t: t == t.strip()), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(cohorts, separator, quoting):
    rows = [("g", "y"), *((cohort, 1) for cohort in cohorts)]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    found = result_of("metrics - --true y --pred y --by g --metrics tp", text.getvalue().encode())
    assert dict(found.select("g", "n").rows()) == {g: cohorts.count(g) for g in cohorts}
