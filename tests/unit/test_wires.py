"""One suite of replies and faults, which every protocol must pass, and then each one's own."""

import json
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.shared import ResponsesModel

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Api
from mtjudge.judging.reading import read_answer
from mtjudge.providers import wire_for
from mtjudge.providers.parameters import adapted
from mtjudge.providers.responses import needs_responses
from mtjudge.providers.values import Failure, Message, Reply, Token, Usage
from wire_cases import CASES, events

KEY = "sk-planted-0123456789"
ASKED = (Message("user", "2 + 2?"),)
USAGE = Usage(2006, 300, cached_tokens=1920, reasoning_tokens=200)
STREAM = {"content-type": "text/event-stream"}


def wire_of(api, provider="own", **more):
    return wire_for(Endpoint(provider, "m", api, "http://127.0.0.1:1", keys=(KEY,), **more))


def read(wire, body, status=200):
    return wire.read(status, {}, json.dumps(body).encode())


@pytest.fixture(params=get_args(Api), scope="module")
def wire(request):
    return wire_of(request.param)


@pytest.fixture(scope="module")
def cases(wire):
    return CASES[wire.endpoint.api]


def test_a_reply_has_its_text_reasoning_and_counts_however_it_ended(wire, cases):
    for ending, body in {
        "complete": cases.body(),
        "cut_off": cases.body(finish=cases.cut_off),
        "blocked": cases.body(finish=cases.blocked),
        "unknown": cases.body(finish="sleepy"),
    }.items():
        reply = read(wire, body)
        assert (reply.ending, reply.content, reply.reasoning) == (ending, "Four", "5?")
        assert (reply.served_model, reply.usage, reply.extras) == ("served", USAGE, None)
        assert "Four" not in reply.body


def test_a_reply_that_broke_is_a_failure_that_was_paid_for(wire, cases):
    failure = read(wire, cases.body(finish=cases.failed))
    assert (failure.action, failure.billed.ending, failure.billed.usage) == (
        "retry",
        "failed",
        USAGE,
    )


def test_tool_calls_have_ids_that_differ_and_can_be_sent_back(wire, cases):
    reply = read(wire, cases.calls({"n": "é"}))
    add, now = reply.tool_calls
    assert (reply.ending, reply.content) == ("tool_call", "")
    assert (add.id, add.name, json.loads(add.arguments)) == ("c1", "add", {"n": "é"})
    assert (now.name, now.arguments) == ("now", "{}")
    assert now.id not in ("", "c1")
    assert read(wire, cases.calls({"n": "é"})) == reply

    turn = Message("assistant", "", (), reply.tool_calls, reply.native)
    results = (Message("tool", "9", tool_calls=(call,)) for call in reply.tool_calls)
    sent = json.dumps(wire.write((*ASKED, turn, *results), {}).body)
    assert (sent.count('"c1"'), sent.count("5?"), sent.count('"text": ""')) == (2, 1, 0)
    assert sent.count(now.id) in (0, 2)


def test_tool_calls_that_were_cut_off_are_not_taken_for_whole(wire, cases):
    assert read(wire, cases.calls({}, cases.cut_off)).ending == "cut_off"


def test_log_probabilities_are_read_where_the_protocol_has_them(wire, cases):
    assert wire.has_logprobs == hasattr(cases, "tokens")
    if wire.has_logprobs:
        expected = tuple(Token(text, {text: -0.5, "Five": -1}) for text in ("Fo", "ur"))
        assert read(wire, cases.tokens("Fo", "ur")).tokens == expected


def test_an_echoed_key_is_kept_nowhere(wire, cases):
    bodies = [cases.body(f"It is {KEY}."), cases.calls({"key": KEY})]
    bodies += [cases.tokens(KEY[:9], KEY[9:])] if wire.has_logprobs else []
    for body in bodies:
        reply = read(wire, body)
        assert "[redacted]" in reply.content + str(reply.tool_calls)
        assert KEY[9:] not in repr(reply)


def test_the_tier_is_the_one_that_the_reply_reports(wire, cases):
    assert read(wire, cases.body()).service_tier is None
    for body, tier in cases.tiers():
        assert read(wire, body).service_tier == tier


@pytest.mark.parametrize("tier", ["flex", "priority"])
def test_a_tier_is_either_asked_for_or_refused_beforehand(wire, tier):
    wire = wire_of(wire.endpoint.api, tier=tier)
    is_asked = tier in wire.write(ASKED, {}).body.values()
    assert [key for key, _ in wire.problems({})] == ([] if is_asked else ["tier"])


@pytest.mark.parametrize("name", ["max_tokens", "max_output_tokens", "maxOutputTokens"])
def test_the_cap_is_sent_under_the_protocols_own_name(wire, cases, name):
    assert f'"{cases.cap}": 99' in json.dumps(wire.write(ASKED, {name: 99}).body)
    assert wire.output_cap({name: 99}) == 99


def test_a_refused_default_is_dropped_once_and_the_users_own_value_never(wire, cases):
    refusal, params = read(wire, cases.no_temperature, 400), {"temperature": 0}
    changes = wire.adapt_to(refusal, params, {}, {})
    assert "temperature" not in str(wire.write(ASKED, adapted(params, changes)).body)
    assert wire.adapt_to(refusal, params, {}, changes) is None
    assert wire.adapt_to(refusal, {}, params, {}) is None


@pytest.mark.parametrize("status", [429, 200])
def test_a_rate_limit_is_waited_for_under_any_status(wire, cases, status):
    failure = read(wire, cases.throttled, status)
    assert (failure.cause, failure.billed) == ("throttled", None)
    assert failure.message == f"HTTP {status}: Slow down."


def test_streaming_starts_where_the_provider_needs_it(wire, cases):
    def streams(cap):
        request = wire.write(ASKED, {"max_tokens": cap})
        assert request.streams == ("stream" in request.body or "alt=sse" in str(request.url))
        return request.streams

    limit = cases.streams_above or 10**6
    assert (streams(limit), streams(limit + 1)) == (False, bool(cases.streams_above))


def test_a_stream_is_an_answer_only_if_it_ends(wire, cases):
    if not cases.streams_above:
        return
    *start, _ = whole = cases.stream()
    reply = wire.read(200, STREAM, f": ping\n\n{events(*whole)}".encode())
    assert (reply.ending, reply.content, reply.reasoning) == ("complete", "Four", "5?")
    assert reply.usage == USAGE

    broken = wire.read(200, STREAM, events(*start).encode())
    assert (broken.action, broken.billed.content) == ("retry", "Four")
    assert broken.billed.usage.output_tokens is None

    usual = read(wire, cases.throttled, 429)
    for error in cases.stream_errors():
        failure = wire.read(200, STREAM, (events(*start) + error).encode())
        assert (failure.cause, failure.wait_seconds) == ("throttled", usual.wait_seconds)
        assert failure.billed.content == "Four"


@pytest.mark.parametrize(
    "body",
    [
        b'{"error": {"code": 502, "message": "upstream failed"}}',
        b"<html>Gateway</html>",
        b'{"id": "x", "choi',
        b'{"choices": [], "candidates": []}',
        b"[]",
        b"",
    ],
)
@pytest.mark.parametrize("headers", [{}, STREAM])
def test_a_200_that_is_no_answer_is_an_unbilled_failure_to_retry(wire, body, headers):
    failure = wire.read(200, headers, body)
    assert (failure.action, failure.billed) == ("retry", None)


def damaged(value, draw):
    """Replace one part of a JSON value, at any depth, with something of another kind."""
    if not (isinstance(value, dict | list) and value and draw(st.integers(0, 9))):
        return draw(st.sampled_from([None, True, -1, 1e999, 10**400, "", "\ud83d", [[]], {"": 1}]))
    place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    (copy := value.copy())[place] = damaged(value[place], draw)
    return copy


@settings(max_examples=40)
@given(st.data())
def test_any_body_is_a_failure_or_a_reply_that_can_be_stored(wire, cases, data):
    bodies = [cases.calls({"n": 7}), cases.throttled]
    bodies += [cases.tokens("Four")] if wire.has_logprobs else []
    status = data.draw(st.sampled_from([200, 200, 200, 400, 500]))
    outcomes = [read(wire, damaged(body, data.draw), status) for body in bodies]
    if cases.streams_above:
        stream = events(*(damaged(event, data.draw) for event in cases.stream()))
        outcomes.append(wire.read(status, STREAM, stream.encode()))
    for outcome in outcomes:
        if not isinstance(outcome, Failure):
            assert status == 200
            assert outcome.with_extras(outcome.extras) == outcome
            json.dumps(outcome, ensure_ascii=False).encode()


def test_anthropics_category_of_refusal_is_stored_and_shown():
    body = CASES["anthropic"].body(finish="refusal") | {"stop_details": {"category": "cyber"}}
    reply = read(wire_of("anthropic"), body)
    stored = Reply("", "blocked", finish_reason="refusal").with_extras(reply.extras)
    assert "'refusal', in the category 'cyber'" in read_answer(stored, ASKED).message


def test_anthropics_streamed_arguments_stay_text_where_they_were_cut_off():
    def call(index, written):
        block = {"type": "tool_use", "id": f"c{index}", "name": "add", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": written}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}

    end = {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}
    stream = events(*call(0, ""), *call(1, '{"n":'), end)
    reply = wire_of("anthropic").read(200, STREAM, stream.encode())
    assert [call.arguments for call in reply.tool_calls] == ["{}", '{"n":']


def test_geminis_missing_log_probability_is_zero():
    body = CASES["gemini"].body()
    body["candidates"][0]["logprobsResult"] = {"chosenCandidates": [{"token": "Four"}]}
    assert read(wire_of("gemini"), body).tokens == (Token("Four", {"Four": 0}),)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("server_error", "unavailable"),
        ("invalid_prompt", "content_filter"),
        ("bio_policy", "content_filter"),
        ("misalignment_policy_violation", "content_filter"),
        ("invalid_image", "rejected"),
        ("context_length_exceeded", "too_long"),
    ],
)
def test_a_failed_response_is_classed_by_its_code(code, cause):
    body = CASES["responses"].body(finish="failed") | {"error": {"code": code, "message": "No."}}
    failure = read(wire_of("responses"), body)
    assert (failure.cause, failure.billed.usage) == (cause, USAGE)


def test_a_responses_refusal_is_an_answer_and_an_unfinished_one_is_none():
    wire, refusal = wire_of("responses"), {"type": "refusal", "refusal": "No."}
    body = CASES["responses"].body(more=[{"type": "message", "content": [refusal]}])
    assert read(wire, body)[:2] == ("No.", "refused")
    assert read(wire, body | {"status": "in_progress"}).action == "retry"
    new_reason = {"status": "incomplete", "incomplete_details": {"reason": "sleepy"}}
    assert read(wire, CASES["responses"].body() | new_reason).ending == "cut_off"


@pytest.mark.parametrize(
    ("provider", "params", "refused"),
    [
        ("own", {"store": True}, True),
        ("own", {"previous_response_id": "resp_1"}, True),
        ("own", {"input": "Hi"}, True),
        ("openai", {"seed": 0}, True),
        ("vllm", {"seed": 0}, False),
        ("openai", {"store": False, "stop": None}, False),
    ],
)
def test_what_responses_cannot_honour_is_refused_beforehand(provider, params, refused):
    problems = [*wire_of("responses", provider).refused_params(params)]
    assert [f"'{next(iter(params))}'" in text for text in problems] == [True] * refused


def at(model, provider="openai", url="http://gateway/v1"):
    return Endpoint(provider, model, "openai", url)


def test_every_model_that_the_sdk_lists_only_for_responses_goes_there():
    *_, only_there = get_args(ResponsesModel)
    assert len(get_args(only_there)) > 20
    assert [m for m in get_args(only_there) if not needs_responses(at(m), {}, False)] == []


@pytest.mark.parametrize(
    ("model", "params", "has_tools", "expected"),
    [
        ("openai/gpt-6.2-sol", {}, False, False),
        ("openai/gpt-6.2-sol", {}, True, True),
        ("azure/gpt-5.6", {"tools": [{}]}, False, True),
        ("openai/gpt-6.2-sol", {"reasoning_effort": "none"}, True, False),
        ("openai/gpt-5.4", {}, True, False),
        ("openai/gpt-5.4-mini", {"reasoning_effort": "low"}, True, True),
        ("openai/gpt-5.2", {"reasoning_effort": "low"}, True, False),
        ("openai/gpt-6-luna", {"reasoning": {"mode": "pro"}}, False, True),
        ("openai/gpt-6-luna", {"reasoning_effort": "max"}, False, True),
        ("azure/gpt-6-luna-prod", {}, False, False),
        ("openrouter/gpt-5-pro", {}, True, False),
    ],
)
def test_who_needs_responses(model, params, has_tools, expected):
    provider, name = model.split("/")
    url = f"https://{'r.openai.azure.com/openai' if provider == 'azure' else 'api.openai.com'}/v1"
    assert needs_responses(at(name, provider, url), params, has_tools) is expected
    assert not needs_responses(at(name, provider), params, has_tools)


@pytest.mark.parametrize("is_inferred", [True, False])
def test_a_404_and_a_refusal_name_the_way_back_if_responses_was_our_choice(is_inferred):
    wire = wire_of("responses", "openai", api_is_inferred=is_inferred)
    told = read(wire, {}, 404).message, *wire.refused_params({"seed": 1})
    assert ["'api: openai'" in text for text in told] == [is_inferred] * 2
