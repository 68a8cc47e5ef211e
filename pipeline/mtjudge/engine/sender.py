"""`Sender`: how a call gets its reply. The table of senders is in `dispatcher.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Set
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from mtjudge.engine.caller_state import CallerState
from mtjudge.engine.context import RunContext
from mtjudge.judging.reading import Reading
from mtjudge.planning.bound_sweep import Call, Caller
from mtjudge.providers.values import Failure, Reply
from mtjudge.store.keys import ResultKey


class Replied(NamedTuple):
    reply: Reply
    attempt: int
    reading: Reading | None = None
    """What the reply says, where the sender has had it read already."""


Outcome = Replied | Failure | Reading | None
"""A `Reading` is a result that needed no call. None means that the call was not made, because the
budget ran short or its caller stopped."""


class Sender(ABC):
    """Gets the replies for one model or judge, and records each with the run's recorder.

    It gives each call's outcome to `done`. If the reply will take hours, it instead returns the
    call's key from a later `poll`, and the dispatcher then finds the reply among the stored ones.
    """

    is_free = False
    """If so, its work costs nothing, and is done even when the budget is spent."""

    def __init__(
        self, context: RunContext, state: CallerState, done: Callable[[Call, Outcome], None]
    ) -> None:
        self.context, self.state, self.done = context, state, done

    @staticmethod
    @abstractmethod
    def serves(caller: Caller) -> bool:
        """Say whether this caller's new calls go this way."""

    @abstractmethod
    def room(self) -> int:
        """Return how many more calls it should be given now."""

    @abstractmethod
    def has(self, call: Call) -> bool:
        """Say whether a call with the same id is under way."""

    @abstractmethod
    def join(self, call: Call) -> bool:
        """Let a call share the outcome of one with the same id, and say whether there was one."""

    @abstractmethod
    def add(self, call: Call, urgent: bool) -> None:
        """Take a new call. An urgent one goes ahead of those that are waiting."""

    @abstractmethod
    async def flush(self) -> None:
        """Send what is ready of the calls that were added."""

    @abstractmethod
    def sending(self) -> AbstractAsyncContextManager[object]:
        """Calls are added inside this block. Its end waits for the outcomes that come soon."""

    @property
    def has_calls_in_flight(self) -> bool:
        """Whether `done` is yet to be called for some call."""
        return False

    def failing_questions(self) -> Set[int]:
        """Return the questions that keep failing, if a call about another would be telling."""
        return frozenset()

    # The rest is for a sender whose replies come later.

    @property
    def must_be_polled(self) -> bool:
        return False

    @property
    def has_calls_at_provider(self) -> bool:
        """Whether some calls would go on if this run ended now."""
        return False

    @property
    def can_detach(self) -> bool:
        """Whether the provider has work of ours to get on with, if there is any."""
        return True

    async def poll(self) -> list[ResultKey] | None:
        """Store the replies that are ready, and return their keys. None means no news."""
        return None
