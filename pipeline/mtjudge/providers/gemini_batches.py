"""Gemini's Batch API, with the requests inside the batch, so that no file is left behind."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace

from pydantic_core import to_json
from yarl import URL

from mtjudge.config.files import MEGABYTE
from mtjudge.providers.batches import (
    CANCELLED,
    EXPIRED,
    Batch,
    BatchApi,
    Outcomes,
    Prepared,
    RefusedError,
    moment,
)
from mtjudge.providers.loose_json import Json
from mtjudge.providers.values import Failure, Reply

_PAGE = {"operations", "nextPageToken"}
_ENDS = {"SUCCEEDED": None, "FAILED": None, "EXPIRED": EXPIRED, "CANCELLED": CANCELLED}
_DISCARDED = Failure("lost", "its batch expired, and the finished replies were not returned")
# An error in a batch has gRPC's code, where a live one has HTTP's.
_HTTP_STATUSES = {1: 499, 3: 400, 4: 504, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 14: 503, 16: 401}


class GeminiBatches(BatchApi):
    keeps_key = True
    lists_newest_first = False  # Its order is not documented.
    most_bytes = 18 * MEGABYTE  # Gemini takes 20.
    path, page_after = "/v1/batches", "pageToken"

    def line(self, call_id: str, body: Mapping[str, object]) -> bytes:
        return to_json({"request": body, "metadata": {"key": call_id}})

    async def prepare(self, lines: Sequence[bytes], key: str) -> Prepared:
        batch = b'{"batch":{"displayName":%b,"inputConfig":{"requests":{"requests":[%b]}}}}'
        return Prepared(batch % (to_json(key), b",".join(lines)))

    async def create(self, body: bytes) -> Batch:
        model = self._wire.endpoint.model
        url = self._wire.url(f"/v1/{'models/' * ('/' not in model)}{model}:batchGenerateContent")
        try:
            return self._batch(await self._fetch(url, body))
        except RefusedError as refusal:
            # This is also all that Gemini says of a batch with more tokens than its queue holds.
            if refusal.failure.cause == "throttled":
                refusal.failure = replace(refusal.failure, cause="queue_full")
            raise

    async def listed(self) -> AsyncIterator[Batch]:
        url = self._wire.url(self.path).update_query(pageSize=100)
        while True:
            page = await self._fetch(url)
            for item in page["operations"]:
                yield self._batch(item)
            if not (token := page["nextPageToken"].text):
                return
            url = url.update_query({self.page_after: token})

    async def outcomes(self, batch: Batch) -> Outcomes:
        output = (await self._fetch(batch.results[0]))["metadata"]["output"]
        lines = output["inlinedResponses"]["inlinedResponses"]
        found = {
            key: self._outcome(each) for each in lines if (key := each["metadata"]["key"].text)
        }
        if not found and not batch.failure:
            raise RefusedError(Failure("malformed", "the batch succeeded, but shows no results"))
        return found

    def _is_readable(self, answer: Json, url: URL) -> bool:
        if "pageSize" in url.query:  # An empty list is left out.
            return answer.is_object and (not answer or bool(answer.fields.keys() & _PAGE))
        return bool(answer["name"].text)

    def _outcome(self, line: Json) -> Reply | Failure:
        if error := line["error"]:
            return self._error(error)
        return self._as_if_live(200, line["response"])

    def _error(self, error: Json) -> Reply | Failure:
        code = error["code"].count or 0
        status = code if code >= 400 else _HTTP_STATUSES.get(code, 500)
        return self._as_if_live(status, Json({"error": error.value}))

    def _batch(self, operation: Json) -> Batch:
        id_, batch = (operation["name"].text or "").removeprefix("batches/"), operation["metadata"]
        state, counts = (batch["state"].text or "").rpartition("_")[2], batch["batchStats"]
        succeeded, failure = _count(counts["successfulRequestCount"]) or 0, _ENDS.get(state)
        if state == "FAILED":
            failure = self._failure(operation["error"])
        elif state == "EXPIRED" and succeeded:
            failure = _DISCARDED
        return Batch(
            id_,
            moment(batch["createTime"]),
            state in _ENDS,
            _count(counts["requestCount"]),
            0 if failure else succeeded,  # A batch that ends early owes no results.
            batch["displayName"].text,
            [self._wire.url(f"{self.path}/{id_}")],
            failure,
        )

    def _failure(self, error: Json) -> Failure:
        failure = self._error(error)
        assert isinstance(failure, Failure)
        cause = "queue_full" if failure.cause == "throttled" else failure.cause
        return replace(failure, cause=cause, message=f"the batch failed: {failure.message}")


def _count(number: Json) -> int | None:
    """Google writes a 64-bit number as text."""
    return int(text) if (text := number.text or "").isdecimal() else number.count
