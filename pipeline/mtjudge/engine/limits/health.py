"""Whether failures mean that an endpoint is down, or only that some calls are bad."""

from dataclasses import dataclass

from mtjudge.providers.values import Failure
from mtjudge.timing import Timing

FAILURES_THAT_ALARM = 4
MOST_BILLED_PROBES = 12


@dataclass(slots=True)
class Demand:
    """What the rate limiter knows of a call, across its attempts."""

    call_id: str
    question: int
    rough_tokens: int
    cap: int
    first_sent: int | None = None


def patience_with(
    failure: Failure, stated: float | None, has_answered: bool, timing: Timing
) -> float:
    """Return for how many seconds an endpoint may keep failing in this way."""
    if stated is not None:
        return stated
    is_real = has_answered or (failure.busy and failure.cause != "connection")
    return timing.patience if is_real else timing.patience_before_any_reply


class Health:
    def __init__(self, patience: float | None, timing: Timing) -> None:
        self.down_since: float | None = None
        self.next_probe_at = 0.0
        self._wants_control = False
        self._has_answered = False
        self._patience, self._timing = patience, timing
        self._failing: dict[str, int] = {}
        self._bad_questions: set[int] = set()
        self._billed_probes = 0
        self._probe_seconds = self._timing.first_probe
        self.sent = self._latest_answered = 0

    @property
    def is_down(self) -> bool:
        return self.down_since is not None

    def questions_to_avoid(self) -> set[int]:
        """Return the failing questions, once after each failure of an endpoint that seems down.

        One question can break a provider every time, and there may be thousands of calls about it.
        A call about another question tells that from an outage.
        """
        is_wanted, self._wants_control = self._wants_control, False
        return self._failing_questions if is_wanted else set()

    @property
    def _failing_questions(self) -> set[int]:
        return set(self._failing.values())

    def send(self, call: Demand) -> int:
        self.sent += 1
        call.first_sent = call.first_sent or self.sent
        return self.sent

    def answered(self, number: int) -> None:
        """Note that the `number`th call got a reply, or a refusal that was about it alone."""
        self._has_answered = True
        self._latest_answered = max(self._latest_answered, number)
        self._recover()

    def failed(self, call: Demand, failure: Failure, now: float, in_flight: int) -> None:
        # Where a later call was answered, the fault may well be this call's own.
        overtaken = (call.first_sent or 0) <= self._latest_answered
        if not overtaken and call.question not in self._bad_questions:
            self._failing[call.call_id] = call.question
        if self.down_since is None:
            # Failures come back sooner than replies do, so the calls still out may all be fine.
            if len(self._failing) < max(FAILURES_THAT_ALARM, in_flight):
                return
            self.down_since = now
        self._billed_probes += failure.billed is not None
        self._wants_control = True
        timing = self._timing
        grace = timing.blame_one_question_when_busy if failure.busy else timing.blame_one_question
        grace = min(grace, self.patience(failure))
        if len(self._failing_questions) == 1 and now - self.down_since >= grace:
            self._recover()
        elif not in_flight:
            self.next_probe_at = now + self._probe_seconds
            self._probe_seconds = min(2 * self._probe_seconds, timing.longest_probe)

    def is_hopeless(self, failure: Failure, now: float) -> bool:
        return self.down_since is not None and (
            now - self.down_since >= self.patience(failure)
            or self._billed_probes >= MOST_BILLED_PROBES
        )

    def patience(self, failure: Failure) -> float:
        return patience_with(failure, self._patience, self._has_answered, self._timing)

    def _recover(self) -> None:
        if self.down_since is not None and len(self._failing_questions) == 1:
            self._bad_questions |= self._failing_questions
        self._failing.clear()
        self.down_since, self._wants_control = None, False
        self._probe_seconds, self._billed_probes = self._timing.first_probe, 0
