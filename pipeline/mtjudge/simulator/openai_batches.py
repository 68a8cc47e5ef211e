"""OpenAI's Batch API, and as much of its Files API as that needs."""

import time

from aiohttp import BodyPartReader, web

from mtjudge.simulator.batch_routes import BatchRoutes, read_object
from mtjudge.simulator.batches import LIFETIME_SECONDS, Batch, Batches
from mtjudge.simulator.dialects import Body, RefusalError, new_id
from mtjudge.simulator.openai_files import ENDPOINT, batch_error, read_input, write_output

_FIELDS = ("input_file_id", "endpoint", "completion_window", "metadata", "output_expires_after")
_MOST_PAIRS, _LONGEST_KEY, _LONGEST_VALUE = 16, 64, 512


class OpenAIBatches(BatchRoutes):
    api = "openai"
    largest_page = 100

    def __init__(self, batches: Batches) -> None:
        super().__init__(batches)
        self._files: dict[str, bytes] = {}
        self._uploaded: set[str] = set()
        self._outputs: dict[Batch, tuple[str | None, str | None]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            self.route("POST", "/v1/files", "upload", self._upload),
            self.route("GET", "/v1/files/{id}/content", "results", self._download),
            self.route("DELETE", "/v1/files/{id}", None, self._delete),
            self.route("POST", "/v1/batches", "create", self._create),
            self.route("GET", "/v1/batches", "list", self._list),
            self.route("GET", "/v1/batches/{id}", "poll", self.poll),
            self.route("POST", "/v1/batches/{id}/cancel", None, self._cancel),
        ]

    def show(self, batch: Batch, request: web.Request) -> Body:
        unfinished = "cancelling" if batch.cancel_asked_at else "in_progress"
        output_file, error_file = self._output_files(batch)
        completed = sum(result.outcome == "succeeded" for result in batch.results)
        moments = {
            "created_at": batch.created_at,
            "expires_at": batch.created_at + LIFETIME_SECONDS,
            "in_progress_at": None if batch.errors else batch.created_at,
            "finalizing_at": batch.ended_at if batch.ending == "completed" else None,
            "cancelling_at": batch.cancel_asked_at,
        }
        for ending in "completed", "failed", "expired", "cancelled":
            moments[f"{ending}_at"] = batch.ended_at if batch.ending == ending else None
        return {
            "id": batch.id,
            "object": "batch",
            "endpoint": ENDPOINT,
            "completion_window": "24h",
            "model": batch.model,
            "status": batch.ending or unfinished,
            "errors": {"object": "list", "data": batch.errors} if batch.errors else None,
            "input_file_id": batch.input_file_id,
            "output_file_id": output_file,
            "error_file_id": error_file,
            "request_counts": {
                "total": 0 if batch.errors else len(batch.requests),
                "completed": completed,
                "failed": len(batch.results) - completed,
            },
            "metadata": batch.metadata,
            **{name: at and int(at) for name, at in moments.items()},
        }

    def _output_files(self, batch: Batch) -> tuple[str | None, str | None]:
        if batch.ended and batch not in self._outputs:
            output, errors = write_output(batch, True), write_output(batch, False)
            self._outputs[batch] = (
                self._store(output) if output else None,
                self._store(errors) if errors else None,
            )
        return self._outputs.get(batch, (None, None))

    def _store(self, content: bytes) -> str:
        self._files[file_id := new_id("file-")] = content
        return file_id

    def _content(self, file_id: str) -> bytes:
        if file_id not in self._files:
            raise RefusalError(404, f"There is no file with the id {file_id}.")
        return self._files[file_id]

    async def _upload(self, request: web.Request) -> web.Response:
        form = await _read_form(request)
        if form.get("purpose") != (None, b"batch"):
            raise RefusalError(400, "The purpose must be 'batch'.")
        name, content = form.get("file", (None, b""))
        if not name or not name.endswith(".jsonl"):
            raise RefusalError(400, "A batch needs a file whose name ends in .jsonl.")
        self._uploaded.add(file_id := self._store(content))
        shown = {"id": file_id, "object": "file", "purpose": "batch", "status": "processed"}
        return web.json_response(
            shown | {"filename": name, "bytes": len(content), "created_at": int(time.time())}
        )

    async def _download(self, request: web.Request) -> web.Response:
        return web.Response(body=self._content(request.match_info["id"]))

    async def _delete(self, request: web.Request) -> web.Response:
        self._content(file_id := request.match_info["id"])
        del self._files[file_id]
        self._uploaded.discard(file_id)
        return web.json_response({"id": file_id, "object": "file", "deleted": True})

    async def _create(self, request: web.Request) -> web.StreamResponse:
        body = await read_object(request, *_FIELDS)
        for name, value in ("endpoint", ENDPOINT), ("completion_window", "24h"):
            if body.get(name) != value:
                raise RefusalError(400, f"'{name}' must be '{value}'.")
        _check_metadata(metadata := body.get("metadata"))
        if (file_id := str(body.get("input_file_id"))) not in self._uploaded:
            raise RefusalError(400, f"No file with the id {file_id} was uploaded for a batch.")
        limits = self.batches.most_requests, self.batches.most_bytes
        requests, errors = read_input(self._files[file_id], *limits)
        batch = Batch(self.api, requests, metadata=metadata, input_file_id=file_id)
        # The file is checked after the reply, so that a flaw in it shows only to a later poll.
        shown = self.show(batch, request) | {
            "status": "validating",
            "model": None,
            "in_progress_at": None,
            "request_counts": {"total": 0, "completed": 0, "failed": 0},
        }
        batch.errors = errors or self._queue_errors(batch)
        return self.accept(batch, request, shown)

    def _queue_errors(self, new: Batch) -> list[Body]:
        queued = sum(
            len(batch.requests)
            for batch in [*self.batches.all, new]
            if (batch.api, batch.model, batch.ended) == (self.api, new.model, False)
        )
        if (most := self.batches.most_queued_requests) is None or queued <= most:
            return []
        message = f"The limit on enqueued tokens for {new.model} is reached."
        return [batch_error("token_limit_exceeded", message)]

    async def _list(self, request: web.Request) -> web.Response:
        return web.json_response({"object": "list"} | self.page(request, "after"))

    async def _cancel(self, request: web.Request) -> web.Response:
        return self.cancel(request, status_if_ended=409)


async def _read_form(request: web.Request) -> dict[str | None, tuple[str | None, bytes]]:
    """Each field's file name and content."""
    if request.content_type != "multipart/form-data":
        raise RefusalError(400, "The content type must be multipart/form-data.")
    form = {}
    try:
        async for part in await request.multipart():
            if isinstance(part, BodyPartReader):
                form[part.name] = part.filename, bytes(await part.read())
    except ValueError as error:
        raise RefusalError(400, f"The form is malformed: {error}") from None
    return form


def _check_metadata(metadata: object) -> None:
    if metadata is not None and not (
        isinstance(metadata, dict)
        and len(metadata) <= _MOST_PAIRS
        and all(len(key) <= _LONGEST_KEY for key in metadata)
        and all(isinstance(text, str) and len(text) <= _LONGEST_VALUE for text in metadata.values())
    ):
        limits = f"{_MOST_PAIRS} pairs of strings, of {_LONGEST_KEY} and {_LONGEST_VALUE}"
        raise RefusalError(400, f"'metadata' takes at most {limits} characters.")
