"""`mtjudge serve`: the report's pages over HTTP, on loopback, for whoever has the token."""

import asyncio
import os
import secrets
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import ValidationError, validate_call

from mtjudge.analysis.vote_draws import disputed_pairs
from mtjudge.errors import Error, InputError
from mtjudge.report.admitted import check_admitted
from mtjudge.report.evidence import Case, list_results, packed, transcripts
from mtjudge.report.overview import Figures, Overview
from mtjudge.report.page import page, to_json
from mtjudge.report.voting import Ballots, PendingVotes, identity
from mtjudge.store.connections import open_to_read, upgraded_copy
from mtjudge.store.reader import Reader
from mtjudge.store.sql_box import run_query
from mtjudge.store.unlocked import repeated_if_changed
from mtjudge.timing import TIMING

T = TypeVar("T")

_STORE_VOTES_EVERY_SECONDS = 2
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The rest is in the page.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Routes:
    """Each public method but `close` answers the route of its name. All run in one thread."""

    def __init__(
        self, database: Path, figures: Figures, voter: str, disputed: Sequence[str] = ()
    ) -> None:
        self.database, self.pending = database, PendingVotes(database)
        self.pending.store()
        self._read(identity)  # A file that cannot be read is refused before the server starts.
        if disputed and not self._read(lambda reader: disputed_pairs(reader, disputed)):
            raise InputError(
                f"{' and '.join(disputed)} differ on no pair of stored answers that both have "
                "judged, so there is nothing to vote on. Leave out --disputed."
            )
        self._ballots = Ballots(self.pending, voter, disputed)
        self._admitted = figures.admitted
        self._read(lambda reader: check_admitted(reader, figures.admitted))
        self._overview = Overview(database, figures, TIMING.get())

    def figures(self) -> dict[str, Any]:
        return self._overview.whole()

    def changes(self, since: str | None = None) -> object:
        return {} if (figures := self._overview.renewed())["edition"] == since else figures

    def results(self) -> object:
        return self._read(lambda reader: packed(reader, list_results(reader), meta=self._admitted))

    def transcript(
        self, bench: str, question_id: str, turn: int, model: str, opponent: str | None
    ) -> object:
        case = Case(bench, question_id, turn, model, opponent)
        return self._read(lambda reader: transcripts(reader, [case]))

    def ballot(self, id: str | None = None) -> object:
        return self._read(lambda reader: self._ballots.next_ballot(reader, id))

    def vote(self, id: str, choice: str, reveal: bool = True) -> object:
        return self._ballots.cast(id, choice, reveal)

    def withdraw(self, id: str) -> object:
        return self._ballots.withdraw(id)

    def skip(self, id: str) -> object:
        self._ballots.skip(id)
        return {}

    def close(self) -> int:
        """Store the waiting votes if possible, and return how many still wait."""
        self.pending.store()
        waiting = self.pending.waiting(self._read(identity)) if self.pending.folder.exists() else {}
        latest = {vote.vote_key: vote for vote in waiting.values()}
        return sum(vote.written != "skip" for vote in latest.values())

    @repeated_if_changed
    def _read(self, query: Callable[[Reader], T]) -> T:
        """Read without a lock, so that no page holds up a run that is starting."""
        with open_to_read(self.database, lock=False) as connection:
            return query(Reader(connection))


def serve(
    database: Path,
    figures: Figures,
    port: int,
    voter: str,
    announce: Callable[[str], None],
    disputed: Sequence[str] = (),
) -> int:
    """Serve until interrupted, and return the number of votes that still wait for the database."""
    if not (voter := voter.strip()) or not voter.isprintable():
        raise InputError("--voter needs a name.")
    routes = Routes(database, figures, voter, disputed)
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
        voting = (routes.ballot, routes.vote, routes.withdraw, routes.skip)
        for posted in (routes.changes, routes.transcript, *voting):
            app.router.add_post(f"/{posted.__name__}", self._handler(posted))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # `nohup`
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        # No access log, since each address holds the token. A query ends when its page gives it up.
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=True)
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
        # A vote that waits its turn is cast even if its page is closed.
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(self._worker, job))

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
            database = self._routes.database
            copy = await self._work(lambda: upgraded_copy(database))
            return web.json_response(body=await run_query(copy.path if copy else database, query))


async def _listen(runner: web.AppRunner, port: int) -> None:
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"port {port}: {reason}. Name another, or leave --port out.") from None
