"""Decides which of our versions each version of another database is. It does no I/O."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import product
from pathlib import Path
from typing import NamedTuple

from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import BenchDefinition, Definition, Kind, Question
from mtjudge.config.versions import Version, Versions, differences
from mtjudge.errors import refuse, suggest
from mtjudge.housekeeping.names import PROBE_PREFIX
from mtjudge.store.merging import Renumbering

Name = tuple[Kind, str]
Stored = Version[Definition]


class Catalog(NamedTuple):
    """What a database defines."""

    path: Path
    versions: Versions
    created: Mapping[int, Sequence[datetime]]
    """When each version, and each that was merged with it, was first stored. Copies keep that."""
    questions: Mapping[int, Mapping[int, Question]]
    """Each bench version's questions, by key."""
    accepted: Collection[int] = ()
    """The measurements that have ever been accepted."""

    @property
    def names(self) -> list[Name]:
        return list(dict.fromkeys((v.kind, v.name) for v in self.versions.by_id.values()))


@dataclass
class Match:
    renumbering: Renumbering = field(default_factory=lambda: Renumbering({}, {}, []))
    notes: list[str] = field(default_factory=list)


def match(
    ours: Catalog, others: Sequence[Catalog], rename: Mapping[str, str], as_versions: bool
) -> list[Match]:
    """Add the others' versions to ours, or else raise every conflict at once."""
    known = {name for other in others for _, name in other.names}
    refuse(
        [
            f"--rename: nothing to be merged is named '{old}'. {suggest(old, sorted(known))}"
            for old in rename
            if old not in known
        ]
    )
    clashes = set(_clashes(ours, others))
    clashing = {name for _, _, name in clashes}
    matcher, matches = _Matcher(ours, as_versions), []
    for other in others:
        # A model and a judge often share a name, as do several files. Only what clashes is meant.
        new_names = {
            (kind, name): rename[name]
            for kind, name in other.names
            if name in rename and (name not in clashing or (other.path, kind, name) in clashes)
        }
        matches.append(matcher.match(other, new_names))
    refuse(matcher.problems)
    return matches


def _clashes(ours: Catalog, others: Sequence[Catalog]) -> Iterator[tuple[Path, Kind, str]]:
    """Yield each name that has a definition which the first database with that name lacks."""
    first = {name: ours.versions.named(*name) for name in ours.names}
    for other in others:
        for name in other.names:
            theirs = other.versions.named(*name)
            held = first.setdefault(name, theirs)
            if not all(any(_is_equal(each, own) for own in held) for each in theirs):
                yield other.path, *name


def _is_equal(one: Stored, other: Stored) -> bool:
    return one.kind == other.kind and not differences(one.definition, other.definition)


class _Matcher:
    def __init__(self, ours: Catalog, as_versions: bool) -> None:
        self._versions, self._as_versions = ours.versions, as_versions
        self._created, self._accepted = dict(ours.created), set(ours.accepted)
        self.problems: list[str] = []

    def match(self, other: Catalog, new_names: Mapping[Name, str]) -> Match:
        found, sources = Match(), dict[Name, str]()
        for kind, old in other.names:
            theirs = other.versions.named(kind, old)
            ours = self._our_name(other, theirs)
            name = new_names.get((kind, old), ours)
            if ours not in (old, name):
                self.problems.append(
                    f"{other.path}: its {kind} '{old}' is here already, as '{ours}'. "
                    "Leave out --rename, and use `mtjudge rename` if it needs another name."
                )
                continue
            if name != old:
                found.notes.append(f"Their {kind} '{old}' is '{name}' here.")
            if (first := sources.setdefault((kind, name), old)) != old:
                self.problems.append(
                    f"{other.path}: its {kind}s '{first}' and '{old}' would both be '{name}' here. "
                    "Give one of them another name with --rename OLD=NEW."
                )
                continue
            if kind == "bench":
                theirs = [_rekeyed(other, each, name, found.renumbering) for each in theirs]
            self._match_name(other, theirs, name, found)
        return found

    def _our_name(self, other: Catalog, theirs: Sequence[Stored]) -> str:
        """Follow a version that both databases have from one source, and that one has renamed."""
        ours = self._versions.by_id.values()
        made = [each for version in theirs for each in other.versions.measurements(version)]
        names = [v.name for v in ours for each in made if self._is_copy(v, other, each)]
        return names[0] if names and theirs[0].name not in names else theirs[0].name

    def _is_copy(self, own: Stored, other: Catalog, version: Stored) -> bool:
        has_one_source = any(at in other.created[version.id] for at in self._created[own.id])
        return has_one_source and _is_equal(own, version)

    def _match_name(self, other: Catalog, theirs: list[Stored], name: str, found: Match) -> None:
        held = self._versions.named(theirs[0].kind, name)
        current, unclaimed = max(held, key=lambda v: v.is_current, default=None), list(held)
        for version in theirs:
            # Imported versions can be equal, so each of ours stands for one of theirs at most.
            equal = [own for own in unclaimed if _is_equal(own, version)]
            equal.sort(key=lambda own: not self._is_copy(own, other, version))
            if equal:
                unclaimed.remove(own := equal[0])
                found.notes += _doubts(own, version)
            else:
                found.renumbering.added.append(own := self._add(other, version, name, not held))
                if current and not name.startswith(PROBE_PREFIX):
                    self._conflict(other, current, version, own, found)
                found.renumbering.ids[version.id] = own.id
            self._match_measurements(other, version, own, found.renumbering)
        ids = found.renumbering.ids
        self._accepted.update(ids[id_] for id_ in other.accepted if id_ in ids)

    def _match_measurements(
        self, other: Catalog, version: Stored, own: Stored, renumbering: Renumbering
    ) -> None:
        """Two with one label become one, unless that would alter what either side has accepted."""
        ids, held = renumbering.ids, self._versions.measurements(own)
        unclaimed = [v for v in held if v.id != ids.get(version.id)]
        theirs = [v for v in other.versions.measurements(version) if v.id not in ids]

        def is_copy(ours: Stored, each: Stored) -> bool:
            return not {*self._created[ours.id]}.isdisjoint(other.created[each.id])

        def is_free(ours: Stored, each: Stored) -> bool:
            return ours.id not in self._accepted and each.id not in other.accepted

        for fits, each in product((is_copy, is_free), theirs):
            alike = (v for v in unclaimed if v.measurement == each.measurement and fits(v, each))
            if each.id not in ids and (same := next(alike, None)):
                unclaimed.remove(same)
                ids[each.id] = same.id
                self._created[same.id] = [*self._created[same.id], *other.created[each.id]]
        for each in (each for each in theirs if each.id not in ids):
            renumbering.added.append(added := self._versions.measure_again(own, each.measurement))
            ids[each.id], self._created[added.id] = added.id, other.created[each.id]

    def _add(self, other: Catalog, version: Stored, name: str, is_new_name: bool) -> Stored:
        """Its calls stay hashed as they were, if they can, so that its replies are found again."""
        hashed, kind = version.name_in_calls, version.kind
        others = (v for v in self._versions.by_id.values() if v.kind == kind and v.name != name)
        # Under another model's name, it would get that one's replies wherever their requests agree.
        if any(own.name_in_calls == hashed for own in others):
            held = [own.name_in_calls for own in self._versions.named(kind, name)]
            hashed = held[0] if held else self._versions.unused_hashed_name(kind, name) or name
        number = version.number if is_new_name else 0
        added = self._versions.add(version.kind, name, version.definition, number)
        self._versions.by_id[added.id] = added = replace(
            added,
            is_current=is_new_name and version.is_current,
            url_digest=version.url_digest,
            measurement=version.measurement,
            hashed_name=None if hashed == name or version.kind == "bench" else hashed,
        )
        self._created[added.id] = other.created[version.id]
        return added

    def _conflict(
        self, other: Catalog, current: Stored, version: Stored, added: Stored, found: Match
    ) -> None:
        how = "; ".join(differences(current.definition, version.definition)) or "other results"
        if self._as_versions:
            found.notes.append(f"Their {added.kind} '{version.label}' is {added.label}: {how}.")
        else:
            self.problems.append(
                f"{other.path}: its {added.kind} '{version.label}' is not the '{added.name}' that "
                f"is here: {how}. Add --rename {shlex.quote(f'{version.name}=NEW')} to keep it "
                f"apart, or --as-versions to store it as {added.label}."
            )


def _rekeyed(other: Catalog, version: Stored, name: str, renumbering: Renumbering) -> Stored:
    """A question's key holds its bench's name, so a bench under a new name has new keys."""
    old, questions = version.definition, other.questions[version.id]
    assert isinstance(old, BenchDefinition)
    if name == version.name:
        renumbering.question_keys.update({key: key for key in questions})
        return version
    bench = Bench(name, old.source, [*questions.values()], old.defaults)
    keyed = bench.keyed_questions()
    renumbering.question_keys.update(zip(questions, keyed, strict=True))
    return replace(version, definition=bench.definition(keyed))


def _doubts(own: Stored, theirs: Stored) -> Iterator[str]:
    """Yield what differs between two equal versions, and may show in their results."""
    what = f"The {own.kind} '{own.label}'"
    if own.url_digest and theirs.url_digest not in (None, own.url_digest):
        yield f"{what} was called at another URL there."
    frozen = {"defaults", "rubric_prompts"}
    if own.definition.model_dump(include=frozen) != theirs.definition.model_dump(include=frozen):
        yield f"{what} ran there with the defaults of another release of mtjudge."
