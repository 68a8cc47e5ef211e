"""Tables and charts leave the report as files."""

import csv
import io
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import mtjudge
from support import QUESTIONS, grade_row, write_jsonl
from viewing import serving

NAME = r'=[a]|<b>&"_%\input{x},'
CATEGORY = "@SUM(A1)"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    questions = [
        each | {"category": CATEGORY if n < 2 else "b"} for n, each in enumerate(QUESTIONS)
    ]
    grades = [
        grade_row(id_, base + id_ % 2 - turn, model=model, turn=turn)
        for model, base in (("alpha", 9), (NAME, 6))
        for id_ in range(1, 5)
        for turn in (1, 2)
    ]
    database = mtjudge.connect(folder / "results.duckdb")
    bench = write_jsonl(folder / "small.jsonl", questions)
    database.import_files(write_jsonl(folder / "grades.jsonl", grades), bench=bench, quiet=True)
    return database


@pytest.fixture(scope="module")
def report(database):
    return database.report(database.path.with_suffix(".html")).as_uri()


def saved(page, form, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Save as {form}: {label}", exact=True).click()
    return Path(download.value.path()).read_text("utf-8-sig")


def sheet(page, label):
    return list(csv.DictReader(io.StringIO(saved(page, "CSV", label))))


def test_a_table_keeps_its_intervals_and_counts_and_its_text_stays_text(page, database, report):
    page.goto(report)
    low, high = (f"{database.results()[1][end]:.2f}" for end in ("ci_low", "ci_high"))

    alpha, other = sheet(page, "Scores")
    assert (alpha["Model"], alpha["Score"], alpha["Turns graded"]) == ("alpha", "8.00", "8 of 8")
    assert other["Model"] == f"'{NAME}"
    assert (other["Score: 95% low"], other["Score: 95% high"]) == (low, high)

    html = MarkdownIt().enable("table").render(saved(page, "Markdown", "Scores"))
    cells = [cell.text for cell in ElementTree.fromstring(html).find("tbody")[1]]
    assert cells[1:3] == [NAME, f"5.00 ({low} to {high})"]

    escaped = r"={[}a]\textbar{}\textless{}b\textgreater{}\&\texttt{\char34}\_\%"
    escaped += r"\textbackslash{}input\{x\},"
    assert f"2 & {escaped} & 5.00 ({low} to {high}) & " in saved(page, "LaTeX", "Scores")

    alpha, _ = sheet(page, "Categories")
    own = next(row for row in database.results("category") if row["category"] == CATEGORY)
    assert [alpha[f"'{CATEGORY}{part}"] for part in ("", ": low", ": high", ": counted")] == [
        *("8.00", f"{own['ci_low']:.2f}", f"{own['ci_high']:.2f}", "4")
    ]


def test_a_chart_is_saved_dark_on_white_whatever_the_window(page, report):
    page.set_viewport_size({"width": 390, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(report)
    picture = ElementTree.fromstring(saved(page, "SVG", "Score by turn"))
    assert picture.get("width") == "800"
    [label] = [each for each in picture.iter() if each.text == NAME]
    assert "fill: rgb(27, 32, 41)" in label.get("style")
    assert not {each.tag.split("}")[1] for each in picture.iter()} & {"script", "a", "b", "image"}


def test_the_rows_of_a_query_are_saved_as_they_are(page, database):
    query = "select '1,000' as a, -2 as b, '-2+3' as c, ' x' || chr(10) || 'y' as d, null as e"
    with serving(database) as served:
        page.goto(f"{served.address}#sql")
        page.locator("#query").fill(query)
        page.get_by_role("button", name="Run").click()
        assert sheet(page, "Rows") == [
            {"a": "1,000", "b": "-2", "c": "'-2+3", "d": " x\ny", "e": "NULL"}
        ]
