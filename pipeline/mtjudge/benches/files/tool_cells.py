"""Reads a question's tools, and the tool calls that it expects, out of their cells."""

import ast
import json
import re
import warnings
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from mtjudge.config import tools
from mtjudge.display import well_formed
from mtjudge.errors import InputError
from mtjudge.tables import as_written

_OPENS_A_TOOL = re.compile(r"""\s*(\[\s*)?\{.*?\b(name|function|parameters)["']?\s*:""", re.DOTALL)
_ONLY_OF_TOOLS = {"function", "functiondeclarations", "parameters", "input_schema", "inputschema"}
_FILE_NAME = re.compile(r"\S+\.(jsonl?|ya?ml)", re.IGNORECASE)
_NO_TOOLS = re.compile(r"\s*(\[\s*\]|null)?\s*")


def is_meant(value: object) -> bool:
    """Tell a tool, however badly written, from other content such as words or a file's name."""
    if isinstance(value, list):
        return any(map(is_meant, value))
    if isinstance(value, dict):
        keys = {key.lower() for key in value}
        is_bare = "name" in keys and all(get_close_matches(key, tools.FIELDS) for key in keys)
        return is_bare or value.get("type") == "function" or bool(keys & _ONLY_OF_TOOLS)
    if not isinstance(value, str):
        return False
    try:
        return is_meant(read_json(value))
    except (ValueError, RecursionError):
        return bool(_OPENS_A_TOOL.match(value))


def read_json(text: str, **options: Any) -> object:
    """Read JSON, or what pandas writes into a cell. Raise ValueError if it is neither."""
    with suppress(ValueError, RecursionError, ArithmeticError):
        return json.loads(text, strict=False, **options)
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text.strip())), **options)
    except (SyntaxError, TypeError, RecursionError, MemoryError, ArithmeticError):
        raise ValueError from None


def tools_in(name: str, value: Any) -> str | None:
    """Return the tools as `Question.tools` holds them."""
    if value is None or (isinstance(value, str) and _NO_TOOLS.fullmatch(value)):
        return None
    try:
        written = [*map(_parsed, value)] if isinstance(value, list) else _parsed(value)
        return json_text(tools.in_openai_form(written))
    except InputError as problem:
        raise InputError(
            f"in '{name}', {problem} To keep the column as plain data, rename it."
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
    with suppress(ValueError):
        return read_json(value)
    raise InputError("""the text is not JSON. Write [{"name": ..., "parameters": ...}].""")
