"""Which of a provider's possible ways of counting tokens it uses, as its headers show.

Some count the whole output cap against a limit, and some only what is read or written. We begin
with the most that it may count, so that a wrong guess costs a moment and no 429.
"""

from collections.abc import Sequence

# Our own count of a call's tokens may be too high by this much.
_DOUBT = 0.75


class TokenCount:
    """`counts` are what one call takes by each way of counting. The last is assumed at first."""

    def __init__(self) -> None:
        self.way = -1
        self._refuted, self._refutations_needed = 0, 1

    def replied(self, counts: Sequence[float], in_use: float) -> None:
        """A call cannot have taken more than all that is in use just after it was admitted."""
        # A figure that is below even the least count was not taken at that moment.
        if in_use < min(counts) / 2 or not self._is_refuted(counts, in_use):
            return
        self._refuted += 1
        if self._refuted >= self._refutations_needed:
            self._refuted = 0
            while self._is_refuted(counts, in_use):
                self.way -= 1

    def ran_out(self) -> None:
        """Count more again, and be slower to believe the headers next time."""
        if self.way < -1:
            self.way += 1
            self._refutations_needed *= 8

    def _is_refuted(self, counts: Sequence[float], in_use: float) -> bool:
        if self.way == -len(counts):
            return False
        if self.way == -1:
            return in_use < _DOUBT * counts[-1]
        # The lighter ways differ too little for so much doubt, so the nearer one is taken.
        return in_use < (counts[self.way] + counts[self.way - 1]) / 2
