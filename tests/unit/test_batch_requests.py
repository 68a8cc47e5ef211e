"""The requests that create a batch, held to the official SDKs' types."""

import asyncio
import json
from collections.abc import Iterator

import pytest
from anthropic.types.messages import BatchCreateParams as AnthropicBatch
from google import genai
from google.genai.batches import _CreateBatchJobParameters_to_mldev
from openai.types import BatchCreateParams as OpenAIBatch
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from mtjudge.config.endpoints import Endpoint
from mtjudge.providers import wire_for
from mtjudge.providers.values import Message

CAP = 64_000  # A live call with this cap would be streamed.


def prepared(api):
    """Return the body that creates a batch of one call, and that call's line."""

    async def upload(*_):
        return b'{"id": "file-1"}'

    wire = wire_for(Endpoint("own", "m", api, "http://127.0.0.1:1"))
    batches = wire.batch_api(wire, upload)
    line = batches.line("c1", wire.write((Message("user", "Hi"),), {"max_tokens": CAP}).body)
    return json.loads(asyncio.run(batches.prepare([line], "ours")).body), json.loads(line)


def assert_valid(kind, body):
    """Validation drops every key that the type lacks."""

    def listed(value):
        if isinstance(value, dict):
            return {key: listed(item) for key, item in value.items()}
        return [listed(item) for item in value] if isinstance(value, list | Iterator) else value

    adapter = TypeAdapter(kind)
    assert listed(adapter.validate_python(body)) == body


@pytest.mark.parametrize(
    ("api", "path", "kind"),
    [
        ("openai", "/v1/chat/completions", CompletionCreateParamsNonStreaming),
        ("responses", "/v1/responses", ResponseCreateParamsNonStreaming),
    ],
)
def test_openai(api, path, kind):
    batch, line = prepared(api)
    assert_valid(OpenAIBatch, batch)
    assert_valid(kind, line["body"])
    assert batch["endpoint"] == line["url"] == path


def test_anthropic():
    assert_valid(AnthropicBatch, prepared("anthropic")[0])


def test_geminis_is_what_its_sdk_would_send():
    request = {"contents": "Hi", "metadata": {"key": "c1"}, "config": {"max_output_tokens": CAP}}
    asked = genai.types._CreateBatchJobParameters(
        model="m", src={"inlined_requests": [request]}, config={"display_name": "ours"}
    )
    with genai.Client(api_key="k", http_options={"base_url": "http://127.0.0.1:1"}) as client:
        theirs = _CreateBatchJobParameters_to_mldev(client._api_client, asked)
    assert prepared("gemini")[0] == {"batch": theirs["batch"]}
