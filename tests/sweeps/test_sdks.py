"""The wire protocols and the simulator, held to the official SDKs."""

import json
from base64 import b64encode
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from typing import get_args
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParams
from google import genai
from google.genai import types as gemini
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.responses import Response, ResponseCreateParams, ResponseStreamEvent
from pydantic import TypeAdapter

from mtjudge.config.definitions import Image
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Api
from mtjudge.providers import wire_for
from mtjudge.providers.values import Message, NativeTurn, Token, ToolCall, Usage
from mtjudge.simulator import Completion, SimulatedModel, Simulator
from mtjudge.simulator.protocols import RefusalError

# Google's SDK only warns of a value that its enumerations lack.
pytestmark = pytest.mark.filterwarnings("error:.*is not a valid")
EVERY_API = pytest.mark.parametrize("api", get_args(Api))
MODEL = "gpt-6-luna"
PNG = b"\x89PNG\xfb\xff"
IMAGE = Image("digest", "image/png", 1, 1, b64encode(PNG).decode())
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "additionalProperties": False}
TOOLS = [
    {"type": "function", "function": {"name": "add", "description": "Add.", "parameters": SCHEMA}},
    {"type": "function", "function": {"name": "now", "strict": True}},
]
FORMAT = {"type": "json_schema", "json_schema": {"name": "v", "schema": SCHEMA, "strict": True}}
CALLS = (("add", {"n": 7}), ("now", {}))
QUESTION = Message("user", "Rubric. Item.", (IMAGE,))
adapter = cache(TypeAdapter)


def as_sdk_reads(kind, body):
    """What is left of a request after validation, which drops every key that the type lacks."""

    def listed(value):
        if isinstance(value, dict):
            return {key: listed(item) for key, item in value.items()}
        return [listed(item) for item in value] if isinstance(value, list | Iterator) else value

    return listed(adapter(kind).validate_python(body))


def pick(body, *names):
    return {name: value for name, value in body.items() if name in names}


class OpenAI:
    """Each of these classes checks a request by its SDK's types, and sends one by its SDK.

    `ask` returns the reply as the SDK's type, and the text and the tools' names that it shows.
    """

    Error, requests = openai.APIStatusError, CompletionCreateParams

    def __init__(self, url):
        self.client = openai.OpenAI(api_key="k", base_url=url, max_retries=0)

    def check(self, body):
        # These two fields are other servers', and go back only to a server that wrote them.
        for message in (body := deepcopy(body)).get("messages", ()):
            message.pop("reasoning_content", None)
            message.pop("reasoning_details", None)
        assert as_sdk_reads(self.requests, body) == body

    def ask(self, body, streams):
        if streams:
            state = openai.lib.streaming.chat.ChatCompletionStreamState()
            for chunk in self.client.chat.completions.create(**body, stream=True):
                state.handle_chunk(type(chunk).model_validate(chunk.to_dict()))
            got = state.current_completion_snapshot
        else:
            got = self.client.chat.completions.create(**body)
        got = ChatCompletion.model_validate(got.model_dump())
        message = got.choices[0].message
        return got, message.content, [call.function.name for call in message.tool_calls or ()]


class Responses(OpenAI):
    requests = ResponseCreateParams

    def ask(self, body, streams):
        if streams:
            events = [each.to_dict() for each in self.client.responses.create(**body, stream=True)]
            *steps, last = map(adapter(ResponseStreamEvent).validate_python, events)
            got, deltas = last.response, (e for e in steps if e.type.endswith("output_text.delta"))
            assert "".join(each.delta for each in deltas) == got.output_text
        else:
            got = Response.model_validate(self.client.responses.create(**body).to_dict())
        return got, got.output_text, [i.name for i in got.output if i.type == "function_call"]


class Anthropic(OpenAI):
    Error, requests = anthropic.APIStatusError, MessageCreateParams

    def __init__(self, url):
        self.client = anthropic.Anthropic(api_key="k", base_url=url, max_retries=0)

    def ask(self, body, streams):
        if streams:
            with self.client.messages.stream(**body) as stream:
                got = stream.get_final_message()
        else:
            got = self.client.messages.create(**body)
        got = anthropic.types.Message.model_validate(got.to_dict())
        text = "".join(block.text for block in got.content if block.type == "text")
        return got, text, [block.name for block in got.content if block.type == "tool_use"]


class Gemini:
    Error = genai.errors.APIError

    def __init__(self, url):
        self.client = genai.Client(api_key="k", http_options={"base_url": url})

    def check(self, body):
        """The SDK has no type for the whole body, but those of its fields forbid unknown keys."""
        kinds = {
            "contents": list[gemini.Content],
            "systemInstruction": gemini.Content,
            "generationConfig": gemini.GenerationConfig,
            "tools": list[gemini.Tool],
            "toolConfig": gemini.ToolConfig,
            "serviceTier": gemini.ServiceTier,
        }
        for name, value in body.items():
            adapter(kinds[name]).validate_json(json.dumps(value))

    def ask(self, body, streams):
        config = body["generationConfig"] | pick(body, "tools", "systemInstruction")
        contents = adapter(list[gemini.Content]).validate_json(json.dumps(body["contents"]))
        asked = {"model": MODEL, "contents": contents, "config": config}
        if streams:
            *earlier, got = self.client.models.generate_content_stream(**asked)
            got.candidates[0].content.parts[:0] = [part for each in earlier for part in each.parts]
        else:
            got = self.client.models.generate_content(**asked)
        return got, got.text, [call.name for call in got.function_calls or ()]


SDKS = {"openai": OpenAI, "responses": Responses, "anthropic": Anthropic, "gemini": Gemini}


@pytest.fixture(scope="module")
def server():
    with Simulator({MODEL: SimulatedModel(5, cache="marked")}) as simulator:
        yield simulator


@pytest.fixture(scope="module")
def sdks(server):
    made = {api: SDKS[api](url_of(server, api)) for api in get_args(Api)}
    yield made
    for sdk in made.values():
        sdk.client.close()


def url_of(server, api):
    return server.providers()[f"sim-{api}"]["base_url"]


def wire_to(server, api, **more):
    return wire_for(Endpoint("own", MODEL, api, url_of(server, api), "key", **more))


@pytest.fixture
def send(api, server, sdks):
    """Send a request as mtjudge does, once the SDK's types have passed it."""

    def send(messages, params=(), marks=(), **more):
        wire = wire_to(server, api, **more)
        request = wire.write(messages, {"max_tokens": 99} | dict(params), marks)
        sdks[api].check(request.body)
        sent = Request(str(request.url), json.dumps(request.body).encode(), request.headers)
        try:
            response = build_opener(ProxyHandler({})).open(sent, timeout=30)
        except HTTPError as error:
            response = error
        with response:
            headers = {name.lower(): value for name, value in response.headers.items()}
            is_stream = "event-stream" in headers["content-type"]
            assert is_stream == (request.streams and response.status == 200)
            return wire.read(response.status, headers, response.read())

    return send


def with_results(turn):
    results = (Message("tool", f"{c.name}!", tool_calls=(c,)) for c in turn.tool_calls)
    return Message("system", "S"), QUESTION, turn, *results


@EVERY_API
def test_a_request_with_every_feature_is_valid_and_arrives_whole(api, server, send):
    chances = {"7": -0.25, "8": -2.0}
    server.script = lambda _: Completion("7", logprobs=(("7", chances),))
    wire = wire_to(server, api)
    params = {"tools": TOOLS, "response_format": FORMAT}
    params |= {"logprobs": True, "top_logprobs": 5} if wire.has_logprobs else {}
    turns = Message("system", "S"), Message("user", "U"), Message("assistant", "A"), QUESTION
    tier = wire.tiers[0] if wire.tiers else None

    reply = send(turns, params, ((0, 1), (2, 1), (3, 8)), tier=tier)

    prompt = server.received[-1]
    assert prompt.messages == tuple((turn.role, turn.text) for turn in turns)
    assert (prompt.images, prompt.schema, prompt.cap) == ((("image/png", PNG),), SCHEMA, 99)
    assert (list(prompt.tools), prompt.tools["add"]) == (["add", "now"], SCHEMA)
    assert (prompt.tier, reply.service_tier) == (tier, tier or "standard")
    assert reply.tokens == (Token("7", chances),) * wire.has_logprobs
    if wire.takes_cache_marks:
        marks = [(b.get("text"), "cache" in str(b.keys())) for b in prompt.turns[-1].blocks]
        assert marks == [("Rubric. ", True), ("Item.", False), (None, False)]


NAMED = {"type": "function", "function": {"name": "add"}}
ONE_AT_A_TIME = {"type": "any", "disable_parallel_tool_use": True}


def calling(mode, **more):
    return {"toolConfig": {"functionCallingConfig": {"mode": mode, **more}}}


def text_format(**fields):
    return {"text": {"format": {"type": "json_schema", "name": "v", "strict": True, **fields}}}


@pytest.mark.parametrize(
    ("api", "params", "expected"),
    [
        ("openai", {"tool_choice": NAMED}, {"tool_choice": NAMED, "max_completion_tokens": 99}),
        ("anthropic", {"stop": "END"}, {"stop_sequences": ["END"]}),
        ("anthropic", {"tool_choice": NAMED}, {"tool_choice": {"type": "tool", "name": "add"}}),
        (
            "anthropic",
            {"tool_choice": "required", "parallel_tool_calls": False},
            {"tool_choice": ONE_AT_A_TIME},
        ),
        (
            "anthropic",
            {"tool_choice": "none", "parallel_tool_calls": False},
            {"tool_choice": {"type": "none"}},
        ),
        (
            "anthropic",
            {"response_format": FORMAT, "output_config": {"effort": "low"}},
            {
                "output_config": {
                    "effort": "low",
                    "format": {"type": "json_schema", "schema": SCHEMA},
                }
            },
        ),
        ("gemini", {"tool_choice": "none"}, calling("NONE")),
        ("gemini", {"tool_choice": NAMED}, calling("ANY", allowedFunctionNames=["add"])),
        (
            "gemini",
            {"top_p": 0.5, "response_format": {"type": "json_object"}},
            {
                "generationConfig": {
                    "maxOutputTokens": 99,
                    "topP": 0.5,
                    "responseMimeType": "application/json",
                }
            },
        ),
        ("responses", {"tool_choice": NAMED}, {"tool_choice": {"type": "function", "name": "add"}}),
        ("responses", {"max_tokens": 1, "store": True}, {"max_output_tokens": 16, "store": False}),
        ("responses", {"response_format": FORMAT}, text_format(schema=SCHEMA)),
        (
            "responses",
            {"reasoning_effort": "low", "reasoning": {"summary": "auto"}, "verbosity": "low"},
            {"reasoning": {"effort": "low", "summary": "auto"}, "text": {"verbosity": "low"}},
        ),
        # What is in a protocol's own form already stays as it is.
        ("anthropic", {"tool_choice": ONE_AT_A_TIME}, None),
        ("anthropic", {"tools": [{"name": "add", "input_schema": SCHEMA}]}, None),
        ("gemini", {"tools": [{"googleSearch": {}}]} | calling("AUTO"), None),
        ("responses", {"tools": [{"type": "web_search"}]} | text_format(schema={}), None),
    ],
)
def test_parameters_are_translated(api, server, send, params, expected):
    server.script = lambda _: None
    assert send((QUESTION,), params).content
    assert pick(server.received[-1].body, *(expected or params)) == (expected or params)


@EVERY_API
@pytest.mark.parametrize("cap", [99, 64_000])
def test_a_turn_of_tool_calls_goes_back_with_its_reasoning(api, server, send, cap):
    server.script = lambda _: Completion("Wait.", reasoning="Hmm", tool_calls=CALLS)
    params = {"tools": TOOLS, "max_tokens": cap}

    reply = send((QUESTION,), params)
    stored = reply._replace(tool_calls=(), native=None).with_extras(reply.extras)
    turn = Message("assistant", stored.content, (), stored.tool_calls, stored.native)

    assert (reply.ending, reply.content, reply.reasoning) == ("tool_call", "Wait.", "Hmm")
    assert tuple((call.name, json.loads(call.arguments)) for call in reply.tool_calls) == CALLS
    assert send(with_results(turn), params, ((4, 4),)).ending == "tool_call"
    assert server.received[-1].tool_results == (("add", "add!"), ("now", "now!"))

    # Gemini would take the signature that stands for another model's, so its own is removed.
    calls = [{"functionCall": {"name": name}} for name, _ in CALLS]
    bare = NativeTurn("gemini", calls)
    refusal = send(with_results(turn._replace(native=bare)), {"tools": TOOLS})
    assert refusal.cause == "rejected"
    assert "without the reasoning" in refusal.message or "thought_signature" in refusal.message
    assert "has no result" in send(with_results(turn)[:-1]).message


@EVERY_API
def test_a_turn_from_another_protocol_is_written_anew(api, server, send):
    server.script = lambda _: Completion("Done.")
    calls = ToolCall("functions.add:0", "add", '{"n": 7}'), ToolCall("c2", "now", '{"bro')
    turn = Message("assistant", "", (), calls, NativeTurn("another", [{"secret": "thought"}]))

    assert send((*with_results(turn), Message("user", "And?")), {"tools": TOOLS}).content == "Done."

    assert server.received[-1].tool_results == (("add", "add!"), ("now", "now!"))
    assert "secret" not in str(server.received[-1].body)


@EVERY_API
@pytest.mark.parametrize("streams", [False, True])
def test_the_official_sdk_and_we_read_the_same_from_the_simulator(api, server, sdks, streams):
    wire = wire_to(server, api)
    params = {"max_tokens": 99, "tools": TOOLS[:1], "response_format": FORMAT}
    params |= {"logprobs": True, "top_logprobs": 1} if wire.has_logprobs else {}
    body = wire.write((Message("user", "x" * 40, (IMAGE,)),), params).body
    tokens = (("Four", {"Four": -0.5}),)
    for ending, calls, ours in [
        ("stop", (), "complete"),
        ("length", (), "cut_off"),
        ("filter", (), "blocked"),
        ("stop", CALLS, "tool_call"),
    ]:
        completion = Completion("Four", ending, "Hmm", 30, 2, tool_calls=calls, logprobs=tokens)
        server.script = lambda _, completion=completion: completion

        typed, text, names = sdks[api].ask(body, streams)

        assert (text, names) == ("Four", [name for name, _ in calls])
        prompt = server.received[-1]
        assert (prompt.images, prompt.schema) == ((("image/png", PNG),), SCHEMA)
        assert (prompt.tools, prompt.streams) == ({"add": SCHEMA}, streams)
        reply = wire.read(200, {}, typed.model_dump_json(by_alias=True).encode())
        assert (reply.content, reply.reasoning, reply.served_model) == ("Four", "Hmm", MODEL)
        assert tuple((call.name, json.loads(call.arguments)) for call in reply.tool_calls) == calls
        assert (reply.ending, reply.tokens) == (ours, tokens * wire.has_logprobs)
        assert reply.usage == Usage(95, 35 if calls else 31, cached_tokens=2, reasoning_tokens=30)


@EVERY_API
@pytest.mark.parametrize("status", [400, 404, 429, 500])
def test_the_official_sdk_reads_the_simulators_errors(api, server, sdks, status):
    server.script = lambda _: RefusalError(status, "Not today.").response(api)
    body = wire_to(server, api).write((QUESTION,), {"max_tokens": 99}).body
    with pytest.raises(sdks[api].Error, match="Not today") as caught:
        sdks[api].ask(body, streams=False)
    assert (getattr(caught.value, "status_code", None) or caught.value.code) == status


@pytest.mark.parametrize(
    ("provider", "model", "role", "cap"),
    [
        ("openai", "gpt-6.2-sol", "developer", "max_completion_tokens"),
        ("azure", "my-deployment", "system", "max_completion_tokens"),
        ("together", "llama", "system", "max_tokens"),
    ],
)
def test_chat_completions_names_the_role_and_the_cap_as_each_provider_does(
    sdks, provider, model, role, cap
):
    wire = wire_for(Endpoint(provider, model, "openai", "http://127.0.0.1:1"))
    body = wire.write((Message("system", "S"), QUESTION), {"max_tokens": 9}).body
    sdks["openai"].check(body)
    assert [message["role"] for message in body["messages"]] == [role, "user"]
    assert body.keys() - {"prompt_cache_options"} == {"model", "messages", cap}


def test_anthropics_version_is_the_sdks(server, sdks):
    ours = wire_to(server, "anthropic").write((QUESTION,), {}).headers
    theirs = sdks["anthropic"].client.default_headers
    assert ours["anthropic-version"] == theirs["anthropic-version"]


@EVERY_API
def test_the_check_of_requests_fails_on_an_unknown_key_at_any_depth(api, server, sdks):
    def spoiled(value):
        """Yield a copy for each object in the value, with a key added to that object."""
        if isinstance(value, dict):
            yield value | {"unheard_of": 1}
            yield from (value | {k: each} for k, v in value.items() for each in spoiled(v))
        elif isinstance(value, list):
            yield from ([each] for item in value for each in spoiled(item))

    for body in spoiled(wire_to(server, api).write((QUESTION,), {"max_tokens": 9}).body):
        with pytest.raises((AssertionError, KeyError, ValueError)):
            sdks[api].check(body)
