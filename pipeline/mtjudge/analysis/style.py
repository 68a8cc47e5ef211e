"""An answer's length and Markdown, as Arena-Hard counts them."""

import re

import numpy as np

from mtjudge.analysis.bradley_terry import Floats

_CHARACTERS_PER_TOKEN = 4
_MARKDOWN = [
    re.compile(r"^#{1,6} ", re.MULTILINE),
    re.compile(r"^[ \t]*(?:\d+\.|[-*+]) ", re.MULTILINE),
    re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__"),
]


def traits(answer: str) -> tuple[float, ...]:
    """Its tokens, and the density of its headers, list items and bold spans outside code."""
    tokens, prose = len(answer) / _CHARACTERS_PER_TOKEN, "".join(answer.split("```")[::2])
    return tokens, *(len(pattern.findall(prose)) / (tokens + 1) for pattern in _MARKDOWN)


def contrasts(own: Floats, other: Floats) -> Floats:
    """Scaled but not centred, so that swapping the two models only changes the sign."""
    ratios = (own - other) / (own + other + [0, 1, 1, 1])
    spread = np.sqrt((ratios**2).mean(axis=0))
    scaled: Floats = ratios[:, spread > 0] / spread[spread > 0]
    return scaled
