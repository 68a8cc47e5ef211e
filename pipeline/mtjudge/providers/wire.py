"""`Wire`: all that differs from one protocol to the next.

A protocol must give `request` and `reply`. Everything else has a default that suits most servers.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import ClassVar

from yarl import URL

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.value_types import OUTPUT_CAPS, Params
from mtjudge.display import well_formed
from mtjudge.providers.batches import BatchApi
from mtjudge.providers.clouds import addressed
from mtjudge.providers.failures import classify, error_of, used_up_its_cap
from mtjudge.providers.finish_reasons import ACCOUNT_DISABLED
from mtjudge.providers.limits import Amounts, Announced, limits_in
from mtjudge.providers.loose_json import Json, parse
from mtjudge.providers.parameters import (
    LOGPROBS,
    NO_MARKS,
    NO_SYSTEM_ROLE,
    SCHEMA,
    Adaptations,
    largest_cap,
)
from mtjudge.providers.tokens import without_false_zeros
from mtjudge.providers.values import Breakpoints, Cause, Failure, HttpRequest, Messages, Reply

_TOWARDS_TEXT = {"choices", "candidates", "message", "content", "parts", "text", "refusal"}
_TOWARDS_TEXT |= {"reasoning", "reasoning_content", "reasoning_details", "thinking", "summary"}
_DEEPEST = 10
_EVENT_FIELD = re.compile(r"(data|event|id|retry)?:")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Wire(ABC):
    requires_output_cap: ClassVar[bool] = False
    other_name_for_cap: ClassVar[str | None] = None
    """The name to try where a server refuses `max_tokens`."""
    cached_tokens_are_limited: ClassVar[bool] = True
    """Whether tokens that are read from the prompt cache count against the rate limit."""
    batch_api: ClassVar[type[BatchApi] | None] = None
    vendor: ClassVar[str | None] = None
    """The built-in provider whose protocol this is."""
    has_schema: ClassVar[bool] = False
    """Whether a reply can be held to the JSON schema in `response_format`."""
    has_logprobs: ClassVar[bool] = False
    """Whether the protocol has log-probabilities. A model may still refuse or omit them."""
    tiers: ClassVar[tuple[str, ...]] = ()
    """The values of `Endpoint.tier` that a request can ask for."""
    towards_text: ClassVar[set[str]] = _TOWARDS_TEXT
    """Only these keys of a body lead to text, so the rest is never searched for it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @abstractmethod
    def request(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> HttpRequest:
        """Build a request. With `breakpoints` None, it must say nothing about caching."""

    @abstractmethod
    def reply(self, body: Json) -> Reply:
        """Read whatever the body holds, with the ending 'failed' where that is no answer."""

    def settings(self, params: Params) -> Params:
        """Return the parameters as the request's body holds them."""
        return params

    def problems(self, params: Params) -> Iterator[tuple[str, str]]:
        """Yield each key of a model or judge that this protocol cannot honour, with the cause."""
        if (tier := self.endpoint.tier) and tier not in self.tiers:
            yield "tier", f"the '{self.endpoint.api}' protocol has no {tier} tier. Remove 'tier'."

    def refused_params(self, params: Params) -> Iterator[str]:
        """Yield why no call can be made with these. What is stored can be used all the same."""
        yield from ()

    def assemble(self, events: Iterable[Json]) -> Json | None:
        """Return the body that a stream's events add up to, if this protocol streams."""
        return None

    def failure(self, status: int, headers: Mapping[str, str], body: Json, text: str) -> Failure:
        return classify(self.endpoint, status, headers, error_of(body), text)

    def limits(self, headers: Mapping[str, str]) -> Announced | None:
        return limits_in(self.endpoint, headers)

    def token_counts(
        self, rough: int, cap: int, tokens_in: float, tokens_out: float
    ) -> tuple[float, ...]:
        """Return what a call takes from a limit on tokens, given what it is expected to use.

        There is a figure for each way that the provider may count, with the most cautious last.
        """
        return (tokens_in,)

    @property
    def takes_cache_marks(self) -> bool:
        """Whether a request must mark the prefixes that the provider is to cache."""
        return False

    # The rest is the same for every protocol.

    def url(self, path: str) -> URL:
        return _url_under(self.endpoint.base_url, path)

    @property
    def has_batches(self) -> bool:
        """Other vendors' batches differ in form or price. A user's own server may be a proxy."""
        is_the_vendor = self.endpoint.built_in in (self.vendor, "simulator", None)
        return is_the_vendor and self.batch_api is not None

    def output_cap(self, params: Params) -> int:
        """Return the most output that the request allows, or 0 where it sets no limit."""
        return largest_cap(self.settings(params))

    def charges(
        self, rough: int, cap: int, tokens_in: float, tokens_out: float, way: int = -1
    ) -> Amounts:
        """Return what a call takes from each kind of rate limit, by one of `token_counts`."""
        both = self.token_counts(rough, cap, tokens_in, tokens_out)[way]
        charged: Amounts = {"requests": 1, "tokens": both}
        return charged | {"input_tokens": tokens_in, "output_tokens": tokens_out}

    def write(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None = ()
    ) -> HttpRequest:
        """Build a request, with the headers that the sweep adds."""
        request = addressed(self.endpoint, self.request(messages, params, breakpoints))
        stated = {name.lower(): value for name, value in self.endpoint.headers.items()}
        headers = {"content-type": "application/json", **request.headers, **stated}
        return HttpRequest(request.url, headers, request.body, request.streams)

    def read(self, status: int, headers: Mapping[str, str], content: bytes) -> Reply | Failure:
        """Say what a response means. Waiting and retrying belong to the caller."""
        text = content.decode("utf-8-sig", errors="replace")
        is_stream = headers.get("content-type", "").startswith("text/event-stream")
        streamed = self.assemble(_events(text)) if is_stream else None
        body = parse(text) if streamed is None else streamed
        if used_up_its_cap(status, body):
            return self._storable(Reply("", "cut_off", finish_reason="length"), body)
        if status != 200:
            return self.failure(status, headers, body, text)
        reply, error = self._storable(self.reply(body), body), error_of(body)
        if streamed is not None and not reply.finish_reason:
            # The stream broke off, and its count of tokens with it.
            reply = reply._replace(ending="failed", usage=reply.usage._replace(output_tokens=None))
        if reply.ending != "failed" and not error:
            return reply
        if error or not reply.finish_reason:
            failure = self.failure(status, headers, body, text)
        else:
            is_disabled = reply.finish_reason.lower() == ACCOUNT_DISABLED
            cause: Cause = "denied" if is_disabled else "unavailable"
            failure = Failure(cause, f"the reply ended with '{reply.finish_reason}'")
        signs_of_work = reply.content, reply.reasoning, reply.tool_calls, reply.cost_usd
        if any((*signs_of_work, *reply.usage[:2])) or (reply.finish_reason and not error):
            return replace(failure, billed=reply._replace(ending="failed"))
        return failure

    def adapt_to(
        self, refusal: Failure, defaults: Params, chosen: Params, so_far: Adaptations
    ) -> Adaptations | None:
        """Return what to try after a refused parameter. One that the user chose never changes."""
        refused = refusal.parameter
        # A prompt that asks for JSON states the form too, so the schema can go.
        is_dispensable = refused in ("temperature", SCHEMA, NO_SYSTEM_ROLE)
        if refused and is_dispensable and refused not in chosen and refused not in so_far:
            return so_far | {refused: None}
        if refused == LOGPROBS and not any(LOGPROBS in name for name in (*chosen, *so_far)):
            return so_far | {LOGPROBS: None}
        if refused and "cache" in refused and refused not in chosen and NO_MARKS not in so_far:
            return so_far | {NO_MARKS: None}
        cap_is_ours = refused in OUTPUT_CAPS and not any(name in chosen for name in OUTPUT_CAPS)
        already_dropped = "max_tokens" in so_far and so_far["max_tokens"] is None
        if not cap_is_ours or already_dropped or self.requires_output_cap:
            return None
        if refusal.cause == "too_long":
            # Our room for reasoning does not fit this server, whose small context is cap enough.
            if "max_tokens" not in defaults or self.endpoint.price_list:
                return None
        elif self.other_name_for_cap and refused == "max_tokens" and refused not in so_far:
            return so_far | {"max_tokens": self.other_name_for_cap}
        return so_far | {"max_tokens": None}

    def _storable(self, reply: Reply, body: Json) -> Reply:
        """Add the body to a reply, and mask any API key that the server echoed."""
        mask = self.endpoint.mask_keys
        texts = {"content": mask(reply.content), "reasoning": mask(reply.reasoning or "")}
        held_a_key = (reply.content, reply.reasoning or "") != (*texts.values(),)
        if extras := reply.extras:
            masked = reply.with_extras(mask(well_formed(_encode(json.loads(extras)))))
            # Tokens spell a key out in pieces, where no mask would find it.
            spelled = "".join(token.text for token in reply.tokens)
            held_a_key |= masked.tool_calls != reply.tool_calls or mask(spelled) != spelled
            reply = masked._replace(tokens=()) if held_a_key else masked
        return without_false_zeros(reply)._replace(
            content=texts["content"],
            reasoning=texts["reasoning"] or None,
            finish_reason=reply.finish_reason and mask(reply.finish_reason),
            served_model=reply.served_model and mask(reply.served_model),
            body=mask(_without_texts(body.value, texts, self.towards_text, not held_a_key)),
        )


def marked(
    text: str,
    index: int,
    breakpoints: Breakpoints | None,
    mark: Mapping[str, object],
    kind: str = "text",
) -> object:
    """Split message `index` into blocks at its breakpoints. Without any, return it as it is."""
    if not breakpoints:
        return text
    ends = [0]
    for offset in (offset for at, offset in breakpoints if at == index):
        # No block may be blank.
        end = offset if text[offset:].strip() else len(text)
        ends += [end] if text[ends[-1] : end].strip() else []
    if len(ends) == 1:
        return text
    blocks = [{"type": kind, "text": text[start:end], **mark} for start, end in pairwise(ends)]
    return blocks + [{"type": kind, "text": text[ends[-1] :]}] * (ends[-1] < len(text))


def _events(stream: str) -> Iterator[Json]:
    """Yield the data of each server-sent event, and any error that Gemini writes as bare JSON."""
    for event in re.split(r"\r?\n\r?\n", stream):
        lines = event.split("\n")
        yield parse("\n".join(line[5:] for line in lines if line.startswith("data:")))
        bare = "\n".join(line for line in lines if not _EVENT_FIELD.match(line))
        if bare and (error := error_of(parse(bare))):
            yield Json({"type": "error", "error": error.value})


@lru_cache(maxsize=1024)
def _url_under(base_url: str, path: str) -> URL:
    base = URL(base_url)
    return base.with_path(base.path.rstrip("/") + path, keep_query=True)


def _without_texts(
    body: object, texts: Mapping[str, str], keys: set[str], with_tokens: bool
) -> str:
    """Return JSON with `{"$NAME": [start, end]}` for each stretch of the text of that name.

    Without `with_tokens`, log-probabilities are left out, since they spell out the text.
    """
    reached = dict.fromkeys(texts, 0)

    def pointer(piece: str) -> object:
        for name, text in texts.items():
            # Pieces come in their order, and some providers then give the text a second time.
            for start in (reached[name], 0):
                if text.startswith(piece, start):
                    reached[name] = start + len(piece)
                    return {f"${name}": [start, reached[name]]}
        return piece

    def walk(value: object, depth: int) -> object:
        if isinstance(value, dict) and depth:
            if not with_tokens:
                value = {k: v for k, v in value.items() if "logprobs" not in k}
            return value | {k: walk(v, depth - 1) for k, v in value.items() if k in keys}
        if isinstance(value, list) and depth:
            return [walk(item, depth - 1) for item in value]
        return pointer(value) if isinstance(value, str) and value else value

    return well_formed(_encode(walk(body, _DEEPEST)))
