"""Providers' caches: hit where that saves money, and never written for one use."""

import pytest

from mtjudge.simulator import Completion, SimulatedModel
from support import PRICES, error

CACHING = pytest.mark.parametrize("model", ["sim-anthropic/claude-x", "sim-openai/gpt-6.2-sol"])


def with_cache(lab, model, quality=None):
    name = model.partition("/")[2]
    lab.simulator.models[name] = SimulatedModel(quality, cache="marked", seconds=0.01)
    return name


def bills(lab, name):
    return [bill for bill in lab.simulator.bills if bill.prompt.model == name]


@CACHING
def test_pairs_share_the_answer_shown_first_and_the_text_is_the_same(lab, model):
    name = with_cache(lab, model)
    lab.many_questions(3)
    lab.simulator.models |= {f"m{n}": SimulatedModel(5, wordiness=14) for n in range(5)}
    models = [{"model": f"sim-gemini/m{n}", "params": {"max_tokens": 9000}} for n in range(5)]
    keys = {"models": models, "modes": ["pairwise-all"], "prices": PRICES}
    lab.run(**keys, judges=["sim-openai/judge"])

    lab.run(**keys, judges=[model])

    assert {p.messages for p in lab.sent(name)} == {p.messages for p in lab.sent("judge")}
    own = bills(lab, name)
    # Of the four requests that open alike, one writes and three read.
    assert sum(bill.cache_write_tokens > 0 for bill in own) == 15
    assert sum(bill.cached_tokens > 0 for bill in own) == 45
    saved = sum(2.7 * bill.cached_tokens - 0.75 * bill.cache_write_tokens for bill in own) / 1e6
    assert lab.value("select sum(caching_usd) from savings") == pytest.approx(saved)
    assert lab.value("select sum(cost_usd) from calls") == pytest.approx(lab.spent())


@CACHING
@pytest.mark.parametrize("batch", [False, True])
def test_a_long_prompt_that_is_sent_once_is_never_written(lab, model, batch):
    name = with_cache(lab, model)
    lab.questions([{"id": n, "question": f"{n} " + "word " * 2000} for n in range(5)])
    assert lab.run(judges=[{"model": model, "batch": batch}]).complete
    assert [bill.cache_write_tokens for bill in bills(lab, name)] == [0] * 5


@CACHING
def test_a_long_system_prompt_is_written_once_and_a_long_turn_read_by_the_next(lab, model):
    name = with_cache(lab, model, quality=5)
    lab.many_questions(30)
    lab.run(models=[{"model": model, "system": "Be kind. " * 800}], answers_only=True)
    assert [bill.cached_tokens > 0 for bill in bills(lab, name)] == [False] + [True] * 29
    lab.one_question("word " * 2000, "And?")
    lab.run(models=[model], answers_only=True)
    first, second = bills(lab, name)[-2:]
    assert (second.cached_tokens, second.cache_write_tokens) == (first.cache_write_tokens, 0)
    assert second.cached_tokens > 2000


def test_readers_wait_while_the_request_that_writes_is_tried_again(lab):
    name, failures = with_cache(lab, "sim-anthropic/claude-x", quality=5), [error(500)]
    lab.script(name, lambda _: failures.pop() if failures else None)
    lab.many_questions(8)
    model = {"model": "sim-anthropic/claude-x", "system": "Be kind. " * 800}
    lab.run(models=[model], answers_only=True)
    assert sum(bill.cache_write_tokens > 0 for bill in bills(lab, name)) == 1


def test_a_server_that_refuses_the_cache_options_gets_none(lab):
    lab.simulator.models["gpt-6-luna"] = SimulatedModel(5)
    assert lab.run(models=["sim-openai/gpt-6-luna"]).complete
    assert "prompt_cache_options" not in lab.sent("gpt-6-luna")[-1].body


@pytest.mark.parametrize("api", ["openai", "anthropic", "gemini"])
def test_cached_tokens_cost_the_cached_price_however_they_are_counted(lab, api):
    lab.one_question("x" * 4 * 2006)
    lab.script("weak", lambda _: Completion("four", cached_tokens=1920))
    lab.run(models=[f"sim-{api}/weak"], prices=PRICES, answers_only=True)
    assert lab.sql("select input_tokens, cost_usd * 1e6 from calls") == [
        (2006, pytest.approx(86 * 3 + 1920 * 0.3 + 15))
    ]
