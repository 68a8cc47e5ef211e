"""The workflows, run as scripts."""

import re
import runpy
import sys
from datetime import datetime
from pathlib import Path

import pytest

from mtjudge.planning import measurements
from mtjudge.simulator import Completion
from mtjudge.store import writer
from support import PRICES, ROOT, THREE, write_jsonl


@pytest.fixture
def dag(lab, monkeypatch, capsys):
    """Gives a script's exit status and what it printed."""
    # A report takes longer than a night does. The guide's test has the script write a real one.
    monkeypatch.setattr(type(lab.db), "report", lambda _, path: write_jsonl(path, ["report"]))
    lab.many_questions(12)

    def run(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *map(str, words), "--workers", "0"])
        with pytest.raises(SystemExit) as left:
            runpy.run_path(ROOT / "dags" / name, run_name="__main__")
        return left.value.code, capsys.readouterr().out

    return run


def ruin(lab, sign):
    bad = Completion("No. (simulated answer 0, quality 1.00)")
    lab.script("good", lambda prompt: bad if sign in prompt.text else None)


def test_nightly_compares_with_last_night_what_accepted_results_do_not_cover(lab, dag):
    def models(system):
        return [{"model": THREE[2], "system": system}]

    def night(system, budget=5):
        return dag("nightly.py", lab.file(models=models(system), prices=PRICES), "--budget", budget)

    ruin(lab, "Be rude.")
    lab.one_question()
    lab.run(models=models("Be kind."))
    lab.db.accept("good")
    lab.many_questions(12)
    lab.run(models=models("Be kind."))
    assert night("Be rude.", budget=0)[0] == 4
    [dated] = Path().glob("report-????-??-??.html")
    assert "report" in dated.read_text() == Path("report.html").read_text()
    lab.run(questions={"limit": 1})  # A complete run without the model hides nothing.
    status, said = night("Be rude.")
    assert (status, "Planned: 24 calls" in said) == (100, True)
    assert "good against good@v1, by judge: -" in said
    assert re.findall(r"(?m)^(?:Gate|Tonight): .*", said) == ["Tonight: fail."]


def test_five_nights_stay_red_until_the_drop_is_accepted(lab, dag, monkeypatch):
    file = lab.file(models=[{"name": "bot", "model": THREE[2], "refresh": "daily"}], prices=PRICES)

    def night(day):
        """Give the status, the answers paid for, and what the bot was held against."""
        for module in (measurements, writer):
            monkeypatch.setattr(module, "now", lambda: datetime.fromisoformat(f"2027-01-0{day}"))
        before = len(lab.sent("good"))
        status, said = dag("nightly.py", file, "--budget", 5)
        against = re.findall(r"(?m)^bot against bot@v1#(\d)", said)
        return status, len(lab.sent("good")) - before, against

    assert night(1) == (0, 12, [])
    assert night(2) == (0, 12, ["1"])  # With nothing accepted, that is last night's.
    lab.db.accept("bot")
    ruin(lab, "Q")
    assert night(3) == (100, 12, ["2"])
    bills = len(lab.simulator.bills)
    assert (night(3), len(lab.simulator.bills)) == ((100, 0, ["2"]), bills)
    assert night(4) == (100, 12, ["2"])
    lab.db.accept("bot")
    assert night(5) == (0, 12, ["4"])


def test_nightly_still_grades_logs(lab, dag):
    said = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    write_jsonl("log.jsonl", [{"messages": said, "model": "bot"}])
    file = lab.file(conversations="log.jsonl", bench=None, models=None, prices=PRICES)
    assert (dag("nightly.py", file, "--budget", 5)[0], len(lab.sent("judge"))) == (0, 1)


def test_rejudge_pays_for_the_rest_only_if_the_sample_agrees(lab, dag):
    lab.run(models=THREE)
    lab.script("extra", lambda _: Completion("[[5]]"))
    words = [lab.file(models=THREE), "--old", "judge", "--sample", 4, "--new"]
    assert dag("rejudge.py", *words, "sim-openai/extra")[0] == 100
    status, said = dag("rejudge.py", *words, "sim-openai/judge2")
    assert (status, len(lab.sent("judge2")), "on 36 grades" in said) == (0, 36, True)
    assert len(lab.sent("extra")) <= 12


def test_the_gate_fails_a_fallen_category_and_takes_90_percent_for_enough(lab, dag, monkeypatch):
    url = lab.simulator.providers()["sim-openai"]["base_url"]
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    for name in "ABC":
        Path(name).write_text(f"Be {name}.")

    def gate(old, new):
        flags = ["--model", "openai/good", "--judge", "openai/judge", "--bench", "small.jsonl"]
        return dag("gate.py", old, new, *flags)

    # Under B one category falls by five points and the other gains them, so the mean does not move.
    def answer(prompt):
        number, name = re.search(r"Q(\d+)", prompt.text)[1], re.search(r"Be (.)", prompt.text)[1]
        return Completion(f"{name}{number} is worth {3 if int(number) % 2 == (name == 'B') else 8}")

    def grade(prompt):
        said, worth = re.search(r"(\w+) is worth (.)", prompt.text).groups()
        return Completion("No idea." if said == "C0" else f"[[{worth}]]")

    lab.script("good", answer)
    lab.script("judge", grade)
    status, said = gate("A", "B")
    assert (status, "The gate fails" in said) == (100, True)
    status, said = gate("A", "C")
    assert (status, "The gate passes" in said, len(lab.sent("good"))) == (0, True, 36)
    lab.many_questions(4)
    assert (gate("A", "C")[0], gate("C", "C")[0]) == (3, 0)
