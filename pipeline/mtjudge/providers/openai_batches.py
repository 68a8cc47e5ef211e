"""OpenAI's Batch API."""

from collections.abc import Mapping, Sequence

from pydantic_core import to_json

from mtjudge.providers.batches import CANCELLED, EXPIRED, Batch, BatchApi, Prepared
from mtjudge.providers.loose_json import Json
from mtjudge.providers.values import Failure, Reply

_PATH = "/v1/chat/completions"
_ENDS = {"completed": None, "expired": EXPIRED, "cancelled": CANCELLED, "failed": None}
_UNFINISHED = {"batch_expired": EXPIRED, "batch_cancelled": CANCELLED}


class OpenAIBatches(BatchApi):
    """A batch is a file of requests, and gives two files of results."""

    keeps_key = True
    path, page_after = "/batches", "after"

    def line(self, call_id: str, body: Mapping[str, object]) -> bytes:
        return to_json({"custom_id": call_id, "method": "POST", "url": _PATH, "body": body})

    async def prepare(self, lines: Sequence[bytes], key: str) -> Prepared:
        part = f"--{key}\r\nContent-Disposition: form-data; name="
        head = f'{part}"purpose"\r\n\r\nbatch\r\n{part}"file"; filename="{key}.jsonl"\r\n\r\n'
        form = b"".join([head.encode(), b"\n".join(lines), f"\n\r\n--{key}--\r\n".encode()])
        kind = f"multipart/form-data; boundary={key}"
        file = await self._fetch(self._wire.url("/files"), form, kind)
        batch = {"input_file_id": file["id"].text, "endpoint": _PATH, "completion_window": "24h"}
        return Prepared(to_json(batch | {"metadata": {"mtjudge": key}}), file["id"].text)

    def _outcome(self, line: Json) -> Reply | Failure:
        if status := line["response"]["status_code"].count:
            return self._as_if_live(status, line["response"]["body"])
        return _UNFINISHED.get(line["error"]["code"].text or "") or self._as_if_live(200, line)

    def _batch(self, batch: Json) -> Batch:
        status = batch["status"].text or ""
        files = filter(None, (batch[f"{kind}_file_id"].text for kind in ("output", "error")))
        return Batch(
            batch["id"].text or "",
            batch["created_at"].number or 0,
            status in _ENDS,
            batch["request_counts"]["total"].count,
            batch["request_counts"]["completed"].count or 0,
            batch["metadata"]["mtjudge"].text,
            [self._wire.url(f"/files/{file}/content") for file in files],
            self._failure(batch["errors"]["data"][0]) if status == "failed" else _ENDS.get(status),
            validating=status == "validating",
        )

    def _failure(self, error: Json) -> Failure:
        code, said = error["code"].text or "", error["message"].text or "no reason given"
        message = f"the batch failed: {self._wire.endpoint.redact(said)}"
        if code == "token_limit_exceeded":
            return Failure("queue_full", message)
        too_large = "exceeded" in code or "too_large" in code
        return Failure("too_large" if too_large else "rejected", message)
