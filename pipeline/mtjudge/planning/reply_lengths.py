"""How long a model's replies are: from its stored calls, or else a wide guess."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mtjudge.config.versions import Versions
from mtjudge.planning.bound_sweep import Caller
from mtjudge.store.reader import Reader

Range = NDArray[np.float64]
"""A low, a likely and a high value."""

_FEWEST_CALLS = 4
_USUAL_TOKENS = np.array([80, 400, 1200])
_USUAL_REASONING = np.array([0, 1000, 6000])
_USUAL_TOKENS_PER_ROUGH = np.array([0.85, 1, 1.3])


class ReplyLengths(NamedTuple):
    learned_from: int
    """The number of stored calls behind these figures."""
    output_tokens: Range
    answer_size: Range
    """The part that a judge is shown, without reasoning, in rough tokens."""
    tokens_per_rough: Range
    seconds: float | None = None
    cached_share: float = 0
    written_share: float = 0
    reported_usd: Range | None = None
    """What a function says that a call costs."""


def reply_lengths(reader: Reader, stored: Versions, caller: Caller, cap: int) -> ReplyLengths:
    """Learn from this version if it has enough calls, and else from any with the same model."""
    version, most = caller.version, cap or math.inf
    if caller.endpoint.is_own:
        return _of_own_system(reader, caller)
    alike = [
        other.id
        for other in stored.by_id.values()
        if other.kind == version.kind
        and getattr(other.definition, "model", None) == version.definition.model
    ]
    # AlpacaEval's verdicts of one token say nothing of a judge that has room to write.
    shortest = 2 if version.kind == "judge" and most > 1 else 0
    for ids in dict.fromkeys([(version.id,), tuple(alike)]) if alike else ():
        [row] = reader.rows("planning.reply_lengths", ids=list(ids), shortest=shortest)
        calls, mean, spread, ratio, *rest, answers, size, size_spread = row
        if calls >= _FEWEST_CALLS:
            output = np.minimum(_around(calls, mean, spread), most)
            shown = _around(answers, size, size_spread) if answers > 1 else output
            return ReplyLengths(calls, output, shown, np.full(3, ratio), *rest)
    # Our defaults raise the cap only for a model that reasons.
    reasoning = _USUAL_REASONING * ("max_tokens" in version.definition.defaults)
    output, shown = (np.minimum(each, most) for each in (_USUAL_TOKENS + reasoning, _USUAL_TOKENS))
    return ReplyLengths(0, output, shown, _USUAL_TOKENS_PER_ROUGH)


def _of_own_system(reader: Reader, caller: Caller) -> ReplyLengths:
    """It counts no tokens. Another bot says nothing of this one, but its earlier versions do."""
    no_tokens = np.zeros(3)
    for ids in dict.fromkeys([(caller.version.id,), caller.lineage]):
        [row] = reader.rows("own_systems.habits", ids=list(ids))
        calls, seconds, size, spread, priced, *cost = row
        if calls >= _FEWEST_CALLS:
            usd = _around(priced, *cost) if priced else None
            shown = _around(calls, size, spread)
            return ReplyLengths(calls, no_tokens, shown, no_tokens, seconds, reported_usd=usd)
    return ReplyLengths(0, no_tokens, _USUAL_TOKENS, no_tokens)


def _around(count: int, mean: float, spread: float) -> Range:
    margin = 2 * spread / math.sqrt(count)
    return np.array([max(0, mean - margin), mean, mean + margin])
