"""OpenAI's Chat Completions, with reasoning as DeepSeek and OpenRouter give it."""

import json
import time
from collections.abc import Iterator

from mtjudge.simulator.apis import parts
from mtjudge.simulator.protocols import Bill, Body, Turn, new_id

_FINISH_REASONS = {"stop": "stop", "length": "length", "filter": "content_filter"}


def read(body: Body, _: dict[str, str]) -> tuple[list[Turn], Body]:
    functions = [tool["function"] for tool in body.get("tools", ()) if "function" in tool]
    return [_turn(message) for message in body["messages"]], {
        "tools": {each["name"]: each.get("parameters", {}) for each in functions},
        "schema": body.get("response_format", {}).get("json_schema", {}).get("schema"),
        "top_logprobs": body.get("top_logprobs", 0) if body.get("logprobs") else None,
        "tier": body.get("service_tier"),
    }


def _turn(message: Body) -> Turn:
    calls = tuple((call["id"], call["function"]["name"]) for call in message.get("tool_calls", ()))
    details = message.get("reasoning_details", ())
    parts.check_signed(calls, [(each["text"], each["signature"]) for each in details])
    blocks = parts.blocks_in(message.get("content") if calls else message["content"])
    images = tuple(parts.image_at(b["image_url"]["url"]) for b in blocks if "image_url" in b)
    return Turn(message["role"], blocks, images, calls, message.get("tool_call_id"))


def write(bill: Bill) -> Body:
    reply, finish = bill.completion, _FINISH_REASONS[bill.completion.ending]
    message: Body = {"role": "assistant", "content": reply.text or None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.tool_calls:
        finish = "tool_calls" if finish == "stop" else finish
        message["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(a)}}
            for id_, name, a in parts.identified_calls(bill, "call")
        ]
        if reply.reasoning:
            signed = {"text": reply.reasoning, "signature": parts.signature(reply.reasoning)}
            message["reasoning_details"] = [{"type": "reasoning.text", **signed}]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    if logprobs := parts.logprobs(bill):
        choice["logprobs"] = {"content": logprobs}
    return {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": bill.model,
        "choices": [choice],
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
    } | ({"service_tier": bill.tier} if bill.tier else {})


def events(body: Body) -> Iterator[Body]:
    usage, [choice] = body.pop("usage"), body.pop("choices")
    message, chunk = choice.pop("message"), body | {"object": "chat.completion.chunk"}
    text, calls = message.pop("content") or "", message.pop("tool_calls", ())
    deltas = [message, *({"content": piece} for piece in parts.halves(text))]
    for index, call in enumerate(calls):
        pieces = [
            {"function": {"arguments": p}} for p in parts.halves(call["function"]["arguments"])
        ]
        call["function"]["arguments"] = ""
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in (call, *pieces)]
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [choice | {"delta": {}}]}
    yield chunk | {"choices": [], "usage": usage}
