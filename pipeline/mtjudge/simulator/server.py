"""The simulator's HTTP server, which keeps its own books."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, Self

from aiohttp import web

from mtjudge.simulator.dialects import (
    Completion,
    Prompt,
    read_prompt,
    write_completion,
    write_error,
)
from mtjudge.simulator.models import SimulatedModel, tokens_in

Script = Callable[[Prompt], Completion | web.StreamResponse | None]
"""Answers in a model's place: a completion is billed, a raw response is not, None passes."""


class Bill(NamedTuple):
    prompt: Prompt
    completion: Completion
    input_tokens: int
    output_tokens: int


class Simulator:
    """Serves from a thread of its own while it is entered."""

    def __init__(self, models: Mapping[str, SimulatedModel]) -> None:
        self.models = dict(models)
        self.script: Script = lambda _: None
        self.received: list[Prompt] = []
        self.bills: list[Bill] = []
        self.most_in_flight = self._in_flight = 0
        self.url = ""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def providers(self) -> dict[str, dict[str, str]]:
        """Entries for a sweep's `providers`, one for each protocol."""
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

    async def _start(self) -> web.AppRunner:
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/{prefix:.*}/chat/completions", partial(self._serve, "openai"))
        app.router.add_post("/v1/messages", partial(self._serve, "anthropic"))
        app.router.add_post("/v1/models/{model}:generateContent", partial(self._serve, "gemini"))
        runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        return runner

    async def _serve(self, api: str, request: web.Request) -> web.StreamResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        try:
            body = await request.json()
            prompt = read_prompt(api, body, headers, request.match_info.get("model", ""))
        except (ValueError, LookupError, TypeError) as error:
            return _refuse(api, 400, f"The request is malformed: {error!r}")
        self.received.append(prompt)
        scripted = self.script(prompt)
        if isinstance(scripted, web.StreamResponse):
            return scripted
        model = self.models.get(prompt.model)
        if not model:
            return _refuse(api, 404, f"There is no model named {prompt.model}.")
        for name in model.refuses:
            if name in prompt.params:
                return _refuse(api, 400, f"'{name}' is not supported with this model.", name)
        completion = scripted or model.complete(prompt)
        used = tokens_in(prompt.text), tokens_in(completion.text) + completion.reasoning_tokens
        self.bills.append(Bill(prompt, completion, *used))
        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            await asyncio.sleep(model.seconds)
        finally:
            self._in_flight -= 1
        return web.json_response(write_completion(prompt, completion, *used))


def _refuse(api: str, status: int, message: str, parameter: str | None = None) -> web.Response:
    return web.json_response(write_error(api, status, message, parameter), status=status)
