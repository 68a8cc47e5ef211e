"""The numbered versions of models, judges and benches, and what differs between two."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Generic, TypeVar, cast

from mtjudge.config.definitions import PROBE, Definition, Imported, JudgeDefinition, Kind
from mtjudge.config.schema import VERSIONED_NAME
from mtjudge.config.value_types import Params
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
    meta: Params | None = None
    hashed_name: str | None = None
    """The name that its calls are hashed under, where that is not its own."""
    is_hidden: bool = False
    measurement: str | None = None
    """The day or label that a model was asked afresh under. It enters the ids of its calls."""
    measurement_number: int = 1
    is_earlier: bool = False
    """Whether the same version has a later measurement, which then stands for the version."""

    @property
    def name_in_calls(self) -> str:
        return self.hashed_name or self.name

    @property
    def label(self) -> str:
        if self.is_earlier:
            return self.lasting_label
        return self.name if self.is_current else f"{self.name}@v{self.number}"

    @property
    def lasting_label(self) -> str:
        """The label that means these very results, whatever is run later."""
        return f"{self.name}@v{self.number}#{self.measurement_number}"

    @property
    def how_to_show(self) -> str:
        return f"To bring it back: mtjudge hide --undo {shlex.quote(self.label)}"

    def is_known_as(self, label: str) -> bool:
        as_version = () if self.is_earlier else (f"{self.name}@v{self.number}",)
        return label in (self.label, self.lasting_label, *as_version)


class Versions:
    """The stored versions, and those that a sweep adds to them. Nothing here writes."""

    def __init__(self, stored: Iterable[Version[Definition]]) -> None:
        self.by_id = {version.id: version for version in stored}
        self.changes: list[str] = []

    def find(self, kind: Kind, label: str) -> Version[Definition]:
        """Return the version that `NAME` means, or `NAME@vN`, or its measurement `NAME@vN#M`."""
        of_kind = [version for version in self.by_id.values() if version.kind == kind]
        for version in of_kind:
            if version.is_known_as(label):
                if version.is_hidden:
                    raise InputError(f"the {kind} '{label}' is hidden. {version.how_to_show}")
                return version
        advice = suggest(label, [version.label for version in self.shown(kind)])
        what = "version" if VERSIONED_NAME.fullmatch(label) else kind
        raise InputError(f"no {what} '{label}' is stored. {advice}")

    def shown(self, kind: Kind) -> list[Version[Definition]]:
        return [v for v in self._latest(kind) if not v.is_hidden]

    def named(self, kind: Kind, name: str) -> list[Version[Definition]]:
        """Return the versions of a name, each as its latest measurement."""
        return [v for v in self._latest(kind) if v.name == name]

    def _latest(self, kind: Kind) -> Iterator[Version[Definition]]:
        return (v for v in self.by_id.values() if v.kind == kind and not v.is_earlier)

    def measurements(self, of: Version[Definition]) -> list[Version[Definition]]:
        """Return every measurement of a version, the latest last."""
        same = of.kind, of.name, of.number
        found = (v for v in self.by_id.values() if (v.kind, v.name, v.number) == same)
        return sorted(found, key=lambda v: v.measurement_number)

    def defined_as(self, kind: Kind, name: str, definition: D) -> Version[D] | None:
        same = (v for v in self.named(kind, name) if not differences(v.definition, definition))
        return cast("Version[D] | None", next(same, None))

    def benches(self, label: str | None) -> list[Version[Definition]]:
        """Return the bench with this label, or else the current version of every bench."""
        if label:
            return [self.find("bench", label)]
        current = (v for v in self.by_id.values() if v.kind == "bench" and v.is_current)
        return [v for v in current if getattr(v.definition, "source", None) != PROBE]

    def adopt(
        self,
        kind: Kind,
        name: str,
        definition: D,
        measurement: str | None = None,
        becomes_current: bool = True,
    ) -> Version[D]:
        """Return the stored version with this definition, or else add a new one.

        It comes as its measurement with this label, which may be new, or else as its latest.
        """
        earlier, same = self.named(kind, name), self.defined_as(kind, name, definition)
        version = same or self.add(kind, name, _with_earlier_defaults(definition, earlier))
        if becomes_current:
            self.note_switch(version, is_new=not same)
        if measurement is None:
            return version
        if not same:
            self.by_id[version.id] = version = replace(version, measurement=measurement)
        made = [v for v in self.measurements(version) if v.measurement == measurement]
        return cast("Version[D]", made[-1]) if made else self.measure_again(version, measurement)

    def measure_again(self, version: Version[D], measurement: str | None) -> Version[D]:
        latest, id_ = self.measurements(version)[-1], max(self.by_id) + 1
        number = latest.measurement_number + 1
        self.by_id[latest.id] = replace(latest, is_current=False, is_earlier=True)
        self.by_id[id_] = replace(
            latest, id=id_, measurement=measurement, measurement_number=number
        )
        return cast("Version[D]", self.by_id[id_])

    def add(self, kind: Kind, name: str, definition: D, number: int = 0) -> Version[D]:
        """Add a version, with the next number unless `number` is given."""
        earlier, id_ = self.named(kind, name), max(self.by_id, default=0) + 1
        number = number or max((v.number for v in earlier), default=0) + 1
        hashed = earlier[0].hashed_name if earlier else self.unused_hashed_name(kind, name)
        self.by_id[id_] = version = Version(id_, kind, name, number, definition, hashed_name=hashed)
        return version

    def unused_hashed_name(self, kind: Kind, name: str) -> str | None:
        """Keep a new model from the replies of one that once had its name. None means the name."""
        taken = {v.name_in_calls for v in self.by_id.values() if v.kind == kind}
        # No name holds a line end, so these can never be anybody's own.
        others = (f"{name}\n{number}" for number in count(2))
        return next(each for each in others if each not in taken) if name in taken else None

    def note_switch(self, version: Version[Definition], is_new: bool) -> None:
        """Add a line to `changes` if the bare name has meant another version until now."""
        kind, name = version.kind, version.name
        current = next((v for v in self.named(kind, name) if v.is_current), None)
        is_an_audits = getattr(version.definition, "source", None) == PROBE
        if current and current is not version and not is_an_audits:
            self.changes.append(
                f"The {kind} '{name}' changed: "
                f"{'; '.join(differences(current.definition, version.definition))}. "
                f"{'This starts' if is_new else 'It is back at'} version {version.number}; "
                f"the other results stay as {name}@v{current.number}."
            )


def differences(old: Definition, new: Definition) -> list[str]:
    if isinstance(old, Imported) != isinstance(new, Imported):
        return [f"its results {'were' if isinstance(old, Imported) else 'are now'} imported"]
    return [_describe(key, *values) for key, values in differing_fields(old, new).items()]


def differing_fields(old: Definition, new: Definition) -> dict[str, tuple[object, object]]:
    before, after = _choices(old), _choices(new)
    if before.get("rubric") != after.get("rubric"):  # The new text says it all.
        before["filled"] = after["filled"] = None
    values = {key: (before.get(key, _UNSET), after.get(key, _UNSET)) for key in before | after}
    return {key: (was, now) for key, (was, now) in values.items() if was != now}


_UNSET = object()
_DIGEST = re.compile("[0-9a-f]{32}")
_WORDED_BY = ("rubric", "criteria", "scale", "pass_fail", "unit")
_TOO_LONG_TO_SHOW = ("questions", "prompts", "references", "imported", "tools")


def _choices(definition: Definition) -> dict[str, object]:
    ours = {"defaults", "rubric_prompts", "scale_is_set", "columns"}
    fields = definition.model_dump(exclude={*ours, "params"}, exclude_none=True)
    params = getattr(definition, "params", {})
    return fields | {f"params.{name}": value for name, value in params.items()}


def _describe(key: str, before: object, after: object) -> str:
    def brief(value: object) -> str:
        text = "unset" if value is _UNSET else json.dumps(value, ensure_ascii=False)
        return text if len(text) <= 50 else f'{text[:46]}..."'

    if key == "source" and _UNSET not in (before, after) and _DIGEST.fullmatch(str(after)):
        return "its function's file was edited"
    if key == "run_tools":  # It ends in the digest of its file, which means nothing to a reader.
        before, after = (v if v is _UNSET else str(v).partition(":")[0] for v in (before, after))
        if before == after:
            return "the file of its 'run_tools' was edited"
    if key == "orders":
        before, after = ("both" if value is _UNSET else value for value in (before, after))
    if key in _TOO_LONG_TO_SHOW:
        return f"other {'imported results' if key == 'imported' else key}"
    was, now = brief(before), brief(after)
    return f"{key} was edited" if was == now else f"{key} was {was}, now {now}"


def _with_earlier_defaults(definition: D, earlier: list[Version[Definition]]) -> D:
    """Keep the defaults that the name began with, so that an edit pays only for what it alters."""
    if isinstance(definition, Imported):
        return definition
    live = (v.definition for v in earlier if not isinstance(v.definition, Imported))
    alike = [old for old in live if _agree(old, definition, "source", "model")]
    kept: dict[str, object] = {"defaults": alike[0].defaults} if alike else {}
    for old in alike:
        if isinstance(old, JudgeDefinition) and _agree(old, definition, *_WORDED_BY):
            kept.setdefault("rubric_prompts", old.rubric_prompts)
    return cast("D", definition.model_copy(update=kept))


def _agree(old: Definition, new: Definition, *fields: str) -> bool:
    return all(getattr(old, field, None) == getattr(new, field, None) for field in fields)
