"""The simulator's server, and what it does with a call: answer or refuse it, and bill it."""

import asyncio
import json
import logging
import random
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Self

from aiohttp import web

from mtjudge.simulator import apis, protocols
from mtjudge.simulator.anthropic_batches import AnthropicBatches
from mtjudge.simulator.batches import Batches
from mtjudge.simulator.billing import Account, Billing
from mtjudge.simulator.caches import Breakpoint, Cache, breakpoints
from mtjudge.simulator.faults import fail
from mtjudge.simulator.gemini_batches import GeminiBatches
from mtjudge.simulator.limits import GUESSED_HINT_SECONDS, RateLimiter
from mtjudge.simulator.models import SimulatedModel, tokens_in
from mtjudge.simulator.openai_batches import OpenAIBatches
from mtjudge.simulator.protocols import OPENAI_APIS, Bill, Body, Completion, Prompt, RefusalError

_TOKENS_PER_IMAGE = 85

Script = Callable[[Prompt], Completion | web.StreamResponse | None]
"""A test's function that may answer in a model's place, or return None to let the model answer.

A completion is billed, and a raw response is not.
"""


class Simulator:
    """A provider on loopback, which serves from a thread of its own inside a `with` block.

    Without `history`, `received` and `bills` stay empty, and only `billing` is kept.
    """

    def __init__(
        self,
        models: Mapping[str, SimulatedModel],
        *,
        seed: int = 0,
        port: int = 0,
        history: bool = True,
    ) -> None:
        self.models = dict(models)
        self.unlisted: Callable[[str], SimulatedModel | None] = lambda _: None
        self.billing = Billing()
        self.script: Script = lambda _: None
        self.received: list[Prompt] = []
        self.bills: list[Bill] = []
        self.batches = Batches(self._serve_line, self._on_own_thread, seed)
        self.most_in_flight = self._in_flight = 0
        self.url = ""
        self._port, self._history = port, history
        self._rng, self._cache = random.Random(seed), Cache()
        self._limiters: dict[str, RateLimiter] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def providers(self) -> dict[str, dict[str, str]]:
        """Return entries for a sweep's `providers`, one for each protocol."""
        return {
            "sim-openai": {"api": "openai", "base_url": f"{self.url}/v1"},
            "sim-anthropic": {"api": "anthropic", "base_url": self.url},
            "sim-gemini": {"api": "gemini", "base_url": self.url},
            "sim-responses": {"api": "responses", "base_url": f"{self.url}/v1"},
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
        app.router.add_post("/{prefix:.*}/responses", partial(self._serve, "responses"))
        app.router.add_post("/v1/messages", partial(self._serve, "anthropic"))
        # These go first, or the next route would take the creation of a Gemini batch.
        app.add_routes(GeminiBatches(self.batches).routes(OpenAIBatches(self.batches).routes()))
        app.router.add_post("/{v:v1|v1beta}/models/{model}:{verb}", partial(self._serve, "gemini"))
        app.add_routes(AnthropicBatches(self.batches).routes())
        app.router.add_get("/ledger", self._show_ledger)
        runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self._port, backlog=4096).start()
        return runner

    async def _show_ledger(self, _: web.Request) -> web.Response:
        return web.json_response(self.billing.ledger())

    async def _serve(self, api: str, request: web.Request) -> web.StreamResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        try:
            body = await request.json()
            prompt = apis.read_prompt(api, body, headers, **request.match_info)
        except RefusalError as error:
            return error.response(api)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return _malformed(error).response(api)
        if isinstance(scripted := self._receive(prompt), web.StreamResponse):
            return scripted
        try:
            model, marks, account = self._look_up(prompt)
        except RefusalError as error:
            return error.response(api)
        limiter = self._limiters.get(prompt.model)
        if not limiter or limiter.limits is not model.limits:  # A test may change them on the way.
            limiter = self._limiters[prompt.model] = RateLimiter(model.limits)
        # Only OpenAI counts the output cap against the limit on tokens.
        cap = (prompt.cap or 0) if api in OPENAI_APIS and model.limits.counts_cap else 0
        tokens, now = max(tokens_in(prompt.text), cap), time.monotonic()
        if model.limits.strays and self._rng.random() < model.limits.strays:
            delay = GUESSED_HINT_SECONDS
        else:
            delay = limiter.admit(tokens, account.in_flight, now)
        limit_headers = limiter.headers(api, delay, now)
        if delay:
            account.throttled += 1
            refusal = protocols.write_throttled(api, delay if model.limits.announced else None)
            return web.json_response(refusal, status=429, headers=limit_headers)
        if self._faults(model, account):
            return fail(api, request, self._rng)
        # Billed before the wait: a caller that hangs up pays all the same.
        bill = self._bill(
            prompt, scripted or model.complete(prompt, self._rng), marks, batched=False
        )
        await self._delay_reply(model, account)
        # Only now: calls that were sent side by side all pay for the write.
        self._cache.keep(marks, time.monotonic())
        if prompt.streams:
            return await _stream(request, apis.write_events(bill), limit_headers)
        return web.json_response(apis.write_completion(bill), headers=limit_headers)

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

    def _serve_line(self, api: str, body: Body, headers: dict[str, str]) -> tuple[int, Body]:
        """Return the status and the reply for one request of a batch. No rate limit applies."""
        try:
            prompt = apis.read_prompt(api, body, headers)
        except RefusalError as error:
            return error.status, error.body(api)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return 400, _malformed(error).body(api)
        try:
            if isinstance(scripted := self._receive(prompt), web.StreamResponse):
                return _as_line(api, scripted)
            model, marks, account = self._look_up(prompt)
            if prompt.streams:
                raise RefusalError(400, "A batch cannot stream.", "stream")
            if self._faults(model, account):
                raise RefusalError(500, "A simulated server error.")
            completion = scripted or model.complete(prompt, self._rng)
            bill = self._bill(prompt, completion, marks, batched=True)
        except RefusalError as error:
            return error.status, error.body(api)
        except Exception:
            # As in a live call, a script that raises fails its own request and no other.
            logging.getLogger(__name__).exception("A batched request could not be served.")
            return 500, RefusalError(500, "The simulator failed.").body(api)
        # Lines are served one by one, so the next one can read what this one wrote.
        self._cache.keep(marks, time.monotonic())
        account.last_reply_at = time.time()
        return 200, apis.write_completion(bill)

    def _receive(self, prompt: Prompt) -> Completion | web.StreamResponse | None:
        if self._history:
            self.received.append(prompt)
        return self.script(prompt)

    def _look_up(self, prompt: Prompt) -> tuple[SimulatedModel, list[Breakpoint], Account]:
        """Return the model, the cache marks and the account, or refuse what a provider would."""
        model = self.models.get(prompt.model) or self.unlisted(prompt.model)
        if not model:
            raise RefusalError(404, f"There is no model named {prompt.model}.")
        for name in model.refuses:
            if name in prompt.params:
                raise RefusalError(400, f"'{name}' is not supported with this model.", name)
        marks, account = breakpoints(prompt, model), self.billing.accounts[prompt.model]
        account.first_request_at = account.first_request_at or time.time()
        return model, marks, account

    def _faults(self, model: SimulatedModel, account: Account) -> bool:
        fails = model.faults > 0 and self._rng.random() < model.faults
        account.faults += fails
        return fails

    def _bill(
        self, prompt: Prompt, reply: Completion, marks: list[Breakpoint], batched: bool
    ) -> Bill:
        calls = "".join(name + json.dumps(arguments) for name, arguments in reply.tool_calls)
        read = tokens_in(prompt.text) + _TOKENS_PER_IMAGE * len(prompt.images)
        used = read, tokens_in(reply.text + calls) + reply.reasoning_tokens
        cached = reply.cached_tokens, 0, 0
        if marks and not reply.cached_tokens:  # A script's own figure stands.
            cached = self._cache.look_up(marks, time.monotonic())
        bill = Bill(prompt, reply, *used, batched, *cached)
        self.billing.bill(bill)
        if self._history:
            self.bills.append(bill)
        return bill


async def _stream(
    request: web.Request, events: Iterable[bytes], headers: Mapping[str, str]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={**headers, "content-type": "text/event-stream"})
    await response.prepare(request)
    for event in events:
        await response.write(event)
    return response


def _malformed(error: Exception) -> RefusalError:
    return RefusalError(400, f"The request is malformed: {error!r}")


def _as_line(api: str, response: web.StreamResponse) -> tuple[int, Body]:
    """Turn a scripted response into a batch's result: an error, unless it holds JSON."""
    status, text = response.status, response.text if isinstance(response, web.Response) else ""
    if (body := protocols.parse_object(text or "")) is None:
        status = 500 if status < 400 else status
        return status, RefusalError(status, "A scripted failure.").body(api)
    if api == "anthropic" and isinstance(error := body.get("error"), dict):
        # An Anthropic line has no status, so it cannot be both a success and an error.
        return max(status, 400), body | {"type": "error", "error": {"type": "api_error"} | error}
    return status, body
