"""What the Batch APIs have in common, and the controls that decide how a batch ends."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler

from mtjudge.simulator import apis, protocols
from mtjudge.simulator.protocols import Body, RefusalError, new_id

Rest = Literal["expired", "cancelled"]
LIFETIME_SECONDS = 86_400
ID_PREFIXES = {"openai": "batch_", "anthropic": "msgbatch_", "gemini": "g"}
_OTHER_MODEL = "somebody-elses-model"
# Above the providers' limits, so that it is they that answer.
_LARGEST_BODY = 2**29
_USUAL_PAGE = 20


class Result(NamedTuple):
    custom_id: str
    outcome: Literal["succeeded", "errored", "expired", "cancelled"]
    status: int | None = None
    body: Body | None = None


@dataclass(eq=False)
class Batch:
    api: str
    requests: dict[str, Body] = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    planted: bool = False
    metadata: dict[str, str] | None = None
    endpoint: str = "/v1/chat/completions"
    """This matters only at OpenAI, whose batches serve two protocols."""
    input_file_id: str = field(default_factory=lambda: new_id("file-"))
    id: str = field(init=False)
    created_at: float = field(default_factory=time.time)
    ended_at: float | None = None
    ending: Literal["completed", "failed", "expired", "cancelled"] | None = None
    errors: list[Body] = field(default_factory=list)
    """These are the reasons for which OpenAI failed the whole batch."""
    results: list[Result] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        self.id = new_id(ID_PREFIXES[self.api])

    @property
    def custom_ids(self) -> list[str]:
        return list(self.requests)

    @property
    def ended(self) -> bool:
        return self.ended_at is not None

    @property
    def model(self) -> str | None:
        """Return the first request's model. OpenAI allows no other in the batch."""
        return next((body.get("model") for body in self.requests.values()), None)


class Batches:
    def __init__(
        self,
        serve_line: Callable[[str, Body, dict[str, str]], tuple[int, Body]],
        on_server_thread: Callable[[Callable[[], None]], None],
        seed: int,
    ) -> None:
        self.all: list[Batch] = []
        """Every batch is here in order of creation, even if it was planted or has failed."""
        self.uploads: set[str] = set()
        """These are the ids of the files that were uploaded and not deleted."""
        self.hold = False
        """Whether batches wait for `end`. If not, they end at creation."""
        self.most_requests: int | None = None
        self.most_bytes: int | None = None
        """These two limit one batch. None means the provider's own limit."""
        self.most_queued_requests: int | None = None
        """This limits a model's unfinished batches at OpenAI and Gemini, in place of tokens."""
        self.page_size: int | None = None
        self.intercept: Callable[[str], web.StreamResponse | None] = lambda _: None
        """This is called at each step, on the server's thread, and may answer in its place.

        The steps: upload, create, created (the batch exists by then), list, poll, results, delete.
        """
        self._serve_line, self._on_server_thread = serve_line, on_server_thread
        self._rng = random.Random(seed)

    def end(self, batch: Batch | None = None, share: float = 1.0, rest: Rest = "expired") -> None:
        """End `batch`, or every unfinished one, with `share` of its lines done. Any thread may."""
        if not 0 <= share <= 1 or rest not in ("expired", "cancelled"):
            raise ValueError("share must be from 0 to 1, and rest 'expired' or 'cancelled'")

        def end_them() -> None:
            for each in [batch] if batch else list(self.all):
                if not each.ending:
                    self._process(each, share, rest)

        self._on_server_thread(end_them)

    def plant(self, api: str, count: int) -> Batch:
        """Add somebody else's batch of `count` requests. It waits for `end`, and bills nothing."""
        requests = {new_id("other-"): {"model": _OTHER_MODEL} for _ in range(count)}
        batch = Batch(api, requests, planted=True)
        self._on_server_thread(lambda: self.all.append(batch))
        return batch

    def has_room_for(self, new: Batch) -> bool:
        queued = sum(
            len(batch.requests)
            for batch in [*self.all, new]
            if (batch.api, batch.model, batch.ended) == (new.api, new.model, False)
        )
        return self.most_queued_requests is None or queued <= self.most_queued_requests

    def _process(self, batch: Batch, share: float, rest: Rest) -> None:
        order = self._rng.sample(batch.custom_ids, len(batch.requests))
        if order == batch.custom_ids:  # Chance must not hide a client that relies on the order.
            order.reverse()
        done = round(share * len(order))
        # Set before the work, so that a script which calls `end` does not start it again.
        batch.ending = rest if done < len(order) else "completed"
        results = [self._result(batch, custom_id) for custom_id in order[:done]]
        results += [Result(custom_id, rest) for custom_id in order[done:]]
        batch.results, batch.ended_at = results, time.time()

    def _result(self, batch: Batch, custom_id: str) -> Result:
        if batch.planted:
            prompt = protocols.Prompt(batch.api, _OTHER_MODEL, (), {}, {}, {})
            reply = protocols.Completion("A reply to somebody else.")
            bill = protocols.Bill(prompt, reply, 10, 7, batched=True)
            return Result(custom_id, "succeeded", 200, apis.write_completion(bill))
        api = "responses" if batch.endpoint == "/v1/responses" else batch.api
        status, body = self._serve_line(api, batch.requests[custom_id], batch.headers)
        return Result(custom_id, "succeeded" if status == 200 else "errored", status, body)


class BatchRoutes(ABC):
    api: str
    largest_page: int
    cursor: str
    """This query parameter names the batch after which a page starts."""

    def __init__(self, batches: Batches) -> None:
        self.batches = batches

    @abstractmethod
    def show(self, batch: Batch, request: web.Request) -> Body: ...

    def route(self, method: str, path: str, step: str, handler: Handler) -> web.RouteDef:
        async def serve(request: web.Request) -> web.StreamResponse:
            if (instead := self.batches.intercept(step)) is not None:
                return instead
            try:
                if self.api == "anthropic" and "anthropic-version" not in request.headers:
                    raise RefusalError(400, "The anthropic-version header is required.")
                return await handler(request.clone(client_max_size=_LARGEST_BODY))
            except RefusalError as error:
                return error.response(self.api)

        return web.route(method, path, serve)

    def accept(self, batch: Batch, request: web.Request, shown: Body) -> web.StreamResponse:
        batch.headers = {name.lower(): value for name, value in request.headers.items()}
        self.batches.all.append(batch)
        if batch.errors:
            batch.ending, batch.ended_at = "failed", time.time()
        elif not self.batches.hold:
            self.batches.end(batch)
        instead = self.batches.intercept("created")
        return web.json_response(shown) if instead is None else instead

    def find(self, batch_id: str) -> Batch:
        for batch in self.batches.all:
            if (batch.api, batch.id) == (self.api, batch_id):
                return batch
        raise RefusalError(404, f"There is no batch with the id {batch_id}.")

    async def poll(self, request: web.Request) -> web.Response:
        return web.json_response(self.show(self.find(request.match_info["id"]), request))

    async def page(self, request: web.Request) -> web.Response:
        """List batches, newest first."""
        query = request.query
        if unknown := query.keys() - {"limit", self.cursor}:
            raise RefusalError(400, f"Unknown query parameter: {min(unknown)}.")
        limit = query.get("limit", str(_USUAL_PAGE))
        if not (limit.isdecimal() and 1 <= int(limit) <= self.largest_page):
            raise RefusalError(400, f"limit must be from 1 to {self.largest_page}.")
        size = min(int(limit), self.batches.page_size or self.largest_page)
        batches = [batch for batch in reversed(self.batches.all) if batch.api == self.api]
        start = batches.index(self.find(query[self.cursor])) + 1 if self.cursor in query else 0
        page = batches[start : start + size]
        listed = {
            "data": [self.show(batch, request) for batch in page],
            "first_id": page[0].id if page else None,
            "last_id": page[-1].id if page else None,
            "has_more": len(batches) > start + size,
        }
        return web.json_response(listed | ({"object": "list"} if self.api == "openai" else {}))


def moment(at: float | None) -> str | None:
    return None if at is None else f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
