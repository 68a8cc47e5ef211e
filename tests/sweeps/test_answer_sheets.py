"""Importing a plain sheet of answers."""

from pathlib import Path

import pytest

import mtjudge
from support import invoke

SHEET = """ID,Turn,Answer,Context
1,2,Dark.,"[""Night page"", ""Harbour page""]"
1,1,Boats.,Harbour page
2,1,Crumbs.,
"""


def test_a_sheet_keeps_its_documents_and_other_documents_start_a_version(lab):
    Path("out.csv").write_text(SHEET)
    done = invoke("import", "out.csv", "--bench", "small.jsonl", "--model", "bot")
    assert "took 3 of 3 rows into small: 3 answers, 3 ok, 3 new" in done.stdout
    assert lab.sql("select model, question_id, turn, text, context from answers order by all") == [
        ("bot", "1", 1, "Boats.", ["Harbour page"]),
        ("bot", "1", 2, "Dark.", ["Night page", "Harbour page"]),
        ("bot", "2", 1, "Crumbs.", None),
    ]

    judge = {"name": "grounded", "model": "sim-openai/judge", "rubric": "groundedness"}
    keys = {"models": [{"name": "bot"}], "judges": [judge]}
    assert lab.plan(**keys) == {"grounded": 2}
    lab.run(**keys)
    assert lab.billed == {"judge": 2}
    assert lab.sql("select question_id, cause from grades where status <> 'ok'") == [
        ("2", "no_documents")
    ]

    lab.db.export("export")
    assert {row["new"] for row in lab.db.import_files("export")} == {0}
    Path("bot.csv").write_text(SHEET.replace("Night page", "Day page"))
    lab.db.import_files("bot.csv", bench="small.jsonl")
    assert lab.sql("select distinct model from answers order by 1") == [("bot",), ("bot@v1",)]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("id,model,answer\n1,a,Yes\n1,b,No\n", "holds the answers of a, b"),
        ("id,answer,response\n1,Yes,No\n", "both 'answer' and 'response'"),
        ("question_id,model,judge,score\n1,a,j,5\n", "these hold none"),
    ],
)
def test_nothing_is_guessed(lab, sheet, message):
    Path("out.csv").write_text(sheet)
    with pytest.raises(mtjudge.InputError, match=message):
        lab.db.import_files("out.csv", bench="small.jsonl", model="bot")


def test_an_empty_list_of_documents_is_not_a_blank_cell(lab):
    Path("bot.csv").write_text("id,answer,context\n1,Boats.,[]\n2,Crumbs.,\n")
    lab.db.import_files("bot.csv", bench="small.jsonl")
    assert lab.sql("select context from answers order by question_id") == [([],), (None,)]
