"""Runs a user's function in a process of its own, so that two sides of a gate share no module."""

import asyncio
import itertools
import json
import subprocess
import sys
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import Pipe
from threading import Thread
from typing import Any

from mtjudge.config.locations import Isolated, Location
from mtjudge.engine.user_code import BlockedError, Raised, UserCode

_MAIN = "import sys; sys.path[:] = sys.argv[2:]; import mtjudge.engine.user_host as h; h.main()"
_SECONDS_TO_END = 2
_STDERR = 2


class UserProcess(UserCode):
    """The driver's end. `user_host.py` is the other."""

    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _MAIN, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # The calls in flight outlive the first Ctrl-C.
            )
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[tuple[str, Any]]] = {}
        self._end: Future[tuple[str, Any]] = _running()
        Thread(target=self._listen, name="mtjudge-function", daemon=True).start()

    async def start(self, function: Isolated, location: Location) -> Raised | None:
        raised = await self._ask(function, location)
        return raised if isinstance(raised, Raised) else None

    async def call(self, *arguments: object, seconds: float, is_tool: bool = False) -> object:
        # The host keeps the time too, and says more. But C code can hold up all of its threads.
        async with asyncio.timeout(seconds + _SECONDS_TO_END):
            return await self._ask(arguments, seconds, is_tool)

    def close(self) -> None:
        with suppress(OSError, subprocess.TimeoutExpired):
            self._pipe.send(None)
            self._process.wait(_SECONDS_TO_END)
        self._process.kill()
        self._process.wait()

    async def _ask(self, *request: object) -> object:
        number = next(self._numbers)
        reply = self._waiting[number] = _running()
        try:
            self._pipe.send((number, *request))
        except OSError:
            reply = self._end
        match await asyncio.wrap_future(reply):
            case "timeout", _:
                raise TimeoutError
            case "blocked", _:
                raise BlockedError
            case "raised", fields:
                return Raised(*fields)
            case _, returned:
                return returned
        raise AssertionError

    def _listen(self) -> None:
        """Replies are JSON, since to unpickle a user's class would import the other side's."""
        with suppress(EOFError, OSError):
            while True:
                number, kind, value = json.loads(self._pipe.recv_bytes())
                self._waiting.pop(number).set_result((kind, value))
        said = f"the function's process ended with the status {self._process.wait()}"
        for reply in [self._end, *self._waiting.values()]:
            reply.set_result(("raised", [said, "exception"]))


def _running() -> Future[tuple[str, Any]]:
    """Return a future that cannot be cancelled, so a late reply still has somewhere to go."""
    future: Future[tuple[str, Any]] = Future()
    future.set_running_or_notify_cancel()
    return future
