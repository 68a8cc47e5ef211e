"""A check's grades. It makes no call, so it stores no reply, and no limit or budget applies."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from copy import deepcopy
from functools import partial

import numpy as np

from mtjudge.checks import CALLS_NOT_KEPT, CHECKS, TOOL_CALL, expected_of, row_of
from mtjudge.config.definitions import JudgeDefinition
from mtjudge.engine.caller_state import CallerState
from mtjudge.engine.context import RunContext
from mtjudge.engine.sender import Outcome, Sender
from mtjudge.engine.user_code import BlockedError, Raised, UserCode
from mtjudge.judging.reading import Reading, graded
from mtjudge.planning.bound_sweep import Call, Caller
from mtjudge.planning.steps import lacking_their_calls
from mtjudge.providers.own import excerpt

FUNCTION_SECONDS = 60
_AT_ONCE = 200


class CheckSender(Sender):
    is_free = True

    def __init__(
        self, context: RunContext, state: CallerState, done: Callable[[Call, Outcome], None]
    ) -> None:
        super().__init__(context, state, done)
        judge, sweep = state.caller.version.definition, context.plan.sweep
        assert isinstance(judge, JudgeDefinition)
        self._judge, self._bench = judge, sweep.bench.definition.defaults
        self._questions = sweep.questions
        self._added: list[Call] = []

    @staticmethod
    def serves(caller: Caller) -> bool:
        return caller.endpoint.api == "check"

    def room(self) -> int:
        return _AT_ONCE

    def has(self, call: Call) -> bool:
        return False

    def join(self, call: Call) -> bool:
        return False

    def add(self, call: Call, urgent: bool) -> None:
        self._added.append(call)

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[None]:
        yield

    async def flush(self) -> None:
        calls, self._added = self._added, []
        if function := self.context.functions.get(self.state.id):
            for call in calls:
                self.done(call, None if self.state.is_closed else await self._ask(function, call))
            return
        # A slow pattern must not hold up the calls that are in flight.
        readings = await asyncio.to_thread(lambda: [*map(self._test, calls)])
        lacking = set()
        if self._judge.check == TOOL_CALL:
            lacking = await self.context.recorder.read(
                partial(lacking_their_calls, self.context.plan.sweep, calls)
            )
        for call, reading in zip(calls, readings, strict=True):
            self.done(call, CALLS_NOT_KEPT if call.key in lacking else reading)

    def _test(self, call: Call) -> Reading | None:
        if self.state.is_closed:
            return None
        question = self._questions[call.key.question_key]
        expected = expected_of(self._bench, self._judge, question, call.key.turn)
        return CHECKS[str(self._judge.check)].test(call.shown[0][-1], expected)

    async def _ask(self, function: UserCode, call: Call) -> Reading:
        question = self._questions[call.key.question_key]
        row = deepcopy(row_of(self._bench, self._judge, question, call.key.turn))
        try:
            returned = await function.call(str(call.shown[0][-1]), row, seconds=FUNCTION_SECONDS)
        except (TimeoutError, BlockedError):
            return Reading("failed", "runaway", f"the check took more than {FUNCTION_SECONDS} s")
        if isinstance(returned, Raised):
            said = excerpt(self.state.caller.endpoint, str(returned))
            return Reading("failed", "exception", said)
        if not isinstance(returned, bool | np.bool_):
            kind = "None" if returned is None else type(returned).__name__
            return Reading("failed", "bad_return", f"the check returned {kind}, not True or False")
        return graded(bool(returned), f"{self._judge.check}() returned {returned}")
