"""Carries out a model's tool calls, and hands back the call that follows them.

A reply is written before its tools run, and each result before anything else starts. So a run that
is killed repeats neither: the next one reads its way through the stored steps.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from mtjudge.config.endpoints import in_process, read_environment
from mtjudge.display import well_formed
from mtjudge.engine.caller_state import CallerState
from mtjudge.engine.context import RunContext
from mtjudge.engine.sender import Outcome
from mtjudge.engine.user_code import LONGEST_RESULT, BlockedError, Raised
from mtjudge.errors import suggest
from mtjudge.judging.reading import Reading
from mtjudge.judging.steps import names_in, with_results
from mtjudge.planning.bound_sweep import Call
from mtjudge.planning.endpoints import function_calls_at_once
from mtjudge.planning.steps import leads_on, next_step, stored_results, tool_keys
from mtjudge.providers.own import as_json, excerpt
from mtjudge.providers.values import Failure, Messages, Reply, ToolCall, in_openai_form
from mtjudge.store.keys import ResultKey
from mtjudge.store.records import ToolResult
from mtjudge.store.writer import Writer

# So many steps may wait for the function before the model is asked for no more.
_QUEUED = 32


class ToolRunner:
    """The steps of one model. Where no tool is run, it has nothing to do."""

    def __init__(
        self, context: RunContext, state: CallerState, done: Callable[[Call, Outcome], None]
    ) -> None:
        self._context, self._state, self._done = context, state, done
        self._tasks = asyncio.TaskGroup()
        self._at_once = function_calls_at_once(context.plan.sweep.spec, state.caller.spec.label)
        self._slots = asyncio.Semaphore(self._at_once)
        self.waiting: dict[str, list[Call]] = {}
        """Each step whose tools are under way, by its id, with the identical ones that share it."""
        self.next_steps: dict[ResultKey, Call] = {}
        """The call that an answer has got to, where that is not its first."""
        self._endpoint = own = state.caller.endpoint
        if state.caller.tool_function and state.id in context.functions:
            # A tool may quote any key in the environment, beside the provider's.
            environment = read_environment(context.plan.sweep.checked.origin.folder)
            ours = in_process(state.caller.spec, environment)
            self._endpoint = replace(
                ours, keys=ours.keys + own.keys, secrets=ours.secrets + own.secrets
            )

    @property
    def is_full(self) -> bool:
        return len(self.waiting) >= self._at_once + _QUEUED

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Replies are handed over inside this block. Its end waits for the tools that run."""
        async with asyncio.TaskGroup() as self._tasks:
            yield

    def result_of(self, call: Call, reply: Reply | None, reading: Reading) -> Reading | None:
        """Return the result that a call gives, or None if its reply leads to another call."""
        self.next_steps.pop(call.key, None)
        caller = self._state.caller
        if not (reply and leads_on(caller, reply, reading)):
            return reading
        if len(call.earlier_steps) + 1 == caller.max_steps:
            message = f"it still called a tool at step {caller.max_steps}, which is 'max_steps'"
            # A bench's own limit is part of the task, and nothing that its user could raise.
            is_cut = not caller.environment
            return reading._replace(truncated=is_cut, cause="max_steps", message=message)
        if call.id not in self.waiting:
            self._tasks.create_task(self._go_on(call, reply))
        self.waiting.setdefault(call.id, []).append(call)
        return None

    async def _go_on(self, call: Call, reply: Reply) -> None:
        async with self._slots:
            results, failure = await self._results(call, reply)
        for each in self.waiting.pop(call.id):
            if len(results) == len(reply.tool_calls):
                self.next_steps[each.key] = next_step(self._state.caller, each, reply, results)
                self._context.plan.history.graph.offer([each.key])
            else:
                so_far = each.request.messages + with_results(reply, results)
                self._done(each._replace(request=each.request._replace(messages=so_far)), failure)
        self._state.changed.set()

    async def _results(self, call: Call, reply: Reply) -> tuple[list[str], Failure | None]:
        """Return the results so far. They end early at a failure, or if the model is stopped."""
        recorder, keys = self._context.recorder, tool_keys(self._state.caller, call, reply)
        runs = recorder.maybe_billed([call.id])
        # A read sends the pending writes ahead, and this step's reply is among them.
        stored = await recorder.read(lambda reader: stored_results(reader, runs))
        results: list[str] = []
        for key, tool_call in zip(keys, reply.tool_calls, strict=True):
            if key not in stored:
                if self._state.is_closed:
                    break
                done = reply._replace(tool_calls=reply.tool_calls[: len(results)])
                result = await self._run(call, tool_call, with_results(done, results))
                if isinstance(result, Failure):
                    return results, result
                stored[key] = _within_limit(self._endpoint.mask_keys(well_formed(result)))
                records = [ToolResult(key, recorder.run_id, stored[key])]
                await recorder.write(partial(Writer.add_tool_results, results=records))
            results.append(stored[key])
        return results, None

    async def _run(self, call: Call, tool_call: ToolCall, so_far: Messages) -> str | Failure:
        """What the model or the tool did wrong is told to the model, which may yet recover."""
        name, names = tool_call.name, names_in(call.request.params.get("tools"))
        if name not in names:
            return f"Error: there is no tool '{name}'. {suggest(name, names)}"
        try:
            arguments = json.loads(tool_call.arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            return f"Error: the arguments are not valid JSON: {error}"
        if not isinstance(arguments, dict):
            return "Error: the arguments must be a JSON object."
        if environment := self._state.caller.environment:
            question = self._context.plan.sweep.questions[call.key.question_key]
            earlier = in_openai_form(call.request.messages + so_far)
            try:
                return await asyncio.to_thread(environment.run, question, earlier, arguments)
            except OSError as error:
                return Failure("exception", str(error))
        function, seconds = self._context.functions[self._state.id], self._endpoint.seconds_for(0)
        try:
            returned = await function.call(name, arguments, seconds=seconds, is_tool=True)
        except TimeoutError:
            return Failure("hung", f"the tool '{name}' did not return within {seconds:g} s")
        except BlockedError:
            return Failure("hung", f"another call blocked the event loop of the tool '{name}'")
        if not isinstance(returned, Raised):
            self._context.monitor.tool_ran(self._state.caller)
            return returned if isinstance(returned, str) else as_json(returned)
        said = excerpt(self._endpoint, str(returned))
        if returned.cause:
            return Failure(returned.cause, f"the tool '{name}' failed: {said}")
        self._context.monitor.tool_ran(self._state.caller, error=said)
        return f"Error: {said}"


def _within_limit(result: str) -> str:
    if len(result) <= LONGEST_RESULT:
        return result
    return f"{result[:LONGEST_RESULT]}\n[Cut off: the result has {len(result):,} characters.]"
