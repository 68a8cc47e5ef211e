"""What a user's function returned, as a reply."""

import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

from pydantic_core import to_jsonable_python

from mtjudge.config.endpoints import Endpoint
from mtjudge.errors import suggest
from mtjudge.providers.own import documents_in, excerpt, own_reply
from mtjudge.providers.values import Failure, Reply

_KEYS = "text", "context", "messages", "cost_usd"
MAX_CHARACTERS = 16_000_000


def read_returned(endpoint: Endpoint, returned: object) -> Reply | Failure:
    fields = returned if isinstance(returned, Mapping) else {"text": returned}
    billed = Reply("", "failed")
    try:
        if (cost := _cost(fields.get("cost_usd"))) is not None:
            billed = billed._replace(cost_usd=cost, price_source="provider")
        reply = _reply(endpoint, fields)
    except ValueError as problem:
        message = excerpt(endpoint, f"the function returned {problem}")
        return Failure("bad_return", message, billed=billed if billed.cost_usd else None)
    return reply._replace(cost_usd=billed.cost_usd, price_source=billed.price_source)


def _reply(endpoint: Endpoint, fields: Mapping[Any, object]) -> Reply:
    for key in (key for key in fields if key not in _KEYS):
        raise ValueError(f"the unknown key '{key}'. {suggest(str(key), _KEYS)}")
    if not isinstance(text := fields.get("text"), str):
        raise ValueError(f"{'None' if text is None else type(text).__name__} in place of text")
    context, messages = _plain(fields, "context"), _plain(fields, "messages")
    is_listed = isinstance(messages, list) and all(isinstance(each, dict) for each in messages)
    if messages is not None and not (is_listed and all("role" in each for each in messages)):
        raise ValueError("'messages' that are not a list of messages, each with a 'role'")
    documents = None if context is None else documents_in(context)
    reply = own_reply(endpoint, text, {"context": documents, "messages": messages or None})
    if len(reply.content) + len(reply.details or "") > MAX_CHARACTERS:
        raise ValueError(f"more than the limit of {MAX_CHARACTERS:,} characters")
    return reply


def _plain(fields: Mapping[Any, object], key: str) -> Any:
    """The objects of OpenAI's and LangChain's libraries turn into plain JSON by themselves."""
    try:
        return to_jsonable_python(fields.get(key), inf_nan_mode="null")
    except ValueError as error:
        raise ValueError(f"'{key}' that cannot be written as JSON: {error}") from None


def _cost(cost: object) -> float | None:
    if cost is None:
        return None
    is_number = isinstance(cost, Real | Decimal) and not isinstance(cost, bool)
    if not (is_number and 0 <= (usd := float(str(cost))) < math.inf):
        raise ValueError("a 'cost_usd' that is not a number of dollars")
    return usd
