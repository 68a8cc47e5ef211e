"""Prompt caches: where a request's breakpoints are, and what it reads and writes at them."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from mtjudge.simulator.models import SimulatedModel, tokens_in
from mtjudge.simulator.protocols import Body, Prompt, RefusalError

_MOST_WRITES = 4
_OPENAI_MOST_READS = 80
_LIFETIMES = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43_200}
_OPTIONS, _MARK = "prompt_cache_options", "prompt_cache_breakpoint"


class Breakpoint(NamedTuple):
    key: bytes
    tokens: int
    """These are counted from the start of the prompt."""
    ttl: str


class Cache:
    """The cached prefixes, and when each expires. `now` is in seconds, on any steady clock."""

    def __init__(self) -> None:
        self._kept_until: dict[bytes, float] = {}

    def look_up(self, marks: Sequence[Breakpoint], now: float) -> tuple[int, int, int]:
        """Return the tokens read, those written, and those written to be kept for an hour."""
        read = max((m.tokens for m in marks if self._kept_until.get(m.key, now) > now), default=0)
        hour = max((m.tokens for m in marks if m.ttl == "1h"), default=0)
        return read, marks[-1].tokens - read, max(0, hour - read)

    def keep(self, marks: Sequence[Breakpoint], now: float) -> None:
        for key, _, ttl in marks[-_MOST_WRITES:]:
            self._kept_until[key] = max(self._kept_until.get(key, now), now + _LIFETIMES[ttl])


def breakpoints(prompt: Prompt, model: SimulatedModel) -> list[Breakpoint]:
    """Return the breakpoints that count, shortest first. Refuse what the provider would."""
    if prompt.api == "gemini":
        return []
    blocks = [block for turn in prompt.turns for block in turn.blocks]
    if prompt.api != "anthropic" and model.cache == "none":
        for name, places in (_OPTIONS, [prompt.body]), (_MARK, blocks):
            if any(name in place for place in places):
                raise RefusalError(400, f"'{name}' is not supported with this model.", name)
        return []
    read_marks = _anthropic_marks if prompt.api == "anthropic" else _openai_marks
    ttls = read_marks(prompt.body, blocks)
    if not ttls or model.cache == "none":
        return []
    return [mark for mark in _locate(prompt, ttls) if mark.tokens >= model.cache_minimum]


def _locate(prompt: Prompt, ttls: dict[int, str]) -> list[Breakpoint]:
    """Make a breakpoint of each block that has a lifetime in `ttls`, which counts all blocks."""
    prefix = hashlib.sha256(ascii((prompt.api, prompt.model)).encode())
    marks, place, length = [], 0, 0
    for turn in prompt.turns:
        prefix.update(f"\1{turn.role!a}".encode())
        for block in turn.blocks:
            prefix.update(ascii(block.get("text", block)).encode())
            length += len(block.get("text", ""))
            if ttl := ttls.get(place):
                marks.append(Breakpoint(prefix.digest(), tokens_in(prompt.text[:length]), ttl))
            place += 1
        length += 1  # The line break between two messages in `prompt.text`.
    return marks


def _anthropic_marks(body: Body, blocks: list[Body]) -> dict[int, str]:
    if not all(block["text"].strip() for block in blocks if block["type"] == "text"):
        raise RefusalError(400, "Text content blocks must contain non-whitespace text.")
    if _OPTIONS in body or any(_MARK in block for block in blocks):
        raise RefusalError(400, f"Extra inputs are not permitted: {_OPTIONS}, {_MARK}.")
    marks = [(place, block.get("cache_control")) for place, block in enumerate(blocks)]
    ttls: dict[int, str] = {}
    for place, mark in [*marks, (len(blocks) - 1, body.get("cache_control"))]:
        if mark is not None:
            _check("cache_control", mark, type=["ephemeral"], ttl=[None, "5m", "1h"])
            ttls.setdefault(place, mark.get("ttl") or "5m")
    if len(ttls) > _MOST_WRITES:
        raise RefusalError(400, f"At most 4 blocks may have cache_control. Found {len(ttls)}.")
    return ttls


def _openai_marks(body: Body, blocks: list[Body]) -> dict[int, str]:
    options = body.get(_OPTIONS, {})
    _check(_OPTIONS, options, mode=[None, "implicit", "explicit"], ttl=[None, "30m"])
    ttls = {}
    for place, block in enumerate(blocks):
        if _MARK in block:
            _check(_MARK, block[_MARK], mode=["explicit"], ttl=[None, "30m", "12h"])
            ttls[place] = block[_MARK].get("ttl") or "30m"
    if options.get("mode") != "explicit":
        ttls.setdefault(len(blocks) - 1, "30m")
    # Too many marks are no error here: the earliest ones are passed over.
    return dict(list(ttls.items())[-_OPENAI_MOST_READS:])


def _check(name: str, given: object, **allowed: list[str | None]) -> None:
    """Refuse a value that is not `allowed`. None among a field's values makes it optional."""
    if not (
        isinstance(given, dict)
        and given.keys() <= allowed.keys()
        and all(given.get(field) in values for field, values in allowed.items())
    ):
        raise RefusalError(400, f"'{name}' is invalid: {given!r}.")
