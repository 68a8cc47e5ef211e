"""The wire protocols, held to the official SDKs' types."""

import json
from collections.abc import Iterator

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google import genai
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from mtjudge.config.endpoints import Endpoint
from mtjudge.providers import wire_for
from mtjudge.providers.values import Message, Usage
from mtjudge.simulator import Completion

MESSAGES = (
    Message("system", "S"),
    Message("user", "U1"),
    Message("assistant", "A1"),
    Message("user", "U2"),
)


def endpoint(api="openai", provider="own", model="m", **more):
    return Endpoint(provider, model, api, "http://127.0.0.1:1", "key", **more)


def read(body, api="openai", status=200, headers=None, **more):
    return wire_for(endpoint(api, **more)).read(status, headers or {}, json.dumps(body).encode())


def as_sdk_reads(kind, body):
    """What is left of a request after validation, which drops every key that the type lacks."""

    def listed(value):
        if isinstance(value, dict):
            return {key: listed(item) for key, item in value.items()}
        return [listed(item) for item in value] if isinstance(value, list | Iterator) else value

    adapter = TypeAdapter(kind)
    return listed(adapter.validate_python(body))


@pytest.mark.parametrize(
    ("provider", "model", "role", "cap"),
    [
        ("openai", "gpt-6.2-sol", "developer", "max_completion_tokens"),
        ("azure", "my-deployment", "system", "max_completion_tokens"),
        ("together", "llama", "system", "max_tokens"),
    ],
)
def test_chat_completions_request(provider, model, role, cap):
    body = wire_for(endpoint("openai", provider, model)).write(MESSAGES, {"max_tokens": 9}).body
    assert as_sdk_reads(CompletionCreateParamsNonStreaming, body) == body
    assert [message["role"] for message in body["messages"]] == [role, "user", "assistant", "user"]
    assert body.keys() - {"prompt_cache_options"} == {"model", "messages", cap}


def test_anthropic_request():
    request = wire_for(endpoint("anthropic")).write(MESSAGES, {"max_tokens": 9, "stop": "END"})
    assert as_sdk_reads(MessageCreateParamsNonStreaming, request.body) == request.body
    assert (request.body["system"], request.body["stop_sequences"]) == ("S", ["END"])
    sdk_headers = anthropic.Anthropic(api_key="key").default_headers
    assert request.headers["anthropic-version"] == sdk_headers["anthropic-version"]


def test_gemini_request():
    params = {"max_tokens": 9, "top_p": 0.5, "thinkingConfig": {"thinkingLevel": "LOW"}}
    body = wire_for(endpoint("gemini")).write(MESSAGES, params).body
    config = genai.types.GenerationConfig.model_validate(body["generationConfig"])
    assert (config.max_output_tokens, config.top_p) == (9, 0.5)
    assert config.thinking_config.thinking_level == "LOW"
    turns = [
        genai.types.Content.model_validate(c)
        for c in (body["systemInstruction"], *body["contents"])
    ]
    assert [(turn.role, turn.parts[0].text) for turn in turns] == [
        (None, "S"),
        ("user", "U1"),
        ("model", "A1"),
        ("user", "U2"),
    ]


@pytest.mark.parametrize("ending", ["stop", "length", "filter"])
def test_the_official_sdks_and_we_read_the_same_from_the_simulator(simulator, ending):
    simulator.script = lambda _: Completion("Four", ending, "Hmm", 30, cached_tokens=2)
    asked = {"model": "good", "messages": [{"role": "user", "content": "x" * 40}]}
    chat = openai.OpenAI(api_key="k", base_url=f"{simulator.url}/v1").chat.completions.create(
        **asked
    )
    message = anthropic.Anthropic(api_key="k", base_url=simulator.url).messages.create(
        **asked, max_tokens=99
    )
    with genai.Client(api_key="k", http_options={"base_url": simulator.url}) as client:
        generated = client.models.generate_content(model="good", contents="x" * 40)

    assert chat.choices[0].message.content == message.content[1].text == generated.text == "Four"
    for api, typed in {
        "openai": ChatCompletion.model_validate(chat.model_dump()),
        "anthropic": anthropic.types.Message.model_validate(message.model_dump()),
        "gemini": generated,
    }.items():
        reply = read(typed.model_dump(mode="json", by_alias=True), api)
        assert (reply.content, reply.reasoning, reply.served_model) == ("Four", "Hmm", "good")
        assert (
            reply.ending == {"stop": "complete", "length": "cut_off", "filter": "blocked"}[ending]
        )
        assert reply.usage == Usage(10, 31, cached_tokens=2, reasoning_tokens=30)
