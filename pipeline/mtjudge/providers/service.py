"""A user's own web service: the sweep says what to post, and where the answer is in the reply."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import jmespath
from yarl import URL

from mtjudge.config.slots import filled
from mtjudge.config.value_types import Params
from mtjudge.providers.loose_json import Json, parse
from mtjudge.providers.own import as_json, documents_in, excerpt, own_reply
from mtjudge.providers.values import (
    Breakpoints,
    Failure,
    HttpRequest,
    Messages,
    Reply,
    in_openai_form,
)
from mtjudge.providers.wire import Wire

_FIELD_OF_EACH = re.compile(r"(.*\[\*?\])\.[\w.]+")


class _NoMatchError(Exception):
    pass


class Service(Wire):
    def request(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> HttpRequest:
        values = {**cast(Params, params["values"]), "messages": in_openai_form(messages)}
        body = filled(params["body"], cast(Params, values))
        return HttpRequest(URL(self.endpoint.base_url), {}, cast(Params, body))

    def output_cap(self, params: Params) -> int:
        return 0

    def read(self, status: int, headers: Mapping[str, str], content: bytes) -> Reply | Failure:
        text = content.decode("utf-8-sig", errors="replace")
        body = parse(text)
        if not 200 <= status < 300:
            failure = self.failure(status, headers, body, text)
            if failure.parameter:  # The body is the user's, so there is nothing of ours to adapt.
                return replace(failure, cause="rejected", parameter=None)
            return failure
        if body.value is None and headers.get("content-type", "").startswith("text/plain"):
            body = Json(text)
        try:
            return self.reply(body)
        except (_NoMatchError, RecursionError) as problem:
            held = text if body.value is None else as_json(body.value)
            message = f"{problem}. The reply was: {held.strip() or 'empty'}"
            # The service did the work, so the call is counted.
            return Failure("no_match", excerpt(self.endpoint, message), billed=Reply("", "failed"))

    def reply(self, body: Json) -> Reply:
        paths = self.endpoint.paths
        text = _search("text", paths["text"], body)
        if isinstance(text, dict | list):
            kind = "a list" if isinstance(text, list) else "an object"
            raise _NoMatchError(f"'text: {paths['text']}' finds {kind}, and not one text")
        documents = None
        if "context" in paths:
            documents = documents_in(_search("context", paths["context"], body))
        said = text if isinstance(text, str) else as_json(text)
        reply = own_reply(self.endpoint, said, {"context": documents})
        reply = self._storable(reply, body)
        stored = self.endpoint.redact(reply.body or "")
        # A secret may have been part of a number, and the view `calls` reads every body as JSON.
        return reply._replace(body=as_json(stored) if parse(stored).value is None else stored)


def _search(key: str, path: str, body: Json) -> object:
    try:
        found = jmespath.search(path, body.value)
    except (ValueError, TypeError, ArithmeticError) as error:  # It lets Python's own through.
        raise _NoMatchError(f"'{key}: {path}' cannot be applied ({error})") from None
    # A mistyped field of a list's items gives an empty list, which would pass for no documents.
    items = found == [] and _FIELD_OF_EACH.fullmatch(path)
    if found is None or (items and jmespath.search(items[1], body.value)):
        raise _NoMatchError(f"'{key}: {path}' finds nothing")
    return found
