"""How often one call is tried, and how long it waits in between. tenacity runs the loop."""

import random

from tenacity import RetryCallState

from mtjudge.engine.budget import MOST_BILLED_FAILURES
from mtjudge.providers.values import Failure
from mtjudge.timing import Timing

# With a fifth of all attempts failing, twelve in a row happen once in 250 million calls.
_MOST_FAILURES = {"faulty": 12, "busy": 45, "billed": MOST_BILLED_FAILURES}
_HINTS_TAKEN_AS_THEY_ARE = 3
_MOST_DOUBLINGS = 64

LOST = Failure("lost", "the worker that carried this call died", wait_seconds=0)


class RetryPolicy:
    """Counts one call's failures by kind."""

    def __init__(self, timing: Timing, seconds_for_capacity: float = 0) -> None:
        """For `seconds_for_capacity`, a server may say that it is busy as often as it likes."""
        self._timing, self._seconds_for_capacity = timing, seconds_for_capacity
        self._failures: list[str] = []

    def count(self, failure: Failure, may_be_billed: bool) -> None:
        self._failures.append("billed" if may_be_billed else "busy" if failure.busy else "faulty")

    def is_used_up(self, retry: RetryCallState) -> bool:
        spent = {
            kind for kind, most in _MOST_FAILURES.items() if self._failures.count(kind) >= most
        }
        is_patient = (retry.seconds_since_start or 0) < self._seconds_for_capacity
        return bool(spent - {"busy"} if is_patient else spent)

    def backoff(self, retry: RetryCallState) -> float:
        failure, failures = failure_of(retry), len(self._failures)
        hint = failure.wait_seconds
        if failure.action == "wait":  # The gate makes the other calls wait only at a real limit.
            hint = hint or self._timing.pause_after_429
        if hint is not None and failures <= _HINTS_TAKEN_AS_THEY_ARE:
            return hint
        doubled = self._timing.first_backoff * 2.0 ** min(failures - 1, _MOST_DOUBLINGS)
        return max(hint or 0, min(doubled, self._timing.longest_backoff) * random.uniform(0.5, 1))


async def is_worth_retrying(retry: RetryCallState) -> bool:
    """An exception is a bug or a cancellation, and `result` raises it again."""
    outcome = retry.outcome and retry.outcome.result()
    return isinstance(outcome, Failure) and outcome.is_transient


def failure_of(retry: RetryCallState) -> Failure:
    assert retry.outcome
    failure: Failure = retry.outcome.result()
    return failure
