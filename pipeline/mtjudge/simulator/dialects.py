"""The three protocols from the server's side."""

import hashlib
import math
import random
import time
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Literal

Body = dict[str, Any]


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


def read_prompt(api: str, body: Body, headers: dict[str, str], model_in_url: str) -> Prompt:
    if api == "gemini":
        roles = {"user": "user", "model": "assistant"}
        turns = [(roles[turn["role"]], _text(turn["parts"])) for turn in body["contents"]]
        if system := body.get("systemInstruction"):
            turns.insert(0, ("system", _text(system["parts"])))
        return Prompt(
            api, model_in_url, tuple(turns), body.get("generationConfig", {}), headers, body
        )
    turns = [(turn["role"], _text(turn["content"])) for turn in body["messages"]]
    if api == "anthropic":
        if "max_tokens" not in body or "anthropic-version" not in headers:
            raise ValueError("max_tokens and the anthropic-version header are required")
        if "system" in body:
            turns.insert(0, ("system", _text(body["system"])))
    params = {k: v for k, v in body.items() if k not in ("model", "messages", "system")}
    return Prompt(api, body["model"], tuple(turns), params, headers, body)


def _text(content: str | list[Body]) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def write_completion(prompt: Prompt, reply: Completion, tokens_in: int, tokens_out: int) -> Body:
    """`tokens_in` includes the cached ones, and `tokens_out` the reasoning."""
    write = {"openai": _openai, "anthropic": _anthropic, "gemini": _gemini}[prompt.api]
    return write(reply.served_model or prompt.model, reply, tokens_in, tokens_out)


def write_error(api: str, status: int, message: str, parameter: str | None = None) -> Body:
    if api == "gemini":
        names = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
        return {
            "error": {"code": status, "message": message, "status": names.get(status, "UNKNOWN")}
        }
    kinds = {400: "invalid_request_error", 404: "not_found_error", 429: "rate_limit_error"}
    error: Body = {"type": kinds.get(status, "api_error"), "message": message}
    if api == "anthropic":
        return {"type": "error", "error": error}
    code = "unsupported_parameter" if parameter else None
    return {"error": error | {"param": parameter, "code": code}}


def write_throttled(api: str, hint_seconds: float | None) -> Body:
    body = write_error(api, 429, "This simulated model's rate limit is reached.")
    if api == "openai":
        body["error"]["code"] = "rate_limit_exceeded"
    elif api == "gemini" and hint_seconds:
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        body["error"]["details"] = [{"@type": kind, "retryDelay": f"{math.ceil(hint_seconds)}s"}]
    return body


def _openai(model: str, reply: Completion, tokens_in: int, tokens_out: int) -> Body:
    message = {"role": "assistant", "content": reply.text or None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    finish = {"stop": "stop", "length": "length", "filter": "content_filter"}[reply.ending]
    return {
        "id": f"chatcmpl-{random.getrandbits(128):032x}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": tokens_in,
            "completion_tokens": tokens_out,
            "total_tokens": tokens_in + tokens_out,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        },
    }


def _anthropic(model: str, reply: Completion, tokens_in: int, tokens_out: int) -> Body:
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    if reply.reasoning:
        blocks.insert(0, {"type": "thinking", "thinking": reply.reasoning, "signature": "sim"})
    stop = {"stop": "end_turn", "length": "max_tokens", "filter": "refusal"}[reply.ending]
    return {
        "id": f"msg_{random.getrandbits(128):032x}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": {
            "input_tokens": tokens_in - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "output_tokens": tokens_out,
            "output_tokens_details": {"thinking_tokens": reply.reasoning_tokens},
        },
    }


def _gemini(model: str, reply: Completion, tokens_in: int, tokens_out: int) -> Body:
    parts: list[Body] = [{"text": reply.text}] if reply.text else []
    if reply.reasoning:
        parts.insert(0, {"text": reply.reasoning, "thought": True})
    finish = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}[reply.ending]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": tokens_in,
            "cachedContentTokenCount": reply.cached_tokens,
            "candidatesTokenCount": tokens_out - reply.reasoning_tokens,
            "thoughtsTokenCount": reply.reasoning_tokens,
            "totalTokenCount": tokens_in + tokens_out,
        },
    }
