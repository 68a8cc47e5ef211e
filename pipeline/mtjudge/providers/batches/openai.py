"""OpenAI's Batch API: a file of requests, a batch over it, and two files of results."""

from collections.abc import Mapping, Sequence

from pydantic_core import to_json
from yarl import URL

from mtjudge.providers.batches import CANCELLED, EXPIRED, Batch, BatchApi
from mtjudge.providers.loose_json import Json
from mtjudge.providers.values import Cause, Failure, Reply, url_under

_PATH = "/v1/chat/completions"
_ENDS = {"completed": None, "expired": EXPIRED, "cancelled": CANCELLED, "failed": None}
_UNFINISHED = {"batch_expired": EXPIRED, "batch_cancelled": CANCELLED}


class OpenAIBatches(BatchApi):
    keeps_key = True

    def line(self, call_id: str, body: Mapping[str, object]) -> bytes:
        return to_json({"custom_id": call_id, "method": "POST", "url": _PATH, "body": body})

    async def prepare(self, lines: Sequence[bytes], key: str) -> bytes:
        part = f"--{key}\r\nContent-Disposition: form-data; name="
        head = f'{part}"purpose"\r\n\r\nbatch\r\n{part}"file"; filename="{key}.jsonl"\r\n\r\n'
        form = b"".join([head.encode(), b"\n".join(lines), f"\n\r\n--{key}--\r\n".encode()])
        kind = f"multipart/form-data; boundary={key}"
        file = await self._fetch(self._at("/files"), form, kind)
        return to_json(
            {
                "input_file_id": file["id"].text,
                "endpoint": _PATH,
                "completion_window": "24h",
                "metadata": {"mtjudge": key},
            }
        )

    def _url(self, batch_id: str = "") -> URL:
        return self._at(f"/batches/{batch_id}".removesuffix("/"))

    def _next_page(self, url: URL, last_id: str) -> URL:
        return url.update_query(after=last_id)

    def _outcome(self, line: Json) -> Reply | Failure:
        if status := line["response"]["status_code"].count:
            return self._as_if_live(status, line["response"]["body"])
        return _UNFINISHED.get(line["error"]["code"].text or "") or self._as_if_live(200, line)

    def _batch(self, batch: Json) -> Batch:
        status, error = batch["status"].text or "", batch["errors"]["data"][0]
        files = filter(None, (batch[f"{kind}_file_id"].text for kind in ("output", "error")))
        failure = _ENDS.get(status)
        if status == "failed":
            code = error["code"].text or ""
            too_large = "exceeded" in code or "too_large" in code
            cause: Cause = "too_large" if too_large else "rejected"
            cause = "queue_full" if code == "token_limit_exceeded" else cause
            said = self._wire.endpoint.redact(error["message"].text or "no reason given")
            failure = Failure(cause, f"the batch failed: {said}")
        return Batch(
            batch["id"].text or "",
            batch["created_at"].number or 0,
            status in _ENDS,
            batch["request_counts"]["total"].count,
            batch["request_counts"]["completed"].count or 0,
            batch["metadata"]["mtjudge"].text,
            [self._at(f"/files/{file}/content") for file in files],
            failure,
            validating=status == "validating",
        )

    def _at(self, path: str) -> URL:
        return url_under(self._wire.endpoint.base_url, path)
