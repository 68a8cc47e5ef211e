"""A module for each wire protocol: a request out, a reply or a failure in. No I/O."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Protocol

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Api, Params
from mtjudge.providers import anthropic, gemini, openai
from mtjudge.providers.failures import classify, error_of
from mtjudge.providers.lenient import Json, parse
from mtjudge.providers.values import Cause, Cuts, Failure, HttpRequest, Messages, Reply


class WireProtocol(Protocol):
    def write(
        self, endpoint: Endpoint, messages: Messages, params: Params, cuts: Cuts | None
    ) -> HttpRequest: ...

    def read(self, endpoint: Endpoint, body: Json) -> Reply:
        """Whatever the body holds, with the ending 'failed' where that is no answer."""


_PROTOCOLS: dict[Api, WireProtocol] = {"openai": openai, "anthropic": anthropic, "gemini": gemini}
_ASSEMBLERS = {"anthropic": anthropic.assemble, "gemini": gemini.assemble}


def write_request(
    endpoint: Endpoint, messages: Messages, params: Params, cuts: Cuts | None = ()
) -> HttpRequest:
    """With `cuts` None, it says nothing of caching at all."""
    request = _PROTOCOLS[endpoint.api].write(endpoint, messages, params, cuts)
    stated = {name.lower(): value for name, value in endpoint.headers.items()}
    headers = {"content-type": "application/json", **request.headers, **stated}
    return HttpRequest(request.url, headers, request.body, request.streams)


def read_response(
    endpoint: Endpoint, status: int, headers: Mapping[str, str], content: bytes
) -> Reply | Failure:
    """Say what a response means. Waiting and retrying belong to the caller."""
    text = content.decode("utf-8-sig", errors="replace")
    is_stream = headers.get("content-type", "").startswith("text/event-stream")
    assemble = _ASSEMBLERS.get(endpoint.api) if is_stream else None
    body = assemble(_events(text)) if assemble else parse(text)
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
    return replace(failure, billed=reply._replace(ending="failed")) if was_billed else failure


def _events(stream: str) -> Iterator[Json]:
    """The data of each server-sent event."""
    for event in re.split(r"\r?\n\r?\n", stream):
        yield parse("\n".join(line[5:] for line in event.split("\n") if line.startswith("data:")))
