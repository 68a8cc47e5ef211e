"""`gate` and `accept`. The bot says what each answer is worth, and the judges agree."""

import json
import re
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

import mtjudge
from mtjudge.simulator import Completion
from mtjudge.store import writer
from support import PRICES, error, invoke

BOT = {"name": "bot", "model": "sim-openai/weak"}
JUDGES = ["sim-openai/judge", "sim-openai/judge2"]


class Shop:
    def __init__(self, lab, questions=12):
        self.lab, self.worth, self.down = lab, lambda _: 8, lambda _: False
        self.ask(questions)
        lab.simulator.script = self.respond

    def ask(self, count, **more):
        rows = [{"id": n, "category": "abcd"[n % 4], "question": f"Q{n}?"} for n in range(count)]
        self.lab.questions([row | {"tags": ["legal"] * (row["id"] == 1)} | more for row in rows])

    def respond(self, prompt):
        if self.down(prompt):
            return error(400)
        number = int(re.search(r"Q(\d+)\?", prompt.text)[1])
        if prompt.model in ("weak", "fair"):
            return Completion(f"Worth {self.worth(number) if prompt.model == 'weak' else 5}.")
        first, *second = map(int, re.findall(r"Worth (\d+)", prompt.text))
        if second:
            return Completion(f"[[{'C' if [first] == second else 'AB'[[first] < second]}]]")
        return Completion(f"As it says. [[{first}]]")

    def gate(self, fresh=None, budget_usd=None, **keys):
        bills = self.lab.simulator.bills
        before, sweep = len(bills), mtjudge.Sweep(**self.lab.keys(**{"models": [BOT]} | keys))
        gated = mtjudge.gate(sweep, fresh=fresh, budget_usd=budget_usd, workers=0, quiet=True)
        self.billed = Counter(bill.prompt.model for bill in bills[before:])
        return gated

    def accept(self, **keys):
        self.lab.run(**{"models": [BOT]} | keys)
        self.lab.db.accept("bot")


def outcomes(gated):
    return {rule["name"]: rule["outcome"] for row in gated.rows for rule in row["rules"]}


def test_a_category_that_falls_by_five_fails_until_it_is_accepted(lab):
    shop = Shop(lab)
    words = "gate", lab.file(models=[BOT], prices=PRICES), "--workers", 0
    first = invoke(*words, "--allow-inconclusive")
    assert first.exit_code == 101
    assert "mtjudge accept bot" in first.stdout
    assert "Ann accepted bot@v1#1" in invoke("accept", "bot", "--by", "Ann", "--note", "Go").stdout

    # The others gain nearly as much, so the whole hides it.
    shop.worth = lambda n: 3 if n % 4 == 2 else 10
    spent = lab.spent()
    red = invoke(*words, "--fresh", 2, "--comment", "out/c.md", "--junit", "j.xml", "--format=json")
    assert red.exit_code == 100
    [row] = json.loads(red.stdout)
    assert (row["against"], row["old_value"], row["new_value"]) == ("bot@v1#1", 8, 8.25)
    assert [each["category"] for each in row["categories"] if each["is_sure_drop"]] == ["c"]
    assert f"24 calls, ${lab.spent() - spent:.4f}" in red.stderr
    for text in ("Q2?", "Worth 8.", "Worth 3.", "As it says. [[3]]", "Ann accepted"):
        assert text in Path("out/c.md").read_text()
    assert 'failures="1"' in Path("j.xml").read_text()

    lab.db.accept("bot")
    lab.db.rename("bot", "helper")
    green = shop.gate(models=[BOT | {"name": "helper"}])
    assert (green.verdict, green.exit_status(), shop.billed) == ("not measured", 0, {})
    assert lab.sql("select results, note, is_standing from acceptances order by accepted_at") == [
        ("helper@v1#1", "Go", False),
        ("helper@v1#2", None, True),
    ]
    lab.db.hide("helper")
    with pytest.raises(mtjudge.InputError, match="accepted results of 'helper' are hidden"):
        shop.gate(models=[BOT | {"name": "helper"}, "sim-openai/fair"])


def test_a_slow_slide_is_red_before_it_has_lost_a_point(lab, monkeypatch):
    shop = Shop(lab, questions=20)
    with monkeypatch.context() as earlier:
        earlier.setattr(writer, "now", lambda: datetime.fromisoformat("2020-01-02"))
        shop.accept()
    # One more question makes a copy of the accepted answers, and asks none of them again.
    shop.ask(21)
    copy = shop.gate()
    assert (copy.verdict, copy.rows[0]["delta"], shop.billed["weak"]) == ("not measured", None, 1)
    assert "--fresh" in copy.text()
    assert "began on 2020-01-02, not today" in copy.text()
    # Each night two more of the twenty answers lose a point. These are the first and the fifth.
    shop.ask(20)
    verdicts = []
    for night in (1, 5):
        shop.worth = lambda n, night=night: 8 - (n < 2 * night)
        verdicts.append((gated := shop.gate(f"night {night}")).verdict)
    assert (verdicts, "not today" in gated.text()) == (["pass", "fail"], False)


def test_a_gate_says_what_it_no_longer_covers(lab):
    shop = Shop(lab, questions=2)
    shop.accept(judges=JUDGES)
    lab.db.hide("judge2")
    lab.questions([{"id": n, "question": f"Reworded Q{n}?"} for n in range(2)])
    for label in "23":
        mtjudge.run(mtjudge.Sweep(**lab.keys(models=[BOT])), fresh=label, workers=0)
    gated = shop.gate("2", judges=JUDGES)
    assert (gated.verdict, gated.exit_status(allow_inconclusive=True)) == ("nothing accepted", 101)
    assert "bot@v1#2 was judged, which is not the latest" in gated.text()
    for said in (gated.text(), gated.comment(), gated.junit()):
        assert re.search("left out as judges: `?judge2", said)


def test_three_questions_are_inconclusive_and_more_samples_leave_the_accepted_alone(lab):
    shop = Shop(lab, questions=3)
    shop.accept()
    shop.worth = lambda _: 9
    gated = shop.gate(samples=2)
    assert shop.billed == {"weak": 3, "judge": 3}
    assert lab.sql(
        "select model, max(sample), avg(score) from grades group by all order by all"
    ) == [
        ("bot", 2, 8.5),
        ("bot@v1#1", 1, 8),
    ]
    assert (gated.verdict, gated.exit_status(), gated.exit_status(True)) == ("inconclusive", 101, 0)
    assert "a pass takes 7 more." in gated.text()
    compared = invoke("compare", "bot@v1#1", "bot", "--max-drop", 0.3)
    assert compared.exit_code == 0
    assert compared.stdout.startswith("The gate is inconclusive")


def test_a_new_judge_judges_the_accepted_answers_within_the_budget(lab):
    shop = Shop(lab)
    shop.accept()
    shop.ask(14, reference="Any.")
    shop.worth = lambda _: 7
    keys = {"judges": JUDGES[1:], "prices": PRICES}
    shop.down = lambda prompt: "Worth 8" in prompt.text
    assert shop.gate("2", **keys).exit_status(True) == 3

    shop.down = lambda _: False
    assert (shop.gate("2", 0, **keys).exit_status(True), shop.billed) == (4, {})
    gated = shop.gate("2", **keys)
    assert shop.billed == {"judge2": 12}
    assert (gated.verdict, gated.rows[0]["delta"]) == ("fail", -1)
    assert "only 12 of 14 questions" in gated.text()


def test_must_pass_and_min_score_need_nothing_accepted_and_allow_no_gap(lab):
    shop = Shop(lab)
    rules = {"gate": {"min_score": 7.9, "must_pass": {"tags": ["legal"]}}}
    shop.down = lambda prompt: "Q1?" in prompt.text
    gated = shop.gate(allow_missing=0.5, **rules)
    assert gated.exit_status() == 3
    assert [*outcomes(gated).values()] == ["nothing accepted", "pass", "missing results"]

    shop.worth, shop.down = lambda n: 2 if n == 1 else 8, lambda prompt: "Q0?" in prompt.text
    gated = shop.gate("2", **rules)
    assert gated.exit_status() == 100
    assert [*outcomes(gated).values()] == ["missing results", "missing results", "fail"]
    with pytest.raises(mtjudge.InputError, match=r"only 22 of 24 results.*again to finish"):
        lab.db.accept("bot")


@pytest.mark.parametrize(
    ("keys", "basis"),
    [
        ({"modes": "pairwise-baseline", "baseline": "fair@v1"}, "shared opponents"),
        ({"modes": "pairwise-all"}, "matches"),
    ],
)
def test_a_sweep_of_matches_alone_plays_what_it_needs(lab, keys, basis):
    shop = Shop(lab)
    shop.accept(models=[BOT, "sim-openai/fair"])
    shop.worth = lambda _: 4
    gated = shop.gate("2", models=[BOT, {"name": "fair@v1"}], **keys)
    assert [(row["model"], row["basis"], row["verdict"]) for row in gated.rows] == [
        ("bot", basis, "fail")
    ]
    assert shop.billed == {"weak": 12, "judge": 48}
    assert gated.rows[0]["ci_low"] == gated.rows[0]["delta"], "it lost all that it could"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gate": {"max_drop": {"jugde": 1}}}, "no judge is named 'jugde'. Did you mean 'judge'"),
        ({"gate": {"min_score": 60}}, r"off the scale of judge \(1 to 10\)"),
        ({"gate": {"must_pass": {"tags": "legal"}}}, "needs a pass mark"),
        (
            {"gate": {"must_pass": {"ids": 1}, "min_score": 5}, "questions": {"ids": 2}},
            "asks none of these rows",
        ),
    ],
)
def test_a_rule_that_cannot_apply_is_refused_and_leaves_no_old_verdict(lab, keys, message):
    Shop(lab)
    Path("c.md").write_text("## ✅ The gate passes\n\nOn small", encoding="utf-8")
    with pytest.raises(mtjudge.InputError, match=rf"sweep.yaml:\d+: .*{message}"):
        invoke("gate", lab.file(**keys), "--comment", "c.md", "--workers", 0)
    assert not Path("c.md").exists()
    assert not lab.simulator.received


@pytest.mark.parametrize(
    "file", [".", "sweep.yaml", "small.jsonl/c.md", "results.duckdb", "small.jsonl", "theirs.xml"]
)
def test_an_output_that_is_not_ours_to_write_is_refused(lab, file):
    Path("theirs.xml").write_text('<?xml version="1.0"?><testsuites name="pytest tests"/>')
    with pytest.raises(mtjudge.InputError, match="Name another"):
        invoke("gate", lab.file(), "--junit", file, "--workers", 0)
    assert not lab.simulator.received
    assert all(Path(name).read_text() for name in ("small.jsonl", "theirs.xml"))
