"""The requests, replies and errors of each protocol, from the server's side."""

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
_NOT_PARAMS = ("model", "messages", "system", "prompt_cache_options")
_GEMINI_ERRORS = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
_ERRORS = {
    400: "invalid_request_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


@dataclass(frozen=True)
class Prompt:
    api: str
    model: str
    messages: tuple[tuple[str, str], ...]
    params: Body
    headers: dict[str, str] = field(repr=False)
    body: Body = field(repr=False)
    at: float = field(default_factory=time.monotonic)

    @cached_property
    def text(self) -> str:
        return "\n".join(text for _, text in self.messages)

    @cached_property
    def digest(self) -> bytes:
        words = "\0".join(chain([self.model], *self.messages))
        return hashlib.sha256(words.encode(errors="surrogatepass")).digest()[:16]

    @cached_property
    def cap(self) -> int | None:
        names = ("max_tokens", "max_completion_tokens", "maxOutputTokens")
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


def read_prompt(api: str, body: Body, headers: dict[str, str], model_in_url: str) -> Prompt:
    if api == "gemini":
        roles = {"user": "user", "model": "assistant"}
        turns = [(roles[turn["role"]], _text(turn["parts"])) for turn in body["contents"]]
        if system := body.get("systemInstruction"):
            turns.insert(0, ("system", _text(system["parts"])))
        params = body.get("generationConfig", {})
        return Prompt(api, model_in_url, tuple(turns), params, headers, body)
    turns = [(turn["role"], _text(turn["content"])) for turn in body["messages"]]
    if api == "anthropic":
        if "max_tokens" not in body or "anthropic-version" not in headers:
            raise ValueError("max_tokens and the anthropic-version header are required")
        if "system" in body:
            turns.insert(0, ("system", _text(body["system"])))
    params = {k: v for k, v in body.items() if k not in _NOT_PARAMS}
    return Prompt(api, body["model"], tuple(turns), params, headers, body)


def _text(content: str | list[Body]) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def write_throttled(api: str, hint_seconds: float | None) -> Body:
    body = RefusalError(429, "This simulated model's rate limit is reached.").body(api)
    if api == "openai":
        body["error"]["code"] = "rate_limit_exceeded"
    elif api == "gemini" and hint_seconds:
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        body["error"]["details"] = [{"@type": kind, "retryDelay": f"{math.ceil(hint_seconds)}s"}]
    return body


def write_completion(bill: Bill) -> Body:
    write = {"openai": _openai, "anthropic": _anthropic, "gemini": _gemini}[bill.prompt.api]
    return write(bill.completion.served_model or bill.prompt.model, bill.completion, bill)


def _openai(model: str, reply: Completion, bill: Bill) -> Body:
    message: Body = {"role": "assistant", "content": reply.text or None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    finish = {"stop": "stop", "length": "length", "filter": "content_filter"}[reply.ending]
    return {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": bill.input_tokens,
            "completion_tokens": bill.output_tokens,
            "total_tokens": bill.input_tokens + bill.output_tokens,
            "prompt_tokens_details": {
                "cached_tokens": bill.cached_tokens,
                "cache_write_tokens": bill.cache_write_tokens,
            },
            "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        },
    }


def _anthropic(model: str, reply: Completion, bill: Bill) -> Body:
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    if reply.reasoning:
        blocks.insert(0, {"type": "thinking", "thinking": reply.reasoning, "signature": "sim"})
    stop = {"stop": "end_turn", "length": "max_tokens", "filter": "refusal"}[reply.ending]
    return {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": {
            "input_tokens": bill.input_tokens - bill.cached_tokens - bill.cache_write_tokens,
            "cache_read_input_tokens": bill.cached_tokens,
            "cache_creation_input_tokens": bill.cache_write_tokens,
            "cache_creation": {
                "ephemeral_5m_input_tokens": bill.cache_write_tokens - bill.hour_write_tokens,
                "ephemeral_1h_input_tokens": bill.hour_write_tokens,
            },
            "service_tier": "batch" if bill.batched else "standard",
            "output_tokens": bill.output_tokens,
            "output_tokens_details": {"thinking_tokens": reply.reasoning_tokens},
        },
    }


def _gemini(model: str, reply: Completion, bill: Bill) -> Body:
    parts: list[Body] = [{"text": reply.text}] if reply.text else []
    if reply.reasoning:
        parts.insert(0, {"text": reply.reasoning, "thought": True})
    finish = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}[reply.ending]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": bill.input_tokens,
            "cachedContentTokenCount": bill.cached_tokens,
            "candidatesTokenCount": bill.output_tokens - reply.reasoning_tokens,
            "thoughtsTokenCount": reply.reasoning_tokens,
            "totalTokenCount": bill.input_tokens + bill.output_tokens,
        },
    }
