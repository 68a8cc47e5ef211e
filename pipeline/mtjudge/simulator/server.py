"""The simulator's HTTP server."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Self

from aiohttp import web

from mtjudge.simulator.anthropic_batches import AnthropicBatches
from mtjudge.simulator.backend import Account, Backend, Billing, malformed
from mtjudge.simulator.batches import Batches
from mtjudge.simulator.caches import Cache, breakpoints
from mtjudge.simulator.faults import FAULTS
from mtjudge.simulator.limits import RateLimiter, tokens_charged
from mtjudge.simulator.models import SimulatedModel, tokens_in
from mtjudge.simulator.openai_batches import OpenAIBatches
from mtjudge.simulator.protocols import (
    Prompt,
    RefusalError,
    read_prompt,
    write_completion,
    write_throttled,
)


class Simulator(Backend):
    """A provider on loopback, which serves from a thread of its own inside a `with` block.

    Without `history`, `received` and `bills` stay empty, and only `books` is kept.
    """

    def __init__(
        self,
        models: Mapping[str, SimulatedModel],
        *,
        seed: int = 0,
        port: int = 0,
        history: bool = True,
    ) -> None:
        super().__init__(models, seed, history)
        self.batches = Batches(self.serve_line, self._on_own_thread, seed)
        self.most_in_flight = self._in_flight = 0
        self.url = ""
        self._port = port
        self._limiters: dict[str, RateLimiter] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def providers(self) -> dict[str, dict[str, str]]:
        """Return entries for a sweep's `providers`, one for each protocol."""
        return {
            "sim-openai": {"api": "openai", "base_url": f"{self.url}/v1"},
            "sim-anthropic": {"api": "anthropic", "base_url": self.url},
            "sim-gemini": {"api": "gemini", "base_url": self.url},
        }

    def __enter__(self) -> Self:
        self._thread.start()
        self._runner = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _on_own_thread(self, action: Callable[[], None]) -> None:
        """Do `action` on the server's thread, since the billing and the batches have no locks."""

        async def act() -> None:
            action()

        if self._thread.is_alive() and threading.current_thread() is not self._thread:
            asyncio.run_coroutine_threadsafe(act(), self._loop).result()
        else:
            action()

    async def _start(self) -> web.AppRunner:
        app = web.Application(client_max_size=2**26)
        # The usual path has a route of its own, which is found without a search.
        app.router.add_post("/v1/chat/completions", partial(self._serve, "openai"))
        app.router.add_post("/{prefix:.*}/chat/completions", partial(self._serve, "openai"))
        app.router.add_post("/v1/messages", partial(self._serve, "anthropic"))
        for path in "/v1/models/{model}:{method}", "/v1beta/models/{model}:{method}":
            app.router.add_post(path, partial(self._serve, "gemini"))
        app.add_routes(OpenAIBatches(self.batches).routes())
        app.add_routes(AnthropicBatches(self.batches).routes())
        app.router.add_get("/ledger", self._show_ledger)
        app.router.add_post("/reset", self._reset)
        runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self._port, backlog=4096).start()
        return runner

    async def _show_ledger(self, _: web.Request) -> web.Response:
        return web.json_response(self.books.ledger())

    async def _reset(self, request: web.Request) -> web.Response:
        self.books, self._cache, self._limiters = Billing(), Cache(), {}
        return await self._show_ledger(request)

    async def _serve(self, api: str, request: web.Request) -> web.StreamResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        try:
            body = await request.json()
            prompt = read_prompt(api, body, headers, request.match_info.get("model", ""))
        except (ValueError, LookupError, TypeError) as error:
            return _refuse(api, malformed(error))
        scripted = self._receive(prompt)
        if isinstance(scripted, web.StreamResponse):
            return scripted
        try:
            model = self._model_for(prompt)
            marks = breakpoints(prompt, model)
        except RefusalError as error:
            return _refuse(api, error)
        account = self._account_for(prompt)
        delay, limit_headers = self._admit(prompt, model, account)
        if delay:
            account.throttled += 1
            refusal = write_throttled(api, delay if model.limits.announced else None)
            return web.json_response(refusal, status=429, headers=limit_headers)
        if self._faults(model, account):
            return self._rng.choice(FAULTS)(api, request)
        # Billed before the wait: a caller that hangs up pays all the same.
        bill = self._bill(prompt, scripted or model.complete(prompt, self._rng), account, marks)
        await self._delay_reply(model, account)
        # Only now: calls that were sent side by side all pay for the write.
        self._cache.keep(marks, time.monotonic())
        return web.json_response(write_completion(bill), headers=limit_headers)

    def _admit(
        self, prompt: Prompt, model: SimulatedModel, account: Account
    ) -> tuple[float, dict[str, str]]:
        limiter = self._limiters.get(prompt.model)
        if not limiter or limiter.limits is not model.limits:  # A test may change them on the way.
            limiter = self._limiters[prompt.model] = RateLimiter(model.limits)
        tokens = tokens_charged(prompt.api, tokens_in(prompt.text), prompt.cap)
        now = time.monotonic()
        delay = limiter.admit(tokens, account.in_flight, now)
        return delay, limiter.headers(prompt.api, delay, now)

    async def _delay_reply(self, model: SimulatedModel, account: Account) -> None:
        self._in_flight += 1
        account.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        account.peak_in_flight = max(account.peak_in_flight, account.in_flight)
        try:
            if model.seconds:
                await asyncio.sleep(model.seconds * self._rng.lognormvariate(0, model.spread))
        finally:
            self._in_flight -= 1
            account.in_flight -= 1
        account.last_reply_at = time.time()


def _refuse(api: str, error: RefusalError) -> web.Response:
    return web.json_response(error.body(api), status=error.status)
