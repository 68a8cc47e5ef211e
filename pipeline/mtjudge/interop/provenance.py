"""The labels and definitions in rows, by which an import tells apart two models with one name.

Every row has the id of its model's or judge's definition. A file's first row has the definition.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from mtjudge.config.definitions import Definition, Imported, JudgeDefinition, Kind, digest
from mtjudge.config.schema import VERSIONED_NAME
from mtjudge.providers.known_models import defaults_for
from mtjudge.tables import Row

_SETTINGS = ("none", "minimal", "low", "medium", "high", "auto", "enabled", "disabled")
_NOT_CHOSEN = ("rubric_prompts", "scale_is_set")
"""Fields that start no version, and so are no part of an id."""
_WITHHELD = "withheld:"
Label = tuple[Kind, str]


class Provenance(NamedTuple):
    """What a row says about its author, which is the model that answered or the judge."""

    id: str = ""
    """It is empty in other tools' files, and in those of our first release."""
    judge: JudgeDefinition | None = None


def split_label(label: str) -> tuple[str, int]:
    """Split NAME@vN into its name and number. The number of a bare name is 0."""
    found = VERSIONED_NAME.fullmatch(label)
    return (found[1], int(found[2])) if found else (label, 0)


def definition_id(definition: Definition) -> str:
    """Return an id that is the same in any database, or "" if the definition is not known."""
    if isinstance(definition, Imported):
        return definition.imported.rpartition("/")[0]
    choices = {k: v for k, v in _shareable(definition).items() if k not in _NOT_CHOSEN}
    return "d" + digest(choices)[:16]  # The letter keeps a spreadsheet from seeing a number.


def with_id(definition: Imported, id_: str) -> Imported:
    """Store the id in the definition, so that a later import can recognise the same author."""
    return definition.model_copy(update={"imported": f"{id_}/{definition.imported}".lstrip("/")})


def with_provenance(rows: Iterable[Row], author: Definition) -> Iterator[Row]:
    id_ = definition_id(author)
    # It is written as text, so that no tool that reads tables respells its keys or numbers.
    first = {} if isinstance(author, Imported) else {"definition": json.dumps(_shareable(author))}
    for row in rows:
        yield row | {"definition_id": id_} | first if id_ else row
        first = {}


def judge_in(written: str, id_: str) -> JudgeDefinition | None:
    """Return the written definition, if it matches the id and nothing in it was withheld."""
    with suppress(ValueError):
        judge = JudgeDefinition.model_validate_json(written)
        if definition_id(judge) == id_ and f'"{_WITHHELD}' not in written:
            return judge.model_copy(update={"defaults": defaults_for(judge.model)})
    return None


def _shareable(definition: Definition) -> dict[str, Any]:
    """Return the user's choices, less any text that could be a key or a URL."""
    choices = definition.model_dump(mode="json", exclude={"defaults"}, exclude_defaults=True)
    urls = [name for name in ("model", "revision") if "://" in choices.get(name, "")]
    private = choices.keys() & {"params", *urls}
    return choices | {name: _withheld(choices[name]) for name in private}


def _withheld(value: object) -> object:
    """Replace each text with its digest, which still tells two definitions apart."""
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
