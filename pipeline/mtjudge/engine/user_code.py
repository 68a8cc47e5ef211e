"""Calls a user's functions, so that nothing they do can end or hold up the run.

They run on the driver's machine, where their imports and data files are. Their threads are daemons,
since a call that hangs can only be left behind.
"""

import asyncio
import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, Literal, NamedTuple

Function = Callable[..., object]
LONGEST_RESULT = 100_000
_SECONDS_TO_SEEM_BLOCKED = 0.5
# HTTP libraries have classes of their own, which do not all derive from Python's.
_OUTAGE = re.compile(r"Connect(ion)?Error|Timeout|NetworkError|RemoteProtocolError|gaierror")
_DEEPEST_CAUSE = 8
_NOT_THEIRS = "<", str(Path(__file__).parent), importlib.__file__
_IS_USERS = ContextVar("is_users_code", default=False)


class Raised(NamedTuple):
    """An exception as a value, since SystemExit would stop any loop that it passed through."""

    error: BaseException | str
    """One that was raised in another process is already in words."""
    cause: Literal["exception", "tool_down", "bad_return"] | None = None
    """It is set where the call's arguments cannot be at fault, as when its process has ended."""

    def __str__(self) -> str:
        """Name the last line that was reached in the user's own file, and the exception."""
        error = self.error
        if isinstance(error, str):
            return error
        if isinstance(error, SyntaxError) and error.filename:
            return f"{Path(error.filename).name}:{error.lineno}: SyntaxError: {error.msg}"
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [each for each in frames if not each.filename.startswith(_NOT_THEIRS)]
        said = "".join(traceback.format_exception_only(error)).strip()
        if not theirs:
            return said
        last = [each for each in theirs if each.filename == theirs[0].filename][-1]
        return f"{Path(last.filename).name}:{last.lineno}: {said}"


class Offered(NamedTuple):
    """A last argument, which a function gets only if it has a parameter of this name."""

    name: str
    value: object


def _bound(function: Function, arguments: tuple[object, ...]) -> Callable[[], object]:
    if not (arguments and isinstance(offered := arguments[-1], Offered)):
        return partial(function, *arguments)
    bound = partial(function, *arguments[:-1])
    with suppress(KeyError, TypeError, ValueError):  # It has no such parameter, or no signature.
        parameter = inspect.signature(bound).parameters[offered.name]
        # Where there is nothing to give, the function's own default stands.
        if offered.value or parameter.default is parameter.empty:
            return partial(bound, **{offered.name: offered.value})
    return bound


class BlockedError(Exception):
    """An async call ran out of time because another was blocking their event loop."""


class UserCode:
    """One model's or check's function."""

    def __init__(self) -> None:
        self._threads = _Threads()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._function: Function = print

    async def load(self, find: Callable[[], Function]) -> Raised | None:
        if not isinstance(sys.stdout, _Stdout):
            sys.stdout = _Stdout(sys.stdout)
        found = await self._in_a_thread(find)
        if isinstance(found, Raised):
            return found
        self._function = found
        return None

    async def call(self, *arguments: object, seconds: float, is_tool: bool = False) -> object:
        """Return what the function returns, or `Raised`. Raise TimeoutError after `seconds`."""
        finish = _as_result if is_tool else lambda returned: returned
        async with asyncio.timeout(seconds) as limit:
            bound = _bound(self._function, arguments)
            returned = await self._in_a_thread(lambda: finish(bound()))
        if not inspect.isawaitable(returned):
            return returned
        # All calls share a loop, as an async client that they share needs them to.
        loop = self._loop = self._loop or self._new_loop()
        tasks: list[object] = []
        future = asyncio.run_coroutine_threadsafe(_awaited(returned, finish, tasks), loop)
        try:
            async with asyncio.timeout_at(limit.when()):
                return await asyncio.wrap_future(future)
        except TimeoutError:
            if not await _is_blocked(loop):
                raise
            self._loop = None if self._loop is loop else self._loop
            if asyncio.current_task(loop) in tasks:
                raise
            raise BlockedError from None

    def close(self) -> None:
        self._threads.shutdown()
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    async def _in_a_thread(self, work: Callable[[], object]) -> Any:
        def caught() -> object:
            try:
                return work()
            except BaseException as error:
                return _raised(error)

        return await asyncio.wrap_future(self._threads.submit(caught))

    def _new_loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        loop.set_default_executor(_Threads())

        def run() -> None:
            _IS_USERS.set(True)
            while not loop.is_closed():
                with suppress(SystemExit, KeyboardInterrupt):  # One of its own tasks raised it.
                    loop.run_forever()
                    loop.close()

        Thread(target=run, name="mtjudge-function", daemon=True).start()
        return loop


def _raised(error: BaseException) -> Raised:
    return Raised(error, "tool_down" if is_outage(error) else None)


def is_outage(error: object, depth: int = 0) -> bool:
    """Say whether an exception, or one that it wraps, means that something cannot be reached."""
    if not isinstance(error, BaseException) or depth > _DEEPEST_CAUSE:
        return False
    if any(_OUTAGE.search(kind.__name__) for kind in type(error).__mro__):
        return True
    grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    wrapped = error.__cause__, *error.args[:1], *grouped  # urllib gives it as an argument.
    return any(is_outage(each, depth + 1) for each in wrapped)


def _as_result(returned: object) -> object:
    """Make plain data of what a tool returns. A generator's code runs only now, and may raise."""
    from pydantic_core import to_jsonable_python  # Few functions need it, and it is slow to load.

    if isinstance(returned, str) or inspect.isawaitable(returned):
        return returned
    if isinstance(returned, Iterator):
        returned = [*islice(returned, LONGEST_RESULT)]
    try:
        return to_jsonable_python(returned, inf_nan_mode="null")
    except ValueError as error:
        return Raised(f"what it returned cannot be written as JSON: {error}", "bad_return")


async def _awaited(awaitable: Awaitable[object], finish: Function, tasks: list[object]) -> object:
    _IS_USERS.set(True)
    tasks.append(asyncio.current_task())
    try:
        return finish(await awaitable)
    except BaseException as error:
        return _raised(error)


async def _is_blocked(loop: asyncio.AbstractEventLoop) -> bool:
    answer: Future[None] = Future()
    loop.call_soon_threadsafe(answer.set_result, None)
    await asyncio.wait([asyncio.wrap_future(answer)], timeout=_SECONDS_TO_SEEM_BLOCKED)
    return not answer.done()


class _Threads(ThreadPoolExecutor):
    """Python waits at exit for the usual pool's threads, and a loop takes no other type of pool.

    A thread is used again where it can be. So with one call at a time, all run where the module
    was imported, as an SQLite connection demands.
    """

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[Any]] = []
        self._all: list[SimpleQueue[Any]] = []

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        if self._idle:
            inbox = self._idle.pop()
        else:
            self._all.append(inbox := SimpleQueue())
            Thread(target=self._serve, args=[inbox], name="mtjudge-function", daemon=True).start()
        inbox.put((future, partial(fn, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for inbox in self._all:
            inbox.put(None)

    def _serve(self, inbox: SimpleQueue[Any]) -> None:
        _IS_USERS.set(True)
        for future, work in iter(inbox.get, None):
            try:
                end = partial(future.set_result, work())
            except BaseException as error:
                end = partial(future.set_exception, error)
            self._idle.append(inbox)
            end()


class _Stdout:
    """Sends what a function prints to stderr. It stays after the run, as a call that hangs does."""

    def __init__(self, stdout: object) -> None:
        self._stdout = stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if _IS_USERS.get() else self._stdout, name)
