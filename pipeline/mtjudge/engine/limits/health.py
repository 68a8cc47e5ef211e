"""Whether failures mean that an endpoint is down, or only that some calls are bad."""

from dataclasses import dataclass

from mtjudge.providers.values import Failure

FAILURES_THAT_ALARM = 4
# One question can break a provider every time, and there may be thousands of calls about it.
# If there is no other to try, it gets the blame after this long, by whether the server says "busy".
GRACE_SECONDS = {False: 30, True: 600}
MOST_BILLED_PROBES = 12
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


def patience_with(failure: Failure, stated: float | None, has_answered: bool) -> float:
    """For how many seconds an endpoint may keep failing so."""
    if stated is not None:
        return stated
    known = has_answered or (failure.busy and failure.cause != "connection")
    return DEFAULT_PATIENCE_SECONDS if known else DEFAULT_PATIENCE_WITH_A_STRANGER


class Health:
    def __init__(self, patience: float | None) -> None:
        self.down_since: float | None = None
        self.next_probe_at = 0.0
        self.wants_witness = False
        """Whether a call about another question would tell us more."""
        self._has_answered = False
        self._patience = patience
        self._failing: dict[str, int] = {}
        self._bad_questions: set[int] = set()
        self._billed_probes = 0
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
        self._has_answered = True
        self._latest_answered = max(self._latest_answered, number)
        self._recover()

    def failed(self, call: Suspect, failure: Failure, now: float, in_flight: int) -> None:
        # Where a later call was answered, the fault may well be this call's own.
        overtaken = (call.first_sent or 0) <= self._latest_answered
        if not overtaken and call.question not in self._bad_questions:
            self._failing[call.id] = call.question
        if self.down_since is None:
            # Failures come back sooner than replies do, so the calls still out may all be fine.
            if len(self._failing) < max(FAILURES_THAT_ALARM, in_flight):
                return
            self.down_since = now
        self._billed_probes += failure.billed is not None
        self.wants_witness = True
        grace = min(GRACE_SECONDS[failure.busy], self.patience(failure))
        if len(self.failing_questions) == 1 and now - self.down_since >= grace:
            self._recover()
        elif not in_flight:
            self.next_probe_at = now + self._probe_seconds
            self._probe_seconds = min(2 * self._probe_seconds, LONGEST_PROBE_SECONDS)

    def is_hopeless(self, failure: Failure, now: float) -> bool:
        return self.down_since is not None and (
            now - self.down_since >= self.patience(failure)
            or self._billed_probes >= MOST_BILLED_PROBES
        )

    def patience(self, failure: Failure) -> float:
        return patience_with(failure, self._patience, self._has_answered)

    def _recover(self) -> None:
        if self.down_since is not None and len(self.failing_questions) == 1:
            self._bad_questions |= self.failing_questions
        self._failing.clear()
        self.down_since, self.wants_witness = None, False
        self._probe_seconds, self._billed_probes = FIRST_PROBE_SECONDS, 0
