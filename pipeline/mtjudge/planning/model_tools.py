"""What a chat model's definition holds of its tools, with the files that they name read in."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mtjudge.config import tools
from mtjudge.config.definitions import Question
from mtjudge.config.files import read_text
from mtjudge.config.functions import identify
from mtjudge.config.schema import ModelSpec
from mtjudge.config.sweep import Origin
from mtjudge.config.yaml_file import MAX_BYTES, KeyPath, read_yaml
from mtjudge.errors import InputError

MAX_STEPS = 10


def tool_fields(
    model: ModelSpec, origin: Origin, keys: KeyPath, questions: Sequence[Question]
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    try:
        key, written = "tools", model.tools or ()
        listed = _read(origin.path(written)) if isinstance(written, str) else written
        fields["tools"] = tools.in_openai_form(listed) or None
        if model.run_tools:
            key, function = "run_tools", ":".join(identify(model.run_tools, origin))
            fields |= {"run_tools": function, "max_steps": model.max_steps or MAX_STEPS}
            is_offered = fields["tools"] or model.params.get("tools")
            if not (is_offered or any(question.tools for question in questions)):
                raise InputError("no tool is offered. Give the model or the questions 'tools'.")
    except InputError as problem:
        raise InputError(f"{origin.at(*keys, key)}: {problem}") from None
    return fields


def _read(path: Path) -> object:
    if path.suffix.lower() != ".json":
        return read_yaml(path, is_free_form=True)[0]
    try:
        return json.loads(read_text(path, MAX_BYTES))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: is not JSON: {error.msg}. Mend it.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: is too deep, or has a number too long. Simplify it.") from None
