"""`BatchApi`: what a protocol's batch API must do. All I/O goes through the given `Send`."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from yarl import URL

from mtjudge.config.files import MEGABYTE
from mtjudge.providers.loose_json import Json, parse
from mtjudge.providers.values import Failure, Reply

if TYPE_CHECKING:
    from mtjudge.providers.wire import Wire

Send = Callable[[str, URL, bytes | None, str], Awaitable[bytes]]
"""Make a request of this method, URL, body and content type. It raises RefusedError."""
Outcomes = dict[str, Reply | Failure]
"""The outcome of each call, by its id."""

EXPIRED = Failure("expired", "its batch expired first")
CANCELLED = Failure("cancelled", "its batch was cancelled")
_JSON = "application/json"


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
    """Our own key for the batch, where the API keeps one."""
    results: Sequence[URL]
    failure: Failure | None = None
    """What became of the requests that have no result."""
    validating: bool = False
    """Whether it may yet be refused as a whole, as for a full queue."""
    faults: Mapping[int, Failure] = {}
    """What is wrong with each line, counted from 1, that made the whole batch fail."""


class Prepared(NamedTuple):
    body: bytes
    """What `create` takes."""
    upload_id: str | None = None


class BatchApi(ABC):
    keeps_key: ClassVar[bool]
    lists_newest_first: ClassVar[bool] = True
    most_bytes: ClassVar[int] = 100 * MEGABYTE
    """This is within the provider's limit on one batch, and small enough to hold in memory."""
    path: ClassVar[str]
    """Where the list of batches is, with each batch under it."""
    page_after: ClassVar[str]
    """The query parameter that asks for the page after a given id."""

    def __init__(self, wire: "Wire", send: Send) -> None:
        self._wire, self._send = wire, send

    @abstractmethod
    def line(self, call_id: str, body: Mapping[str, object]) -> bytes: ...

    @abstractmethod
    async def prepare(self, lines: Sequence[bytes], key: str) -> Prepared:
        """Do the steps that may safely be repeated."""

    @abstractmethod
    def _batch(self, batch: Json) -> Batch: ...

    @abstractmethod
    def _outcome(self, line: Json) -> Reply | Failure: ...

    async def create(self, body: bytes) -> Batch:
        return self._batch(await self._fetch(self._wire.url(self.path), body))

    async def delete_upload(self, upload_id: str) -> None:
        try:
            await self._send("DELETE", self._wire.url(f"/files/{upload_id}"), None, _JSON)
        except RefusedError as refusal:
            if refusal.failure.status != 404:
                raise

    async def get(self, batch_id: str) -> Batch:
        return self._batch(await self._fetch(self._wire.url(f"{self.path}/{batch_id}")))

    async def listed(self) -> AsyncIterator[Batch]:
        """Yield the account's batches."""
        url = self._wire.url(self.path).update_query(limit=100)
        while True:
            page = await self._fetch(url)
            for item in (items := list(page["data"])):
                yield self._batch(item)
            if not (items and page["has_more"]):
                return
            url = url.update_query({self.page_after: items[-1]["id"].text or ""})

    async def outcomes(self, batch: Batch) -> Outcomes:
        found = {}
        for url in batch.results:
            for text in (await self._send("GET", url, None, _JSON)).split(b"\n"):
                if call_id := (line := parse(text.decode(errors="replace")))["custom_id"].text:
                    found[call_id] = self._outcome(line)
        return found

    async def _fetch(self, url: URL, body: bytes | None = None, kind: str = _JSON) -> Json:
        method = "GET" if body is None else "POST"
        answer = parse((await self._send(method, url, body, kind)).decode(errors="replace"))
        if not self._is_readable(answer, url):
            raise RefusedError(Failure("malformed", "the batch API's answer cannot be read"))
        return answer

    def _is_readable(self, answer: Json, url: URL) -> bool:
        return bool(answer["id"].text) or isinstance(answer["data"].value, list)

    def _as_if_live(self, status: int, body: Json) -> Reply | Failure:
        return self._wire_of(body).read(status, {}, json.dumps(body.value).encode())

    def _wire_of(self, body: Json) -> "Wire":
        return self._wire


def unstreamed(body: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in body.items() if name != "stream"}


def moment(text: Json) -> float:
    """Read a batch's time of creation. An unreadable one counts as recent, so it is looked at."""
    with suppress(ValueError):
        return datetime.fromisoformat(text.text or "").timestamp()
    return float("inf")
