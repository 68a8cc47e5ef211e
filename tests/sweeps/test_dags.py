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


def test_nightly_compares_a_changed_model_with_last_nights(lab, dag):
    def night(system, budget=5):
        file = lab.file(models=[THREE[0], {"model": THREE[2], "system": system}], prices=PRICES)
        return dag("nightly.py", file, "--budget", budget)

    ruin(lab, "Be rude.")
    status, said = night("Be kind.")
    assert (status, "Planned: 48 calls" in said, "good against" in said) == (0, True, False)
    [dated] = Path().glob("report-????-??-??.html")
    assert "report" in dated.read_text() == Path("report.html").read_text()
    assert night("Be rude.", budget=0)[0] == 4
    lab.run(models=THREE[:1], prices=PRICES)  # A complete run without the model hides nothing.
    status, said = night("Be rude.")
    assert (status, "good against good@v1, by judge: -" in said) == (100, True)


def test_five_nights_stay_red_until_the_drop_is_accepted(lab, dag, monkeypatch):
    models = [{"name": name, "model": THREE[2], "refresh": "daily"} for name in ("bot", "other")]
    file = lab.file(models=models, prices=PRICES)

    def night(day):
        """Give the status, the answers paid for, and whether each of the models failed."""
        for module in (measurements, writer):
            monkeypatch.setattr(module, "now", lambda: datetime.fromisoformat(f"2027-01-0{day}"))
        before = len(lab.sent("good"))
        status, said = dag("nightly.py", file, "--budget", 5)
        failed = re.findall(r"(?m)^(\w+) against .*: fail$", said)
        return status, len(lab.sent("good")) - before, failed

    assert night(1) == (0, 24, [])
    lab.db.accept("bot")
    assert night(2) == (0, 24, [])
    ruin(lab, "Q")
    assert night(3) == (100, 24, ["bot", "other"])
    bills = len(lab.simulator.bills)
    assert (night(3), len(lab.simulator.bills)) == ((100, 0, ["bot", "other"]), bills)
    assert night(4) == (100, 24, ["bot"])  # With nothing accepted, the other is as last night.
    lab.db.accept("bot")
    assert night(5) == (0, 24, [])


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


def test_the_gate_fails_a_worse_prompt_and_pays_once_for_each(lab, dag, monkeypatch):
    url = lab.simulator.providers()["sim-openai"]["base_url"]
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    Path("kind.txt").write_text("Be kind.")
    Path("rude.txt").write_text("Be rude.")
    ruin(lab, "Be rude.")
    flags = ["--model", "openai/good", "--judge", "openai/judge", "--bench", "small.jsonl"]
    status, said = dag("gate.py", "kind.txt", "rude.txt", *flags)
    assert (status, "The gate fails" in said) == (100, True)
    assert dag("gate.py", "rude.txt", "kind.txt", *flags)[0] == 0
    assert len(lab.simulator.bills) == 48

    # One category falls by five points and the other gains them, so the mean does not move.
    def swap(prompt):
        is_low = (int(re.search(r"Q(\d+)", prompt.text)[1]) % 2 == 0) == ("Be A." in prompt.text)
        return Completion(f"So. (simulated answer 0, quality {3 if is_low else 8}.00)")

    lab.script("good", swap)
    Path("kind.txt").write_text("Be A.")
    Path("rude.txt").write_text("Be B.")
    assert dag("gate.py", "kind.txt", "rude.txt", *flags)[0] == 100
    lab.many_questions(3)
    status, said = dag("gate.py", "kind.txt", "rude.txt", *flags, "--max-drop", 6)
    assert (status, "inconclusive" in said) == (0, True)
