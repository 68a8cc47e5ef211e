"""Tables for a paper: LaTeX, a column for each category, and rows in a notebook."""

import csv
import io
import json
import re
import shutil
from xml.etree import ElementTree

import pytest
import typer

import mtjudge
from mtjudge.cli import app
from mtjudge.cli.options import Format
from mtjudge.cli.render.wide import print_wide
from support import QUESTIONS, grade_row, invoke, match_row, write_jsonl

NAME = r"[a]_b&c%\input{x}"
# The categories are named like other columns, and like a formula.
CATEGORIES = {1: "model", 2: "model", 3: "=1+1", 4: "stem"}
SCORES = {"best": {1: 9, 2: 7, 3: 10, 4: 6}, NAME: {1: 2, 2: 5, 3: 4}}


@pytest.fixture(scope="module")
def database(tmp_path_factory, empty_database):
    folder = tmp_path_factory.mktemp("paper")
    questions = [
        {"question_id": id_, "category": CATEGORIES[id_], "turns": each["turns"][:1]}
        for id_, each in enumerate(QUESTIONS, 1)
    ]
    grades = [
        grade_row(id_, score, model=model)
        for model, scores in SCORES.items()
        for id_, score in scores.items()
    ]
    matches = [match_row(id_, "best", NAME, points) for id_, points in ((1, 1), (2, 0.5), (3, 0))]
    database = mtjudge.connect(shutil.copy(empty_database, folder))
    database.import_files(
        write_jsonl(folder / "grades.jsonl", grades),
        write_jsonl(folder / "matches.jsonl", matches),
        bench=write_jsonl(folder / "small.jsonl", questions),
        quiet=True,
    )
    return database


def printed(database, *words):
    done = invoke(*words, "--db", database.path)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def tables_in(latex):
    """Return each table's cells. Whatever stands outside a table must be a comment."""
    table = r"\\begin\{tabular\}\{([lr]+)\}\n(.*?)\\end\{tabular\}"
    outside = re.sub(table, "", latex, flags=re.S)
    assert [line for line in outside.splitlines() if line[:1] not in "%"] == []
    tables = []
    for columns, body in re.findall(table, latex, re.S):
        lines = (line.removesuffix(r"\\") for line in body.splitlines() if line != r"\hline")
        tables.append([[cell.strip() for cell in line.split(" & ")] for line in lines])
        assert {len(row) for row in tables[-1]} == {len(columns)}
    return tables


def test_latex_holds_only_tables_and_comments(database):
    latex = printed(database, "compare", "best", NAME, "--format", "latex")
    assert tables_in(latex)
    assert r"\input" in latex
    assert r"\input" not in re.sub(r"(?m)^%.*", "", latex)


def test_only_commands_that_print_no_rows_lack_a_format():
    commands = typer.main.get_command(app).commands
    lacking = {name for name, c in commands.items() if "form" not in {p.name for p in c.params}}
    no_rows = {"init", "simulate", "snapshot", "report", "serve", "rename", "hide"}
    assert lacking == no_rows | {"fastchat"}  # FastChat's scripts keep its flags and its output.


def test_latex_keeps_text_whole_and_as_text(database):
    query = "select ? as \"a_b\", -1.5 as n, repeat('x', 150) as long"
    text = "'*$5 #1 ~^^M <a|b> --x' || chr(10) || chr(27)"
    [[header, row]] = tables_in(
        printed(database, "sql", query.replace("?", text), "--format", "latex")
    )
    assert header == [r"a\_b", "n", "long"]
    assert row == [
        r"{*}\$5 \#1 \textasciitilde{}\textasciicircum{}\textasciicircum{}M "
        r"\textless{}a\textbar{}b\textgreater{} -{}-x \textbackslash{}x1b",
        "$-$1.5",
        "x" * 150,
    ]


def test_a_plan_keeps_its_lines(database):
    plan = printed(database, "sql", "explain from range(3) where range::varchar <> chr(27)")
    assert len(plan.splitlines()) > 3
    assert "\\n" not in plan
    assert "\x1b" not in plan


def test_wide_has_each_figure_above_its_interval_and_count(database):
    scores, rates = tables_in(printed(database, "results", "--wide", "--format", "latex"))
    assert scores[0] == ["model", "figure", "(all)", "=1+1", "model", "stem"]
    assert scores[1] == ["best", "score", "8.00", "10.00", "8.00", "6.00"]
    # A category of one question has no interval.
    assert [" to " in cell for cell in scores[2][2:]] == [True, False, True, False]
    assert scores[3] == ["", "graded", "4 of 4", "1 of 1", "2 of 2", "1 of 1"]
    escaped = r"{[}a]\_b\&c\%\textbackslash{}input\{x\}"
    assert scores[4] == [escaped, "score", "3.67", "4.00", "3.50", "-"]
    [best] = [row for row in rates if row[0] == "best"]
    assert best[:5] == ["best", "win rate", r"50.0\%", r"0.0\%", r"75.0\%"]


def test_wide_gives_programs_a_row_for_each_model_and_figure(database, capsys):
    long = list(database.results("category"))
    print_wide(long, [], "category", Format.JSON)
    rows = json.loads(capsys.readouterr().out)
    # The category "model" is numbered, so that it does not replace the model's name.
    assert {(row["model"], row["figure"]): row["model_1"] for row in rows} == {
        ("best", "score"): 8,
        (NAME, "score"): 3.5,
        ("best", "win_rate"): 0.75,
        (NAME, "win_rate"): 0.25,
    }
    own = next(row for row in long if row["category"] == "model")
    for field in ("ci_low", "ci_high", "questions", "expected"):
        assert rows[0][f"model:{field}"] == own[field]
    print_wide(long, [], "category", Format.CSV)
    first, second, *_ = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert (first["'=1+1"], first["stem"], second["stem"]) == ("10.0", "6.0", "")


def test_wide_refuses_what_has_no_groups(database):
    with pytest.raises(mtjudge.InputError, match="--wide goes only with --by"):
        printed(database, "results", "--wide", "--against", "best")


def test_wide_shows_pass_rates_and_puts_turns_in_order(database, capsys):
    row = database.results("turn")[0] | {"matches": 0, "matches_expected": 0}
    row |= {"pass_rate": 0.5, "pass_low": 0.1, "pass_high": 0.9}
    print_wide([row | {"turn": 10, "model": "a"}, row | {"turn": 2}], [], "turn", Format.LATEX)
    _, passes = tables_in(capsys.readouterr().out)
    assert passes[:3] == [
        ["model", "figure", "turn 2", "turn 10"],
        ["a", "pass rate", "-", r"50.0\%"],
        ["", r"95\% interval", "-", r"10.0\% to 90.0\%"],
    ]


def test_rows_are_a_table_in_a_notebook(database):
    rows = database.sql("""select '<img src=x>' as "<b>", 2 / 3 as x, null as n from range(60)""")
    shown = ElementTree.fromstring(rows._repr_html_())
    assert [cell.text for cell in shown.iter("th")] == ["<b>", "x", "n"]
    lines = [[cell.text for cell in line] for line in shown.find("table/tbody")]
    assert lines == [["<img src=x>", "0.6667", None]] * 50
    assert shown.find("p").text == "The first 50 of 60 rows"
