"""How often one call is tried, and how long it waits in between."""

import random
from collections import Counter
from dataclasses import dataclass, field

from mtjudge.providers.values import Failure

# With a fifth of all attempts failing, twelve in a row happen once in 250 million calls.
MOST_ATTEMPTS = {"faulty": 12, "busy": 45, "costly": 3}
FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 8
_HINTS_TAKEN_AS_THEY_ARE = 3

LOST = Failure("lost", "the worker that carried this call died", wait_seconds=0)


@dataclass
class Attempts:
    """One call's failures. Free ones during an outage are the endpoint's, and are not counted."""

    _counts: Counter[str] = field(default_factory=Counter)

    def count(self, failure: Failure, may_be_billed: bool) -> None:
        if may_be_billed:
            self._counts["costly"] += 1
        else:
            self._counts["busy" if failure.busy else "faulty"] += 1

    @property
    def used_up(self) -> bool:
        return any(count >= MOST_ATTEMPTS[kind] for kind, count in self._counts.items())

    def backoff(self, failure: Failure) -> float:
        failures = self._counts.total()
        # After a 429 the gate does the waiting, for every call.
        hint = 0 if failure.action == "wait" else failure.wait_seconds
        if hint is not None and failures <= _HINTS_TAKEN_AS_THEY_ARE:
            return hint
        longest = min(FIRST_BACKOFF_SECONDS * 2.0 ** (failures - 1), LONGEST_BACKOFF_SECONDS)
        return max(hint or 0, longest * random.uniform(0.5, 1))
