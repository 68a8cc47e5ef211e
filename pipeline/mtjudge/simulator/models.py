"""Simulated models. An answer states its own quality, and a judge reads that, with some noise."""

import random
import re
from dataclasses import dataclass, field, replace
from functools import cache
from math import log2
from typing import Any, Literal

from mtjudge.simulator import outputs, rewording, standards
from mtjudge.simulator.limits import Limits
from mtjudge.simulator.protocols import Completion, Prompt
from mtjudge.simulator.tool_use import with_tools

_SIGNATURE = re.compile(r"\(simulated answer (\w+), quality (\d+\.\d+)\)")
_FOLLOWS = re.compile(r"\(written after (\w+)\)")
# In mtjudge's prompts and in FastChat's.
_ANSWER = re.compile(
    r"(<assistant>|<answer_[ab]>|\[The Start of Assistant.*Answer\]|### Assistant [AB]:)\n"
    r"(?s:(.+?))\n(?:</a|\[The End|\n### User:|\n<\|The End)"
)
_SECOND_OUTPUT = '"model_identifier": "M"'  # In AlpacaEval's prompt.
_USUAL_LENGTH = 1000
_SCALE = re.compile(r"is a number from (\d+) to (\d+)")
_FILLER = (
    "This text stands in for what a real model would write.",
    "It has about the length of a real reply, so that the token counts are plausible.",
    "No model produced it, and it says nothing about the question.",
    "Only the figure at the end matters to the simulated judge.",
)
SIZES = {"large": 8.2, "medium": 7.0, "small": 5.6, "tiny": 3.8}
_RANKS = 40
_WORST, _BEST = 3.0, 9.0
_ANSWER_SPREAD = 1.2
_JUDGE_NOISE = 0.5
_HABITS = {
    "sharp": ("noise", 0.1),
    "careless": ("noise", 2.5),
    "wordy": ("length_bias", 2),
    "silent": ("silent_below", 5),
}
_TIE_MARGIN, _STRONG_MARGIN = 0.4, 2
# The shortest and the longest lifelike text, in characters.
_ANSWER_LENGTHS = 600, 1800
_JUDGMENT_LENGTHS = 300, 1000


@dataclass(frozen=True)
class SimulatedModel:
    quality: float | None = None
    """Its answers have this mean quality, from 1 to 10. A judge has none."""
    refuses: tuple[str, ...] = ()
    """A request with one of these parameters gets a 400."""
    reasoning_tokens: int = 0
    """These are spent out of the output cap before any text."""
    seconds: float = 0
    """A reply takes this long at the median."""
    spread: float = 0
    """That time is log-normal, with this sigma."""
    limits: Limits = field(default_factory=Limits)
    faults: float = 0
    """This share of the admitted calls fails."""
    position_bias: float = 0
    """A judge adds this to the quality of the answer that it sees first."""
    length_bias: float = 0
    """A judge adds this for each doubling of an answer's length."""
    noise: float = _JUDGE_NOISE
    """A judge misreads an answer's quality by this much, as a standard deviation."""
    silent_below: float = 0
    """A judge gives no grade or verdict where it sees an answer of less than this quality."""
    family: str | None = None
    family_bias: float = 0
    """A judge adds this to the answers of its own family."""
    wordiness: int = 1
    """Its answers are this many times as long as usual."""
    lifelike: bool = False
    """Above temperature 0 no two answers are alike, and a judge explains itself at length."""
    cache: Literal["none", "marked"] = "none"
    """With "marked", prompts are cached at breakpoints, as by Claude and by gpt-5.6 and later."""
    cache_minimum: int = 1024
    """A prefix of fewer tokens is not cached, and nothing says so."""
    memorised: float = 0
    """It answers this share of questions perfectly, unless the simulator has reworded them."""

    def complete(self, prompt: Prompt, sampler: random.Random | None = None) -> Completion:
        """Answer or judge. `sampler` makes one attempt differ from the next."""
        text = rewording.reply_to(prompt) or (
            self._lifelike_text(prompt, sampler) if self.lifelike else self._fixed_text(prompt)
        )
        if self.quality is None:
            text = outputs.as_asked(prompt, text)
        made = Completion(text, reasoning_tokens=self.reasoning_tokens)
        if prompt.cap is not None and self.reasoning_tokens + tokens_in(text) > prompt.cap:
            reasoned = min(self.reasoning_tokens, prompt.cap)
            text = text[: 4 * (prompt.cap - reasoned)]
            made = Completion(text, "length", reasoning_tokens=reasoned)
        elif prompt.tools and self.quality:
            made = with_tools(prompt, made)
        tokens = outputs.tokens_of(prompt, text)
        return replace(made, logprobs=tokens) if tokens else made

    def _fixed_text(self, prompt: Prompt) -> str:
        # Seeded by the request, so that the figures do not depend on the order of arrival.
        rng = random.Random(f"{prompt.model} {prompt.messages!a}")
        if self.quality is None:
            return self._judge(prompt, rng)
        quality = self._recalled(prompt) or rng.gauss(self.quality, _ANSWER_SPREAD)
        body = " ".join(rng.choices(_FILLER, k=self.wordiness * rng.randint(6, 24)))
        body += f" (in the manner of {self.family})" if self.family else ""
        return f"{body} {_signature(quality, rng)}"

    def _lifelike_text(self, prompt: Prompt, sampler: random.Random | None) -> str:
        rng = sampler if sampler and prompt.temperature != 0 else random.Random(prompt.digest)
        if self.quality is None:
            preamble, judgment = _prose(*_JUDGMENT_LENGTHS, rng), self._judge(prompt, rng)
            return judgment if standards.criteria_in(prompt) else f"{preamble}. {judgment}"
        quality = self._recalled(prompt) or rng.gauss(self.quality, _ANSWER_SPREAD)
        signature = _signature(quality, rng)
        if earlier := _SIGNATURE.findall(prompt.text):
            signature += f" (written after {earlier[-1][0]})"
        return " ".join(
            [*(_prose(*_ANSWER_LENGTHS, rng) for _ in range(self.wordiness)), signature]
        )

    def _recalled(self, prompt: Prompt) -> float | None:
        """Return the best quality if the conversation opens with a question that it knows."""
        if not self.memorised or rewording.OPENING in prompt.text:
            return None
        opening = next((text for role, text in prompt.messages if role == "user"), "")
        return 10 if random.Random(ascii(opening)).random() < self.memorised else None

    def _judge(self, prompt: Prompt, rng: random.Random) -> str:
        if _SECOND_OUTPUT in prompt.text:
            return _label(prompt, self.position_bias + rng.gauss(0, self.noise))
        qualities = [float(found) for _, found in _SIGNATURE.findall(prompt.text)]
        if any(quality < self.silent_below for quality in qualities):
            return "A simulated judge would rather not say."
        stated = qualities[-1] if qualities else None
        if criteria := standards.criteria_in(prompt):
            return standards.mark(prompt, criteria, stated)
        qualities = qualities or standards.groundedness(prompt) or [5.0]
        if "[[PASS]]" in prompt.text:
            return standards.pass_or_fail(prompt, stated)
        biases = [0.0]
        if self.length_bias or self.family_bias:
            biases = [self._bias(found[2]) for found in _ANSWER.finditer(prompt.text)] or biases
        last = qualities[-1] + biases[-1] + rng.gauss(0, self.noise)
        if "[[A]]" not in prompt.text and "[[A>B]]" not in prompt.text:
            return _grade(prompt, last)
        # The prompt shows all of A's turns, then all of B's.
        first = sum(each[len(each) // 2 - 1] for each in (qualities, biases)) + self.position_bias
        return _verdict(prompt, first, last)

    def _bias(self, answer: str) -> float:
        is_same_family = f"(in the manner of {self.family})" in answer
        doublings = log2(len(answer) / _USUAL_LENGTH)
        return self.length_bias * doublings + self.family_bias * is_same_family


def quality_of(name: str) -> float | None:
    """Return the quality of a model that no list names, or None if it is a judge.

    A name that starts with "judge" is a judge. For any other, quality rises with the size in the
    name, or else with the number at its end, from m00 to m39.
    """
    if name.startswith("judge"):
        return None
    if size := next((size for size in SIZES if size in name), None):
        return SIZES[size]
    number = re.search(r"[0-9]{1,9}$", name)
    rank = (int(number[0]) if number else sum(map(ord, name))) % _RANKS
    return _WORST + (_BEST - _WORST) * rank / (_RANKS - 1)


def habits_of(name: str) -> dict[str, Any]:
    """Return the fields that a word in a judge's name sets, as in "judge-wordy"."""
    return {field: value for word, (field, value) in _HABITS.items() if word in name}


def memorised_by(name: str) -> float:
    """Return the share of questions that a model knows, such as one named "small-memorised"."""
    return 0.5 if re.search("memori[sz]ed", name) else 0


def mixes_attempts(text: str) -> bool:
    """Say whether `text` shows a lifelike answer without the one that it was written after."""
    return any(f"(simulated answer {earlier}," not in text for earlier in _FOLLOWS.findall(text))


def tokens_in(text: str) -> int:
    return -(-len(text) // 4)


def _signature(quality: float, rng: random.Random) -> str:
    return f"(simulated answer {rng.getrandbits(32):x}, quality {min(10, max(1, quality)):.2f})"


@cache
def _shuffled_words() -> str:
    """Return random words. Whole sentences would compress far better than real replies do."""
    words = re.findall(r"\w+", " ".join(_FILLER).lower())
    return " ".join(random.Random(0).choices(words, k=50_000))


def _prose(shortest: int, longest: int, rng: random.Random) -> str:
    words = _shuffled_words()
    start = words.index(" ", rng.randrange(len(words) - 2 * longest)) + 1
    return words[start : words.index(" ", start + rng.randint(shortest, longest))]


def _grade(prompt: Prompt, quality: float) -> str:
    low, high = map(int, stated.groups()) if (stated := _SCALE.search(prompt.text)) else (1, 10)
    rating = min(high, max(low, round(low + (quality - 1) * (high - low) / 9)))
    return f"A simulated judge puts this answer near {quality:.1f}.\n\nRating: [[{rating}]]"


def _label(prompt: Prompt, leaning: float) -> str:
    """Name the better of two outputs. One that no simulated model wrote counts as medium."""
    first, second = (
        float(found[2]) if (found := _SIGNATURE.search(part)) else SIZES["medium"]
        for part in prompt.text.split(_SECOND_OUTPUT, 1)
    )
    return "m" if first + leaning > second else "M"


def _verdict(prompt: Prompt, first: float, last: float) -> str:
    verdict = "C" if abs(first - last) < _TIE_MARGIN else "A" if first > last else "B"
    if "[[A>B]]" in prompt.text:
        by = ">>" if abs(first - last) > _STRONG_MARGIN else ">"
        verdict = {"A": f"A{by}B", "B": f"B{by}A", "C": "A=B"}[verdict]
    return f"A simulated judge puts A near {first:.1f} and B near {last:.1f}.\n\n[[{verdict}]]"
