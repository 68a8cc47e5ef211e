"""How long a model's replies are: from its stored calls, or else a wide guess."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mtjudge.planning.bound_sweep import Caller
from mtjudge.store.reader import Reader

Range = NDArray[np.float64]
"""Low, likely and high."""

_FEWEST_CALLS = 4
_USUAL_TOKENS = np.array([80, 400, 1200])
_USUAL_REASONING = np.array([0, 1000, 6000])
_USUAL_TOKENS_PER_ROUGH = np.array([0.85, 1, 1.3])

_ALIKE = """
select id from _store.definitions
where kind = $kind and if($own, id = $id, (definition ->> '$.model') = $model)
"""
_CALLS = f"""
select
    count(*), avg(output_tokens), stddev_samp(output_tokens),
    sum(input_tokens) / sum(rough_tokens), avg(seconds),
    sum(cached_tokens) / sum(input_tokens), sum(cache_write_tokens) / sum(input_tokens)
from _store.replies
where caller_id in ({_ALIKE}) and input_tokens > 0 and output_tokens is not null
"""
_ANSWERS = f"""
select count(*), avg(strlen(text) / 4), stddev_samp(strlen(text) / 4)
from _store.results
where text is not null and model_id in ({_ALIKE})
"""


class Habits(NamedTuple):
    learned_from: int
    """Calls."""
    output_tokens: Range
    """Reasoning included."""
    answer_size: Range
    """What others are shown, in rough tokens."""
    tokens_per_rough: Range
    seconds: float | None = None
    cached_share: float = 0
    written_share: float = 0


def habits_of(reader: Reader, caller: Caller, cap: int) -> Habits:
    """From this version if it has enough calls, and else from any with the same model."""
    version, most = caller.version, cap or math.inf
    for own in (True, False):
        ids = {
            "kind": version.kind,
            "own": own,
            "id": version.id,
            "model": version.definition.model,
        }
        [(calls, mean, spread, ratio, *rest)] = reader.sql_rows(_CALLS, ids)
        if calls >= _FEWEST_CALLS:
            output = np.minimum(_around(calls, mean, spread), most)
            [(answers, size, spread)] = reader.sql_rows(_ANSWERS, ids)
            shown = _around(answers, size, spread) if answers > 1 else output
            return Habits(calls, output, shown, np.full(3, ratio), *rest)
    # Our defaults raise the cap only for a model that reasons.
    reasoning = _USUAL_REASONING * ("max_tokens" in version.definition.defaults)
    output, shown = (np.minimum(each, most) for each in (_USUAL_TOKENS + reasoning, _USUAL_TOKENS))
    return Habits(0, output, shown, _USUAL_TOKENS_PER_ROUGH)


def _around(count: int, mean: float, spread: float) -> Range:
    margin = 2 * spread / math.sqrt(count)
    return np.array([max(0, mean - margin), mean, mean + margin])
