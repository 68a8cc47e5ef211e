"""What the simulator does with every call, live or batched: answer or refuse it, and bill it."""

import json
import logging
import random
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from mtjudge.simulator.caches import Breakpoint, Cache, breakpoints
from mtjudge.simulator.models import SimulatedModel, mixes_attempts, tokens_in
from mtjudge.simulator.protocols import (
    Bill,
    Body,
    Completion,
    Prompt,
    RefusalError,
    read_prompt,
    write_completion,
    write_error,
)

Script = Callable[[Prompt], Completion | web.StreamResponse | None]
"""A test's function that may answer in a model's place, or return None to let the model answer.

A completion is billed, and a raw response is not.
"""

_SUMMED = (
    "billed",
    "billed_twice",
    "batched",
    "throttled",
    "faults",
    "broken_conversations",
    "input_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "output_tokens",
    "in_flight",
    "peak_in_flight",
)


@dataclass
class Account:
    """What one model was asked and billed. Its times are Unix times."""

    billed: int = 0
    billed_twice: int = 0
    """This counts the calls whose messages this model had been paid for already."""
    batched: int = 0
    """This counts the billed calls that came in a batch."""
    throttled: int = 0
    faults: int = 0
    broken_conversations: int = 0
    """This counts the prompts that showed an answer without the one that it was written after."""
    input_tokens: int = 0
    """This includes `cached_tokens` and `cache_write_tokens`."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    in_flight: int = 0
    peak_in_flight: int = 0
    first_request_at: float | None = None
    last_reply_at: float | None = None


class Billing:
    """What the simulator has billed. Of each call, only a digest is kept."""

    def __init__(self) -> None:
        self.accounts: defaultdict[str, Account] = defaultdict(Account)
        self._paid: set[bytes] = set()

    def bill(self, account: Account, bill: Bill) -> None:
        account.billed += 1
        account.billed_twice += bill.prompt.digest in self._paid
        account.batched += bill.batched
        account.input_tokens += bill.input_tokens
        account.cached_tokens += bill.cached_tokens
        account.cache_write_tokens += bill.cache_write_tokens
        account.output_tokens += bill.output_tokens
        self._paid.add(bill.prompt.digest)

    def ledger(self) -> dict[str, Any]:
        """Return the sums over all models, peaks included, and each one's own under `models`."""
        models = {name: dict(vars(account)) for name, account in list(self.accounts.items())}
        first = min(filter(None, (m["first_request_at"] for m in models.values())), default=None)
        last = max(filter(None, (m["last_reply_at"] for m in models.values())), default=None)
        return {
            **{figure: sum(model[figure] for model in models.values()) for figure in _SUMMED},
            "first_request_at": first,
            "busy_seconds": last - first if first and last else 0,
            "cpu_seconds": time.process_time(),
            "models": models,
        }


class Backend:
    """The simulated models and their billing, apart from HTTP."""

    def __init__(self, models: Mapping[str, SimulatedModel], seed: int, history: bool) -> None:
        self.models = dict(models)
        self.unlisted: Callable[[str], SimulatedModel | None] = lambda _: None
        self.on_bill: Callable[[Bill], None] = lambda _: None
        self.books = Billing()
        self.script: Script = lambda _: None
        self.received: list[Prompt] = []
        self.bills: list[Bill] = []
        self._history = history
        self._rng = random.Random(seed)
        self._cache = Cache()

    def serve_line(self, api: str, body: Body, headers: dict[str, str]) -> tuple[int, Body]:
        """Return the status and the reply for one request of a batch. No rate limit applies."""
        try:
            prompt = read_prompt(api, body, headers, "")
        except (ValueError, LookupError, TypeError) as error:
            return 400, malformed(error).body(api)
        try:
            return self._answer_line(prompt)
        except RefusalError as error:
            return error.status, error.body(api)
        except Exception:
            # As in a live call, a script that raises fails its own request and no other.
            logging.getLogger(__name__).exception("A batched request could not be served.")
            return 500, write_error(api, 500, "The simulator failed.")

    def _answer_line(self, prompt: Prompt) -> tuple[int, Body]:
        scripted = self._receive(prompt)
        if isinstance(scripted, web.StreamResponse):
            return _as_line(prompt.api, scripted)
        model = self._model_for(prompt)
        if prompt.params.get("stream"):
            raise RefusalError(400, "A batch cannot stream.", "stream")
        marks = breakpoints(prompt, model)
        account = self._account_for(prompt)
        if self._faults(model, account):
            raise RefusalError(500, "A simulated server error.")
        completion = scripted or model.complete(prompt, self._rng)
        bill = self._bill(prompt, completion, account, marks, batched=True)
        # Lines are served one by one, so the next one can read what this one wrote.
        self._cache.keep(marks, time.monotonic())
        account.last_reply_at = time.time()
        return 200, write_completion(bill)

    def _receive(self, prompt: Prompt) -> Completion | web.StreamResponse | None:
        if self._history:
            self.received.append(prompt)
        return self.script(prompt)

    def _model_for(self, prompt: Prompt) -> SimulatedModel:
        model = self.models.get(prompt.model) or self.unlisted(prompt.model)
        if not model:
            raise RefusalError(404, f"There is no model named {prompt.model}.")
        for name in model.refuses:
            if name in prompt.params:
                raise RefusalError(400, f"'{name}' is not supported with this model.", name)
        return model

    def _account_for(self, prompt: Prompt) -> Account:
        account = self.books.accounts[prompt.model]
        account.first_request_at = account.first_request_at or time.time()
        return account

    def _faults(self, model: SimulatedModel, account: Account) -> bool:
        if model.faults and self._rng.random() < model.faults:
            account.faults += 1
            return True
        return False

    def _bill(
        self,
        prompt: Prompt,
        completion: Completion,
        account: Account,
        marks: Sequence[Breakpoint],
        batched: bool = False,
    ) -> Bill:
        used = tokens_in(prompt.text), tokens_in(completion.text) + completion.reasoning_tokens
        cached = completion.cached_tokens, 0, 0
        if marks and not completion.cached_tokens:  # A script's own figure stands.
            cached = self._cache.look_up(marks, time.monotonic())
        bill = Bill(prompt, completion, *used, batched, *cached)
        self.books.bill(account, bill)
        account.broken_conversations += mixes_attempts(prompt.text)
        if self._history:
            self.bills.append(bill)
        self.on_bill(bill)
        return bill


def malformed(error: Exception) -> RefusalError:
    return RefusalError(400, f"The request is malformed: {error!r}")


def _as_line(api: str, response: web.StreamResponse) -> tuple[int, Body]:
    """Turn a scripted response into a batch's result: an error, unless it holds JSON."""
    status, body = response.status, None
    if isinstance(response, web.Response):
        with suppress(ValueError):
            body = json.loads(response.text or "")
    if not isinstance(body, dict):
        status = 500 if status < 400 else status
        return status, write_error(api, status, "A scripted failure.")
    if api == "anthropic" and isinstance(error := body.get("error"), dict):
        # An Anthropic line has no status, so it cannot be both a success and an error.
        return max(status, 400), body | {"type": "error", "error": {"type": "api_error"} | error}
    return status, body
