"""`mtjudge serve`: the report's pages over HTTP, on loopback, for whoever has the token."""

import asyncio
import os
import secrets
import signal
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import ValidationError, validate_call

from mtjudge.errors import Error, InputError
from mtjudge.report.evidence import Case, list_results, packed, transcripts
from mtjudge.report.page import finite, page, to_json
from mtjudge.report.voting import Ballots, PendingVotes, identity
from mtjudge.store.connections import InUseError, write_snapshot
from mtjudge.store.copying import stamp_of
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader, reading
from mtjudge.store.sql_box import run_query

T = TypeVar("T")
Figures = Callable[[Reader, bool], Mapping[str, Any]]
"""A function that makes the figures, given a reader and whether a run holds the database."""

# During a run, figures are kept this many times as long as they took, to leave the run the cores.
_KEPT_FOR = 4
_STORE_VOTES_EVERY_SECONDS = 2
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The rest is in the page.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Snapshot:
    """A private copy of the database, so that no page holds up a run. Any process may read it."""

    def __init__(self, database: Path, folder: Path) -> None:
        self.database, self.path = database, folder / "snapshot.duckdb"
        self._copy()

    def refresh(self) -> None:
        if self._state_now() != self._state:
            with suppress(InUseError):  # A notebook has it; the last copy will do until then.
                self._copy()

    def _copy(self) -> None:
        state = self._state_now()
        write_snapshot(self.database, fresh := self.path.with_name("fresh.duckdb"))
        fresh.replace(self.path)
        self._state, self.is_running = state, state[1]
        self.edition = str(hash(state))  # It changes whenever the copy may have.

    def _state_now(self) -> tuple[object, bool]:
        return stamp_of(self.database), running_process(self.database) is not None


class Routes:
    """Each public method but `close` answers the route of its name. All run in one thread."""

    def __init__(self, database: Path, folder: Path, figures: Figures, voter: str) -> None:
        self.pending = PendingVotes(database)
        self.pending.store()
        self.snapshot = Snapshot(database, folder)
        self._ballots = Ballots(self.pending, voter)
        self._make_figures = figures
        self._figures: dict[str, Any] = {}
        self._kept_until = 0.0

    def figures(self) -> dict[str, Any]:
        started = time.monotonic()
        if started < self._kept_until:
            return self._figures
        self.snapshot.refresh()
        if self._figures.get("edition") != self.snapshot.edition:
            with reading(self.snapshot.path) as reader:
                made = self._make_figures(reader, self.snapshot.is_running)
            self._figures = {name: finite(value) for name, value in made.items()}
            self._figures["edition"] = self.snapshot.edition
            if self.snapshot.is_running:
                self._kept_until = time.monotonic() + _KEPT_FOR * (time.monotonic() - started)
        return self._figures

    def changes(self, since: str | None = None) -> object:
        return {} if self.figures()["edition"] == since else self._figures

    def results(self) -> object:
        with reading(self.snapshot.path) as reader:
            return packed(reader, list_results(reader))

    def transcript(
        self, bench: str, question_id: str, turn: int, model: str, opponent: str | None
    ) -> object:
        self.snapshot.refresh()
        with reading(self.snapshot.path) as reader:
            return transcripts(reader, [Case(bench, question_id, turn, model, opponent)])

    def ballot(self) -> object:
        with reading(self.snapshot.path) as reader:
            if (ballot := self._ballots.next_ballot(reader))["id"]:
                return ballot
        self.snapshot.refresh()  # A run may have added answers.
        with reading(self.snapshot.path) as reader:
            return self._ballots.next_ballot(reader)

    def vote(self, id: str, choice: str) -> object:
        return self._ballots.cast(id, choice)

    def close(self) -> int:
        """Store the waiting votes if possible, and return how many still wait."""
        self.pending.store()
        with reading(self.snapshot.path) as reader:
            return len(self.pending.waiting(identity(reader)))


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
        is_json = request.content_type == "application/json"
        if is_json and isinstance(fields := await request.json(), dict):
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
