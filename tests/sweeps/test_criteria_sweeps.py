"""Criteria, passes and placeholders, from a sheet to the views."""

import pytest

import mtjudge
from mtjudge import InputError
from mtjudge.simulator import Completion

ROWS = [
    {"id": 1, "question": "Refund?", "must": "Gives 30 days\nNames the form", "plan": "gold"},
    {"id": 2, "question": "Invoice?", "must": "", "plan": "free"},
]
SAID = {"Refund?": "You have 30 days.", "Invoice?": "Read the manual. We promise a refund."}


def judge(name, **keys):
    return {"name": name, "model": "sim-openai/judge", **keys}


POLICY = judge("policy", criteria=["{must}", "Promises no refund"])
POLITE = judge("polite", rubric="Is it polite to a {plan} customer?", scale="pass-fail")


@pytest.fixture
def desk(lab):
    lab.questions(ROWS)
    lab.script("weak", lambda prompt: Completion(SAID[prompt.text]))
    return lab


def test_a_sheet_is_judged_by_its_own_columns_and_only_changed_requests_are_paid(desk, capsys):
    desk.run(judges=[POLICY, POLITE])
    assert "scores from" not in capsys.readouterr().err
    assert desk.sql("select question_id, position, criterion, met from criteria order by all") == [
        ("1", 1, "Gives 30 days", True),
        ("1", 2, "Names the form", False),
        ("1", 3, "Promises no refund", True),
        ("2", 1, "Promises no refund", False),
    ]
    grades = "select score, passed from grades where judge = '{}' order by question_id"
    assert desk.sql(grades.format("policy")) == [(2 / 3, False), (0, False)]
    assert desk.sql(grades.format("polite")) == [(1, True), (0, False)]
    assert sum("polite to a gold customer" in each.text for each in desk.sent("judge")) == 1

    desk.questions([ROWS[0], ROWS[1] | {"plan": "team"}])
    limited = POLICY | {"pass": 0.5, "where": {"plan": "gold"}}
    desk.run(judges=[limited, POLITE])
    assert desk.billed == {"judge": 1}
    assert desk.sql(grades.format("policy")) == [(2 / 3, True)]

    new = {"name": "next", "model": "sim-openai/judge2"}
    mtjudge.rejudge(new, desk.file(), desk.db.path, old="policy", workers=0)
    assert [p.text for p in desk.sent("judge2")] == [
        p.text for p in desk.sent("judge") if "Names the form" in p.text
    ]
    assert desk.sql(grades.format("next")) == [(2 / 3, True)]


def test_blank_cells_are_refused_unless_where_leaves_their_rows_out(desk):
    judges = [judge("a", rubric="It must: {must}"), judge("b", criteria="{must}")]
    for each, words in zip(judges, ("blank in question 2", "2 has no criterion"), strict=True):
        with pytest.raises(InputError, match=f"{words}.*'where'"):
            desk.plan(judges=[each])
    assert desk.plan(judges=[each | {"where": {"id": 1}} for each in judges])["a"] == 1


def test_an_answer_with_no_documents_gets_no_grade_and_costs_no_call(desk):
    def bot(messages):
        return {"text": "Yes.", "context": [] if messages[-1]["content"] == "Refund?" else None}

    models = [{"name": "bot", "python": bot}]
    keys = {"models": models, "judges": [judge("true", rubric="groundedness")]}
    assert desk.plan(**keys)["true"] == 2
    desk.run(**keys)
    assert desk.billed == {"judge": 1}
    grades = desk.sql("select status, cause from grades order by question_id")
    assert grades == [("ok", None), ("empty", "no_documents")]

    desk.questions([row | {"reference": "No."} for row in ROWS])
    desk.run(**keys)
    assert desk.sql("select distinct truncated from answers") == [(False,)]


def test_a_new_revision_fills_a_rubric_that_was_stored_unfilled(old, simulator, capsys):
    sheet = old.path.with_name("desk.jsonl")
    sheet.write_text((rows := sheet.read_text()).replace("must_include", "other"))
    assert not any(row["calls"] for row in mtjudge.plan("rubrics.yaml", old.path))
    sheet.write_text(rows)
    assert "To have it filled, set a new 'revision'" in capsys.readouterr().err
    text = (file := old.path.with_name("rubrics.yaml")).read_text()
    file.write_text(text.replace("name: must,", "name: must, revision: b,"))
    mtjudge.run(file, old.path, workers=0)
    assert any("must: 30 days" in prompt.text for prompt in simulator.received)
    assert not any("{must_include}" in prompt.text for prompt in simulator.received)
