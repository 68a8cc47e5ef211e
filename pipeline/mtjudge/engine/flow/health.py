"""Whether failures mean that an endpoint is down, or only that some calls are bad."""

from dataclasses import dataclass

from mtjudge.providers.values import Failure

FAILURES_THAT_ALARM = 4
# One question can break a provider every time, and there may be thousands of calls about it.
QUESTIONS_THAT_PROVE = 3
FIRST_PROBE_SECONDS = 0.25
LONGEST_PROBE_SECONDS = 15
DEFAULT_PATIENCE_SECONDS = 7200
# An endpoint that has never answered and does not say "busy" is more likely misconfigured.
DEFAULT_PATIENCE_WITH_A_STRANGER = 60


@dataclass
class Suspect:
    """A call, across its attempts."""

    id: str
    question: int
    first_sent: int | None = None


class Health:
    def __init__(self, patience: float | None) -> None:
        self.down_since: float | None = None
        self.next_probe_at = 0.0
        self.wants_witness = False
        """Whether a call about another question would tell us more."""
        self.has_answered = False
        self._patience = patience
        self._failing: dict[str, int] = {}
        self._probe_seconds = FIRST_PROBE_SECONDS
        self._sent = self._latest_answered = 0

    @property
    def failing_questions(self) -> set[int]:
        return set(self._failing.values())

    def send(self, call: Suspect) -> int:
        self._sent += 1
        call.first_sent = call.first_sent or self._sent
        return self._sent

    def answered(self, number: int) -> None:
        """The `number`th call sent got a reply, or a refusal that was about that call alone."""
        self.has_answered = True
        self._latest_answered = max(self._latest_answered, number)
        self._failing.clear()
        self.down_since, self.wants_witness = None, False
        self._probe_seconds = FIRST_PROBE_SECONDS

    def failed(self, call: Suspect, failure: Failure, now: float, in_flight: int) -> None:
        # Where a later call was answered, the fault may well be this call's own.
        if failure.busy or (call.first_sent or 0) > self._latest_answered:
            self._failing[call.id] = call.question
        # Failures come back sooner than replies do, so the calls still out may all be fine.
        if self.down_since is None and len(self._failing) < max(FAILURES_THAT_ALARM, in_flight):
            return
        self.wants_witness = not failure.busy
        if self.down_since is None and (
            failure.busy or len(self.failing_questions) >= QUESTIONS_THAT_PROVE
        ):
            self.down_since = now
        if self.down_since is not None and not in_flight:
            self.next_probe_at = now + self._probe_seconds
            self._probe_seconds = min(2 * self._probe_seconds, LONGEST_PROBE_SECONDS)

    def patience(self, failure: Failure) -> float:
        if self._patience is not None:
            return self._patience
        known = self.has_answered or (failure.busy and failure.cause != "connection")
        return DEFAULT_PATIENCE_SECONDS if known else DEFAULT_PATIENCE_WITH_A_STRANGER
