"""How many calls to keep in flight, judged by how long they take.

A server that is given more than it can do queues it, and every reply gets slower. So the window
grows while replies take little longer than they did with only a few in flight.
"""

import math

FEW = 4
MOST = 4096
# A batching server is still gaining throughput when its replies take several times as long.
TOLERATED_SLOWDOWN = 4
# Less delay than this may be a busy worker's, and says nothing of the server.
NEGLIGIBLE_SECONDS = 0.15
SAFE_SHARE_OF_TIMEOUT = 0.3


class _Typical:
    """A moving geometric mean, which one very slow reply cannot carry off."""

    def __init__(self) -> None:
        self._log, self._count = 0.0, 0

    def add(self, value: float, memory: float) -> None:
        self._count += 1
        self._log += (math.log(max(value, 1e-9)) - self._log) / min(self._count, memory)

    @property
    def value(self) -> float:
        return math.exp(self._log)


class Window:
    def __init__(self) -> None:
        self.size = float(FEW)
        self._seconds, self._pace, self._unloaded_pace = _Typical(), _Typical(), _Typical()

    @property
    def seconds(self) -> float:
        """What a reply takes at present."""
        return self._seconds.value

    def replied(self, seconds: float, work: float, ahead: int, timeout: float, full: bool) -> None:
        """`work` stands for the reply's size, and `ahead` counts the calls that were before it."""
        self._seconds.add(seconds, memory=max(2, self.size / 2))
        self._pace.add(seconds / work, memory=max(2, self.size / 2))
        if ahead < FEW:
            self._unloaded_pace.add(seconds / work, memory=16)
        slowdown = self._pace.value / self._unloaded_pace.value
        headroom = min(
            max(TOLERATED_SLOWDOWN / slowdown, NEGLIGIBLE_SECONDS / self.seconds),
            max(SAFE_SHARE_OF_TIMEOUT * timeout / self.seconds, 1.3 / slowdown),
        )
        # Each reply takes one step, so a round of replies multiplies the window by its headroom.
        if headroom < 1:
            self.size = max(min(self.size, FEW), self.size + headroom - 1)
        elif full:
            self.size = min(MOST, self.size + min(1, headroom - 1))

    def open_to(self, size: float) -> None:
        self.size = min(MOST, max(self.size, size))

    def timed_out(self, ahead: int) -> None:
        self.size = max(1, min(self.size, ahead / 2))
