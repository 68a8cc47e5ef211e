"""A module for each wire protocol: a request out, a reply or a failure in. No I/O."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Api, Params
from mtjudge.providers import anthropic, gemini, openai
from mtjudge.providers.failures import classify, error_of
from mtjudge.providers.lenient import Json
from mtjudge.providers.values import Cause, Failure, HttpRequest, Messages, Reply


class WireProtocol(Protocol):
    def write(self, endpoint: Endpoint, messages: Messages, params: Params) -> HttpRequest: ...

    def read(self, endpoint: Endpoint, body: Json) -> Reply:
        """Whatever the body holds, with the ending 'failed' where that is no answer."""


_PROTOCOLS: dict[Api, WireProtocol] = {"openai": openai, "anthropic": anthropic, "gemini": gemini}


def write_request(endpoint: Endpoint, messages: Messages, params: Params) -> HttpRequest:
    request = _PROTOCOLS[endpoint.api].write(endpoint, messages, params)
    stated = {name.lower(): value for name, value in endpoint.headers.items()}
    headers = {"content-type": "application/json", **request.headers, **stated}
    return replace(request, headers=headers)


def read_response(
    endpoint: Endpoint, status: int, headers: Mapping[str, str], content: bytes
) -> Reply | Failure:
    """Say what a response means. Waiting and retrying belong to the caller."""
    text = content.decode("utf-8-sig", errors="replace")
    try:
        body = Json(json.loads(text, strict=False))
    except (ValueError, RecursionError):
        body = Json(None)
    error = error_of(body)
    if status != 200:
        return classify(endpoint, status, headers, error, text)
    reply = _PROTOCOLS[endpoint.api].read(endpoint, body)
    if reply.ending != "failed" and not error:
        return reply
    if error or not reply.finish_reason:
        failure = classify(endpoint, status, headers, error, text)
    else:
        cause: Cause = "denied" if reply.finish_reason == gemini.ACCOUNT_DISABLED else "unavailable"
        failure = Failure(cause, f"the reply ended with '{reply.finish_reason}'")
    was_billed = reply.usage.input_tokens or reply.usage.output_tokens or reply.cost_usd
    return replace(failure, billed=replace(reply, ending="failed")) if was_billed else failure
