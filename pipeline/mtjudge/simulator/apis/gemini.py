"""Gemini's generateContent API. Its tool calls have no ids, so results go by their order."""

import json
from base64 import b64encode
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.alias_generators import to_snake

from mtjudge.simulator.apis import parts
from mtjudge.simulator.protocols import Bill, Body, RefusalError, Turn, new_id

_FINISH_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}
_ROLES = {"user": "user", "model": "assistant"}
_UNSIGNED = b64encode(b"skip_thought_signature_validator").decode()
_VERTEX_TIER = "x-vertex-ai-llm-shared-request-type"


def read(body: Body, headers: dict[str, str]) -> tuple[list[Turn], Body]:
    by_content = [list(_turns(content)) for content in body["contents"]]
    if any(one[-1].role == two[0].role == "tool" for one, two in pairwise(by_content)):
        raise RefusalError(400, "The responses to parallel function calls must be in one turn.")
    system = [Turn("system", each["parts"]) for each in [body.get("systemInstruction")] if each]
    config = body.get("generationConfig", {})
    if "responseJsonSchema" in config and "responseMimeType" not in config:
        raise RefusalError(400, "responseJsonSchema requires responseMimeType.")
    functions = [f for tool in body.get("tools", ()) for f in tool.get("functionDeclarations", ())]
    return system + [turn for turns in by_content for turn in turns], {
        "params": config,
        "tools": {each["name"]: _either(each, "parametersJsonSchema") or {} for each in functions},
        "schema": config.get("responseJsonSchema"),
        "top_logprobs": config.get("logprobs", 0) if config.get("responseLogprobs") else None,
        "tier": body.get("serviceTier") or headers.get(_VERTEX_TIER),
    }


def _either(fields: Body, name: str) -> Any:
    """Google's servers take a field's name in either spelling, and its SDK mixes them."""
    return fields.get(name, fields.get(to_snake(name)))


def _turns(content: Body) -> Iterator[Turn]:
    def having(name: str) -> list[Body]:
        return [part for part in content["parts"] if name in part]

    for place, part in enumerate(having("functionResponse")):
        result = part["functionResponse"]
        text = result["response"].get("output", json.dumps(result["response"]))
        yield Turn("tool", [{"text": str(text)}], answers=f"{result['name']} {place}")
    asked = having("functionCall")
    if asked and asked[0].get("thoughtSignature") not in (_UNSIGNED, _signature(asked[0])):
        raise RefusalError(400, "Function call is missing a thought_signature.")
    names = [part["functionCall"]["name"] for part in asked]
    calls = tuple((f"{name} {place}", name) for place, name in enumerate(names))
    data = [part["inlineData"] for part in having("inlineData")]
    images = tuple(parts.image(_either(each, "mimeType"), each["data"]) for each in data)
    if not having("functionResponse") or having("text"):
        said = [part for part in having("text") if not part.get("thought")]
        yield Turn(_ROLES[content["role"]], said, images, calls)


def _signature(part: Body) -> str:
    # In hexadecimal, which reads the same in both alphabets of base 64.
    return parts.signature(part["functionCall"]["name"]).encode().hex()


def write(bill: Bill) -> Body:
    reply = bill.completion
    said: list[Body] = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
    said += [{"text": reply.text}] if reply.text else []
    calls: list[Body] = [{"functionCall": {"name": n, "args": a}} for n, a in reply.tool_calls]
    if calls:
        calls[0]["thoughtSignature"] = _signature(calls[0])
    content = {"role": "model", "parts": said + calls}
    candidate: Body = {"content": content, "finishReason": _FINISH_REASONS[reply.ending]}
    if logprobs := parts.logprobs(bill):
        candidate["logprobsResult"] = {
            "chosenCandidates": [*map(_rated, logprobs)],
            "topCandidates": [{"candidates": [*map(_rated, t["top_logprobs"])]} for t in logprobs],
        }
    usage: Body = {
        "promptTokenCount": bill.input_tokens,
        "cachedContentTokenCount": bill.cached_tokens,
        "candidatesTokenCount": bill.output_tokens - reply.reasoning_tokens,
        "thoughtsTokenCount": reply.reasoning_tokens,
        "totalTokenCount": bill.input_tokens + bill.output_tokens,
    }
    if bill.tier and _VERTEX_TIER in bill.prompt.headers:
        usage["trafficType"] = f"ON_DEMAND_{bill.tier.upper()}".removesuffix("_STANDARD")
    elif bill.tier:
        usage["serviceTier"] = bill.tier
    return {
        "candidates": [candidate],
        "modelVersion": bill.model,
        "responseId": new_id(""),
        "usageMetadata": usage,
    }


def _rated(entry: Body) -> Body:
    return {"token": entry["token"], "logProbability": entry["logprob"]}


def events(body: Body) -> Iterator[Body]:
    [candidate], usage = body["candidates"], body["usageMetadata"]
    so_far = {"usageMetadata": {"promptTokenCount": usage["promptTokenCount"]}}
    for part in candidate["content"]["parts"]:
        pieces = [part | {"text": half} for half in parts.halves(part.get("text", ""))]
        for piece in pieces or [part]:
            yield body | so_far | {"candidates": [{"content": {"role": "model", "parts": [piece]}}]}
    last = {"content": {"role": "model", "parts": [{"text": ""}]}}
    yield body | {"candidates": [candidate | last]}
