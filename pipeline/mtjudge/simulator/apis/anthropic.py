"""Anthropic's Messages API."""

import json
from collections.abc import Iterator
from itertools import pairwise

from mtjudge.simulator.apis import parts
from mtjudge.simulator.protocols import Bill, Body, RefusalError, Turn, new_id

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "filter": "refusal"}
_ONLY_IN_CHAT = ("logprobs", "top_logprobs", "response_format", "parallel_tool_calls")


def read(body: Body, headers: dict[str, str]) -> tuple[list[Turn], Body]:
    if "max_tokens" not in body or "anthropic-version" not in headers:
        raise ValueError("max_tokens and the anthropic-version header are required")
    for name in body.keys() & _ONLY_IN_CHAT:
        raise RefusalError(400, f"{name}: Extra inputs are not permitted.")
    by_message = [list(_turns(message)) for message in body["messages"]]
    if any(one[-1].role == two[0].role == "tool" for one, two in pairwise(by_message)):
        raise RefusalError(400, "The results of parallel tool calls must be in one message.")
    system = [Turn("system", parts.blocks_in(body["system"] or []))] if "system" in body else []
    tools = [tool for tool in body.get("tools", ()) if tool.get("type", "custom") != "function"]
    if len(tools) < len(body.get("tools", ())):
        raise RefusalError(400, "tools: the type 'function' does not match any expected type.")
    return system + [turn for turns in by_message for turn in turns], {
        "tools": {tool["name"]: tool.get("input_schema", {}) for tool in tools},
        "schema": body.get("output_config", {}).get("format", {}).get("schema"),
        "tier": "fast" if body.get("speed") == "fast" else None,
    }


def _turns(message: Body) -> Iterator[Turn]:
    blocks = parts.blocks_in(message["content"])

    def of(kind: str) -> list[Body]:
        return [block for block in blocks if block["type"] == kind]

    for result in of("tool_result"):
        text = Turn("tool", parts.blocks_in(result.get("content"))).text
        yield Turn("tool", [result | {"text": text}], answers=result["tool_use_id"])
    calls = tuple((use["id"], use["name"]) for use in of("tool_use"))
    parts.check_signed(calls, [(each["thinking"], each["signature"]) for each in of("thinking")])
    images = tuple(parts.image(b["source"]["media_type"], b["source"]["data"]) for b in of("image"))
    rest = [block for block in blocks if block["type"] != "tool_result"]
    if rest or not blocks:
        yield Turn(message["role"], rest, images, calls)


def write(bill: Bill) -> Body:
    reply, stop = bill.completion, _STOP_REASONS[bill.completion.ending]
    blocks: list[Body] = [{"type": "text", "text": reply.text}] if reply.text else []
    if thinking := reply.reasoning:
        signed = {"thinking": thinking, "signature": parts.signature(thinking)}
        blocks.insert(0, {"type": "thinking", **signed})
    for id_, name, arguments in parts.identified_calls(bill, "toolu"):
        blocks.append({"type": "tool_use", "id": id_, "name": name, "input": arguments})
    return {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": bill.model,
        "content": blocks,
        "stop_reason": "tool_use" if reply.tool_calls and stop == "end_turn" else stop,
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
        }
        | ({"speed": "fast"} if bill.tier == "fast" else {}),
    }


def events(body: Body) -> Iterator[Body]:
    usage = body["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": body | opening}
    for index, block in enumerate(body["content"]):
        empty, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": body["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _in_pieces(block: Body) -> tuple[Body, list[Body]]:
    """Return the fields with which a block starts out empty, and the deltas that fill them."""
    if (kind := block["type"]) == "tool_use":
        pieces = parts.halves(json.dumps(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in pieces]
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in parts.halves(block[kind])]
    if kind == "text":
        return {"text": ""}, deltas
    deltas.append({"type": "signature_delta", "signature": block["signature"]})
    return {"thinking": "", "signature": ""}, deltas
