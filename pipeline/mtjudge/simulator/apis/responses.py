"""OpenAI's Responses API."""

import json
import time
from collections.abc import Iterator
from itertools import groupby

from mtjudge.simulator.apis import parts
from mtjudge.simulator.protocols import Bill, Body, RefusalError, Turn, new_id

_INCOMPLETE = {"length": "max_output_tokens", "filter": "content_filter"}
_ONLY_IN_CHAT = {"messages", "max_tokens", "max_completion_tokens", "reasoning_effort", "logprobs"}
_ONLY_IN_CHAT |= {"response_format", "seed", "stop"}


def read(body: Body, _: dict[str, str]) -> tuple[list[Turn], Body]:
    for name in body.keys() & _ONLY_IN_CHAT:
        raise RefusalError(400, f"Unknown parameter: '{name}'.", name)
    given = body["input"]
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    turns = [Turn("system", parts.blocks_in(each)) for each in [body.get("instructions")] if each]
    for is_the_models, run in groupby(items, _is_the_models):
        group = list(run)
        turns += [_models_turn(group)] if is_the_models else map(_other_turn, group)
    functions = [tool for tool in body.get("tools", ()) if tool["type"] == "function"]
    has_logprobs = "message.output_text.logprobs" in body.get("include", ())
    return turns, {
        "tools": {each["name"]: each.get("parameters") or {} for each in functions},
        "schema": body.get("text", {}).get("format", {}).get("schema"),
        "top_logprobs": body.get("top_logprobs", 0) if has_logprobs else None,
        "tier": body.get("service_tier"),
    }


def _is_the_models(item: Body) -> bool:
    return item.get("role") == "assistant" or item.get("type") in ("reasoning", "function_call")


def _models_turn(items: list[Body]) -> Turn:
    calls = tuple((item["call_id"], item["name"]) for item in items if "call_id" in item)
    thoughts = [item for item in items if item.get("type") == "reasoning"]
    signed = [(Turn("", each["summary"]).text, each["encrypted_content"]) for each in thoughts]
    parts.check_signed(calls, signed)
    said = [block for item in items if "role" in item for block in parts.blocks_in(item["content"])]
    return Turn("assistant", said, calls=calls)


def _other_turn(item: Body) -> Turn:
    if item.get("type") == "function_call_output":
        return Turn("tool", parts.blocks_in(item["output"]), answers=item["call_id"])
    blocks = parts.blocks_in(item["content"])
    images = tuple(parts.image_at(block["image_url"]) for block in blocks if "image_url" in block)
    return Turn(item["role"], blocks, images)


def write(bill: Bill) -> Body:
    reason = _INCOMPLETE.get(bill.completion.ending)
    status = "incomplete" if reason else "completed"
    return {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": bill.model,
        "status": status,
        "error": None,
        "incomplete_details": reason and {"reason": reason},
        "output": list(_output(bill, status)),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "service_tier": bill.tier,
        "usage": {
            "input_tokens": bill.input_tokens,
            "input_tokens_details": {
                "cached_tokens": bill.cached_tokens,
                "cache_write_tokens": bill.cache_write_tokens,
            },
            "output_tokens": bill.output_tokens,
            "output_tokens_details": {"reasoning_tokens": bill.completion.reasoning_tokens},
            "total_tokens": bill.input_tokens + bill.output_tokens,
        },
    }


def _output(bill: Bill, status: str) -> Iterator[Body]:
    reply = bill.completion
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        sealed = {"summary": summary, "encrypted_content": parts.signature(reply.reasoning)}
        yield {"type": "reasoning", "id": new_id("rs_"), **sealed}
    if reply.text:
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        said = {"role": "assistant", "content": [text | {"logprobs": parts.logprobs(bill) or []}]}
        yield {"type": "message", "id": new_id("msg_"), "status": status, **said}
    for id_, name, arguments in parts.identified_calls(bill, "call"):
        call = {"call_id": id_, "name": name, "arguments": json.dumps(arguments)}
        yield {"type": "function_call", "id": new_id("fc_"), "status": status, **call}


def events(body: Body) -> Iterator[Body]:
    opening: Body = {
        "status": "in_progress",
        "output": [],
        "usage": None,
        "incomplete_details": None,
    }
    steps = [
        ("created", {"response": body | opening}),
        *(step for index, item in enumerate(body["output"]) for step in _steps(index, item)),
        (body["status"], {"response": body}),
    ]
    for number, (kind, fields) in enumerate(steps):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _steps(index: int, item: Body) -> Iterator[tuple[str, Body]]:
    place: Body = {"output_index": index}
    empty: Body = {"content": [], "arguments": ""}
    yield "output_item.added", place | {"item": {k: empty.get(k, v) for k, v in item.items()}}
    within = place | {"item_id": item["id"]}
    for piece in parts.halves(item.get("arguments", "")):
        yield "function_call_arguments.delta", within | {"delta": piece}
    for part in item.get("content", ()):
        within |= {"content_index": 0}
        yield "content_part.added", within | {"part": part | {"text": ""}}
        for piece in parts.halves(part["text"]):
            yield "output_text.delta", within | {"delta": piece, "logprobs": []}
    yield "output_item.done", place | {"item": item}
