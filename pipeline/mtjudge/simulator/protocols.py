"""Requests, replies and errors from the server's side, in a form that all protocols share."""

import hashlib
import json
import math
import random
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

from aiohttp import web

Body = dict[str, Any]
OPENAI_APIS = ("openai", "responses")
_GEMINI_ERRORS = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
_ERRORS = {
    400: "invalid_request_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class Turn(NamedTuple):
    """One message of a request. Each tool result is a turn of its own, with the role 'tool'."""

    role: str
    blocks: list[Body]
    """These hold its text, under `text`, and its cache marks."""
    images: tuple[tuple[str, bytes], ...] = ()
    calls: tuple[tuple[str, str], ...] = ()
    """Each has a call's id and its tool's name."""
    answers: str | None = None
    """This is the id of the call whose result it is."""

    @property
    def text(self) -> str:
        return "".join(block.get("text", "") for block in self.blocks)


@dataclass(frozen=True)
class Prompt:
    api: str
    model: str
    messages: tuple[tuple[str, str], ...]
    params: Body
    headers: dict[str, str] = field(repr=False)
    body: Body = field(repr=False)
    at: float = field(default_factory=time.monotonic)
    turns: tuple[Turn, ...] = field(default=(), repr=False)
    tools: dict[str, Body] = field(default_factory=dict)
    """The tools on offer: each one's name, and the schema of its arguments."""
    tool_results: tuple[tuple[str, str], ...] = ()
    """Each has a tool's name and its result, in the order of the conversation."""
    schema: Body | None = None
    """The reply must follow this JSON schema."""
    top_logprobs: int | None = None
    """It is set, perhaps to 0, where log-probabilities are asked for."""
    tier: str | None = None
    streams: bool = False

    @property
    def images(self) -> tuple[tuple[str, bytes], ...]:
        """Each has a media type and the file's bytes."""
        return tuple(image for turn in self.turns for image in turn.images)

    @cached_property
    def text(self) -> str:
        return "\n".join(text for _, text in self.messages)

    @cached_property
    def digest(self) -> bytes:
        words = "\0".join(chain([self.model], *self.messages))
        return hashlib.sha256(words.encode(errors="surrogatepass")).digest()[:16]

    @cached_property
    def cap(self) -> int | None:
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
        return next((self.params[name] for name in names if name in self.params), None)

    @property
    def temperature(self) -> float | None:
        temperature: float | None = self.params.get("temperature", 1)
        return temperature


@dataclass(frozen=True)
class Completion:
    text: str
    ending: Literal["stop", "length", "filter"] = "stop"
    reasoning: str | None = None
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    served_model: str | None = None
    tool_calls: tuple[tuple[str, Body], ...] = ()
    """Each has a tool's name and its arguments."""
    logprobs: tuple[tuple[str, dict[str, float]], ...] = ()
    """Each has a token of the text, and the log-probability of every token that might be there."""
    tier: str | None = None
    """It is served at this tier, and not at the one that was asked for."""


class Bill(NamedTuple):
    prompt: Prompt
    completion: Completion
    input_tokens: int
    """This includes the tokens read from the cache and those written to it."""
    output_tokens: int
    """This includes the reasoning."""
    batched: bool = False
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    hour_write_tokens: int = 0
    """Anthropic keeps this many of the written tokens for an hour, at a higher price."""

    @property
    def model(self) -> str:
        return self.completion.served_model or self.prompt.model

    @property
    def tier(self) -> str | None:
        return self.completion.tier or self.prompt.tier


class RefusalError(Exception):
    """An error that is sent to the client in the form of its protocol."""

    def __init__(self, status: int, message: str, parameter: str | None = None) -> None:
        super().__init__(message)
        self.status, self.parameter = status, parameter

    def body(self, api: str) -> Body:
        if api == "gemini":
            name = _GEMINI_ERRORS.get(self.status, "UNKNOWN")
            return {"error": {"code": self.status, "message": str(self), "status": name}}
        error: Body = {"type": _ERRORS.get(self.status, "api_error"), "message": str(self)}
        if api == "anthropic":
            return {"type": "error", "error": error}
        code = "unsupported_parameter" if self.parameter else None
        return {"error": error | {"param": self.parameter, "code": code}}

    def response(self, api: str) -> web.Response:
        return web.json_response(self.body(api), status=self.status)


def new_id(prefix: str) -> str:
    return f"{prefix}{random.getrandbits(128):032x}"


async def read_object(request: web.Request, *fields: str) -> Body:
    """Return the request's JSON object, which may have `fields` and no others."""
    if request.content_type != "application/json":
        raise RefusalError(400, "The content type must be application/json.")
    if (body := parse_object(await request.read())) is None:
        raise RefusalError(400, "The body must be a JSON object.")
    if unknown := body.keys() - fields:
        raise RefusalError(400, f"{min(unknown)}: Extra inputs are not permitted.", min(unknown))
    return body


def parse_object(text: str | bytes) -> Body | None:
    """Return the JSON object that the text holds, or None if it holds anything else."""
    try:
        return parsed if isinstance(parsed := json.loads(text), dict) else None
    except ValueError:
        return None


def write_jsonl(lines: Iterable[Body]) -> bytes:
    # Unescaped, so that a client which also splits lines at U+2028 is found out.
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    return text.encode(errors="backslashreplace")


def write_throttled(api: str, hint_seconds: float | None) -> Body:
    body = RefusalError(429, "This simulated model's rate limit is reached.").body(api)
    if api in OPENAI_APIS:
        body["error"]["code"] = "rate_limit_exceeded"
    elif api == "gemini" and hint_seconds:
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        body["error"]["details"] = [{"@type": kind, "retryDelay": f"{math.ceil(hint_seconds)}s"}]
    return body
