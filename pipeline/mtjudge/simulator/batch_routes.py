"""What the routes of the two Batch APIs have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable

from aiohttp import web

from mtjudge.simulator.batches import Batch, Batches
from mtjudge.simulator.protocols import Body, RefusalError

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
# Above both providers' limits, so that it is they that answer.
_LARGEST_BODY = 2**29
_USUAL_PAGE = 20


class BatchRoutes(ABC):
    api: str
    largest_page: int

    def __init__(self, batches: Batches) -> None:
        self.batches = batches

    @abstractmethod
    def show(self, batch: Batch, request: web.Request) -> Body: ...

    def route(self, method: str, path: str, step: str | None, handler: Handler) -> web.RouteDef:
        async def serve(request: web.Request) -> web.StreamResponse:
            if step and (instead := self.batches.intercept(step)) is not None:
                return instead
            try:
                if self.api == "anthropic" and "anthropic-version" not in request.headers:
                    raise RefusalError(400, "The anthropic-version header is required.")
                return await handler(request.clone(client_max_size=_LARGEST_BODY))
            except RefusalError as error:
                return web.json_response(error.body(self.api), status=error.status)

        return web.route(method, path, serve)

    def accept(self, batch: Batch, request: web.Request, shown: Body) -> web.StreamResponse:
        batch.headers = {name.lower(): value for name, value in request.headers.items()}
        self.batches.accept(batch)
        instead = self.batches.intercept("created")
        return web.json_response(shown) if instead is None else instead

    def find(self, batch_id: str) -> Batch:
        for batch in self.batches.all:
            if (batch.api, batch.id) == (self.api, batch_id):
                return batch
        raise RefusalError(404, f"There is no batch with the id {batch_id}.")

    async def poll(self, request: web.Request) -> web.Response:
        return web.json_response(self.show(self.find(request.match_info["id"]), request))

    def cancel(self, request: web.Request, status_if_ended: int) -> web.Response:
        batch = self.find(request.match_info["id"])
        if batch.ended:
            raise RefusalError(status_if_ended, "A batch that has ended cannot be cancelled.")
        return web.json_response(self.batches.cancel(batch, lambda it: self.show(it, request)))

    def page(self, request: web.Request, after: str, before: str | None = None) -> Body:
        """List batches, newest first. `after` and `before` are this API's names for its cursors."""
        query = request.query
        if unknown := query.keys() - {"limit", after, before}:
            raise RefusalError(400, f"Unknown query parameter: {min(unknown)}.")
        limit = query.get("limit", str(_USUAL_PAGE))
        if not (limit.isdecimal() and 1 <= int(limit) <= self.largest_page):
            raise RefusalError(400, f"limit must be from 1 to {self.largest_page}.")
        size = min(int(limit), self.batches.page_size or self.largest_page)
        batches = [batch for batch in reversed(self.batches.all) if batch.api == self.api]
        if before and before in query:
            batches = batches[: batches.index(self.find(query[before]))]
            page = batches[-size:]
        else:
            start = batches.index(self.find(query[after])) + 1 if after in query else 0
            batches = batches[start:]
            page = batches[:size]
        return {
            "data": [self.show(batch, request) for batch in page],
            "first_id": page[0].id if page else None,
            "last_id": page[-1].id if page else None,
            "has_more": len(batches) > size,
        }


async def read_object(request: web.Request, *fields: str) -> Body:
    """Return the request's JSON object, which may have `fields` and no others."""
    if request.content_type != "application/json":
        raise RefusalError(400, "The content type must be application/json.")
    try:
        body = json.loads(await request.read())
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise RefusalError(400, "The body must be a JSON object.")
    if unknown := body.keys() - fields:
        raise RefusalError(400, f"{min(unknown)}: Extra inputs are not permitted.", min(unknown))
    return body


def write_jsonl(lines: Iterable[Body]) -> bytes:
    # Unescaped, so that a client which also splits lines at U+2028 is found out.
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    return text.encode(errors="backslashreplace")
