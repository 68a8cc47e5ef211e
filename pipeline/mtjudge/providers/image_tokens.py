"""How many input tokens an image counts for, by the rule of the model's maker."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from math import ceil

from mtjudge.providers.values import Messages

# The rules change with each generation of models, so a budget allows for more than they say.
_MARGIN, _LEAST_RESERVED = 2, 4096


def _patches(side: int, most: int, each: float, longest: int, width: int, height: int) -> int:
    """The image is scaled down until it fits, and cut into squares."""
    scale = min(1, longest / max(width, height)) / side
    return ceil(each * min(most, ceil(width * scale) * ceil(height * scale)))


def _openai_tiles(base: int, each: int, width: int, height: int) -> int:
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    across, down = (ceil(round(side * scale) / 512) for side in (width, height))
    return base + each * across * down


def _gemini_tiles(width: int, height: int) -> int:
    return 258 * ceil(width / 768) * ceil(height / 768)


# The first pattern that is found in the model's id applies.
_RULES: dict[str, Callable[[int, int], int]] = {
    r"gpt-4o-mini": partial(_openai_tiles, 2833, 5667),
    r"gpt-(4\.1|5)-mini|\bo4-mini": partial(_patches, 32, 1536, 1.7, 2048),
    r"gpt-(4\.1|5)-nano": partial(_patches, 32, 1536, 2.46, 2048),
    r"gpt-4|\bo[13]\b": partial(_openai_tiles, 85, 170),
    r"gpt-5(\.1)?(-|$)": partial(_openai_tiles, 70, 140),
    r"gpt-5\.[2-4]\b": partial(_patches, 32, 2500, 1.2, 2048),
    r"gpt-5\.5\b": partial(_patches, 32, 10_000, 1.2, 6000),
    r"gpt-[5-9]": partial(_patches, 32, 30_000, 1.2, 8000),
    r"claude-(3|(sonnet|haiku|opus)-4(?![-.][7-9]\b))": partial(_patches, 28, 1568, 1, 1568),
    r"claude-": partial(_patches, 28, 4784, 1, 2576),
    r"gemini-[12]": _gemini_tiles,
    r"gemini-": lambda width, height: 1120,
    # This is Qwen's, which is among the dearest of the open models.
    r"": partial(_patches, 28, 16_384, 1, 8000),
}


@lru_cache(maxsize=4096)
def tokens_of_image(model: str, width: int, height: int) -> int:
    rule = next(rule for sign, rule in _RULES.items() if re.search(sign, model.lower()))
    return rule(width, height)


def image_tokens(messages: Messages, model: str) -> int:
    return sum([tokens_of_image(model, i.width, i.height) for m in messages for i in m.images])


def most_image_tokens(messages: Messages, model: str) -> int:
    likely = (tokens_of_image(model, i.width, i.height) for m in messages for i in m.images)
    return sum(max(_LEAST_RESERVED, _MARGIN * tokens) for tokens in likely)
