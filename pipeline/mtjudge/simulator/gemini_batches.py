"""Gemini's Batch API, for requests that are inside the batch."""

from collections import Counter

from aiohttp import web

from mtjudge.simulator.batches import ID_PREFIXES, Batch, BatchRoutes, Result, moment
from mtjudge.simulator.protocols import Body, RefusalError, read_object

_MOST_BYTES, _USUAL_PAGE = 20 * 10**6, 50
_GRPC_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 429: 8, 503: 14, 504: 4}
_STATES = {None: "RUNNING", "completed": "SUCCEEDED"}


class GeminiBatches(BatchRoutes):
    api, cursor, largest_page = "gemini", "pageToken", 1000

    def routes(self, openai: list[web.RouteDef]) -> list[web.RouteDef]:
        """Return OpenAI's routes too, since both vendors have their batches at one path."""
        creation = "/v1/models/{model}:batchGenerateContent"
        own = {
            ("GET", "/v1/batches"): self.route("GET", "", "list", self.page),
            ("GET", "/v1/batches/{id}"): self.route("GET", "", "poll", self.poll),
        }
        shared = (self._either(own.get((each.method, each.path)), each) for each in openai)
        return [self.route("POST", creation, "create", self._create), *shared]

    def _either(self, own: web.RouteDef | None, other: web.RouteDef) -> web.RouteDef:
        async def serve(request: web.Request) -> web.StreamResponse:
            is_own = "x-goog-api-key" in request.headers or "pageSize" in request.query
            is_own |= request.match_info.get("id", "").startswith(ID_PREFIXES[self.api])
            return await (own if own and is_own else other).handler(request)

        return web.route(other.method, other.path, serve)

    def show(self, batch: Batch, request: web.Request) -> Body:
        outcomes = Counter(result.outcome for result in batch.results)
        counts = {
            "requestCount": len(batch.requests),
            "successfulRequestCount": outcomes["succeeded"],
            "failedRequestCount": outcomes["errored"],
        }
        shown: Body = {
            "name": f"batches/{batch.id}",
            "model": f"models/{batch.model}",
            "state": f"BATCH_STATE_{_STATES.get(batch.ending) or str(batch.ending).upper()}",
            "createTime": moment(batch.created_at),
            "batchStats": {name: str(count) for name, count in counts.items() if count},
            **(batch.metadata or {}),
        }
        if batch.ending == "completed":  # A batch that ends early has no results at all.
            lines = [_line(result) for result in batch.results]
            shown["output"] = {"inlinedResponses": {"inlinedResponses": lines}}
        return {"name": shown["name"], "metadata": shown} | ({"done": True} if batch.ended else {})

    async def page(self, request: web.Request) -> web.Response:
        """List the oldest first, since Gemini promises no order."""
        batches = [batch for batch in self.batches.all if batch.api == self.api]
        size = int(request.query.get("pageSize", _USUAL_PAGE))
        start = int(request.query.get(self.cursor, 0))
        end = start + min(size, self.batches.page_size or self.largest_page)
        page = {
            "operations": [self.show(batch, request) for batch in batches[start:end]],
            "nextPageToken": str(end) * (end < len(batches)),
        }
        return web.json_response({name: value for name, value in page.items() if value})

    async def _create(self, request: web.Request) -> web.StreamResponse:
        if len(await request.read()) > (most := self.batches.most_bytes or _MOST_BYTES):
            raise RefusalError(400, f"Request payload size exceeds the limit: {most} bytes.")
        model = request.match_info["model"]
        try:
            stated = (await read_object(request, "batch"))["batch"]
            label = {"displayName": stated["displayName"]}
            requests = {
                entry["metadata"]["key"]: entry["request"] | {"model": model}
                for entry in stated["inputConfig"]["requests"]["requests"]
            }
        except (LookupError, TypeError) as error:
            raise RefusalError(400, f"The batch is malformed: {error!r}") from None
        batch = Batch(self.api, requests, metadata=label)
        if not self.batches.has_room_for(batch):
            raise RefusalError(429, "You exceeded your current quota.")
        return self.accept(batch, request, self.show(batch, request))


def _line(result: Result) -> Body:
    line, body = {"metadata": {"key": result.custom_id}}, result.body or {}
    if result.outcome == "succeeded":
        return line | {"response": body}
    message = body.get("error", {}).get("message")
    return line | {"error": {"code": _GRPC_CODES.get(result.status or 0, 13), "message": message}}
