"""Which numbered version of a name a definition is."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from mtjudge.config.definitions import BenchDefinition, Definition, Kind
from mtjudge.config.schema import VERSIONED_NAME
from mtjudge.errors import InputError, suggest

D = TypeVar("D", bound=Definition)
D_co = TypeVar("D_co", bound=Definition, covariant=True)


@dataclass(frozen=True)
class Version(Generic[D_co]):
    id: int
    kind: Kind
    name: str
    number: int
    definition: D_co
    is_current: bool = False
    url_digest: str | None = None

    @property
    def label(self) -> str:
        return self.name if self.is_current else f"{self.name}@v{self.number}"


class Versions:
    """The stored versions, and those that a sweep adds to them. Nothing here writes."""

    def __init__(self, stored: Iterable[Version[Definition]]) -> None:
        self.by_id = {version.id: version for version in stored}
        self.changes: list[str] = []

    def find(self, kind: Kind, label: str) -> Version[Definition]:
        """The version that `NAME` or `NAME@vN` means."""
        of_kind = [version for version in self.by_id.values() if version.kind == kind]
        for version in of_kind:
            if label in (version.label, f"{version.name}@v{version.number}"):
                return version
        advice = suggest(label, [version.label for version in of_kind])
        what = "version" if VERSIONED_NAME.fullmatch(label) else kind
        raise InputError(f"no {what} '{label}' is stored. {advice}")

    def adopt(self, kind: Kind, name: str, definition: D) -> Version[D]:
        """The stored version with this definition, or else a new one."""
        earlier = [v for v in self.by_id.values() if (v.kind, v.name) == (kind, name)]
        current = next((version for version in earlier if version.is_current), None)
        same = next((v for v in earlier if not differences(v.definition, definition)), None)
        version = same or Version(
            id=max(self.by_id, default=0) + 1,
            kind=kind,
            name=name,
            number=len(earlier) + 1,
            definition=_with_earlier_defaults(definition, earlier),
        )
        self.by_id[version.id] = version
        if current and current is not version:
            self.changes.append(
                f"The {kind} '{name}' changed: "
                f"{'; '.join(differences(current.definition, definition))}. "
                f"{'It is back at' if same else 'This starts'} version {version.number}; "
                f"the other results stay as {name}@v{current.number}."
            )
        return cast("Version[D]", version)


def differences(old: Definition, new: Definition) -> list[str]:
    before, after = _choices(old), _choices(new)
    return [
        _describe(key, before.get(key, _UNSET), after.get(key, _UNSET))
        for key in before | after
        if before.get(key, _UNSET) != after.get(key, _UNSET)
    ]


_UNSET = object()
_TOO_LONG_TO_SHOW = ("questions", "prompts", "references")


def _choices(definition: Definition) -> dict[str, object]:
    fields = definition.model_dump(exclude={"defaults"}, exclude_none=True)
    params = getattr(definition, "params", {})
    fields.pop("params", None)
    return fields | {f"params.{name}": value for name, value in params.items()}


def _describe(key: str, before: object, after: object) -> str:
    def brief(value: object) -> str:
        text = "unset" if value is _UNSET else json.dumps(value, ensure_ascii=False)
        return text if len(text) <= 50 else f'{text[:46]}..."'

    if key in _TOO_LONG_TO_SHOW or brief(before) == brief(after):
        return f"other {key}" if key in _TOO_LONG_TO_SHOW else f"{key} was edited"
    return f"{key} was {brief(before)}, now {brief(after)}"


def _with_earlier_defaults(definition: D, earlier: list[Version[Definition]]) -> D:
    """Keep the defaults that the name began with, so that an edit pays only for what it alters."""

    def subject(of: Definition) -> str:
        return of.source if isinstance(of, BenchDefinition) else of.model

    for version in earlier:
        if subject(version.definition) == subject(definition):
            defaults = version.definition.defaults
            return cast("D", definition.model_copy(update={"defaults": defaults}))
    return definition
