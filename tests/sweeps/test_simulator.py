"""The benchmarks are only as true as the simulator's limits and billing."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple

import pytest

from mtjudge.simulator import Limits, SimulatedModel, Simulator
from support import APIS

# So slow to refill that no test depends on the clock.
TWO_CALLS = Limits(rpm=1, tpm=60_000, burst=120)


class Response(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def text(self):
        return self.json["choices"][0]["message"]["content"]


def fetch(url, method, path, body=None):
    connection = HTTPConnection(url.removeprefix("http://"), timeout=30)
    try:
        connection.request(method, path, json.dumps(body), {"anthropic-version": "2026-10-21"})
        response = connection.getresponse()
        return Response(response.status, dict(response.getheaders()), response.read())
    finally:
        connection.close()


def ask(url, *texts, api="openai", model="m", **params):
    if api == "gemini":
        contents = [{"role": "user", "parts": [{"text": text}]} for text in texts]
        return fetch(url, "POST", f"/v1beta/models/{model}:generateContent", {"contents": contents})
    messages = [{"role": "user", "content": text} for text in texts]
    body = {"model": model, "messages": messages, "max_tokens": 5000, **params}
    return fetch(
        url, "POST", "/v1/messages" if api == "anthropic" else "/v1/chat/completions", body
    )


def test_openai_charges_the_cap_and_anthropic_only_the_prompt():
    with Simulator({name: SimulatedModel(5, limits=TWO_CALLS) for name in APIS}) as simulator:
        openai, anthropic, gemini = (ask(simulator.url, "Hi", api=a, model=a).headers for a in APIS)

    assert openai["x-ratelimit-limit-requests"] == openai["x-ratelimit-remaining-requests"] == "1"
    assert openai["x-ratelimit-remaining-tokens"] == "115000"
    assert openai["x-ratelimit-reset-requests"].startswith("1m0")
    assert anthropic["anthropic-ratelimit-input-tokens-limit"] == "60000"
    assert anthropic["anthropic-ratelimit-input-tokens-remaining"] == "120000"
    assert datetime.fromisoformat(anthropic["anthropic-ratelimit-requests-reset"]).tzinfo
    assert not any("ratelimit" in name for name in gemini)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("announced", [True, False])
def test_a_429_is_free_holds_up_one_model_and_hints_only_where_announced(api, announced):
    model = SimulatedModel(5, limits=Limits(rpm=1, announced=announced))
    with Simulator({"m": model, "other": model}) as simulator:
        replies = [ask(simulator.url, "Hi", api=api, model=name) for name in ("m", "m", "other")]

    assert [reply.status for reply in replies] == [200, 429, 200]
    hinted = "retry-after" in replies[1].headers, b"retryDelay" in replies[1].body
    assert hinted == (announced and api != "gemini", announced and api == "gemini")
    assert announced or not any("ratelimit" in name for name in replies[0].headers)
    ledger = simulator.billing.ledger()
    assert (ledger["billed"], ledger["throttled"], ledger["billed_twice"]) == (2, 1, 0)


def test_calls_beyond_the_slots_are_throttled():
    model = SimulatedModel(5, seconds=0.5, limits=Limits(slots=2))
    with Simulator({"m": model}) as simulator, ThreadPoolExecutor(5) as threads:
        statuses = Counter(threads.map(lambda text: ask(simulator.url, text).status, "abcde"))

    assert statuses == {200: 2, 429: 3}
    assert simulator.billing.ledger()["peak_in_flight"] == 2


def outcomes_of_faults(seed):
    outcomes = []
    with Simulator({"m": SimulatedModel(5, faults=0.5)}, seed=seed) as simulator:
        for number in range(100):
            try:
                reply = ask(simulator.url, str(number))
                outcomes.append("ok" if b"choices" in reply.body else reply.status)
            except (OSError, HTTPException) as error:
                outcomes.append(type(error).__name__)
    ledger = simulator.billing.ledger()
    assert ledger["billed"] == outcomes.count("ok") == 100 - ledger["faults"]
    return outcomes


def test_faults_are_of_every_kind_unbilled_and_fixed_by_the_seed():
    outcomes = outcomes_of_faults(1)

    assert set(outcomes) == {"ok", 200, 500, 502, 503, "ConnectionResetError", "IncompleteRead"}
    assert outcomes == outcomes_of_faults(1) != outcomes_of_faults(2)


@pytest.mark.parametrize(
    ("lifelike", "temperature", "different"), [(False, 0.7, 1), (True, 0, 1), (True, 0.7, 3)]
)
def test_only_a_lifelike_model_above_temperature_0_varies(lifelike, temperature, different):
    with Simulator({"m": SimulatedModel(5, lifelike=lifelike)}) as simulator:
        texts = {ask(simulator.url, "Hi", temperature=temperature).text for _ in range(3)}

    assert len(texts) == different
    assert simulator.billing.ledger()["billed_twice"] == 2


def test_a_conversation_put_together_from_two_attempts_is_noticed():
    models = {"m": SimulatedModel(5, lifelike=True), "judge": SimulatedModel(lifelike=True)}
    with Simulator(models, history=False) as simulator:
        first, again = ask(simulator.url, "One").text, ask(simulator.url, "One").text
        second = ask(simulator.url, "One", first, "Two").text
        ask(simulator.url, first, second, model="judge")
        assert simulator.billing.ledger()["broken_conversations"] == 0
        ask(simulator.url, again, second, model="judge")

    assert simulator.billing.ledger()["broken_conversations"] == 1
    assert simulator.bills == simulator.received == []
