"""What both batch APIs take and give."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from yarl import URL

from mtjudge.config.endpoints import Endpoint
from mtjudge.providers import read_response
from mtjudge.providers.loose_json import Json, parse
from mtjudge.providers.values import Failure, Reply

Send = Callable[[URL, bytes | None, str], Awaitable[bytes]]
"""A POST of this body and content type, or with no body a GET. It raises RefusedError."""
Outcomes = dict[str, Reply | Failure]

JSON = "application/json"
EXPIRED = Failure("expired", "its batch expired first")
CANCELLED = Failure("cancelled", "its batch was cancelled")


class RefusedError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Batch(NamedTuple):
    id: str
    created_at: float
    ended: bool
    requests: int | None
    succeeded: int
    key: str | None
    """Ours, where the API keeps one."""
    results: Sequence[URL]
    failure: Failure | None = None
    """What became of the requests that have no result."""
    validating: bool = False
    """Whether it may yet be refused as a whole, as for a full queue."""


class BatchApi(Protocol):
    keeps_key: bool

    def line(self, call_id: str, body: Mapping[str, object]) -> bytes: ...

    async def prepare(self, lines: Sequence[bytes], key: str) -> bytes:
        """Whatever may safely be repeated. Gives the body for `create`."""

    async def create(self, body: bytes) -> Batch: ...

    async def get(self, id_: str) -> Batch: ...

    def listed(self) -> AsyncIterator[Batch]:
        """Newest first."""

    def outcome(self, line: Json) -> Reply | Failure: ...


async def ask(send: Send, url: URL, body: bytes | None = None, kind: str = JSON) -> Json:
    """An object, or a page of them."""
    answer = parse((await send(url, body, kind)).decode(errors="replace"))
    if not (answer["id"].text or isinstance(answer["data"].value, list)):
        raise RefusedError(Failure("malformed", "the batch API's answer cannot be read"))
    return answer


async def pages(send: Send, url: URL, cursor: str) -> AsyncIterator[Json]:
    url = url.update_query(limit=100)
    while True:
        page = await ask(send, url)
        for item in (items := list(page["data"])):
            yield item
        if not (items and page["has_more"]):
            return
        url = url.update_query({cursor: items[-1]["id"].text or ""})


async def outcomes(api: BatchApi, send: Send, batch: Batch) -> Outcomes:
    """By call id, since the lines come in any order."""
    found = {}
    for url in batch.results:
        for text in (await send(url, None, JSON)).split(b"\n"):
            if call_id := (line := parse(text.decode(errors="replace")))["custom_id"].text:
                found[call_id] = api.outcome(line)
    return found


def as_if_live(endpoint: Endpoint, status: int, body: Json) -> Reply | Failure:
    return read_response(endpoint, status, {}, json.dumps(body.value).encode())
