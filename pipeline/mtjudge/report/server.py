"""The report's pages over HTTP, on loopback, for whoever has the token."""

import asyncio
import os
import secrets
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import ValidationError, validate_call

from mtjudge.errors import Error, InputError
from mtjudge.report.page import page, to_json
from mtjudge.report.routes import Figures, Routes
from mtjudge.store.sql_box import run_query

T = TypeVar("T")

_STORE_VOTES_EVERY_SECONDS = 2
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The rest is in the page.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def serve(
    database: Path, figures: Figures, port: int, voter: str, announce: Callable[[str], None]
) -> int:
    """Serve until interrupted, and return the number of votes that still wait for the database."""
    if not (voter := voter.strip()) or not voter.isprintable():
        raise InputError("--voter needs a name.")
    with TemporaryDirectory(prefix="mtjudge-") as folder:
        routes = Routes(database, Path(folder), figures, voter)
        # One thread, because a process cannot have a file open to read and to write at once.
        with ThreadPoolExecutor(1) as worker:
            asyncio.run(_Server(routes, worker).run(port, announce))
        return routes.close()


def _guard(token: str) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point its own name at loopback. Any port passes, for the sake of ssh -L.
        if request.host.partition(":")[0] not in ("127.0.0.1", "localhost"):
            raise web.HTTPForbidden(text="This server answers only as 127.0.0.1 or localhost.")
        if request.headers.get("Origin", own := f"http://{request.host}") != own:
            raise web.HTTPForbidden(text="This server answers only its own pages.")
        given = request.query.get("token", "").encode(errors="replace")
        if not secrets.compare_digest(given, token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that `mtjudge serve` printed.")
        try:
            response = await handler(request)
        except ValidationError as error:
            fields = ", ".join(str(each["loc"][0]) for each in error.errors())
            response = web.Response(status=400, text=f"missing, unknown or wrong: {fields}.")
        except InputError as error:
            response = web.Response(status=400, text=str(error))
        except (Error, OSError) as error:
            response = web.Response(status=503, text=str(error))
        response.headers.update(_HEADERS)
        return response

    return guard


async def _fields(request: web.Request) -> dict[str, Any]:
    if request.method != "POST":
        return {}
    with suppress(ValueError):
        if request.content_type == "application/json" and isinstance(
            fields := await request.json(), dict
        ):
            return fields
    raise InputError("the body must be a JSON object.")


class _Server:
    def __init__(self, routes: Routes, worker: ThreadPoolExecutor) -> None:
        self._routes, self._worker, self._page = routes, worker, page()
        self._queries = asyncio.Semaphore(2)

    async def run(self, port: int, announce: Callable[[str], None]) -> None:
        token, routes, stopped = secrets.token_urlsafe(24), self._routes, asyncio.Event()
        app = web.Application(middlewares=[_guard(token)])
        app.add_routes([web.get("/", self._index), web.post("/sql", self._sql)])
        for read in (routes.figures, routes.results):
            app.router.add_get(f"/{read.__name__}", self._handler(read))
        for posted in (routes.changes, routes.transcript, routes.ballot, routes.vote):
            app.router.add_post(f"/{posted.__name__}", self._handler(posted))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # `nohup`
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        # No access log, since each address holds the token.
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await _listen(runner, port)
            announce(f"http://127.0.0.1:{runner.addresses[0][1]}/?token={token}")
            while not stopped.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(stopped.wait(), _STORE_VOTES_EVERY_SECONDS)
                await self._work(routes.pending.store)
        finally:
            await runner.cleanup()

    async def _work(self, job: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._worker, job)

    def _handler(self, method: Callable[..., object]) -> Handler:
        checked = validate_call(method)

        async def handle(request: web.Request) -> web.Response:
            fields = await _fields(request)
            return web.json_response(text=await self._work(lambda: to_json(checked(**fields))))

        return handle

    async def _index(self, _: web.Request) -> web.Response:
        return web.Response(body=self._page, content_type="text/html", charset="utf-8")

    async def _sql(self, request: web.Request) -> web.Response:
        query = str((await _fields(request)).get("query", ""))
        async with self._queries:
            await self._work(self._routes.snapshot.refresh)
            return web.json_response(body=await run_query(self._routes.snapshot.path, query))


async def _listen(runner: web.AppRunner, port: int) -> None:
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"port {port}: {reason}. Name another, or leave --port out.") from None
