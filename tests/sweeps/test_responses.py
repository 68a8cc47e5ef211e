"""Sweeps over OpenAI's Responses API."""

from dataclasses import replace

import pytest

from mtjudge.errors import InputError
from mtjudge.simulator import SimulatedModel
from support import QUESTIONS

TOOLS = [{"type": "function", "function": {"name": "add"}}]


def test_a_sweep_runs_and_a_change_of_protocol_pays_for_nothing(lab):
    models = lab.simulator.models
    models["weak"] = replace(models["weak"], refuses=("temperature",))
    lab.questions(QUESTIONS[:1])
    judge = {"model": "sim-responses/judge", "params": {"max_tokens": 64_000}}

    run = lab.run(models=[{"model": "sim-openai/weak", "api": "responses"}], judges=[judge])

    assert run.complete
    sent = {(p.api, p.model, p.body["store"], p.streams) for p in lab.simulator.received}
    assert sent == {("responses", "weak", False, False), ("responses", "judge", False, True)}
    assert lab.value("select sum(input_tokens + output_tokens) from calls") == sum(
        bill.input_tokens + bill.output_tokens for bill in lab.simulator.bills
    )
    assert lab.run(judges=[judge]).complete
    assert not lab.billed


def test_it_is_chosen_for_a_model_that_needs_it_unless_the_sweep_says_otherwise(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{lab.simulator.url}/v1")
    expected = {"gpt-5-pro": "responses", "gpt-6-luna": "openai"}
    lab.simulator.unlisted = lambda _: SimulatedModel(5, cache="marked")
    lab.questions([{"id": 1, "question": "2 + 2?", "tools": TOOLS}])
    models = [*(f"openai/{name}" for name in expected), {"model": "openai/o3-pro", "api": "openai"}]

    lab.run(models=models, answers_only=True)

    assert {p.model: p.api for p in lab.simulator.received} == expected | {"o3-pro": "openai"}

    seeded = {"model": "openai/gpt-5-codex", "params": {"seed": 1}}
    with pytest.raises(InputError, match=r"has no 'seed'.*'api: openai'"):
        lab.run(models=[seeded], answers_only=True)
    assert not lab.sent("gpt-5-codex")
    lab.run(models=[seeded | {"api": "openai"}], answers_only=True)
    assert lab.run(models=[seeded], answers_only=True).complete
    assert not lab.billed
