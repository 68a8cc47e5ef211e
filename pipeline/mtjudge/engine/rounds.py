"""What happens each time that the dispatcher runs out of work. A plain sweep has one round.

Batches are waited for. Under a budget more questions are opened, as far as `Coverage` allows.
Adaptive pairing picks its next matches.
"""

import asyncio
import sys
from contextlib import suppress
from functools import partial
from typing import Literal

from mtjudge.engine.context import RunContext
from mtjudge.engine.coverage import Coverage, Pace, Paces
from mtjudge.engine.dispatcher import Dispatcher
from mtjudge.planning.adaptive.tournament import Match, Tournament, next_round
from mtjudge.planning.orders import in_one_order
from mtjudge.store.keys import ResultKey

EarlyEnd = Literal["budget", "detached"]
"""Why work is left although nothing went wrong."""


class Rounds:
    def __init__(self, context: RunContext) -> None:
        self._context, self._budget = context, context.budget
        self._dispatcher, self._graph = Dispatcher(context), context.plan.history.graph
        self._senders = [sender for own in self._dispatcher.senders.values() for sender in own]
        self._picked = set(
            context.plan.history.grid.picks if context.plan.sweep.tournaments else ()
        )
        self._tried: dict[int, set[Match]] = {}
        self._coverage = Coverage(
            self._graph.left_by_question() if self._budget.is_capped else (),
            job.budget_usd if (job := context.binding_job) else self._budget.cap,
            batched=any(caller.spec.batch for caller in context.plan.sweep.callers.values()),
        )
        if self._budget.is_capped:
            self._graph.open_questions = 0
        self._stopped = asyncio.Event()
        self._has_fetched = self._has_said_that_it_waits = False

    @property
    def has_calls_at_a_provider(self) -> bool:
        return any(sender.has_calls_at_provider for sender in self._senders)

    def stop(self) -> None:
        self._stopped.set()
        self._dispatcher.stop()

    async def run(self) -> EarlyEnd | None:
        plan, budget, coverage = self._context.plan, self._budget, self._coverage
        await self._poll()
        while not self._stopped.is_set():
            budget.is_short = False
            self._open_more()
            await self._dispatcher.run(None if coverage.is_all_open else self._open_more)
            if budget.is_short and budget.has_room_again():
                continue
            if self._must_poll:
                if self._can_detach:
                    if budget.is_capped:
                        await self._do_what_is_free()
                    return "detached"
                await self._wait_for_a_batch()
            elif budget.is_short or not coverage.is_all_open:
                if not (self._stopped.is_set() or self._open_more(is_idle=True)):
                    await self._do_what_is_free()
                    return "budget"
            elif not any([await self._pick_matches(each) for each in plan.sweep.tournaments]):
                break
        return None

    def _open_more(self, is_idle: bool = False) -> bool:
        budget, coverage = self._budget, self._coverage
        if coverage.is_all_open or budget.is_short or self._stopped.is_set():
            return False
        open_ = coverage.open_when_idle if is_idle else coverage.open_more
        has_opened = open_(self._paces(), budget.cap - budget.spent)
        self._graph.open_questions = coverage.open_questions
        return has_opened

    def _paces(self) -> Paces:
        graph, paces = self._graph, {}
        estimates = zip(self._dispatcher.states.values(), self._context.plan.estimates, strict=True)
        for state, estimate in estimates:
            counts, lacked = self._context.monitor.counts[state.id], graph.left(state.id)
            if lacked and not state.is_closed:
                ended = counts.ok + counts.failed - (graph.wanted[state.id] - lacked)
                guess = (estimate.cost_high or 0) / max(1, estimate.calls)
                steps = self._context.plan.history.usual_steps.get(state.id, 1)
                paces[state.id] = Pace(lacked, ended, steps * state.worst_case.usual_usd(guess))
        return paces

    @property
    def _must_poll(self) -> bool:
        return any(sender.must_be_polled for sender in self._senders)

    @property
    def _can_detach(self) -> bool:
        return self._context.options.detach and all(each.can_detach for each in self._senders)

    async def _do_what_is_free(self) -> None:
        """The money can end before all of a batch's replies are read, or all answers checked."""
        self._graph.open_questions, self._budget.is_short = sys.maxsize, False
        for sender, *_ in self._dispatcher.senders.values():
            if not sender.is_free:
                sender.state.close()
        await (self._dispatcher.run() if self._has_fetched else self._dispatcher.run_free_judges())

    async def _wait_for_a_batch(self) -> None:
        """A run that will detach waits only until the provider has accepted its batches."""
        timing, will_detach = self._context.timing, self._context.options.detach
        if self.has_calls_at_a_provider and not (will_detach or self._has_said_that_it_waits):
            self._has_said_that_it_waits = True
            self._context.monitor.notice(
                "Waiting for batches, which may take a day. It is safe to leave with Ctrl-C."
            )
        seconds = timing.first_batch_poll
        while self._must_poll and not self._can_detach:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), seconds)
            if self._stopped.is_set() or await self._poll():
                return
            seconds = min(1.5 * seconds, timing.longest_batch_poll)

    async def _poll(self) -> bool:
        """Hand the dispatcher whatever has come back, and say whether any batch has ended."""
        ended = [keys for sender in self._senders if (keys := await sender.poll()) is not None]
        self._graph.offer(key for keys in ended for key in keys)
        self._has_fetched |= bool(ended)
        return bool(ended)

    async def _pick_matches(self, tournament: Tournament) -> bool:
        judge, recorder = tournament.judge_id, self._context.recorder
        if self._dispatcher.states[judge].is_closed:
            return False
        tried = self._tried.setdefault(judge, set())
        matches = await recorder.read(partial(next_round, tournament=tournament, tried=tried))
        keys = {
            ResultKey(question, turn, judge, *order, sample)
            for question, turn, one, other in matches
            for order in ((one, other), (other, one))
            for sample in self._context.plan.sweep.samples.of_lineup(one, other)
        }
        plan = self._context.plan
        if judge in plan.sweep.one_order_judges:
            keys = in_one_order(plan.sweep, plan.history.grid, keys | self._picked)
        keys -= self._picked
        tried.update(matches)
        self._picked |= keys
        await recorder.write(lambda writer: writer.add_picks(recorder.run_id, keys))
        self._context.monitor.counts[judge].wanted += len(keys)
        self._graph.offer(filter(self._graph.has_answers_for, keys))
        return bool(matches)
