"""A model or judge with a `matrix`, written out as one entry for each combination of its values."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from mtjudge.config.yaml_file import BODY, CALLER_KEYS, FREE_FORM_KEYS, KeyPath, Scalar

MAX_COMBINATIONS = 1000
FROM_MATRIX = "(matrix)"
"""A stored meta lists under this key those of its keys that a report may show unasked."""

Problem = tuple[KeyPath, str]
Entry = dict[str, Any]

_NAME = re.compile(r"[^\W\d][\w.-]*")
# `${NAME}` is an environment variable.
_PLACEHOLDER = re.compile(rf"(?<!\$)\{{({_NAME.pattern})\}}")


class Expanded(NamedTuple):
    sweep: dict[str, Any]
    written_at: dict[KeyPath, KeyPath]
    """For each model and judge, the place of the entry that it came from."""
    problems: list[Problem]


class _MatrixError(Exception):
    def __init__(self, keys: KeyPath, message: str) -> None:
        self.keys, self.message = keys, message


def expand(sweep: Mapping[str, Any]) -> Expanded:
    """Write out every matrix. Whatever else is wrong with the sweep is left for the schema."""
    expanded = Expanded(dict(sweep), {}, [])
    for section in CALLER_KEYS:
        written = sweep.get(section)
        if isinstance(written, list):
            places: dict[KeyPath, object] = {(section, n): each for n, each in enumerate(written)}
        elif isinstance(written, dict):
            places = {(section,): written}
        else:
            continue
        entries = expanded.sweep[section] = []
        for place, entry in places.items():
            try:
                for combination in _combinations(entry, section):
                    expanded.written_at[section, len(entries)] = place
                    entries.append(combination)
            except _MatrixError as error:
                expanded.problems.append(((*place, *error.keys), error.message))
    return expanded


def matrix_keys(sweep: Mapping[str, Any], place: KeyPath) -> list[str]:
    """Return the names in the matrix of the entry that is written at this place."""
    entry: Any = sweep
    for key in place:
        entry = entry[key]
    return [*(entry.get("matrix") or ())] if isinstance(entry, dict) else []


def _combinations(entry: object, section: str) -> Iterator[object]:
    if not isinstance(entry, dict) or entry.get("matrix") is None:
        yield entry
        return
    matrix = _read_matrix(entry["matrix"])
    template = {key: value for key, value in entry.items() if key != "matrix"}
    label = template.get("name") or template.get("model")
    for values in product(*matrix.values()):
        chosen = dict(zip(matrix, values, strict=True))
        yield _with_meta(_filled(template, chosen, ()), chosen)
    if isinstance(label, str):
        used = _PLACEHOLDER.findall(label)
        if lacking := [f"{{{name}}}" for name in matrix if matrix[name][1:] and name not in used]:
            remedy = "Add it to 'name'." if len(lacking) == 1 else "Add them to 'name'."
            raise _MatrixError(
                ("name",),
                f"two {section} would have one name, since '{label}' lacks "
                f"{' and '.join(lacking)}. {remedy}",
            )


def _read_matrix(matrix: object) -> dict[str, list[Scalar]]:
    if not isinstance(matrix, dict) or not matrix:
        raise _MatrixError(
            ("matrix",), "'matrix' must hold names and their values, as in '{step: [500, 1000]}'."
        )
    lists = {name: v if isinstance(v, list | range) else [v] for name, v in matrix.items()}
    for name, values in lists.items():
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise _MatrixError(
                ("matrix", name), f"'{name}' cannot be a placeholder. Use a word, such as 'step'."
            )
        if not values or matrix[name] is None:
            raise _MatrixError(("matrix", name), f"'{name}' is empty. List at least one value.")
    if (count := math.prod(map(len, lists.values()))) > MAX_COMBINATIONS:
        raise _MatrixError(
            ("matrix",),
            f"'matrix' has {count:,} combinations, and the most is {MAX_COMBINATIONS:,}. "
            "List fewer values.",
        )
    return {name: _read_values(name, values) for name, values in lists.items()}


def _read_values(name: str, values: Sequence[object]) -> list[Scalar]:
    found: dict[tuple[bool, object], Scalar] = {}
    for n, value in enumerate(values):
        keys = "matrix", name, n
        if isinstance(value, str | int | float | None):
            value = Scalar(value if isinstance(value, str) else json.dumps(value), value)
        if not isinstance(value, Scalar):
            raise _MatrixError(keys, f"'{name}' must list only text, numbers, true, false or null.")
        identity = isinstance(value.typed, bool), value.typed  # Python takes True for 1.
        if first := found.get(identity):
            raise _MatrixError(
                keys,
                f"'{name}' lists {value.text} twice. Keep one."
                if first.text == value.text
                else f"'{name}' lists {first.text} and {value.text}, which are one value. "
                "Keep one, or put quotes around both if they are text.",
            )
        found[identity] = value
    return list(found.values())


def _filled(value: Any, chosen: Mapping[str, Scalar], at: KeyPath) -> Any:
    if isinstance(value, list):
        return [_filled(item, chosen, (*at, n)) for n, item in enumerate(value)]
    is_free_form = not FREE_FORM_KEYS.isdisjoint(at[:1]) or at[:2] == BODY
    if isinstance(value, dict):
        # YAML reads a bare {temp} as {temp: null}, which as the whole of `params` is meant so.
        if at[is_free_form:] and list(value.values()) == [None] and value.keys() <= chosen.keys():
            [name] = value
            raise _MatrixError(
                at, f'YAML reads {{{name}}} as a mapping. Put quotes around it: "{{{name}}}".'
            )
        return {key: _filled(item, chosen, (*at, key)) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    lone = _PLACEHOLDER.fullmatch(value)
    # Elsewhere the schema says what a key holds, and converts the text as if it were typed there.
    if lone and lone[1] in chosen and (is_free_form or chosen[lone[1]].typed is None):
        return chosen[lone[1]].typed
    return _PLACEHOLDER.sub(lambda m: chosen[m[1]].text if m[1] in chosen else m[0], value)


def _with_meta(entry: Entry, chosen: Mapping[str, Scalar]) -> Entry:
    own = {} if entry.get("meta") is None else entry["meta"]
    # A model that only names stored answers keeps the meta that was stored with them.
    if not any(map(entry.get, ("model", "python", "http", "check"))) or not isinstance(own, dict):
        return entry
    meta = {name: value.typed for name, value in chosen.items()}
    for name in meta:
        if own.get(name, meta[name]) != meta[name]:
            raise _MatrixError(
                ("meta", name), f"'{name}' is set by both 'meta' and 'matrix'. Rename one."
            )
    return entry | {"meta": own | meta}
