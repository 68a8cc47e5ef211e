"""A simulated judge's text as JSON under a schema, and any text as tokens with probabilities."""

import json
import math
import re

from mtjudge.simulator.protocols import Prompt

_MARKER = re.compile(r"\s*(?:\w+: )?\[\[([^\]]+)\]\]\Z")
_TOKEN = re.compile(r"\s*(?:\w+|\[\[|\]\]|\S)|\s+")
_SURE, _NEIGHBOUR = 0.7, 0.15


def as_asked(prompt: Prompt, judgment: str) -> str:
    """Write JSON where a schema or the prompt asks for it."""
    if not prompt.schema and "reply with one JSON object" not in prompt.text:
        return judgment
    if judgment.startswith("1. "):
        lines = (line.partition(". ") for line in judgment.splitlines())
        entries = [{"criterion": int(number)} | _fields(rest) for number, _, rest in lines]
        return json.dumps({"criteria": entries})
    return json.dumps(_fields(judgment))


def _fields(text: str) -> dict[str, object]:
    reason, value, _ = _MARKER.split(text)
    is_score = value.lstrip("-").isdecimal()
    return {"reason": reason} | ({"score": int(value)} if is_score else {"verdict": value})


def tokens_of(prompt: Prompt, text: str) -> tuple[tuple[str, dict[str, float]], ...]:
    """A marker's value has a chance of 0.7, and each of its two neighbours 0.15."""
    if prompt.top_logprobs is None:
        return ()
    tokens = _TOKEN.findall(text)
    return tuple(
        (token, _alternatives(token, before == "[[", prompt.top_logprobs))
        for before, token in zip(["", *map(str.strip, tokens)], tokens, strict=False)
    )


def _alternatives(token: str, is_value: bool, most: int) -> dict[str, float]:
    others = ["...", "!"]
    if is_value and token.isdecimal():
        others = [str(int(token) - 1), str(int(token) + 1)]
    elif is_value and token in ("A", "B", "C"):
        others = [letter for letter in "ABC" if letter != token]
    elif token in ("m", "M"):
        others = [token.swapcase(), "The"]
    chances = [(token, _SURE), *((other, _NEIGHBOUR) for other in others if other != token)]
    return {text: math.log(chance) for text, chance in chances[: max(1, most)]}
