"""OpenAI's Chat Completions, which many servers speak, and its Batch API."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from pydantic_core import to_json

from mtjudge.config.catalog import BUILT_IN_PROVIDERS
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.value_types import Params
from mtjudge.providers.batches import CANCELLED, EXPIRED, Batch, BatchApi, Prepared
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.known_models import is_openai_reasoner
from mtjudge.providers.loose_json import Json, total
from mtjudge.providers.parameters import renamed
from mtjudge.providers.values import Breakpoints, Failure, HttpRequest, Messages, Reply, Usage
from mtjudge.providers.wire import Wire, marked

_PATH = "/v1/chat/completions"
_ENDS = {"completed": None, "expired": EXPIRED, "cancelled": CANCELLED, "failed": None}
_UNFINISHED = {"batch_expired": EXPIRED, "batch_cancelled": CANCELLED}
# A server would pass over another protocol's name for the cap, and so have none.
_NAMES = {"max_output_tokens": "max_tokens", "maxOutputTokens": "max_tokens"}
_FIRST_PARTIES = ("openai", "azure")
_COUNT_WHAT_IS_USED = BUILT_IN_PROVIDERS.keys() - {*_FIRST_PARTIES, "simulator"}
_CACHE_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_XAI_TICKS_PER_DOLLAR = 10**10


class OpenAIBatches(BatchApi):
    """A batch is a file of requests, and gives two files of results."""

    keeps_key = True
    path, page_after = "/batches", "after"

    def line(self, call_id: str, body: Mapping[str, object]) -> bytes:
        return to_json({"custom_id": call_id, "method": "POST", "url": _PATH, "body": body})

    async def prepare(self, lines: Sequence[bytes], key: str) -> Prepared:
        part = f"--{key}\r\nContent-Disposition: form-data; name="
        head = f'{part}"purpose"\r\n\r\nbatch\r\n{part}"file"; filename="{key}.jsonl"\r\n\r\n'
        form = b"".join([head.encode(), b"\n".join(lines), f"\n\r\n--{key}--\r\n".encode()])
        kind = f"multipart/form-data; boundary={key}"
        file = await self._fetch(self._wire.url("/files"), form, kind)
        batch = {"input_file_id": file["id"].text, "endpoint": _PATH, "completion_window": "24h"}
        return Prepared(to_json(batch | {"metadata": {"mtjudge": key}}), file["id"].text)

    def _outcome(self, line: Json) -> Reply | Failure:
        if status := line["response"]["status_code"].count:
            return self._as_if_live(status, line["response"]["body"])
        return _UNFINISHED.get(line["error"]["code"].text or "") or self._as_if_live(200, line)

    def _batch(self, batch: Json) -> Batch:
        status = batch["status"].text or ""
        files = filter(None, (batch[f"{kind}_file_id"].text for kind in ("output", "error")))
        return Batch(
            batch["id"].text or "",
            batch["created_at"].number or 0,
            status in _ENDS,
            batch["request_counts"]["total"].count,
            batch["request_counts"]["completed"].count or 0,
            batch["metadata"]["mtjudge"].text,
            [self._wire.url(f"/files/{file}/content") for file in files],
            self._failure(batch["errors"]["data"][0]) if status == "failed" else _ENDS.get(status),
            validating=status == "validating",
        )

    def _failure(self, error: Json) -> Failure:
        code, said = error["code"].text or "", error["message"].text or "no reason given"
        message = f"the batch failed: {self._wire.endpoint.redact(said)}"
        if code == "token_limit_exceeded":
            return Failure("queue_full", message)
        too_large = "exceeded" in code or "too_large" in code
        return Failure("too_large" if too_large else "rejected", message)


class ChatCompletions(Wire):
    other_name_for_cap = "max_completion_tokens"
    batch_api = OpenAIBatches

    @property
    def takes_cache_marks(self) -> bool:
        # From GPT-5.6 a write is charged for, and every prompt is written unless it is marked.
        return self.endpoint.provider != "openrouter" and _is_from_gpt_5_6(self.endpoint.model)

    def token_counts(
        self, rough: int, cap: int, tokens_in: float, tokens_out: float
    ) -> tuple[float, ...]:
        if self.endpoint.provider == "azure":
            return (rough + cap,)
        if self.endpoint.provider in _COUNT_WHAT_IS_USED:
            return (tokens_in + tokens_out,)
        # OpenAI estimates from the characters when a request arrives. Its guide says that the cap
        # counts, and its headers have shown the prompt alone. A gateway may do as it likes.
        return rough, tokens_in + tokens_out, max(rough, cap)

    def settings(self, params: Params) -> Params:
        provider, params = self.endpoint.provider, renamed(params, _NAMES)
        reasons = is_openai_reasoner(self.endpoint.model) and provider != "openrouter"
        if provider in _FIRST_PARTIES or reasons:
            params = renamed(params, {"max_tokens": "max_completion_tokens"})
        return renamed(params, {"seed": "random_seed"}) if provider == "mistral" else params

    def request(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> HttpRequest:
        endpoint, params = self.endpoint, self.settings(params)
        has_developer = endpoint.provider in _FIRST_PARTIES and is_openai_reasoner(endpoint.model)
        system = "developer" if has_developer else "system"
        if breakpoints is not None and self.takes_cache_marks:
            params = {"prompt_cache_options": {"mode": "explicit"}, **params}
        else:
            breakpoints = ()
        turns = [
            {
                "role": system if message.role == "system" else message.role,
                "content": marked(message.text, index, breakpoints, _CACHE_MARK),
            }
            for index, message in enumerate(messages)
        ]
        headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        body = {"model": endpoint.model, "messages": turns, **params}
        return HttpRequest(self.url("/chat/completions"), headers, body)

    def reply(self, body: Json) -> Reply:
        choice = body["choices"][0]
        message, finish_reason = choice["message"], choice["finish_reason"].text
        content, thinking = _content(message["content"])
        recorded = choice["provider_specific_fields"]["native_finish_reason"]
        ending = ending_of(finish_reason, (choice["native_finish_reason"] or recorded).text)
        has_no_fault = ending in ("complete", "unknown")
        if has_no_fault and not message.is_object:
            ending = "failed"
        elif has_no_fault and not content and (refusal := message["refusal"].text):
            content, ending = refusal, "refused"
        return Reply(
            content,
            ending,
            reasoning=message["reasoning_content"].text or message["reasoning"].text or thinking,
            finish_reason=finish_reason,
            served_model=body["model"].text,
            usage=_usage(self.endpoint, body["usage"]),
            service_tier=body["service_tier"].text,
            cost_usd=_reported_cost(body["usage"]),
        )


@cache
def _is_from_gpt_5_6(model: str) -> bool:
    found = re.match(r"(?:ft:)?gpt-(\d)(?:\.(\d+))?(?:[-:]|$)", model.lower())
    return found is not None and (int(found[1]), int(found[2] or 0)) >= (5, 6)


def _content(content: Json) -> tuple[str, str | None]:
    """Return the text and the thinking. Mistral sends both, as a list of chunks."""
    text = content.text or "".join(chunk["text"].text or "" for chunk in content)
    thinking = "".join(part["text"].text or "" for chunk in content for part in chunk["thinking"])
    return text, thinking or None


def _usage(endpoint: Endpoint, usage: Json) -> Usage:
    prompt, completion = usage["prompt_tokens"].count, usage["completion_tokens"].count
    details = usage["prompt_tokens_details"]
    cached = details["cached_tokens"].count or usage["prompt_cache_hit_tokens"].count or 0
    cached = cached or usage["cache_read_input_tokens"].count or 0
    written = details["cache_write_tokens"].count or usage["cache_creation_input_tokens"].count or 0
    reasoning = usage["completion_tokens_details"]["reasoning_tokens"].count or 0
    # What the total holds beyond its two parts was billed too.
    stated = usage["total_tokens"].count or 0
    hidden = max(0, stated - prompt - (completion or 0)) if prompt else 0
    # A gateway in front of Anthropic may leave the cache's share out of the prompt, as that does.
    share = cached + written
    if prompt is not None and (share > prompt or share == hidden != reasoning):
        prompt, hidden = prompt + share, max(0, hidden - share)
    # xAI counts reasoning beside the completion, and so must any server where it is the larger.
    if endpoint.provider == "xai" or reasoning > (completion or 0):
        hidden = max(hidden, reasoning)
    return Usage(
        prompt,
        total(completion, hidden or None),
        cached_tokens=cached,
        cache_write_tokens=written,
        reasoning_tokens=reasoning or (hidden if completion else 0),
    )


def _reported_cost(usage: Json) -> float | None:
    if (ticks := usage["cost_in_usd_ticks"].number) is not None:
        return ticks / _XAI_TICKS_PER_DOLLAR
    cost = usage["cost"].number
    if cost is not None and usage["is_byok"]:  # OpenRouter's figure is then only its fee.
        return cost + (usage["cost_details"]["upstream_inference_cost"].number or 0)
    return cost


WIRE = ChatCompletions
