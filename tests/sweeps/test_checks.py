"""Judges that make no call."""

from pathlib import Path

import pytest

import mtjudge
from mtjudge import checks

ROWS = [
    {"id": "a", "question": "ORD-123", "reference": "ORD-123", "form": r"^ORD-\d{3}$"},
    {"id": "b", "question": "a" * 60 + "!", "reference": "b", "form": "^(a|aa)+$"},
    {"id": "c", "question": '{"n": 1}', "category": "json", "form": "x"},
]
SWEEP = """
bench: small.jsonl
models: [{name: echo, python: "own.py:echo"}]
judges:
  - {name: same, check: equals, where: {id: [a, b]}}
  - {name: form, check: regex, value: "{form}"}
  - {name: shape, check: json, value: {n: 1}, where: {category: json}}
  - {name: mine, check: "own.py:mine"}
"""
OWN = """
def echo(messages):
    return messages[-1]["content"]

def mine(answer, row):
    return {"a": answer == row["reference"] and "ORD" in row["form"], "b": "yes"}[row["id"]]
"""


def test_checks_grade_with_no_call_and_follow_an_edited_column(lab, monkeypatch):
    def grades():
        mtjudge.run("sweep.yaml", lab.db.path, workers=0)
        outcome = "coalesce(cause, passed::varchar)"
        return dict(lab.sql(f"select judge || question_id, {outcome} from grades"))

    monkeypatch.setattr(checks, "PATTERN_SECONDS", 0.1)
    lab.questions(ROWS)
    Path("sweep.yaml").write_text(SWEEP)
    Path("own.py").write_text(OWN)
    assert [row["calls"] for row in mtjudge.plan("sweep.yaml", lab.db.path)] == [3, 0, 0, 0, 0]
    before = grades()
    assert before == {
        "samea": "true",
        "sameb": "false",
        "shapec": "true",
        "forma": "true",
        "formb": "runaway",
        "formc": "false",
        "minea": "true",
        "mineb": "bad_return",
        "minec": "exception",
    }
    assert lab.value("select text from grades where judge = 'same' and not passed") == (
        "the answer is not 'b'"
    )

    lab.questions([ROWS[0] | {"form": "^X"}, *ROWS[1:]])
    assert grades() == before | {"forma": "false", "minea": "false"}
    assert lab.sql("select name, count(*) from calls group by 1") == [("echo", 3)]


def test_a_row_with_nothing_to_compare_with_is_refused_before_paying(lab):
    lab.questions(ROWS)
    judges = [{"name": "same", "check": "equals"}]
    with pytest.raises(mtjudge.InputError, match="question c has no reference"):
        lab.run(judges=judges)
    assert not lab.simulator.received
    assert lab.plan(judges=judges, questions={"ids": ["a"]}) == {"weak": 1, "same": 0}
    with pytest.raises(mtjudge.InputError, match="Did you mean 'equals'"):
        lab.plan(judges=[{"name": "same", "check": "equal"}])


def test_a_stop_on_budget_leaves_no_stored_answer_unchecked(lab):
    def bot(messages):
        return {"text": "Yes.", "cost_usd": 1}

    lab.many_questions(30)
    keys = {"models": [{"name": "bot", "python": bot}]}
    for name, budget in (("first", 9.5), ("second", 1.5)):
        judges = [{"name": name, "check": "contains", "value": "Yes"}]
        assert not lab.run(**keys, judges=judges, budget_usd=budget).complete
        graded = lab.value(f"select count(*) from grades where judge = '{name}' and passed")
        assert 0 < graded == lab.value("select count(*) from answers") < 30
