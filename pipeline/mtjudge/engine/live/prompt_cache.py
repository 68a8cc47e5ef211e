"""Which prefixes of one caller's requests are worth a provider's cache, and who writes each.

A write can cost more than plain input, so a prefix is marked only if a second request is known to
need it. One request then goes ahead to write it, and the others wait, and read.
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mtjudge.config.definitions import Question
from mtjudge.planning.bound_sweep import Call
from mtjudge.providers.image_tokens import image_tokens
from mtjudge.providers.tokens import rough_tokens
from mtjudge.providers.values import Breakpoints, Message
from mtjudge.providers.wire import Wire

LOOK_AHEAD = 256
# Anthropic's entries, the shortest-lived, last five minutes from their last use.
_WARM_SECONDS = 240
# Our count of tokens is rough, and a mark on too short a prefix is free.
_BENEFIT_OF_DOUBT = 0.75
# A prefix of fewer tokens than these is not cached, and nothing is charged for trying.
_USUAL_MINIMUM = 1024
_MINIMUMS = {
    r"claude-(fable|(opus-5|(sonnet|haiku)-5-[5-9]))": 512,
    r"claude-opus-4-7": 2048,
    r"claude-(haiku-4-5|opus-4-6)|gemini": 4096,
}
_CACHE_BY_THEMSELVES = ("openai", "azure", "gemini", "vertex", "deepseek")


def _shortest_cached(wire: Wire) -> float:
    """Return the fewest tokens that the provider caches, or infinity where no cache is known."""
    endpoint = wire.endpoint
    if not (wire.takes_cache_marks or endpoint.built_in in _CACHE_BY_THEMSELVES):
        return float("inf")
    found = (size for name, size in _MINIMUMS.items() if re.search(name, endpoint.model))
    return next(found, _USUAL_MINIMUM)


class CacheUse(NamedTuple):
    """Where one request's shared prefixes end. Each event is set once a prefix is written."""

    breakpoints: Breakpoints = ()
    writes: Sequence[asyncio.Event] = ()
    reads: Sequence[asyncio.Event] = ()


class PromptCache:
    def __init__(self, wire: Wire, questions: Mapping[int, Question]) -> None:
        self._shortest, self._questions = _BENEFIT_OF_DOUBT * _shortest_cached(wire), questions
        self._model = wire.endpoint.model
        self._written: dict[int, tuple[asyncio.Event, float]] = {}
        self.has_long_prompts = False
        """Whether prompts are long enough that calls should be planned many at a time."""

    def plan(self, calls: Sequence[Call]) -> list[CacheUse]:
        """Decide for the calls that are about to be made, in their order."""
        if self._shortest == float("inf") or not calls:
            return [CacheUse()] * len(calls)
        now = time.monotonic()
        self._written = {k: v for k, v in self._written.items() if now - v[1] < _WARM_SECONDS}
        prefixes = [dict(self._long_prefixes(call)) for call in calls]
        users = Counter(key for own in prefixes for key, uses in own.values() for _ in range(uses))
        self.has_long_prompts |= bool(users)
        planned = []
        for own in prefixes:
            shared = {
                at: key for at, (key, _) in own.items() if users[key] > 1 or key in self._written
            }
            writes, reads = [], []
            for key in shared.values():
                if key in self._written:
                    reads.append(event := self._written[key][0])
                else:
                    writes.append(event := asyncio.Event())
                self._written[key] = event, now
            planned.append(CacheUse(tuple(shared), writes, reads))
        return planned

    def _long_prefixes(self, call: Call) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
        """Yield each long prefix's end, its hash, and how many requests are known to use it."""
        messages = call.request.messages
        for index, offset, uses in _ends(call, self._questions[call.key.question_key]):
            last = messages[index]
            # A message's images follow its text, so only those of earlier ones are in the prefix.
            prefix = (*messages[:index], Message(last.role, last.text[:offset]))
            tokens = rough_tokens(prefix) + image_tokens(prefix, self._model)
            if offset > 0 and tokens >= self._shortest:
                yield (index, offset), (hash(prefix), uses)


def _ends(call: Call, question: Question) -> Iterator[tuple[int, int, int]]:
    messages, last = call.request.messages, len(call.request.messages) - 1
    if messages[0].role == "system":
        yield 0, len(messages[0].text), 1
    if not call.key.judge_id:
        # The next turn repeats this one. With a fixed history it is asked anyway, and counted.
        goes_on = call.key.turn < len(question.turns) and not question.history
        yield from [(last - 2, len(messages[last - 2].text), 1)] if last >= 2 else ()
        yield last, len(messages[last].text), 1 + goes_on
        return
    # Every model has the question in common, and every opponent the answer that is shown first.
    text, said = messages[last].text, call.shown[0]
    yield last, (start := text.find(said[-1] if question.history else said[0])), 1
    if call.key.opponent_id and (found := text.find(said[-1], max(0, start))) >= 0:
        yield last, found + len(said[-1]), 1
