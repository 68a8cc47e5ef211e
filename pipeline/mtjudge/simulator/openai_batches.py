"""OpenAI's Batch API, and as much of its Files API as that needs."""

import time

from aiohttp import BodyPartReader, web

from mtjudge.simulator import protocols
from mtjudge.simulator.batches import LIFETIME_SECONDS, Batch, Batches, BatchRoutes, Result
from mtjudge.simulator.protocols import Body, RefusalError, new_id

_ENDPOINTS = ("/v1/chat/completions", "/v1/responses")
_MOST_REQUESTS, _MOST_BYTES = 50_000, 200 * 10**6
_FIELDS = ("input_file_id", "endpoint", "completion_window", "metadata", "output_expires_after")


class OpenAIBatches(BatchRoutes):
    api, cursor, largest_page = "openai", "after", 100

    def __init__(self, batches: Batches) -> None:
        super().__init__(batches)
        self._files: dict[str, bytes] = {}
        self._outputs: dict[tuple[Batch, bool], str | None] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            self.route("POST", "/v1/files", "upload", self._upload),
            self.route("GET", "/v1/files/{id}/content", "results", self._download),
            self.route("DELETE", "/v1/files/{id}", "delete", self._delete),
            self.route("POST", "/v1/batches", "create", self._create),
            self.route("GET", "/v1/batches", "list", self.page),
            self.route("GET", "/v1/batches/{id}", "poll", self.poll),
        ]

    def show(self, batch: Batch, request: web.Request) -> Body:
        completed = sum(result.outcome == "succeeded" for result in batch.results)
        moments = {
            "created_at": batch.created_at,
            "expires_at": batch.created_at + LIFETIME_SECONDS,
            "in_progress_at": None if batch.errors else batch.created_at,
            "finalizing_at": batch.ended_at if batch.ending == "completed" else None,
        }
        for ending in "completed", "failed", "expired", "cancelled":
            moments[f"{ending}_at"] = batch.ended_at if batch.ending == ending else None
        return {
            "id": batch.id,
            "object": "batch",
            "endpoint": batch.endpoint,
            "completion_window": "24h",
            "model": batch.model,
            "status": batch.ending or "in_progress",
            "errors": {"object": "list", "data": batch.errors} if batch.errors else None,
            "input_file_id": batch.input_file_id,
            "output_file_id": self._output_file(batch, succeeded=True),
            "error_file_id": self._output_file(batch, succeeded=False),
            "request_counts": {
                "total": 0 if batch.errors else len(batch.requests),
                "completed": completed,
                "failed": len(batch.results) - completed,
            },
            "metadata": batch.metadata,
            **{name: at and int(at) for name, at in moments.items()},
        }

    def _output_file(self, batch: Batch, succeeded: bool) -> str | None:
        """Return the id of the file with the lines that succeeded, or of that with the others."""
        if batch.ended and (batch, succeeded) not in self._outputs:
            lines = [_line(r) for r in batch.results if (r.outcome == "succeeded") == succeeded]
            self._outputs[batch, succeeded] = (
                self._store(protocols.write_jsonl(lines)) if lines else None
            )
        return self._outputs.get((batch, succeeded))

    def _store(self, content: bytes) -> str:
        self._files[file_id := new_id("file-")] = content
        return file_id

    async def _upload(self, request: web.Request) -> web.Response:
        form = await _read_form(request)
        if form.get("purpose") != (None, b"batch"):
            raise RefusalError(400, "The purpose must be 'batch'.")
        name, content = form.get("file", (None, b""))
        if not name or not name.endswith(".jsonl"):
            raise RefusalError(400, "A batch needs a file whose name ends in .jsonl.")
        self.batches.uploads.add(file_id := self._store(content))
        shown: Body = {"id": file_id, "object": "file", "purpose": "batch", "status": "processed"}
        shown |= {"filename": name, "bytes": len(content), "created_at": int(time.time())}
        return web.json_response(shown)

    async def _download(self, request: web.Request) -> web.Response:
        if (file_id := request.match_info["id"]) not in self._files:
            raise RefusalError(404, f"There is no file with the id {file_id}.")
        return web.Response(body=self._files[file_id])

    async def _delete(self, request: web.Request) -> web.Response:
        if self._files.pop(file_id := request.match_info["id"], None) is None:
            raise RefusalError(404, f"There is no file with the id {file_id}.")
        self.batches.uploads.discard(file_id)
        return web.json_response({"id": file_id, "object": "file", "deleted": True})

    async def _create(self, request: web.Request) -> web.StreamResponse:
        body = await protocols.read_object(request, *_FIELDS)
        for name, values in ("endpoint", _ENDPOINTS), ("completion_window", ("24h",)):
            if body.get(name) not in values:
                raise RefusalError(400, f"'{name}' must be {' or '.join(values)}.")
        metadata = body.get("metadata")
        if not all(isinstance(text, str) for text in (metadata or {}).values()):
            raise RefusalError(400, "'metadata' takes only strings.")
        if (file_id := str(body.get("input_file_id"))) not in self.batches.uploads:
            raise RefusalError(400, f"No file with the id {file_id} was uploaded for a batch.")
        limits = (
            self.batches.most_requests or _MOST_REQUESTS,
            self.batches.most_bytes or _MOST_BYTES,
        )
        requests, errors = _read_input(self._files[file_id], endpoint := body["endpoint"], *limits)
        batch = Batch(
            self.api, requests, metadata=metadata, endpoint=endpoint, input_file_id=file_id
        )
        # The file is checked after the reply, so that a mistake in it shows only to a later poll.
        shown = self.show(batch, request) | {
            "status": "validating",
            "model": None,
            "in_progress_at": None,
            "request_counts": {"total": 0, "completed": 0, "failed": 0},
        }
        batch.errors = errors or self._queue_errors(batch)
        return self.accept(batch, request, shown)

    def _queue_errors(self, new: Batch) -> list[Body]:
        if self.batches.has_room_for(new):
            return []
        message = f"The limit on enqueued tokens for {new.model} is reached."
        return [_error("token_limit_exceeded", message)]


async def _read_form(request: web.Request) -> dict[str | None, tuple[str | None, bytes]]:
    """Return each field's file name and content."""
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


def _read_input(
    content: bytes, endpoint: str, most_requests: int, most_bytes: int
) -> tuple[Body, list[Body]]:
    """Return the requests by their custom ids, and the errors for which the whole batch fails."""
    requests: dict[str, Body] = {}
    errors = []
    lines = content.splitlines()
    for number, line in enumerate(lines, 1):
        if (entry := protocols.parse_object(line)) is None:
            errors.append(
                _error("invalid_json_line", "This line is not a JSON object.", line=number)
            )
        elif mistake := _mistake(entry, endpoint, requests):
            errors.append(_error(*mistake, line=number))
        else:
            requests[entry["custom_id"]] = entry["body"]
    if not lines:
        errors.append(_error("empty_file", "The input file is empty."))
    if len(lines) > most_requests:
        message = f"The input file has more than {most_requests} requests."
        errors.append(_error("maximum_requests_exceeded", message))
    if len(content) > most_bytes:
        message = f"The input file is larger than {most_bytes} bytes."
        errors.append(_error("maximum_input_file_size_exceeded", message))
    return requests, errors


def _error(code: str, message: str, param: str | None = None, line: int | None = None) -> Body:
    return {"code": code, "message": message, "param": param, "line": line}


def _mistake(entry: Body, endpoint: str, earlier: dict[str, Body]) -> tuple[str, str, str] | None:
    for name, kind in ("custom_id", str), ("method", str), ("url", str), ("body", dict):
        if not entry.get(name) or not isinstance(entry[name], kind):
            return "missing_required_parameter", f"'{name}' is missing or invalid.", name
    if entry["method"] != "POST":
        return "invalid_method", "The method must be POST.", "method"
    if entry["url"] != endpoint:
        return "mismatched_endpoint", "The url must be the batch's endpoint.", "url"
    if entry["custom_id"] in earlier:
        return "duplicate_custom_id", "An earlier line has this custom_id.", "custom_id"
    model = entry["body"].get("model")
    if not isinstance(model, str):
        return "missing_required_parameter", "'body.model' is missing or invalid.", "body.model"
    if model != next(iter(earlier.values()), entry["body"])["model"]:
        return "mismatched_model", "All requests of a batch must be for one model.", "body.model"
    return None


def _line(result: Result) -> Body:
    response = error = None
    if result.body is None:
        message = f"The batch was {result.outcome} before this request could run."
        error = {"code": f"batch_{result.outcome}", "message": message}
    else:  # A request that ran and failed has a null `error`: only its status tells.
        response = {"status_code": result.status, "request_id": new_id("req_"), "body": result.body}
    ids = {"id": new_id("batch_req_"), "custom_id": result.custom_id}
    return ids | {"response": response, "error": error}
