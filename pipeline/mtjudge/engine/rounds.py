"""What happens each time that the dispatcher runs out of work. A plain sweep has one stage.

Batches are waited for. Under a budget the questions are let in a few at a time, so that wherever
the money ends every model has been through the same ones. Adaptive pairing plays in rounds.
"""

import asyncio
import sys
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Literal

from mtjudge.engine.batch.sender import Courier
from mtjudge.engine.budget import Purse
from mtjudge.engine.dispatcher import Dispatcher
from mtjudge.engine.live.sender import Lane
from mtjudge.engine.monitor import Monitor
from mtjudge.engine.recorder import Ledger
from mtjudge.planning.adaptive.tournament import Match, Tournament, next_round
from mtjudge.planning.history import History
from mtjudge.planning.work_graph import Task
from mtjudge.store.keys import Lineup, ResultKey

Ending = Literal["budget", "detached"]
"""Why work is left, where nothing went wrong."""

FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.5, 60
# Of what is left, so that a wave may cost twice its estimate and still be finished.
_SHARE_FOR_A_WAVE = 0.5


class Stages:
    def __init__(
        self,
        dispatcher: Dispatcher,
        history: History,
        lanes: Mapping[int, Lane],
        couriers: Mapping[int, Courier],
        purse: Purse,
        ledger: Ledger,
        monitor: Monitor,
    ) -> None:
        self._dispatcher, self._graph, self._lanes = dispatcher, history.graph, lanes
        self._couriers, self._purse = list(couriers.values()), purse
        self._ledger, self._monitor = ledger, monitor
        self._picked = set(history.picks)
        self._tried: dict[int, set[Match]] = {}
        self._stopped = asyncio.Event()
        self._has_fetched = self._has_said_that_it_waits = False

    @property
    def calls_in_batches(self) -> int:
        return sum(courier.calls_out for courier in self._couriers)

    def stop(self) -> None:
        self._stopped.set()
        self._dispatcher.stop()

    async def run(
        self, tournaments: list[Tournament], most_usd: float, detach: bool
    ) -> Ending | None:
        """`most_usd` is the high end of the estimate for the whole run."""
        left = [0, *accumulate(self._graph.left_by_question())] if self._purse.is_capped else []
        guess = most_usd / max(1, left[-1]) if left else 0
        if left:
            self._graph.horizon = 0
            self._let_more_in(left, guess)
        await self._fetch()
        while not self._stopped.is_set():
            self._purse.is_short = False
            await self._dispatcher.run()
            if self._purse.is_short and self._purse.has_room_again():
                continue
            if any(courier.is_busy for courier in self._couriers):
                if detach and self._can_leave():
                    return "detached"
                await self._wait_for_a_batch(detach)
            elif self._purse.is_short:
                await self._read_what_was_fetched()
                return "budget"
            elif self._graph.horizon < len(left) - 1:
                self._let_more_in(
                    left, self._purse.spent / max(1, left[self._graph.horizon]) or guess
                )
            elif not any([await self._play_a_round(each) for each in tournaments]):
                break
        return None

    def _let_more_in(self, left: list[int], usd_for_a_result: float) -> None:
        """`left` counts the results that are lacking before each position."""
        start, room = self._graph.horizon, self._purse.budget - self._purse.spent
        fits = _SHARE_FOR_A_WAVE * room / usd_for_a_result if usd_for_a_result else left[-1]
        # At least up to the first question that lacks any.
        end = max(bisect_right(left, left[start] + fits) - 1, bisect_right(left, left[start]))
        self._graph.horizon = min(end, len(left) - 1)

    def _can_leave(self) -> bool:
        return all(courier.can_be_left for courier in self._couriers)

    async def _read_what_was_fetched(self) -> None:
        """The money can end before the dispatcher has come to all the replies of a batch."""
        if self._has_fetched:
            for lane in self._lanes.values():
                lane.close()
            self._graph.horizon, self._purse.is_short = sys.maxsize, False
            await self._dispatcher.run()

    async def _wait_for_a_batch(self, detach: bool) -> None:
        """With `detach`, only until the provider has taken them."""
        seconds = FIRST_POLL_SECONDS
        if self.calls_in_batches and not (detach or self._has_said_that_it_waits):
            self._has_said_that_it_waits = True
            self._monitor.notice(
                "Waiting for batches, which may take a day. It is safe to leave with Ctrl-C."
            )
        while any(c.is_busy for c in self._couriers) and not (detach and self._can_leave()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), seconds)
            if self._stopped.is_set() or await self._fetch():
                return
            for courier in self._couriers:
                await courier.hand_in(all_of_it=True)
            seconds = min(1.5 * seconds, LONGEST_POLL_SECONDS)

    async def _fetch(self) -> bool:
        """Says whether any batch has ended."""
        fetched = [await courier.fetch() for courier in self._couriers]
        self._graph.offer(task for tasks in fetched for task in tasks or ())
        self._has_fetched |= (any_ended := any(tasks is not None for tasks in fetched))
        return any_ended

    async def _play_a_round(self, tournament: Tournament) -> bool:
        judge, tried = tournament.judge_id, self._tried.setdefault(tournament.judge_id, set())
        if self._lanes[judge].closed:
            return False
        matches = await self._ledger.read(partial(next_round, tournament=tournament, tried=tried))
        tasks = {
            Task(question, turn, Lineup(judge, *order))
            for question, turn, one, other in matches
            for order in ((one, other), (other, one))
        } - self._picked
        tried.update(matches)
        self._picked |= tasks
        picks = [ResultKey(question, turn, *lineup) for question, turn, lineup in tasks]
        await self._ledger.write(lambda writer: writer.add_picks(self._ledger.run_id, picks))
        self._monitor.tallies[judge].wanted += len(tasks)
        self._graph.offer(tasks)
        return bool(matches)
