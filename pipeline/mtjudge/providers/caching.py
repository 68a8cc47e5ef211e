"""Providers' prompt caches: who has one, from what size, and how a prefix is marked."""

import re
from collections.abc import Mapping
from itertools import pairwise

from mtjudge.providers.values import Breakpoints
from mtjudge.providers.wire import Wire

# A prefix of fewer tokens than these is not cached, and nothing is charged for trying.
_USUAL_MINIMUM = 1024
_MINIMUMS = {
    r"claude-(fable|(opus-5|(sonnet|haiku)-5-[5-9]))": 512,
    r"claude-opus-4-7": 2048,
    r"claude-(haiku-4-5|opus-4-6)|gemini": 4096,
}
_CACHE_BY_THEMSELVES = ("openai", "azure", "gemini", "deepseek")


def shortest_cached(wire: Wire) -> int | None:
    """Return the fewest tokens that the provider caches, or None where no cache is known."""
    endpoint = wire.endpoint
    if not (wire.takes_cache_marks or endpoint.provider in _CACHE_BY_THEMSELVES):
        return None
    found = (size for name, size in _MINIMUMS.items() if re.search(name, endpoint.model))
    return next(found, _USUAL_MINIMUM)


def marked(
    text: str, index: int, breakpoints: Breakpoints | None, mark: Mapping[str, object]
) -> object:
    """Split message `index` into blocks at its breakpoints. Without any, return it as it is."""
    ends = [0]
    for offset in (offset for at, offset in breakpoints or () if at == index):
        # No block may be blank.
        end = offset if text[offset:].strip() else len(text)
        ends += [end] if text[ends[-1] : end].strip() else []
    if len(ends) == 1:
        return text
    blocks = [{"type": "text", "text": text[start:end], **mark} for start, end in pairwise(ends)]
    return blocks + [{"type": "text", "text": text[ends[-1] :]}] * (ends[-1] < len(text))
