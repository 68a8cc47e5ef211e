"""How many questions may be open under a budget. No I/O.

Wherever the money ends, every model should have been through the same questions. So a question is
opened only when the money that is left would pay for all the work that is open, with room to spare.
Within those questions each model goes at its own pace.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

# The open work may cost this many times its estimate and still finish.
_MARGIN = 2
# A round of batches may take a day, and can use only a part of the money that is left. So more is
# opened at once, and the last of a budget that cannot finish the sweep is not spent.
_MARGIN_FOR_BATCHES, _SHARE_LEFT_BY_BATCHES = 1.3, 0.1


class Pace(NamedTuple):
    """How far one model or judge has got in this run, and what it costs."""

    lacked: int
    ended: int
    usd_for_a_result: float


Paces = Mapping[int, Pace]


class Coverage:
    def __init__(self, left_by_question: Sequence[int], budget_usd: float, batched: bool) -> None:
        self._margin = _MARGIN_FOR_BATCHES if batched else _MARGIN
        self._unspent_usd = _SHARE_LEFT_BY_BATCHES * budget_usd if batched else 0
        self.open_questions = 0
        self._before = [0, *accumulate(left_by_question)]
        # These count from when the run was last idle, since some results never become ready.
        self._settled = 0
        self._ended: dict[int, int] = {}

    @property
    def is_all_open(self) -> bool:
        return self.open_questions >= len(self._before) - 1

    def open_more(self, paces: Paces, left_usd: float) -> bool:
        """Open as many questions as the money allows, and say whether there were any."""
        start, usable = self.open_questions, left_usd / self._margin
        if not self._can_finish(paces, left_usd):
            usable = min(usable, left_usd - self._unspent_usd)
        more = range(start + 1, len(self._before))
        self.open_questions += bisect_right(more, usable, key=lambda end: self._cost(end, paces))
        return self.open_questions > start

    def open_when_idle(self, paces: Paces, left_usd: float) -> bool:
        """Open one question that lacks a result, unless the money is as good as spent."""
        self._settled = self._before[self.open_questions]
        self._ended = {caller: pace.ended for caller, pace in paces.items()}
        if self._unspent_usd > max(0, left_usd) and not self._can_finish(paces, left_usd):
            return False
        self.open_questions = min(bisect_right(self._before, self._settled), len(self._before) - 1)
        return True

    def _can_finish(self, paces: Paces, left_usd: float) -> bool:
        return self._cost(len(self._before) - 1, paces) <= left_usd

    def _cost(self, end: int, paces: Paces) -> float:
        """Estimate what is still to pay for the questions before `end`."""
        share = (self._before[end] - self._settled) / max(1, self._before[-1])
        return sum(
            max(0, share * lacked - ended + self._ended.get(caller, 0)) * usd
            for caller, (lacked, ended, usd) in paces.items()
        )
