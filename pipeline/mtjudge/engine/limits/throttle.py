"""A limit that nobody states, found from the 429s that it causes.

A provider refuses when its bucket is empty. So what it accepted between two refusals, over the time
between them, is its rate. We send at that rate and climb, slowly at first and then ever faster:
a limit that stays is seldom touched, and one that was raised is soon found.

Where refusals come only with as many calls in flight as were ever accepted, the limit is on
concurrency, and that is what is held instead.
"""

import math
from collections import deque
from typing import NamedTuple

FIRST_CLIMB_SECONDS = 10
LONGEST_CLIMB_SECONDS = 40
CATCH_UP_SECONDS = 0.1
IDLE_SECONDS = 2
TRIAL_FACTOR = 8
_SLOWEST_CLIMB_SECONDS = 120
_MEMORY_SECONDS = 60
_HASTY_CLIMB_SECONDS = 1
_EPISODES_IN_DOUBT = 2
_HELD_SECONDS = 1.5
_SLOTS_TRIAL_SECONDS = 4
_TOGETHER_SECONDS = 0.1


class Sent(NamedTuple):
    at: float
    cost: float
    ahead: int
    """The calls that were in flight before it."""
    episode: int
    """How many episodes of refusals there had been."""


class Throttle:
    def __init__(self) -> None:
        self.next_at = 0.0
        self.slowed_in_vain = False
        """Whether the last episode showed that the refusals do not follow our rate."""
        self._rate: float | None = None
        self._best_rate, self._falls = 0.0, 0
        self._slots: int | None = None
        self._episode = self._trial_seconds = 0
        self._climb_seconds: float = FIRST_CLIMB_SECONDS
        self._recent: deque[tuple[float, float]] = deque(maxlen=10_000)
        # These count from the last episode: what was accepted, and the time spent sending.
        self._accepted = self._busy = self._climbed = self._last_at = 0.0
        self._most_accepted: deque[int] = deque([0], maxlen=6)
        self._held_rate, self._held_until = math.inf, 0.0
        self._refused_at = -math.inf
        self._refused_at_peak = False

    @property
    def concurrency(self) -> float:
        if self._slots is None:
            return math.inf
        return self._slots + int(
            max(self._slots, 8) * (self._climbed / self._climb_seconds) ** 3 / 8
        )

    def send(self, now: float, cost: float, ahead: int) -> Sent:
        usual_gap = cost / self._rate if self._rate else 0
        gap = min(max(0, now - self._last_at), max(IDLE_SECONDS, 3 * usual_gap))
        self._last_at = max(now, self._last_at)
        self._accepted += cost
        self._busy += gap
        self._climbed += gap
        self._recent.append((now, cost))
        if self._rate and (self._slots is None or self._climbed < self._trial_seconds):
            climbed = self._climbed / self._climb_seconds
            rate = self._rate * (1 + climbed / 10 + climbed**3 if self._slots is None else 1.5)
            self.next_at = max(self.next_at, now - CATCH_UP_SECONDS) + cost / rate
        elif now < self._held_until:
            self.next_at = max(self.next_at, now - CATCH_UP_SECONDS) + cost / self._held_rate
        return Sent(now, cost, ahead, self._episode)

    def accepted(self, sent: Sent) -> None:
        # Among calls that set out together, those ahead of it may be the ones that were refused.
        if not 0 <= self._refused_at - sent.at < _TOGETHER_SECONDS:
            self._most_accepted[-1] = max(self._most_accepted[-1], sent.ahead + 1)

    def is_news(self, refused: Sent) -> bool:
        """A refusal is not, if its call was on its way when the last episode began."""
        return refused.episode == self._episode

    def is_cheap(self, pause: float) -> bool:
        """Say whether the rate is so low that this pause holds back hardly any call."""
        return self._rate is not None and min(self._rate, self._best_rate or math.inf) * pause < 2

    def was_due(self, refused: Sent, in_flight: int) -> bool:
        """Say whether more has been sent than the limit that was found allows."""
        if self._slots is not None:
            return max(refused.ahead, in_flight) >= self._slots
        return self._rate is not None and self._accepted > 0.97 * self._rate * self._busy

    def hold(self, now: float, pause: float, reply_seconds: float) -> None:
        """Pause, and then keep to the recent rate for a moment, so that no burst meets a limit."""
        self._held_rate = self._recent_rate(now, pause, reply_seconds)
        self.next_at = now + pause
        self._held_until = self.next_at + _HELD_SECONDS

    def strayed(self) -> None:
        """Strays may have come together by chance, so a limit that is new is soon tested."""
        if (
            self._rate
            and self._episode <= _EPISODES_IN_DOUBT
            and self._climbed > _HASTY_CLIMB_SECONDS
        ):
            self._climb_seconds = _HASTY_CLIMB_SECONDS

    def refused(
        self,
        sent: Sent,
        refusals: int,
        now: float,
        pause: float,
        reply_seconds: float,
        in_flight: int,
    ) -> None:
        """Begin an episode. It took so many `refusals` to be sure of it, and `sent` is the last."""
        accepted, self.slowed_in_vain = self._accepted - refusals * sent.cost, False
        # With nothing accepted it is an outage, which says nothing of the limit.
        if accepted > sent.cost / 2:
            self._learn_rate(accepted, now, pause, reply_seconds)
            self._learn_slots(max(sent.ahead, min(in_flight, self._slots or 0)))
        self._refused_at = now
        self._episode += 1
        self._accepted, self._climbed = 0, 0
        self._busy, self._last_at = pause, now + pause

    def _learn_rate(self, accepted: float, now: float, pause: float, reply_seconds: float) -> None:
        if self._rate is None:
            # This is too high, since it emptied the bucket. The next episode will correct it.
            self._rate = self._recent_rate(now, pause, reply_seconds)
            self._climb_seconds = FIRST_CLIMB_SECONDS / 2
            return
        rate = accepted / max(self._busy, 1e-3)
        steady = 0.85 < rate / self._rate < 1.15
        climb = (
            min(2 * self._climb_seconds, LONGEST_CLIMB_SECONDS) if steady else FIRST_CLIMB_SECONDS
        )
        self._falls = self._falls + 1 if rate < 0.7 * self._rate else 0
        self._best_rate = max(self._best_rate, rate)
        if rate < self._best_rate / 2:
            # Some refusals have nothing to do with our rate, and slowing down for those never ends.
            # So try far faster: a real limit then gives the same measure again, and these do not.
            rate, self._best_rate = TRIAL_FACTOR * rate, rate
            self.slowed_in_vain = self._falls > 1  # One fall may be chance, or a lowered limit.
        self._rate = rate
        self._climb_seconds = max(climb, 2 * pause, min(20 / rate, _SLOWEST_CLIMB_SECONDS))

    def _recent_rate(self, now: float, pause: float, reply_seconds: float) -> float:
        span = min(max(1, reply_seconds, pause), _MEMORY_SECONDS)
        return max(1, sum(cost for at, cost in self._recent if at > now - span)) / span

    def _learn_slots(self, ahead: int) -> None:
        # Our count runs a little above the server's, by the replies that are on their way back.
        at_peak = ahead >= max(1, int(0.8 * max(self._most_accepted)))
        if at_peak and self._refused_at_peak:
            # It may yet be a limit on the rate, which then refuses again with fewer in flight.
            self._trial_seconds = _SLOTS_TRIAL_SECONDS if self._slots is None else 0
            self._slots = max(1, ahead if ahead >= (self._slots or 0) else ahead - ahead // 16)
            self._climb_seconds = LONGEST_CLIMB_SECONDS
        else:
            self._slots = None
        self._refused_at_peak = at_peak
        self._most_accepted.append(0)
