"""Anthropic's Message Batches."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from pydantic_core import to_json
from yarl import URL

from mtjudge.providers.batches import (
    CANCELLED,
    EXPIRED,
    Batch,
    BatchApi,
    Prepared,
    moment,
    unstreamed,
)
from mtjudge.providers.loose_json import Json, total
from mtjudge.providers.values import Failure, Reply

_UNFINISHED = {"expired": EXPIRED, "canceled": CANCELLED}


class AnthropicBatches(BatchApi):
    keeps_key = False  # A batch carries no label, so only its results show whose it is.
    path, page_after = "/v1/messages/batches", "after_id"

    def line(self, call_id: str, body: Mapping[str, object]) -> bytes:
        return to_json({"custom_id": call_id, "params": unstreamed(body)})

    async def prepare(self, lines: Sequence[bytes], key: str) -> Prepared:
        return Prepared(b'{"requests":[%b]}' % b",".join(lines))

    def _outcome(self, line: Json) -> Reply | Failure:
        result = line["result"]
        unfinished = _UNFINISHED.get(result["type"].text or "")
        return unfinished or self._as_if_live(200, result["message"] or result["error"])

    def _batch(self, batch: Json) -> Batch:
        id_, counts = batch["id"].text or "", batch["request_counts"]
        created = moment(batch["created_at"])
        results = self._wire.url(f"{self.path}/{id_}/results")
        with suppress(ValueError):  # The key goes along, so only to the same server.
            if (given := URL(batch["results_url"].text or "")).origin() == results.origin():
                results = given
        size = total(*(counts[state].count for state in counts.fields))
        ended = batch["processing_status"].text == "ended"
        return Batch(id_, created, ended, size, counts["succeeded"].count or 0, None, [results])
