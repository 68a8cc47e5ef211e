"""The process that `user_process.py` starts. It calls one function for the driver."""

import asyncio
import json
import os
import sys
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from multiprocessing.connection import Connection
from numbers import Real

from mtjudge.engine.isolation import Isolation
from mtjudge.engine.user_code import BlockedError, Raised, UserCode
from mtjudge.engine.user_modules import UserModules


def main() -> None:
    pipe = Connection(int(sys.argv[1]))
    os.set_inheritable(pipe.fileno(), False)  # Or the driver would not see this process end.
    del sys.argv[1:]
    asyncio.run(_serve(pipe))


async def _serve(pipe: Connection) -> None:
    number, function, location = pipe.recv()
    code, isolation = UserCode(), Isolation(function.checkout)

    def reply(number: int, outcome: object) -> None:
        # The function may have caught the error, and answered without the file.
        outcome = Raised(isolation.breach, "exception") if isolation.breach else outcome
        try:
            message = json.dumps([number, *_described(outcome)], default=_plain)
        except Exception as error:
            said = f"what the function returned cannot be written as JSON: {error}"
            message = json.dumps([number, "raised", [said, "exception"]])
        pipe.send_bytes(message.encode())

    async def call(
        number: int, arguments: tuple[object, ...], seconds: float, is_tool: bool
    ) -> None:
        try:
            reply(number, await code.call(*arguments, seconds=seconds, is_tool=is_tool))
        except (TimeoutError, BlockedError) as error:
            reply(number, error)

    isolation.begin()
    reply(number, await code.load(partial(UserModules().function, location, function.sweep_folder)))
    async with asyncio.TaskGroup() as calls:
        while request := await asyncio.to_thread(_next_request, pipe):
            calls.create_task(call(*request))


def _next_request(pipe: Connection) -> tuple[int, tuple[object, ...], float, bool] | None:
    try:
        return pipe.recv()  # type: ignore[no-any-return]
    except (EOFError, OSError):
        os._exit(1)  # The driver was killed, so nobody would store what the calls cost.


def _described(outcome: object) -> tuple[str, object]:
    if isinstance(outcome, TimeoutError | BlockedError):
        return "timeout" if isinstance(outcome, TimeoutError) else "blocked", None
    if isinstance(outcome, Raised):
        return "raised", [str(outcome), outcome.cause]
    return "returned", outcome


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Real | Decimal):
        return float(str(value))
    from pydantic_core import to_jsonable_python  # Few functions need it, and it is slow to load.

    return to_jsonable_python(value, inf_nan_mode="null")
