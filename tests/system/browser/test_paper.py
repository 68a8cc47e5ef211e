"""Tables and charts leave the report as files."""

import csv
import io
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

import mtjudge
from support import QUESTIONS, grade_row, match_row, write_jsonl

NAME = r'=[a]|<b>&"_%\input{x},'
CATEGORY = "@SUM(A1)"


@pytest.fixture(scope="module")
def database(tmp_path_factory, empty_database):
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
    database = mtjudge.connect(shutil.copy(empty_database, folder))
    bench = write_jsonl(folder / "small.jsonl", questions)
    matches = [match_row(id_, "alpha", NAME, int(id_ > 1)) for id_ in range(1, 5)]
    files = write_jsonl(folder / "grades.jsonl", grades), write_jsonl(folder / "m.jsonl", matches)
    database.import_files(*files, bench=bench, quiet=True)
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


@pytest.mark.usefixtures("no_charts")
def test_a_table_keeps_its_intervals_and_counts_and_its_text_stays_text(page, report):
    page.goto(report)
    # The questions' means are 5.5, 4.5, 5.5 and 4.5, and t is 3.182 for three degrees of freedom.
    low, high = "4.08", "5.92"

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
    assert (alpha[f"'{CATEGORY}"], alpha[f"'{CATEGORY}: counted"]) == ("8.00", "4")
    assert float(alpha["b: low"]) < 8 < float(alpha["b: high"])

    alpha, _ = sheet(page, "Head to head")
    assert (alpha[f"'{NAME}"], alpha[f"'{NAME}: counted"]) == ("75.0%", "4")
    assert alpha[f"'{NAME}: low"].endswith("%")


def test_a_models_lost_matches_come_first(page, report):
    page.goto(f"{report}#evidence?kind=match&model=alpha")
    expect(page.get_by_role("status")).to_have_text("4 results, the worst first.")
    expect(page.locator(".result .badge").first).to_have_text(f"{NAME} wins")


def test_a_chart_is_saved_dark_on_white_whatever_the_window(page, report):
    page.set_viewport_size({"width": 390, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(report)
    picture = ElementTree.fromstring(saved(page, "SVG", "Score by turn"))
    assert picture.get("width") == "800"
    [label] = [each for each in picture.iter() if each.text == NAME]
    assert "fill: rgb(27, 32, 41)" in label.get("style")
    assert not {each.tag.split("}")[1] for each in picture.iter()} & {"script", "a", "b", "image"}


@pytest.mark.usefixtures("no_charts")
def test_text_that_looks_like_a_figure_is_saved_as_it_is(page, report):
    page.goto(report)
    page.locator("#leaderboard").evaluate(
        """(section, row) => section.append(table("Rows", [
            ...[..."abcd"].map((name, n) => [name, () => row[n], "value"]),
            ["e", () => whole(-1200)], ["f", () => whole(null)]], [row]))""",
        ["1,000", "-2", "-2+3", " x\ny\x1b"],
    )
    [row] = sheet(page, "Rows")
    assert [*row.values()] == ["1,000", "-2", "'-2+3", " x\ny\\u001b", "-1200", ""]
