"""Reads a question's tools, and the tool calls that it expects, out of their cells."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from mtjudge.config import tools
from mtjudge.display import well_formed
from mtjudge.errors import InputError
from mtjudge.tables import as_written

_OPENS_AN_OBJECT = re.compile(r"\s*(\[\s*)?\{")
_FILE_NAME = re.compile(r"\S+\.(jsonl?|ya?ml)", re.IGNORECASE)
_NO_TOOLS = re.compile(r"\s*(\[\s*\]|null)?\s*")


def is_meant(value: object) -> bool:
    """Tell a tool, however badly written, from other content such as a list of words."""
    if isinstance(value, list):
        return any(map(is_meant, value))
    if isinstance(value, dict):
        return bool(value.keys() & {*tools.FIELDS, "function", "type", "functiondeclarations"})
    return isinstance(value, str) and bool(
        _OPENS_AN_OBJECT.match(value) or _FILE_NAME.fullmatch(value.strip())
    )


def tools_in(name: str, value: Any) -> str | None:
    """Return the tools as `Question.tools` holds them."""
    if value is None or (isinstance(value, str) and _NO_TOOLS.fullmatch(value)):
        return None
    try:
        written = [*map(_parsed, value)] if isinstance(value, list) else _parsed(value)
        return json_text(tools.in_openai_form(written))
    except InputError as problem:
        raise InputError(
            f"in '{name}', {problem} If the column is not for the model, rename it."
        ) from None


def json_text(value: object) -> str:
    return well_formed(json.dumps(_restored(value), ensure_ascii=False))


def _restored(value: object) -> object:
    try:
        return as_written(value)
    except (ValueError, RecursionError):
        raise InputError("an object is nested too deeply, or has a number too long.") from None


def _parsed(value: object) -> object:
    if not isinstance(value, str):
        return _restored(value)
    if _FILE_NAME.fullmatch(value.strip()):
        raise InputError("a file is named. Write the tools here, or give a model 'tools: FILE'.")
    with suppress(ValueError, RecursionError):
        return json.loads(value, strict=False)
    with (  # This is how pandas writes a list into a cell.
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.literal_eval(value.strip())
    raise InputError("""the text is not JSON. Write [{"name": ..., "parameters": ...}].""")
