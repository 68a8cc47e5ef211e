"""What happens each time that the dispatcher runs out of work. A plain sweep has one round.

Batches are waited for. Under a budget the questions are opened a few at a time, so that wherever
the money ends every model has been through the same ones. Adaptive pairing picks its next matches.
"""

import asyncio
import sys
from bisect import bisect_right
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Literal

from mtjudge.engine.context import RunContext
from mtjudge.engine.dispatcher import Dispatcher
from mtjudge.planning.adaptive.tournament import Match, Tournament, next_round
from mtjudge.store.keys import ResultKey

EarlyEnd = Literal["budget", "detached"]
"""Why work is left although nothing went wrong."""

# A round gets this share of the money that is left, so it may cost twice its estimate and finish.
_SHARE_FOR_A_ROUND = 0.5


class Rounds:
    def __init__(self, context: RunContext) -> None:
        self._context, self._budget = context, context.budget
        self._dispatcher, self._graph = Dispatcher(context), context.plan.history.graph
        self._senders = [sender for own in self._dispatcher.senders.values() for sender in own]
        self._picked = set(
            context.plan.history.grid.picks if context.plan.sweep.tournaments else ()
        )
        self._tried: dict[int, set[Match]] = {}
        self._stopped = asyncio.Event()
        self._has_fetched = self._has_said_that_it_waits = False

    @property
    def has_calls_at_a_provider(self) -> bool:
        return any(sender.has_calls_at_provider for sender in self._senders)

    def stop(self) -> None:
        self._stopped.set()
        self._dispatcher.stop()

    async def run(self) -> EarlyEnd | None:
        plan, budget, graph = self._context.plan, self._budget, self._graph
        left = [0, *accumulate(graph.left_by_question())] if budget.is_capped else [0]
        guess = sum(each.cost_high or 0 for each in plan.estimates) / max(1, left[-1])
        if budget.is_capped:
            graph.open_questions = 0
            self._open_more_questions(left, guess)
        await self._poll()
        while not self._stopped.is_set():
            budget.is_short = False
            await self._dispatcher.run()
            if budget.is_short and budget.has_room_again():
                continue
            if self._must_poll:
                if self._can_detach:
                    return "detached"
                await self._wait_for_a_batch()
            elif budget.is_short:
                await self._read_what_was_fetched()
                return "budget"
            elif graph.open_questions < len(left) - 1:
                so_far = budget.spent / max(1, left[graph.open_questions])
                self._open_more_questions(left, so_far or guess)
            elif not any([await self._pick_matches(each) for each in plan.sweep.tournaments]):
                break
        return None

    def _open_more_questions(self, left: list[int], usd_for_a_result: float) -> None:
        """`left` counts the results that are lacking before each question."""
        start, room = self._graph.open_questions, self._budget.cap - self._budget.spent
        fits = _SHARE_FOR_A_ROUND * room / usd_for_a_result if usd_for_a_result else left[-1]
        # It always reaches the first question that lacks a result.
        end = max(bisect_right(left, left[start] + fits) - 1, bisect_right(left, left[start]))
        self._graph.open_questions = min(end, len(left) - 1)

    @property
    def _must_poll(self) -> bool:
        return any(sender.must_be_polled for sender in self._senders)

    @property
    def _can_detach(self) -> bool:
        return self._context.options.detach and all(each.can_detach for each in self._senders)

    async def _read_what_was_fetched(self) -> None:
        """The money can end before the dispatcher has come to all the replies of a batch."""
        if self._has_fetched:
            for state in self._dispatcher.states.values():
                state.close()
            self._graph.open_questions, self._budget.is_short = sys.maxsize, False
            await self._dispatcher.run()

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
            ResultKey(question, turn, judge, *order)
            for question, turn, one, other in matches
            for order in ((one, other), (other, one))
        } - self._picked
        tried.update(matches)
        self._picked |= keys
        await recorder.write(lambda writer: writer.add_picks(recorder.run_id, keys))
        self._context.monitor.counts[judge].wanted += len(keys)
        self._graph.offer(keys)
        return bool(matches)
