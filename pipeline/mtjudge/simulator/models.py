"""Simulated models. An answer states its own quality, and a judge reads that, with some noise."""

import random
import re
from dataclasses import dataclass

from mtjudge.simulator.dialects import Completion, Prompt

_QUALITY = re.compile(r"\(simulated answer \w+, quality (\d+\.\d+)\)")
_FILLER = (
    "This text stands in for what a real model would write.",
    "It has about the length of a real reply, so that the token counts are plausible.",
    "No model produced it, and it says nothing about the question.",
    "Only the figure at the end matters to the simulated judge.",
)
_ANSWER_SPREAD = 1.2
_JUDGE_NOISE = 0.5
_TIE_MARGIN = 0.4


@dataclass(frozen=True)
class SimulatedModel:
    quality: float | None = None
    """The mean of its answers' quality, from 1 to 10. A judge has none."""
    refuses: tuple[str, ...] = ()
    """Parameters that draw a 400."""
    reasoning_tokens: int = 0
    """Spent out of the output cap before any text."""
    seconds: float = 0

    def complete(self, prompt: Prompt) -> Completion:
        # Seeded by the request, so that the figures do not depend on the order of arrival.
        dice = random.Random(f"{prompt.model} {prompt.messages!a}")
        text = _judge(prompt, dice) if self.quality is None else _answer(self.quality, dice)
        if prompt.cap is None or self.reasoning_tokens + tokens_in(text) <= prompt.cap:
            return Completion(text, reasoning_tokens=self.reasoning_tokens)
        reasoned = min(self.reasoning_tokens, prompt.cap)
        return Completion(text[: 4 * (prompt.cap - reasoned)], "length", reasoning_tokens=reasoned)


def tokens_in(text: str) -> int:
    return -(-len(text) // 4)


def _answer(mean_quality: float, dice: random.Random) -> str:
    quality = min(10, max(1, dice.gauss(mean_quality, _ANSWER_SPREAD)))
    body = " ".join(dice.choices(_FILLER, k=dice.randint(6, 24)))
    return f"{body} (simulated answer {dice.getrandbits(32):x}, quality {quality:.2f})"


def _judge(prompt: Prompt, dice: random.Random) -> str:
    qualities = [float(found) for found in _QUALITY.findall(prompt.text)] or [5.0]
    last = qualities[-1] + dice.gauss(0, _JUDGE_NOISE)
    if "[[A]]" not in prompt.text:
        rating = min(10, max(1, round(last)))
        return f"A simulated judge puts this answer near {last:.1f}.\n\nRating: [[{rating}]]"
    # The prompt shows all of A's turns, then all of B's.
    first = qualities[len(qualities) // 2 - 1]
    verdict = "C" if abs(first - last) < _TIE_MARGIN else "A" if first > last else "B"
    return f"A simulated judge puts A near {first:.1f} and B near {last:.1f}.\n\n[[{verdict}]]"
