"""The definitions that an export's rows carry, by which an import tells who is who.

Every row has the id of its author's definition, and the first of each file has the definition.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from mtjudge.config.definitions import Definition, Imported, JudgeDefinition, digest
from mtjudge.providers.known_models import defaults_for
from mtjudge.tables import Row

_SETTINGS = ("none", "minimal", "low", "medium", "high", "auto", "enabled", "disabled")
_NOT_CHOSEN = ("rubric_prompts", "scale_is_set")
"""These start no version, so they are no part of an id."""
_WITHHELD = "withheld:"


class Provenance(NamedTuple):
    id: str = ""
    """Empty for other tools' files, and the first release's."""
    judge: JudgeDefinition | None = None


def definition_id(definition: Definition) -> str:
    """The same for the same choices, in any database. Empty where they are not known."""
    if isinstance(definition, Imported):
        return definition.imported.rpartition("/")[0]
    choices = {k: v for k, v in _shareable(definition).items() if k not in _NOT_CHOSEN}
    return "d" + digest(choices)[:16]  # The letter keeps a spreadsheet from seeing a number.


def with_id(definition: Imported, id_: str) -> Imported:
    """So that a later import can tell whether its results have the same author."""
    return Imported(imported=f"{id_}/{definition.imported}".lstrip("/"), scale=definition.scale)


def signed(rows: Iterable[Row], author: Definition) -> Iterator[Row]:
    id_ = definition_id(author)
    # As text, so that no tool that reads tables respells its keys or numbers.
    first = {} if isinstance(author, Imported) else {"definition": json.dumps(_shareable(author))}
    for row in rows:
        yield row | {"definition_id": id_} | first if id_ else row
        first = {}


def judge_in(written: str, id_: str) -> JudgeDefinition | None:
    """None unless it is the definition that has this id, and whole."""
    with suppress(ValueError):
        judge = JudgeDefinition.model_validate_json(written)
        if definition_id(judge) == id_ and f'"{_WITHHELD}' not in written:
            return judge.model_copy(update={"defaults": defaults_for(judge.model)})
    return None


def _shareable(definition: Definition) -> dict[str, Any]:
    """A definition has no endpoint, but a user may have put a key or a URL into one."""
    choices = definition.model_dump(mode="json", exclude={"defaults"}, exclude_defaults=True)
    private = [
        "params",
        *(name for name in ("model", "revision") if "://" in choices.get(name, "")),
    ]
    return choices | {name: _withheld(choices[name]) for name in private if name in choices}


def _withheld(value: object) -> object:
    """With a digest for each text, which still tells two definitions apart."""
    match value:
        case dict():
            return {name: _withheld(inner) for name, inner in value.items()}
        case list():
            return list(map(_withheld, value))
        case str() if value not in _SETTINGS:
            return _WITHHELD + digest(value)[:16]
        case float() if value.is_integer():  # 0.0 and 0 are the same choice.
            return int(value)
    return value
