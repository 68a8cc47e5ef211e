"""What a user's function and web service share: an answer that comes with its own documents."""

import json
from collections.abc import Mapping

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.value_types import Params
from mtjudge.display import well_formed
from mtjudge.providers.failures import MAX_MESSAGE_CHARACTERS
from mtjudge.providers.loose_json import Json
from mtjudge.providers.values import Breakpoints, HttpRequest, Messages, Reply
from mtjudge.providers.wire import Wire


class InProcess(Wire):
    """A function or a check is limited and budgeted like a model, but has no protocol."""

    def request(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> HttpRequest:
        raise NotImplementedError

    def reply(self, body: Json) -> Reply:
        raise NotImplementedError


def documents_in(context: object) -> list[str]:
    """Return a text for each document. One that has fields, such as a title, is shown as JSON."""
    listed = context if isinstance(context, list) else [context]
    texts = (
        each if isinstance(each, str) else as_json(each) for each in listed if each is not None
    )
    return [text for text in texts if text.strip()]


def own_reply(endpoint: Endpoint, text: str, details: Mapping[str, object]) -> Reply:
    """An empty list of documents is kept, since it says that the search found nothing."""
    given = {name: value for name, value in details.items() if value is not None}
    return Reply(
        endpoint.mask_keys(well_formed(text)),
        finish_reason="stop",  # A stored reply with none is read as one that may be cut off.
        details=endpoint.mask_keys(as_json(given)) if given else None,
    )


def as_json(value: object) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False))


def excerpt(endpoint: Endpoint, text: str) -> str:
    """Return one line for a message. Secrets go first, since the cut might fall within one."""
    line = " ".join(endpoint.redact(well_formed(text))[: 2 * MAX_MESSAGE_CHARACTERS].split())
    return line[:MAX_MESSAGE_CHARACTERS] + "..." * (len(line) > MAX_MESSAGE_CHARACTERS)
