"""What goes to a provider and what comes back, the same for every protocol."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from pydantic import JsonValue
from yarl import URL

from mtjudge.config.definitions import Image

Role = Literal["system", "user", "assistant", "tool"]
Breakpoints = tuple[tuple[int, int], ...]
"""Where the prefixes that a provider should cache end: a message's index, and an offset in it."""
Ending = Literal["complete", "refused", "cut_off", "tool_call", "unknown", "blocked", "failed"]
"""'refused' is the model's own refusal, which is an answer; 'blocked' is a filter's."""

Action = Literal["retry", "wait", "fail", "stop"]
# The causes of failure, grouped by what is usually done about them.
_Broken = Literal["connection", "timeout", "broken_stream", "lost"]
_Retry = Literal[_Broken, "unavailable", "malformed", "expired"]
_Wait = Literal["throttled", "queue_full"]
_Own = Literal["exception", "hung", "bad_return", "no_match", "tool_down"]
_Fail = Literal[_Own, "too_long", "too_large", "oversized", "content_filter", "rejected"]
_Refused = Literal["no_credit", "daily_quota", "denied", "not_found", "parameter"]
_Stop = Literal[_Refused, "drift", "cancelled", "lost_batch", "no_logprobs"]
Cause = Literal[_Retry, _Wait, _Fail, _Stop]
_CAUSES: dict[Action, object] = {"retry": _Retry, "wait": _Wait, "fail": _Fail, "stop": _Stop}
ACTIONS = {cause: action for action, causes in _CAUSES.items() for cause in get_args(causes)}
# An exchange that broke sooner than this is taken never to have reached a model.
_UNBILLED_SECONDS = 1


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """This is JSON, as the model wrote it, so it may be broken."""

    def in_openai_form(self) -> dict[str, Any]:
        function = {"name": self.name, "arguments": self.arguments}
        return {"id": self.id, "type": "function", "function": function}


class NativeTurn(NamedTuple):
    """A turn that calls tools, as its protocol wrote it, with the reasoning that must go back."""

    api: str
    content: JsonValue

    def __hash__(self) -> int:
        """Prompts are looked up by their messages, and JSON cannot be hashed."""
        return hash(self.api)


class Token(NamedTuple):
    """One token of a reply, and the log-probability of each that might have stood there."""

    text: str
    alternatives: dict[str, float]


class Message(NamedTuple):
    """One message of a conversation. Each `Wire` writes it in its protocol's form."""

    role: Role
    text: str
    images: tuple[Image, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    """These are the calls that an assistant makes, or the one that a tool's message answers."""
    native: NativeTurn | None = None
    """A wire of the same protocol sends this in place of the text and the calls."""

    def native_in(self, api: str) -> JsonValue:
        return self.native.content if self.native and self.native.api == api else None

    def in_openai_form(self) -> dict[str, Any]:
        turn: dict[str, Any] = {"role": self.role, "content": self.text}
        if self.images:
            urls = [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in self.images]
            turn["content"] = blocks_of(self.text) + urls
        if self.role == "tool":
            turn["tool_call_id"] = self.tool_calls[0].id
        elif self.tool_calls:
            calls = [call.in_openai_form() for call in self.tool_calls]
            turn |= {"content": self.text or None, "tool_calls": calls}
        return turn


Messages = tuple[Message, ...]


def in_openai_form(messages: Messages) -> list[dict[str, Any]]:
    return [message.in_openai_form() for message in messages]


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def blocks_of(content: object, kind: str = "text") -> list[object]:
    """Return a text as a list of blocks, none of them blank. Blocks stay as they are."""
    if isinstance(content, list):
        return content
    return [{"type": kind, "text": content}] if str(content).strip() else []


@dataclass(frozen=True, slots=True)
class HttpRequest:
    url: URL = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    body: Mapping[str, object]
    streams: bool = False


class Answer(str):
    """An answer's text, with what its system did to get there. Most answers are plain text."""

    details: str
    """This is JSON, with `context` (documents) and `messages` (tool calls and their results)."""

    @staticmethod
    def of(text: str, details: str | None) -> str:
        if details is None:
            return text
        (answer := Answer(text)).details = details
        return answer


class Usage(NamedTuple):
    """`input_tokens` includes the cache's share, and `output_tokens` the reasoning."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    reasoning_tokens: int = 0


class Reply(NamedTuple):
    content: str
    ending: Ending = "complete"
    reasoning: str | None = None
    """It is set only where the provider gives it apart from the content."""
    finish_reason: str | None = None
    served_model: str | None = None
    usage: Usage = Usage()
    service_tier: str | None = None
    """It is the tier that served the call, in lower case. Anthropic's fast mode reads 'fast'."""
    cost_usd: float | None = None
    price_source: str | None = None
    batched: bool = False
    cache_saving_usd: float | None = None
    tier_saving_usd: float | None = None
    body: str | None = None
    """The response as JSON, without the text that `content` and `reasoning` hold."""
    details: str | None = None
    """As in `Answer`."""
    tool_calls: tuple[ToolCall, ...] = ()
    """They are whole, and may be carried out, only where the ending is 'tool_call'."""
    native: NativeTurn | None = None
    """It is set where there are tool calls."""
    tokens: tuple[Token, ...] = ()
    """They spell `content`, though a server may garble half a character or add its reasoning."""
    block_category: str | None = None
    """It names the policy under which the provider blocked the reply."""

    @property
    def extras(self) -> str | None:
        """The last four fields, as the one JSON text that is stored."""
        parts = self.tool_calls, self.native, self.tokens, self.block_category
        return json.dumps(parts) if any(parts) else None

    def with_extras(self, extras: str | None) -> "Reply":
        if extras is None:
            return self
        calls, native, tokens, category = json.loads(extras)
        return self._replace(
            tool_calls=tuple(map(ToolCall._make, calls)),
            native=native and NativeTurn._make(native),
            tokens=tuple(map(Token._make, tokens)),
            block_category=category,
        )

    @property
    def may_be_cut_off(self) -> bool:
        return self.ending in ("cut_off", "tool_call", "unknown")


@dataclass(frozen=True, slots=True)
class Failure:
    cause: Cause
    message: str
    wait_seconds: float | None = None
    parameter: str | None = None
    """The parameter that the provider refuses, if that is the cause."""
    should_retry: bool | None = None
    """The provider's own advice, where it gave any."""
    billed: Reply | None = None
    busy: bool = False
    """Whether the server cannot be reached or says it is overloaded, whatever the request."""
    status: int | None = None
    """The HTTP status, or the one that an error inside a 200 stands for."""

    @property
    def action(self) -> Action:
        usual = ACTIONS[self.cause]
        if self.should_retry is False and usual in ("retry", "wait"):
            return "fail"
        return "retry" if self.should_retry and usual in ("fail", "stop") else usual

    @property
    def is_transient(self) -> bool:
        return self.action in ("retry", "wait")

    def may_be_billed(self, seconds: float) -> bool:
        """Say whether a model may have worked on an attempt that failed after this long."""
        if self.billed or self.cause in ("timeout", "broken_stream", "oversized", "lost", "hung"):
            return True
        # A gateway says 502 also where it lost a reply that was finished.
        was_turned_away = self.busy and self.status != 502
        is_unexplained = self.cause in ("unavailable", "connection", "malformed")
        return is_unexplained and not was_turned_away and seconds > _UNBILLED_SECONDS
