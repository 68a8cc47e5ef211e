"""Anthropic's Message Batches API."""

import re
from collections import Counter

from aiohttp import web

from mtjudge.simulator.batches import LIFETIME_SECONDS, Batch, BatchRoutes, Result, moment
from mtjudge.simulator.protocols import Body, RefusalError, read_object, write_jsonl

_PATH = "/v1/messages/batches"
_MOST_REQUESTS, _MOST_BYTES = 100_000, 256 * 10**6
_CUSTOM_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_NOT_IN_BATCHES = ("stream", "speed", "fallbacks")


class AnthropicBatches(BatchRoutes):
    api, cursor, largest_page = "anthropic", "after_id", 1000

    def routes(self) -> list[web.RouteDef]:
        return [
            self.route("POST", _PATH, "create", self._create),
            self.route("GET", _PATH, "list", self.page),
            self.route("GET", _PATH + "/{id}", "poll", self.poll),
            self.route("GET", _PATH + "/{id}/results", "results", self._results),
        ]

    def show(self, batch: Batch, request: web.Request) -> Body:
        counts = Counter(result.outcome for result in batch.results)
        results_url = f"{request.url.origin()}{_PATH}/{batch.id}/results"
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if batch.ended else "in_progress",
            "request_counts": {
                "processing": 0 if batch.ended else len(batch.requests),
                "succeeded": counts["succeeded"],
                "errored": counts["errored"],
                "canceled": counts["cancelled"],
                "expired": counts["expired"],
            },
            "created_at": moment(batch.created_at),
            "expires_at": moment(batch.created_at + LIFETIME_SECONDS),
            "cancel_initiated_at": None,
            "ended_at": moment(batch.ended_at),
            "archived_at": None,
            "results_url": results_url if batch.ended else None,
        }

    async def _create(self, request: web.Request) -> web.StreamResponse:
        most_bytes = self.batches.most_bytes or _MOST_BYTES
        most_requests = self.batches.most_requests or _MOST_REQUESTS
        if len(await request.read()) > most_bytes:
            raise RefusalError(413, f"The request is larger than {most_bytes} bytes.")
        entries = (await read_object(request, "requests")).get("requests")
        if not isinstance(entries, list) or not 1 <= len(entries) <= most_requests:
            raise RefusalError(400, f"requests: must be a list of 1 to {most_requests} items.")
        batch = Batch(self.api, _read_requests(entries))
        return self.accept(batch, request, self.show(batch, request))

    async def _results(self, request: web.Request) -> web.Response:
        batch = self.find(request.match_info["id"])
        if not batch.ended:
            raise RefusalError(400, "This batch has no results until it has ended.")
        lines = write_jsonl(map(_line, batch.results))
        return web.Response(body=lines, content_type="application/x-jsonl")


def _read_requests(entries: list[object]) -> dict[str, Body]:
    """Return the requests by custom id. Other mistakes show only later, as errored lines."""
    requests: dict[str, Body] = {}
    for number, entry in enumerate(entries):
        where = f"requests.{number}"
        if not isinstance(entry, dict) or entry.keys() != {"custom_id", "params"}:
            raise RefusalError(400, f"{where}: must have custom_id and params, and no more.")
        custom_id, params = entry["custom_id"], entry["params"]
        if not isinstance(custom_id, str) or not _CUSTOM_ID.fullmatch(custom_id):
            raise RefusalError(400, f"{where}.custom_id: must match ^{_CUSTOM_ID.pattern}$.")
        if custom_id in requests:
            raise RefusalError(400, f"{where}.custom_id: must be unique within a batch.")
        if not isinstance(params, dict):
            raise RefusalError(400, f"{where}.params: must be an object.")
        for name in _NOT_IN_BATCHES:
            if name in params:
                raise RefusalError(400, f"{where}.params.{name}: is not supported in a batch.")
        requests[custom_id] = params
    return requests


def _line(result: Result) -> Body:
    shown: Body = {"type": "canceled" if result.outcome == "cancelled" else result.outcome}
    if result.body is not None:
        shown["message" if result.outcome == "succeeded" else "error"] = result.body
    return {"custom_id": result.custom_id, "result": shown}
