"""The workflows, run as scripts."""

import runpy
import sys
from pathlib import Path

import pytest

from mtjudge.api import launching
from mtjudge.simulator import Completion
from support import PRICES, ROOT, THREE


@pytest.fixture
def dag(lab, monkeypatch, capsys):
    """Gives a script's exit status and what it printed."""
    monkeypatch.setattr(launching, "usual_workers", lambda: 0)
    lab.many_questions(12)

    def run(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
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
    assert (status, "Planned: 48 calls" in said, "against" in said) == (0, True, False)
    assert "<html" in Path("report.html").read_text()
    assert night("Be rude.", budget=0)[0] == 4
    lab.run(models=THREE[:1], prices=PRICES)  # A complete run without the model hides nothing.
    status, said = night("Be rude.")
    assert (status, "good against good@v1, by judge: -" in said) == (100, True)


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
    assert (status, said.startswith("**fail**"), "| all | -" in said) == (100, True, True)
    assert dag("gate.py", "rude.txt", "kind.txt", *flags)[0] == 0
    assert len(lab.simulator.bills) == 48
