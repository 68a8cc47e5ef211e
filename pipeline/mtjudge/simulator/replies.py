"""A billed call's reply, in each of the three protocols."""

import time

from mtjudge.simulator.dialects import Bill, Body, Completion, new_id


def write_completion(bill: Bill) -> Body:
    write = {"openai": _openai, "anthropic": _anthropic, "gemini": _gemini}[bill.prompt.api]
    return write(bill.completion.served_model or bill.prompt.model, bill.completion, bill)


def _openai(model: str, reply: Completion, bill: Bill) -> Body:
    message = {"role": "assistant", "content": reply.text or None}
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
