"""What a run has learned of one model or judge: whether to go on calling it, and how."""

import asyncio
from functools import partial
from typing import Any

from mtjudge.engine.budget import WorstCase
from mtjudge.engine.context import RunContext
from mtjudge.judging.logprobs import REMEDY
from mtjudge.planning.bound_sweep import Caller
from mtjudge.providers.parameters import (
    LOGPROBS,
    STATED,
    Adaptations,
    adapted,
    describe,
    stated_adaptations,
)
from mtjudge.providers.values import Failure
from mtjudge.store.earlier_runs import LargestBills


def _ignore(_: float) -> None:
    pass


class CallerState:
    def __init__(self, context: RunContext, caller: Caller) -> None:
        self._context, self.caller, self.id = context, caller, caller.version.id
        sweep, history = context.plan.sweep, context.plan.history
        learned = history.adaptations.get(self.id, {}).items()
        self.adaptations = {name: change for name, change in learned if change is not STATED}
        self.adaptations |= stated_adaptations(caller.spec.system_role)
        methods = sweep.methods.get(self.id)
        if methods is not None and not caller.wire.has_logprobs:
            self.adaptations |= {LOGPROBS: None} if LOGPROBS in methods[2].own_params() else {}
        # The plan demands a key only of those with calls to make. The others must make none.
        self.is_closed = not caller.endpoint.base_url
        self.changed = asyncio.Event()
        """It is set whenever there may be another call to make, or room for one."""
        self.worst_case = WorstCase(
            caller.wire,
            sweep.usual_params(caller),
            context.budget.cap / len(sweep.callers),
            history.largest_bills.get(self.id, LargestBills()),
            partial(context.monitor.overran, caller) if context.budget.is_capped else _ignore,
        )
        self._first_served: str | None = None
        self._waits: set[asyncio.Future[Any]] = set()
        for served in history.served_models.get(self.id, ()):
            self.check_drift(served)

    def check_drift(self, served: str | None) -> Failure | None:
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
        self.is_closed = True
        for wait in self._waits:
            if not wait.done():
                wait.set_result(None)

    def stop(self, failure: Failure) -> None:
        """Close for this reason, which is stored and shown."""
        if not self.is_closed:
            self.close()
            self._context.recorder.add_stop(self.id, failure.cause, failure.message)
            said = failure.message
            said = f"{said.rstrip('.')}. {REMEDY}" if failure.cause == "no_logprobs" else said
            self._context.monitor.notice(f"{self.caller.name} is stopped: {said}")

    async def unless_closed(self, wait: asyncio.Future[Any]) -> Any:
        """Await a future, which gives None as soon as the caller is closed."""
        self._waits.add(wait)
        try:
            return await wait
        finally:
            self._waits.remove(wait)

    def adapt(self, refusal: Failure, sent_with: Adaptations, overrides: Adaptations) -> bool:
        """Change a default that was refused, and say whether another attempt may do better."""
        if sent_with != self.adaptations:
            return True
        definition = self.caller.version.definition
        chosen = adapted(self.caller.chosen_params, overrides)
        next_try = self.caller.wire.adapt_to(refusal, definition.defaults, chosen, sent_with)
        if next_try is None:
            return False
        self.adaptations = next_try
        [(name, change)] = next_try.items() - sent_with.items()
        self._context.monitor.notice(f"{self.caller.name} refuses {describe(name, change)}.")
        return True
