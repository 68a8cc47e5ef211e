"""Whether a model or judge is still called, and with which parameters, live or by batch."""

import asyncio
from collections.abc import Sequence
from typing import Any

from mtjudge.engine.monitor import Monitor
from mtjudge.engine.recorder import Ledger
from mtjudge.planning.bound_sweep import Caller
from mtjudge.providers.parameters import Adaptations, adapted, give_way
from mtjudge.providers.values import Failure


class Standing:
    def __init__(
        self,
        caller: Caller,
        ledger: Ledger,
        monitor: Monitor,
        adaptations: Adaptations,
        served_models: Sequence[str],
    ) -> None:
        self.caller, self.endpoint, self.adaptations = caller, caller.endpoint, adaptations
        self.closed = False
        self._ledger, self._monitor = ledger, monitor
        self._first_served: str | None = None
        self._waits: set[asyncio.Future[Any]] = set()
        for served in served_models:
            self.drift(served)

    def drift(self, served: str | None) -> Failure | None:
        """Stop if this is not the model that the earlier results came from."""
        if not served or self.caller.spec.allow_drift:
            return None
        self._first_served = self._first_served or served
        if served == self._first_served:
            return None
        failure = Failure("drift", f"the provider served '{self._first_served}', then '{served}'")
        self.stop(failure)
        return failure

    def close(self) -> None:
        """Send nothing more. Calls that wait give up, and those in flight go on."""
        self.closed = True
        for wait in self._waits:
            if not wait.done():
                wait.set_result(None)

    def stop(self, failure: Failure) -> None:
        if not self.closed:
            self.close()
            self._ledger.note_stop(self.caller.version.id, failure.cause, failure.message)
            self._monitor.notice(f"{self.caller.name} is stopped: {failure.message}")

    async def _unless_closed(self, wait: asyncio.Future[Any]) -> Any:
        self._waits.add(wait)
        try:
            return await wait
        finally:
            self._waits.remove(wait)

    def adapt(self, failure: Failure, sent_with: Adaptations, extra: Adaptations) -> bool:
        """Give way on a refused parameter, and say whether another try may then do better."""
        if sent_with != self.adaptations:
            return True
        definition = self.caller.version.definition
        chosen = adapted(definition.params, extra)
        next_try = give_way(self.endpoint, failure, definition.defaults, chosen, sent_with)
        if next_try is None:
            return False
        self.adaptations = next_try
        [(name, change)] = next_try.items() - sent_with.items()
        what = f"is now sent as '{change}'" if change else "is now left out"
        self._monitor.notice(f"{self.caller.name} refuses our default '{name}', which {what}.")
        return True
