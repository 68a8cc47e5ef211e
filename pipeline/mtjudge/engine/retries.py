"""How often one call is tried, and how long it waits in between."""

import random
from collections import Counter
from dataclasses import dataclass, field

from mtjudge.providers.values import Failure

# With a fifth of all attempts failing, twelve in a row happen once in 250 million calls.
MOST_ATTEMPTS = {"faulty": 12, "busy": 30, "costly": 3, "lost": 6}
FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 8

LOST = Failure("connection", "the worker that carried this call died", wait_seconds=0)


@dataclass
class Attempts:
    """One call's failures. Those during an outage are the endpoint's, and are not counted."""

    _counts: Counter[str] = field(default_factory=Counter)

    def count(self, failure: Failure) -> None:
        if failure is LOST:
            self._counts["lost"] += 1
        elif failure.billed or failure.cause == "timeout":
            self._counts["costly"] += 1
        else:
            self._counts["busy" if failure.busy else "faulty"] += 1

    @property
    def used_up(self) -> bool:
        return any(count >= MOST_ATTEMPTS[kind] for kind, count in self._counts.items())

    def backoff(self, failure: Failure) -> float:
        if failure.action == "wait":  # The gate holds every call back for that long.
            return 0
        if failure.wait_seconds is not None:
            return failure.wait_seconds
        longest = FIRST_BACKOFF_SECONDS * 2 ** min(max(0, self._counts.total() - 1), 20)
        return float(min(longest, LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1))
