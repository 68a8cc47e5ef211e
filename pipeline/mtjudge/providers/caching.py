"""Providers' prompt caches: who has one, from what size, and how a prefix is marked."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import pairwise

from mtjudge.config.endpoints import Endpoint
from mtjudge.providers.values import Cuts

NO_MARKS = "prompt_cache"
"""The adaptation for a server that refuses them."""

# In tokens. A shorter prefix is not cached, at no charge.
_USUAL_MINIMUM = 1024
_MINIMUMS = {
    r"claude-(fable|(opus-5|(sonnet|haiku)-5-[5-9]))": 512,
    r"claude-opus-4-7": 2048,
    r"claude-(haiku-4-5|opus-4-6)|gemini": 4096,
}
_CACHE_BY_THEMSELVES = ("openai", "azure", "gemini", "deepseek")


def shortest_cached(endpoint: Endpoint) -> int | None:
    """None where no cache is known."""
    if not (takes_marks(endpoint) or endpoint.provider in _CACHE_BY_THEMSELVES):
        return None
    found = (size for name, size in _MINIMUMS.items() if re.search(name, endpoint.model))
    return next(found, _USUAL_MINIMUM)


def takes_marks(endpoint: Endpoint) -> bool:
    """These charge for a write. OpenAI's would write every prompt, unless told where to."""
    is_openai = endpoint.api == "openai" and endpoint.provider != "openrouter"
    return endpoint.api == "anthropic" or (is_openai and _is_from_gpt_5_6(endpoint.model))


@cache
def _is_from_gpt_5_6(model: str) -> bool:
    found = re.match(r"(?:ft:)?gpt-(\d)(?:\.(\d+))?(?:[-:]|$)", model.lower())
    return found is not None and (int(found[1]), int(found[2] or 0)) >= (5, 6)


def marked(text: str, index: int, cuts: Cuts, mark: Mapping[str, object]) -> object:
    """Message `index` as blocks that join to the same text, or as it is if no cut falls in it."""
    ends = [0]
    for offset in (offset for at, offset in cuts if at == index):
        # No block may be blank.
        end = offset if text[offset:].strip() else len(text)
        ends += [end] if text[ends[-1] : end].strip() else []
    if len(ends) == 1:
        return text
    blocks = [{"type": "text", "text": text[start:end], **mark} for start, end in pairwise(ends)]
    return blocks + [{"type": "text", "text": text[ends[-1] :]}] * (ends[-1] < len(text))
