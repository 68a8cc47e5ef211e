"""`{name}` in a JSON value of a sweep: the `body` of a web service, or the `value` of a check."""

import re
from collections.abc import Callable, Iterator, Mapping

from pydantic import JsonValue

from mtjudge.config.columns import as_text

_NAME = r"[^\W\d](?:[\w .-]*\w)?"
# `{{name}}` is read as `{name}`. A pattern's `\d{3}` and `\p{L}`, and `{ name }`, name nothing.
_SLOT = re.compile(rf"(?<!\\[pPN])\{{(\{{ *)?(?P<name>{_NAME})(?(1) *\}})\}}")


def names_of(template: JsonValue) -> list[str]:
    texts = (part for part in parts_of(template) if isinstance(part, str))
    return list(dict.fromkeys(slot["name"] for text in texts for slot in _SLOT.finditer(text)))


def parts_of(value: JsonValue) -> Iterator[JsonValue]:
    """Yield the value, and all that it holds at any depth."""
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts_of(item)


def filled(
    template: JsonValue,
    values: Mapping[str, JsonValue],
    within_text: Callable[[JsonValue], str] = as_text,
) -> JsonValue:
    """A name that stands alone keeps its value's type. What is put in is never read again."""
    if isinstance(template, dict):
        return {key: filled(item, values, within_text) for key, item in template.items()}
    if isinstance(template, list):
        return [filled(item, values, within_text) for item in template]
    if not isinstance(template, str):
        return template
    if lone := _SLOT.fullmatch(template):
        return values[lone["name"]]
    return _SLOT.sub(lambda slot: within_text(values[slot["name"]]), template)
