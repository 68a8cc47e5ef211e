"""Estimates of tokens, and checks of a provider's counts against the text, with no tokenizer."""

import json
import re
from collections.abc import Sequence

from mtjudge.providers.values import Messages, Reply, Usage

# Hardly any token spans two words, or more than this much of one.
_WORD_PIECE = re.compile(r"[A-Za-z\d]{1,12}|[^\W\x00-\x7f][^\W_]{0,5}")
_USUAL_BYTES_PER_TOKEN = 4
_CHARACTERS_PER_TOKEN = 5
_BENEFIT_OF_DOUBT = 0.8
# No server's context is smaller, so a lower count is wrong in some other way.
_SMALLEST_CONTEXT = 250
_FEWEST_LOST = 200


def rough_tokens(messages: Messages) -> int:
    size = sum([len(m.text) if m.text.isascii() else len(m.text.encode()) for m in messages])
    return size // _USUAL_BYTES_PER_TOKEN + 1


def json_tokens(value: object) -> int:
    return len(json.dumps(value)) // _USUAL_BYTES_PER_TOKEN


def is_too_few(tokens: int, texts: Sequence[str]) -> bool:
    """Say whether no tokenizer would make so few tokens of these texts."""
    allowed = tokens / _BENEFIT_OF_DOUBT
    pieces = (_WORD_PIECE.subn("", text)[1] for text in texts)
    # The first test spares nearly every reply the second, which reads the text.
    return allowed < sum(map(len, texts)) // _CHARACTERS_PER_TOKEN and allowed < sum(pieces)


def was_shortened(prompt: Messages, usage: Usage) -> bool:
    """Say whether the server read only part of the prompt, as some do when it is too long."""
    if not usage.input_tokens:
        return False
    # Some gateways leave the cache's share out of the count, so it is added in case.
    counted = usage.input_tokens + usage.cached_tokens + usage.cache_write_tokens
    texts = [message.text for message in prompt]
    return counted >= _SMALLEST_CONTEXT and is_too_few(counted + _FEWEST_LOST, texts)


def without_false_zeros(reply: Reply) -> Reply:
    """Treat as unknown the count of 0 that a server gives when it does not count tokens."""
    usage = reply.usage
    if usage.input_tokens and usage.output_tokens:
        return reply
    is_silent = usage.input_tokens and not (reply.content or reply.reasoning)
    is_silent = is_silent and reply.ending in ("complete", "blocked")
    output = usage.output_tokens if is_silent else usage.output_tokens or None
    usage = usage._replace(input_tokens=usage.input_tokens or None, output_tokens=output)
    return reply._replace(usage=usage, cost_usd=reply.cost_usd or None)
