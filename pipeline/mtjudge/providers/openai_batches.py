"""OpenAI's Batch API, for Chat Completions and for Responses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic_core import to_json

from mtjudge.config.schema import Api
from mtjudge.providers.batches import CANCELLED, EXPIRED, Batch, BatchApi, Prepared, unstreamed
from mtjudge.providers.loose_json import Json
from mtjudge.providers.values import Failure, Reply

if TYPE_CHECKING:
    from mtjudge.providers.wire import Wire

_APIS_OF_REPLIES: dict[str | None, Api] = {"chat.completion": "openai", "response": "responses"}
_OTHER_LINES = Failure("unavailable", "its batch failed through no fault of this call")
_ENDS = {"completed": None, "expired": EXPIRED, "cancelled": CANCELLED, "failed": _OTHER_LINES}
_UNFINISHED = {"batch_expired": EXPIRED, "batch_cancelled": CANCELLED}


class OpenAIBatches(BatchApi):
    """A batch is a file of requests, and gives two files of results."""

    keeps_key = True
    path, page_after = "/batches", "after"

    def line(self, call_id: str, body: Mapping[str, object]) -> bytes:
        request = {"method": "POST", "url": self._endpoint, "body": unstreamed(body)}
        return to_json({"custom_id": call_id, **request})

    async def prepare(self, lines: Sequence[bytes], key: str) -> Prepared:
        part = f"--{key}\r\nContent-Disposition: form-data; name="
        head = f'{part}"purpose"\r\n\r\nbatch\r\n{part}"file"; filename="{key}.jsonl"\r\n\r\n'
        form = b"".join([head.encode(), b"\n".join(lines), f"\n\r\n--{key}--\r\n".encode()])
        kind = f"multipart/form-data; boundary={key}"
        file = await self._fetch(self._wire.url("/files"), form, kind)
        batch = {"input_file_id": file["id"].text, "endpoint": self._endpoint}
        usual = {"completion_window": "24h", "metadata": {"mtjudge": key}}
        return Prepared(to_json(batch | usual), file["id"].text)

    @property
    def _endpoint(self) -> str:
        return "/v1/responses" if self._wire.endpoint.api == "responses" else "/v1/chat/completions"

    def _wire_of(self, body: Json) -> "Wire":
        """The sweep's `api` may have changed since the batch was sent."""
        from mtjudge.providers import wire_for  # The wires import this module.

        api = _APIS_OF_REPLIES.get(body["object"].text)
        return wire_for(replace(self._wire.endpoint, api=api)) if api else self._wire

    def _outcome(self, line: Json) -> Reply | Failure:
        if status := line["response"]["status_code"].count:
            return self._as_if_live(status, line["response"]["body"])
        return _UNFINISHED.get(line["error"]["code"].text or "") or self._as_if_live(200, line)

    def _batch(self, batch: Json) -> Batch:
        status = batch["status"].text or ""
        files = filter(None, (batch[f"{kind}_file_id"].text for kind in ("output", "error")))
        errors = batch["errors"]["data"] if status == "failed" else ()
        faults = {error["line"].count or 0: self._failure(error) for error in errors}
        return Batch(
            batch["id"].text or "",
            batch["created_at"].number or 0,
            status in _ENDS,
            batch["request_counts"]["total"].count,
            batch["request_counts"]["completed"].count or 0,
            batch["metadata"]["mtjudge"].text,
            [self._wire.url(f"/files/{file}/content") for file in files],
            faults.pop(0, _ENDS.get(status)),
            validating=status == "validating",
            faults=faults,
        )

    def _failure(self, error: Json) -> Failure:
        code, said = error["code"].text or "", error["message"].text or "no reason given"
        message = f"the batch failed: {self._wire.endpoint.redact(said)}"
        if code == "token_limit_exceeded":
            return Failure("queue_full", message)
        status = 500 if code in ("server_error", "internal_error") else 400
        live = self._wire.failure(status, {}, Json({"error": error.value}), "")
        is_too_large = live.cause == "rejected" and ("exceeded" in code or "too_large" in code)
        return replace(live, cause="too_large" if is_too_large else live.cause, message=message)
