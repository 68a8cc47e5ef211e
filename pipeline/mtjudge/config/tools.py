"""Checks the tools that a model is offered, and writes them all in OpenAI's form."""

import json
import re
from collections import Counter
from typing import Any

from pydantic import JsonValue

from mtjudge.errors import InputError, suggest

MOST_TOOLS = 128
FIELDS = ("name", "description", "parameters", "strict")
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
# Anthropic and MCP give the parameters these names.
_RENAMED = {"input_schema": "parameters", "inputSchema": "parameters"}
_EXAMPLE = '{"name": "add", "description": "...", "parameters": {"type": "object", ...}}'


def in_openai_form(written: object) -> list[JsonValue]:
    """Read one tool or a list of them. An error names the tool, and the caller adds the place."""
    entries = written if isinstance(written, list | tuple) else [written]
    if len(entries) > MOST_TOOLS:
        raise InputError(f"there are more than {MOST_TOOLS} tools. Offer fewer.")
    functions = []
    for number, entry in enumerate(entries, 1):
        try:
            functions.append(_function(entry))
        except InputError as problem:
            raise InputError(f"tool {number} {problem}") from None
    for name, count in Counter(each["name"] for each in functions).items():
        if count > 1:
            raise InputError(f"two tools are named '{name}'. Rename one, or remove it.")
    return [{"type": "function", "function": each} for each in functions]


def _function(entry: object) -> dict[str, Any]:
    given = _fields(entry)
    for key in given:
        if key not in FIELDS:
            raise InputError(f"has the unknown key {key[:40]!r}. {suggest(key, FIELDS)}")
    if "name" not in given:
        raise InputError(f"has no name. Write it as {_EXAMPLE}.")
    if not isinstance(name := given["name"], str) or not _NAME.fullmatch(name):
        raise InputError(
            f"is named {str(name)[:80]!r}, which providers refuse. "
            "Use up to 64 letters, digits, '_' and '-'."
        )
    if not isinstance(given.get("description", ""), str):
        raise InputError("has a 'description' that is not text. Put it in quotes.")
    if not isinstance(given.get("strict", False), bool):
        raise InputError("has a 'strict' that is neither true nor false. Write one of the two.")
    given["parameters"] = _parameters(given.get("parameters", {}))
    return {key: given[key] for key in FIELDS if key in given}


def _fields(entry: object) -> dict[str, Any]:
    """Return what is said of the function, whether it stands under `function` or not."""
    if not isinstance(entry, dict):
        raise InputError(f"is not an object. Write it as {_EXAMPLE}.")
    outer = {str(key): value for key, value in entry.items() if value is not None}
    if (kind := outer.pop("type", "function")) != "function":
        raise InputError(
            f"has the type {str(kind)[:40]!r}, but only a 'function' can be offered. "
            "A provider's own tools go in the model's 'params'."
        )
    if not isinstance(inner := outer.pop("function", {}), dict):
        raise InputError(f"has a 'function' that is not an object. Write it as {_EXAMPLE}.")
    given: dict[str, Any] = {}
    for written, value in [*inner.items(), *outer.items()]:
        key = _RENAMED.get(written, str(written))
        if value is not None and given.setdefault(key, value) != value:
            raise InputError(f"gives {key[:40]!r} twice. Keep one.")
    return given


def _parameters(schema: object) -> dict[str, Any]:
    if schema == {}:
        return {"type": "object", "properties": {}}
    if isinstance(schema, dict) and "properties" in schema:
        schema = {"type": "object", **schema}
    if not isinstance(schema, dict) or schema.get("type") != "object":
        raise InputError(
            "has 'parameters' that are not the JSON Schema of an object. Write them as "
            '{"type": "object", "properties": {"city": {"type": "string"}}}.'
        )
    if not isinstance(schema.get("properties", {}), dict):
        raise InputError("has 'properties' that are not an object. Give each name its schema.")
    if not isinstance(schema.get("required", []), list):
        raise InputError("has a 'required' that is not a list. List the names that are required.")
    try:
        json.dumps(schema, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError("has a value that JSON cannot hold. Put it in quotes.") from None
    return schema
