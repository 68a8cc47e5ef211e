"""Models grouped by a key of their `meta`, and the pairs that differ in nothing else. No I/O."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from mtjudge.config.definitions import Definition
from mtjudge.config.matrix import FROM_MATRIX
from mtjudge.config.versions import Version, differences
from mtjudge.errors import InputError, suggest

Model = Version[Definition]


class Group(NamedTuple):
    value: object
    models: list[Model]


def keys_of(model: Model) -> list[str]:
    return [path for path, _ in _paths(model.meta or {})]


def settings_of(model: Model, named: Sequence[str]) -> dict[str, object]:
    """Return the values of a model's meta that are from a matrix, or whose keys are named."""
    varied: Any = (model.meta or {}).get(FROM_MATRIX, [])
    return {path: value for path, value in _paths(model.meta or {}) if path in (*varied, *named)}


def check_key(models: Sequence[Model], key: str) -> None:
    known = sorted({path for model in models for path in keys_of(model)})
    if key not in known:
        advice = "Give the models a 'matrix' or 'meta' in the sweep, and run it again."
        advice = suggest(key, known) if known else advice
        raise InputError(f"none of these models has '{key}' in its meta. {advice}")


def group_by(models: Sequence[Model], key: str) -> tuple[list[Group], list[Model]]:
    """Return a group for each value of the key, and the models that lack it. Null is a value."""
    groups: dict[str, Group] = {}
    lacking = []
    for model in models:
        if key in (meta := dict(_paths(model.meta or {}))):
            groups.setdefault(_identity(meta[key]), Group(meta[key], [])).models.append(model)
        else:
            lacking.append(model)
    return list(groups.values()), lacking


def counterparts(one: Group, other: Group, key: str) -> list[tuple[Model, Model]]:
    """Pair the models whose meta is the same but for the key. No model is in two pairs.

    Two grids may give their models the same meta. The nearest definitions are then paired, and a
    model with two equally near is left out.
    """
    alike: defaultdict[str, tuple[list[Model], list[Model]]] = defaultdict(lambda: ([], []))
    for side, group in enumerate((one, other)):
        for model in group.models:
            alike[_rest_of_meta(model, key)][side].append(model)
    pairs = []
    for ones, others in alike.values():
        apart = [
            (len(differences(a.definition, b.definition)), a, b) for a, b in product(ones, others)
        ]
        least = min((count for count, _, _ in apart), default=0)
        pairs += [(a, b) for count, a, b in apart if count == least]
    uses = Counter(model.id for pair in pairs for model in pair)
    return [(a, b) for a, b in pairs if uses[a.id] == uses[b.id] == 1]


def _rest_of_meta(model: Model, key: str) -> str:
    rest = {
        path: value
        for path, value in _paths(model.meta or {})
        if not isinstance(value, Mapping) and not f"{path}.".startswith(f"{key}.")
    }
    return _identity(rest)


def _paths(meta: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield every value under its dotted path, a mapping before what it holds."""
    for name, value in meta.items():
        if name != FROM_MATRIX:
            yield f"{prefix}{name}", value
        if isinstance(value, Mapping):
            yield from _paths(value, f"{prefix}{name}.")


def _identity(value: object) -> str:
    """Return a text that is the same for 1 and 1.0, and unlike that of true or "1"."""

    def number(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    return json.dumps(json.loads(json.dumps(value), parse_float=number), sort_keys=True)
