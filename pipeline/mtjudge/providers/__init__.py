"""A module for each wire protocol: a request out, a reply or a failure in. No I/O."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Protocol

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Api, Params
from mtjudge.providers import anthropic, gemini, openai
from mtjudge.providers.bodies import without_texts
from mtjudge.providers.failures import classify, error_of
from mtjudge.providers.finish_reasons import ACCOUNT_DISABLED
from mtjudge.providers.loose_json import Json, parse
from mtjudge.providers.parameters import largest_cap
from mtjudge.providers.tokens import without_false_zeros
from mtjudge.providers.values import Cause, Cuts, Failure, HttpRequest, Messages, Reply


class WireProtocol(Protocol):
    def settings(self, endpoint: Endpoint, params: Params) -> Params:
        """The parameters as the request's body holds them."""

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


def output_cap(endpoint: Endpoint, params: Params) -> int:
    """The most output that the request allows as it is sent; 0 where it sets no limit."""
    return largest_cap(_PROTOCOLS[endpoint.api].settings(endpoint, params))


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
    reply = _read_reply(endpoint, body)
    if assemble and not reply.finish_reason:  # The stream broke off, and its count with it.
        reply = reply._replace(ending="failed", usage=reply.usage._replace(output_tokens=None))
    if reply.ending != "failed" and not error:
        return reply
    if error or not reply.finish_reason:
        failure = classify(endpoint, status, headers, error, text)
    else:
        is_disabled = reply.finish_reason.lower() == ACCOUNT_DISABLED
        cause: Cause = "denied" if is_disabled else "unavailable"
        failure = Failure(cause, f"the reply ended with '{reply.finish_reason}'")
    signs_of_work = reply.content, reply.reasoning, reply.cost_usd, *reply.usage[:2]
    if any(signs_of_work) or (reply.finish_reason and not error):
        return replace(failure, billed=reply._replace(ending="failed"))
    return failure


def _read_reply(endpoint: Endpoint, body: Json) -> Reply:
    reply, mask = _PROTOCOLS[endpoint.api].read(endpoint, body), endpoint.mask_keys
    texts = {"content": mask(reply.content), "reasoning": mask(reply.reasoning or "")}
    held_a_key = (reply.content, reply.reasoning or "") != (*texts.values(),)
    return without_false_zeros(reply)._replace(
        content=texts["content"],
        reasoning=texts["reasoning"] or None,
        finish_reason=reply.finish_reason and mask(reply.finish_reason),
        served_model=reply.served_model and mask(reply.served_model),
        body=mask(without_texts(body.value, texts, with_tokens=not held_a_key)),
    )


def _events(stream: str) -> Iterator[Json]:
    """The data of each server-sent event."""
    for event in re.split(r"\r?\n\r?\n", stream):
        yield parse("\n".join(line[5:] for line in event.split("\n") if line.startswith("data:")))
