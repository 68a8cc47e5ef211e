"""Takes the results that are ready, pays only for the calls that are not stored, and reads each."""

import asyncio
from collections.abc import Callable

from mtjudge.engine.batch.sender import BatchSender
from mtjudge.engine.caller_state import CallerState
from mtjudge.engine.check_sender import CheckSender
from mtjudge.engine.context import RunContext
from mtjudge.engine.live.own import FunctionSender, ServiceSender
from mtjudge.engine.live.sender import LiveSender
from mtjudge.engine.sender import Outcome, Replied, Sender
from mtjudge.engine.tools import ToolRunner
from mtjudge.judging.method import NOTHING_TO_JUDGE
from mtjudge.judging.reading import Reading, read_failure
from mtjudge.judging.steps import with_steps
from mtjudge.planning.bound_sweep import Call
from mtjudge.providers.parameters import RAISED_CAP
from mtjudge.providers.values import Failure
from mtjudge.store.earlier_runs import StoredReply
from mtjudge.store.keys import Conversation, ResultKey

SENDERS: tuple[type[Sender], ...] = (
    CheckSender,
    FunctionSender,
    ServiceSender,
    BatchSender,
    LiveSender,
)
"""A caller's new calls go to the first that serves it."""
# Prompts are built so many at a time, as judged by the last ones, since they can be huge.
_TOKENS_AT_ONCE, _FIRST_AT_ONCE = 1_000_000, 32


class Dispatcher:
    def __init__(self, context: RunContext) -> None:
        self._context, self._recorder = context, context.recorder
        self._sweep, self._graph = context.plan.sweep, context.plan.history.graph
        self.states = {id_: CallerState(context, c) for id_, c in self._sweep.callers.items()}
        self.senders = {id_: self._senders_for(state) for id_, state in self.states.items()}
        self._tools = {id_: ToolRunner(context, s, self._done) for id_, s in self.states.items()}
        self._judges = self._sweep.judge_ids
        self._answering: set[int] = set()
        self._is_stopping = False
        self._longest_prompt = dict.fromkeys(self.states, _TOKENS_AT_ONCE // _FIRST_AT_ONCE)
        # A conversation that needed the raised cap will need it for its later turns too.
        self._retried: set[Conversation] = set()

    def _senders_for(self, state: CallerState) -> list[Sender]:
        """The first takes new calls. A second fetches the batches that earlier runs left open."""
        kinds = [next(kind for kind in SENDERS if kind.serves(state.caller))]
        kinds += [BatchSender] if state.id in self._context.plan.history.batches else []
        return [kind(self._context, state, self._done) for kind in dict.fromkeys(kinds)]

    async def run(self, open_more: Callable[[], bool] | None = None) -> None:
        """Go on until nothing more can be sent and nothing is in flight. It may be run again.

        `open_more` is called now and then, and says whether it has opened more questions.
        """
        self._answering = set(self.states) - set(self._judges)
        async with asyncio.TaskGroup() as tasks:
            feeds = {caller: tasks.create_task(self._feed(caller)) for caller in self.states}
            unaware: set[int] = set()
            while open_more and (running := [feed for feed in feeds.values() if not feed.done()]):
                await asyncio.wait(running, timeout=self._context.timing.open_questions)
                if open_more():
                    unaware = set(feeds)
                    for state in self.states.values():
                        state.changed.set()
                for caller in [caller for caller in unaware if feeds[caller].done()]:
                    unaware.remove(caller)
                    # One whose batch is out waits for it, or it would send many small ones.
                    if not self.senders[caller][0].must_be_polled:
                        self._answering |= {caller}.difference(self._judges)
                        feeds[caller] = tasks.create_task(self._feed(caller))

    async def run_free_judges(self) -> None:
        """Have the free judges grade every answer that is in, and nobody else do anything."""
        for caller in self._judges:
            if self.senders[caller][0].is_free:
                await self._feed(caller)

    def stop(self) -> None:
        """Start no more calls. `run` returns when those in flight have ended."""
        self._is_stopping = True
        for state in self.states.values():
            state.close()
            state.changed.set()

    async def _feed(self, caller: int) -> None:
        """Keep one caller busy. Each has its own loop, so that a slow one holds up no other."""
        sender, changed = self.senders[caller][0], self.states[caller].changed
        tools = self._tools[caller]
        async with tools.running(), sender.sending():
            while not self._is_stopping and not self._context.budget.is_short:
                changed.clear()
                if avoid := sender.failing_questions():
                    control = self._graph.take_about_another_question(caller, avoid)
                    await self._dispatch(caller, control, urgent=True)
                fitting = max(1, _TOKENS_AT_ONCE // self._longest_prompt[caller])
                room = 0 if tools.is_full else min(sender.room(), fitting)
                is_busy = sender.has_calls_in_flight or tools.waiting
                if keys := self._graph.take(caller, room):
                    await self._dispatch(caller, keys)
                elif is_busy or (caller in self._judges and self._answering):
                    await changed.wait()
                else:
                    break
            self._answering.discard(caller)
            self._wake_judges()

    async def _dispatch(self, caller: int, keys: list[ResultKey], urgent: bool = False) -> None:
        answers, senders = await self._recorder.answers(keys), self.senders[caller]
        begun = self._tools[caller].next_steps
        calls = [begun.get(key) or self._sweep.call_for(key, answers) for key in keys]
        self._longest_prompt[caller] = max((call.bulk for call in calls), default=1)
        runs_of, to_look_up = self._recorder.maybe_billed([call.id for call in calls]), []
        for call in calls:
            if lack := NOTHING_TO_JUDGE.get(call.request.messages):
                self._done(call, lack)
            # A call that is under way might end while the stored replies are being read.
            elif call.id in runs_of and not any(sender.has(call) for sender in senders):
                to_look_up.append(call)
            else:
                self._send(call, senders, call.id in runs_of, urgent)
        await senders[0].flush()
        if to_look_up:
            billed = await self._recorder.billed({call.id: runs_of[call.id] for call in to_look_up})
            for call in to_look_up:
                stored = billed[call.id].latest if call.id in billed else None
                if stored and not self._is_to_be_asked_again(call, stored):
                    self._done(call, Replied(stored.reply, stored.attempt))
                    continue
                if call.id in billed:
                    self._recorder.ask_again(call.id, billed[call.id])
                self._send(call, senders, stored is not None, urgent)
            await senders[0].flush()

    def _is_to_be_asked_again(self, call: Call, stored: StoredReply) -> bool:
        retry = self._context.options.retry
        if not retry or stored.run_id == self._recorder.run_id:
            return False
        return self._sweep.read(call, stored.reply).status in retry

    def _send(self, call: Call, senders: list[Sender], again: bool, urgent: bool) -> None:
        if cap := self._context.options.max_tokens:
            conversation = call.key.question_key, call.key.caller_id, call.key.sample
            if again and not call.key.judge_id:
                self._retried.add(conversation)
            if again or conversation in self._retried:
                call = call._replace(overrides={RAISED_CAP: cap})
        if not any(sender.join(call) for sender in senders) and not senders[0].state.is_closed:
            senders[0].add(call, urgent)

    def _done(self, call: Call, outcome: Outcome) -> None:
        state, reply, attempt = self.states[call.key.caller_id], None, None
        if outcome is None:
            # A batch may yet end, and leave room for it in the budget.
            self._graph.offer([] if state.is_closed else [call.key])
            return
        if isinstance(outcome, Reading):
            reading, call = outcome, call._replace(id="")  # No call stands behind it.
        elif isinstance(outcome, Failure):
            reading = with_steps(read_failure(outcome), call.request.messages)
        else:
            reply, attempt, read = outcome
            drift = state.check_drift(reply.served_model)
            reading = read_failure(drift) if drift else read or self._sweep.read(call, reply)
        if not (result := self._tools[state.id].result_of(call, reply, reading)):
            return
        self._recorder.add_result(call, result, reply, attempt)
        self._context.monitor.result(call, result)
        if result.status == "ok" and not call.key.judge_id:
            self._graph.answered(call.key)
            self._wake_judges()

    def _wake_judges(self) -> None:
        for judge in self._judges:
            self.states[judge].changed.set()
