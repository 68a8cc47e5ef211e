"""The simulator's Batch APIs and prompt caches, with the official SDKs as clients."""

import json
import threading
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection

import anthropic
import openai
import pytest
from aiohttp import web
from google import genai

from mtjudge.simulator import Completion, Limits, SimulatedModel, Simulator

ENDPOINT = "/v1/chat/completions"
RUBRIC = "r" * 400  # 100 tokens
STRICT = {"api_key": "none", "max_retries": 0, "_strict_response_validation": True}


def ask(content, model="m", **params):
    messages = [{"role": "user", "content": content}]
    return {"model": model, "max_tokens": 2000, "messages": messages, **params}


def questions(count, **params):
    return [(f"q{n}", ask(f"Question {n}", **params)) for n in range(count)]


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


class OpenAI:
    api, Error = "openai", openai.APIStatusError

    def __init__(self, url):
        self.sdk = openai.OpenAI(base_url=f"{url}/v1", **STRICT)
        self.batches = self.sdk.batches

    def create(self, requests, url=ENDPOINT, name="in.jsonl", endpoint=ENDPOINT, **options):
        lines = [{"custom_id": i, "method": "POST", "url": url, "body": b} for i, b in requests]
        content = "".join(json.dumps(line) + "\n" for line in lines).encode()
        file = self.sdk.files.create(file=(name, content), purpose="batch")
        return self.batches.create(
            input_file_id=file.id, endpoint=endpoint, completion_window="24h", **options
        )

    def state(self, batch):
        return batch.status

    def lines(self, file_id):
        content = self.sdk.files.content(file_id).content if file_id else b""
        return [json.loads(line) for line in content.splitlines()]

    def outcomes(self, batch_id):
        batch = self.batches.retrieve(batch_id)
        found = {line["custom_id"]: "succeeded" for line in self.lines(batch.output_file_id)}
        for line in self.lines(batch.error_file_id):
            assert (line["error"] is None) != (line["response"] is None)
            code = line["error"]["code"] if line["error"] else "errored"
            found[line["custom_id"]] = code.removeprefix("batch_")
        return found

    def marked(self, words):
        return text(words, prompt_cache_breakpoint={"mode": "explicit"})

    def body(self, content, model="cached"):
        return ask(content, model, prompt_cache_options={"mode": "explicit"})

    def usage(self, body):
        """Plain, read and written tokens."""
        usage = self.sdk.chat.completions.create(**body).usage
        details = usage.prompt_tokens_details
        read, written = details.cached_tokens, details.cache_write_tokens
        return usage.prompt_tokens - read - written, read, written


class Anthropic:
    api, Error = "anthropic", anthropic.APIStatusError

    def __init__(self, url):
        self.sdk = anthropic.Anthropic(base_url=url, **STRICT)
        self.batches = self.sdk.messages.batches

    def create(self, requests, **options):
        requests = [{"custom_id": i, "params": body} for i, body in requests]
        return self.batches.create(requests=requests, **options)

    def state(self, batch):
        return batch.processing_status

    def outcomes(self, batch_id):
        lines = self.batches.results(batch_id)
        return {line.custom_id: line.result.type.replace("canceled", "cancelled") for line in lines}

    def marked(self, words, **fields):
        return text(words, cache_control={"type": "ephemeral", **fields})

    def body(self, content, model="cached"):
        return ask(content, model)

    def usage(self, body):
        usage = self.sdk.messages.create(**body).usage
        return usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens


@pytest.fixture
def simulator():
    cached = SimulatedModel(5, cache="marked", cache_minimum=100)
    models = {
        "m": SimulatedModel(5, refuses=("top_k",)),
        "rationed": SimulatedModel(5, limits=Limits(rpm=1)),
        "faulty": SimulatedModel(5, faults=1),
        "cached": cached,
        "cached2": cached,
    }
    with Simulator(models) as running:
        yield running


@pytest.fixture
def gpt(simulator):
    client = OpenAI(simulator.url)
    with client.sdk:
        yield client


@pytest.fixture
def claude(simulator):
    client = Anthropic(simulator.url)
    with client.sdk:
        yield client


@pytest.fixture(params=["gpt", "claude"])
def client(request):
    return request.getfixturevalue(request.param)


def refusal(client, call, *args, **options):
    with pytest.raises(client.Error) as caught:
        call(*args, **options)
    return caught.value.status_code


def test_a_batch_is_billed_shuffled_and_free_of_rate_limits(simulator, client):
    created = client.create(questions(6, model="rationed"))
    assert client.state(created) in ("validating", "in_progress")
    assert client.state(client.batches.retrieve(created.id)) in ("completed", "ended")
    [batch] = simulator.batches.all
    assert (batch.id, batch.api, batch.ended) == (created.id, client.api, True)
    outcomes = client.outcomes(batch.id)
    assert outcomes == dict.fromkeys(batch.custom_ids, "succeeded")
    assert list(outcomes) != batch.custom_ids == [f"q{n}" for n in range(6)]
    assert [bill.batched for bill in simulator.bills] == [True] * len(simulator.received)
    ledger = simulator.billing.ledger()
    assert (ledger["billed"], ledger["batched"], ledger["throttled"]) == (6, 6, 0)


def test_lines_hold_whole_replies(simulator, gpt, claude):
    words = "One\u2028two"
    simulator.script = lambda _: Completion(words)
    batch = gpt.batches.retrieve(gpt.create(questions(1), metadata={"run": "7"}).id)
    [line] = gpt.lines(batch.output_file_id)
    reply = openai.types.chat.ChatCompletion.model_validate(line["response"]["body"])
    assert (reply.choices[0].message.content, batch.error_file_id) == (words, None)
    assert (batch.metadata, batch.request_counts.completed) == ({"run": "7"}, 1)
    assert refusal(gpt, gpt.lines, "file-absent") == 404
    [line] = claude.batches.results(claude.create(questions(1)).id)
    reply = line.result.message
    assert (reply.content[0].text, reply.usage.service_tier) == (words, "batch")


def test_errored_lines_are_free(simulator, client):
    scripted = {"page": web.Response(status=502, text="<html>"), "fine": Completion("Yes")}
    simulator.script = lambda prompt: scripted.get(prompt.text)
    flawed = {"refused": ask("Hi", top_k=1), "page": ask("page"), "bare": {"model": "m"}}
    outcomes = client.outcomes(client.create([*flawed.items(), ("fine", ask("fine"))]).id)
    assert outcomes == dict.fromkeys(flawed, "errored") | {"fine": "succeeded"}
    faulty = client.create(questions(1, model="faulty"))
    assert client.outcomes(faulty.id) == {"q0": "errored"}
    assert getattr(client.batches.retrieve(faulty.id), "output_file_id", None) is None
    assert (len(simulator.bills), simulator.billing.ledger()["faults"]) == (1, 1)


@pytest.mark.parametrize("rest", ["expired", "cancelled"])
def test_a_held_batch_can_end_in_part(simulator, client, rest):
    simulator.batches.hold = True
    batch_id = client.create(questions(4)).id
    assert client.state(client.batches.retrieve(batch_id)) == "in_progress"
    assert simulator.received == []
    simulator.batches.end(share=0.75, rest=rest)
    simulator.batches.end()
    assert client.state(client.batches.retrieve(batch_id)) in (rest, "ended")
    assert Counter(client.outcomes(batch_id).values()) == {"succeeded": 3, rest: 1}
    assert len(simulator.bills) == 3


def test_lists_are_paged_newest_first_and_show_other_peoples_batches(simulator, client):
    ours = client.create(questions(1)).id
    theirs = [simulator.batches.plant(client.api, 3).id for _ in range(4)]
    simulator.batches.plant("anthropic" if client.api == "openai" else "openai", 1)
    simulator.batches.page_size = 2
    page = client.batches.list(limit=100)
    assert (len(page.data), page.has_more) == (2, True)
    assert [batch.id for batch in page] == [*reversed(theirs), ours]
    assert client.state(page.data[0]) == "in_progress"
    assert refusal(client, client.batches.list, limit=1001) == 400
    simulator.batches.end()
    assert len(client.outcomes(theirs[0])) == 3
    assert len(simulator.received) == simulator.billing.ledger()["billed"] == 1


def test_openai_fails_a_flawed_batch_only_after_creating_it(simulator, gpt):
    def codes(requests, **options):
        created = gpt.create(requests, **options)
        batch = gpt.batches.retrieve(created.id)
        assert (created.status, created.errors, batch.status) == ("validating", None, "failed")
        return [error.code for error in batch.errors.data]

    assert codes([]) == ["empty_file"]
    assert codes(questions(1) * 2) == ["duplicate_custom_id"]
    assert codes([*questions(1), ("b", ask("Hi", "cached"))]) == ["mismatched_model"]
    assert codes(questions(1), url="/chat/completions") == ["mismatched_endpoint"]
    simulator.batches.most_requests, simulator.batches.most_bytes = 2, 1000
    assert codes(questions(3)) == ["maximum_requests_exceeded"]
    assert codes([("a", ask("x" * 1000))]) == ["maximum_input_file_size_exceeded"]
    simulator.batches.hold, simulator.batches.most_queued_requests = True, 3
    gpt.create(questions(2))
    assert codes(questions(2)) == ["token_limit_exceeded"]
    gpt.create(questions(1))
    gpt.create(questions(2, model="cached"))
    assert [batch.ended for batch in simulator.batches.all[-2:]] == [False, False]
    assert refusal(gpt, gpt.create, questions(1), name="in.json") == 400
    assert refusal(gpt, gpt.create, questions(1), metadata={"run": 7}) == 400
    assert simulator.received == []


def test_anthropic_refuses_a_flawed_batch_at_once(simulator, claude):
    simulator.batches.most_requests, simulator.batches.most_bytes = 2, 1000
    bad_ids = [[(custom_id, ask("Hi"))] for custom_id in ("a:b", "a" * 65, "a\n", "")]
    for requests in [], questions(1) * 2, questions(3), questions(1, stream=True), *bad_ids:
        assert refusal(claude, claude.create, requests) == 400
    assert refusal(claude, claude.create, questions(1), extra_body={"metadata": {}}) == 400
    assert refusal(claude, claude.create, [("a", ask("x" * 1000))]) == 413
    assert simulator.batches.all == []
    created = claude.create(questions(2))
    assert (created.request_counts.processing, created.results_url) == (2, None)


def test_geminis_sdk_creates_lists_and_reads_batches(simulator):
    simulator.script = lambda p: Completion("Yes") if p.text == "fine" else web.Response(status=400)
    simulator.batches.page_size = 1
    requests = [{"contents": words, "metadata": {"key": words}} for words in ("fine", "odd")]
    with genai.Client(api_key="k", http_options={"base_url": simulator.url}) as client:
        assert not list(client.batches.list())
        theirs = simulator.batches.plant("gemini", 1)
        created = client.batches.create(model="m", src=requests, config={"display_name": "ours"})
        listed = [(batch.name, batch.display_name) for batch in client.batches.list()]
        batch = client.batches.get(name=created.name)
    assert (created.state, batch.state) == ("JOB_STATE_RUNNING", "JOB_STATE_SUCCEEDED")
    assert listed == [(f"batches/{theirs.id}", None), (created.name, "ours")]
    lines = {line.metadata["key"]: line for line in batch.dest.inlined_responses}
    assert (lines["fine"].response.text, lines["odd"].error.code) == ("Yes", 3)
    assert [bill.batched for bill in simulator.bills] == [True]


def test_openais_sdk_reads_a_batch_of_responses(simulator, gpt):
    simulator.script = lambda _: Completion("Yes")
    asked = [("q", {"model": "m", "input": [{"role": "user", "content": "Hi"}], "store": False})]
    created = gpt.create(asked, url="/v1/responses", endpoint="/v1/responses")
    batch = gpt.batches.retrieve(created.id)
    [line] = gpt.lines(batch.output_file_id)
    reply = openai.types.responses.Response.model_validate(line["response"]["body"])
    assert (batch.endpoint, reply.output_text) == ("/v1/responses", "Yes")


def test_each_step_can_be_intercepted(simulator, client):
    for step, batches in ("create", 0), ("created", 1):
        simulator.batches.intercept = {step: web.Response(status=500)}.get
        assert refusal(client, client.create, questions(1)) == 500
        assert len(simulator.batches.all) == batches
    steps = []

    def intercept(step):
        steps.append(step)
        if step == "poll":
            simulator.batches.end()

    simulator.batches.hold, simulator.batches.intercept = True, intercept
    assert client.outcomes(client.create(questions(1)).id) == {"q0": "succeeded"}
    client.batches.list()
    upload = ["upload"] if client.api == "openai" else []
    assert steps == [*upload, "create", "created", "poll", "results", "list"]


def test_the_longest_marked_prefix_is_read_and_the_rest_written(simulator, client):
    def usage(*shared, model="cached"):
        return client.usage(client.body([*map(client.marked, shared), text("item")], model))

    assert usage(RUBRIC) == (1, 0, 100)
    assert usage(RUBRIC) == (1, 100, 0)
    assert usage(RUBRIC, "x" * 40) == (1, 100, 10)
    assert usage(RUBRIC, "x" * 40) == (1, 110, 0)
    assert usage(RUBRIC + "more") == (1, 0, 101)
    assert usage(RUBRIC, model="cached2") == (1, 0, 100)
    assert usage(RUBRIC[4:]) == usage(RUBRIC[4:]) == (100, 0, 0)
    assert client.usage(client.body(RUBRIC)) == (100, 0, 0)
    bill = simulator.bills[2]
    assert (bill.input_tokens, bill.cached_tokens, bill.cache_write_tokens) == (111, 100, 10)
    assert bill.prompt.messages == (("user", RUBRIC + "x" * 40 + "item"),)
    assert (bill.prompt.params, bill.batched) == ({"max_tokens": 2000}, False)
    ledger = simulator.billing.ledger()
    assert (ledger["cached_tokens"], ledger["cache_write_tokens"]) == (310, 311)


def test_an_entry_cannot_be_read_before_its_reply(simulator, client):
    simulator.models["slow"] = SimulatedModel(5, seconds=3600, cache="marked", cache_minimum=1)
    body, billed = client.body([client.marked(RUBRIC)], "slow"), threading.Event()
    simulator.script = lambda _: billed.set()
    path = ENDPOINT if client.api == "openai" else "/v1/messages"
    with closing(HTTPConnection(simulator.url.removeprefix("http://"))) as unanswered:
        unanswered.request("POST", path, json.dumps(body), {"anthropic-version": "2026-10-21"})
        assert billed.wait(30)
        simulator.models["slow"] = simulator.models["cached"]
        assert [client.usage(body) for _ in range(2)] == [(0, 0, 100), (0, 100, 0)]


def test_the_lines_of_a_batch_share_the_cache(simulator, client):
    body = client.body([client.marked(RUBRIC), text("item")])
    client.create([("a", body), ("b", body)])
    used = [(bill.cached_tokens, bill.cache_write_tokens) for bill in simulator.bills]
    assert used == [(0, 100), (100, 0)]


def test_openai_writes_whole_prompts_unless_told_otherwise(gpt):
    for item, used in ("four", (0, 0, 101)), ("five", (0, 0, 101)), ("five", (0, 101, 0)):
        assert gpt.usage(ask(RUBRIC + item, "cached")) == used
    assert refusal(gpt, gpt.usage, ask("Hi", "cached", prompt_cache_options={"mode": "no"})) == 400
    assert refusal(gpt, gpt.usage, gpt.body("Hi", "m")) == 400
    assert refusal(gpt, gpt.usage, ask([gpt.marked("Hi")], "m")) == 400


def test_anthropic_marks(claude):
    assert claude.usage(ask(RUBRIC, "cached", cache_control={"type": "ephemeral"})) == (0, 0, 100)
    assert claude.usage(ask([claude.marked(RUBRIC)] * 4, "m")) == (400, 0, 0)
    for content in [claude.marked("Hi")] * 5, [text("Hi"), text(" \n")], [text("")], " ":
        assert refusal(claude, claude.usage, ask(content)) == 400
    body = ask([claude.marked("abc")], "cached", system=[claude.marked(RUBRIC, ttl="1h")])
    written = claude.sdk.messages.create(**body).usage.cache_creation
    assert (written.ephemeral_1h_input_tokens, written.ephemeral_5m_input_tokens) == (100, 1)
