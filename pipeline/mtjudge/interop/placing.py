"""Which version of a name a file's results belong to. Nothing here writes.

They join an imported version that they do not contradict, and else start one. They never join a
version that is called, since nothing shows that it made them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from mtjudge.config.definitions import Definition, Imported, Kind, imported
from mtjudge.config.schema import VERSIONED_NAME, Scale
from mtjudge.config.versions import Version, Versions
from mtjudge.interop.entries import Entry
from mtjudge.interop.fitting import shows
from mtjudge.judging.lineups import NOBODY
from mtjudge.store.records import ResultKey, ResultRecord

Stored = Mapping[ResultKey, ResultRecord]


class Found(NamedTuple):
    """A result of a file, and the stored question that it is about."""

    key: int
    question_id: str
    line: int
    entry: Entry
    scale: Scale | None


class Fit(NamedTuple):
    """How well some results suit a version. The greatest is chosen."""

    already_there: bool = False
    answers_shown: int = 0


def value_of(result: Entry | ResultRecord) -> tuple[object, ...] | None:
    """None for a failure, which contradicts nothing: a later try may put it right."""
    if result.status not in ("ok", "empty"):
        return None
    return result.text, result.score, result.choice, result.weight


def split_label(label: str) -> tuple[str, int]:
    """An export calls an earlier version NAME@vN. The number of a bare name is 0."""
    found = VERSIONED_NAME.fullmatch(label)
    return (found[1], int(found[2])) if found else (label, 0)


class Placer:
    def __init__(self, versions: Versions, labels: Iterable[tuple[Kind, str]]) -> None:
        """`labels` are those of the whole import, whose numbers no bare name may take."""
        self._versions = versions
        self._reserved: defaultdict[tuple[Kind, str], set[int]] = defaultdict(set)
        for kind, label in labels:
            name, number = split_label(label)
            self._reserved[kind, name].add(number)
        self._first: dict[tuple[Kind, str], Version[Definition]] = {}

    def imported(self, kind: Kind, label: str) -> list[Version[Definition]]:
        named = self._versions.named(kind, split_label(label)[0])
        return [version for version in named if isinstance(version.definition, Imported)]

    def models(self, found: Sequence[Found], stored: Stored) -> dict[str, Version[Definition]]:
        own: defaultdict[str, list[Found]] = defaultdict(list)
        for each in found:
            for label in filter(None, (each.entry.model, each.entry.opponent)):
                own[label].append(each)
        by_name = {self._by_name(key, key[3]): value_of(old) for key, old in stored.items()}
        by_name |= {self._by_name(key, key[4]): value_of(old) for key, old in stored.items()}

        def fit(label: str, id_: int) -> Fit | None:
            held, shown = [], 0
            for key, _, _, entry, _ in own[label]:
                names = (split_label(n)[0] for n in (entry.judge, entry.model, entry.opponent))
                before = by_name.get((id_, key, entry.turn, *names))
                if (value := value_of(entry)) and before not in (None, value) and not entry.judge:
                    return None
                held += [before == value] if value else []
                answer = stored.get((key, entry.turn, NOBODY, id_, NOBODY))
                if entry.prompt and answer and answer.text:
                    shown += 1 if shows(entry.prompt, answer.text) else -1
            return Fit(bool(held) and all(held), shown)

        return {label: self._choose("model", label, own[label], fit) for label in own}

    def judges(
        self, found: Sequence[Found], stored: Stored, model_ids: Mapping[str, int]
    ) -> dict[str, Version[Definition]]:
        own: defaultdict[str, list[Found]] = defaultdict(list)
        for each in (each for each in found if each.entry.judge):
            own[each.entry.judge].append(each)

        def fit(label: str, id_: int) -> Fit | None:
            held = []
            for key, _, _, entry, _ in own[label]:
                ids = id_, model_ids[entry.model], model_ids[entry.opponent]
                old = stored.get((key, entry.turn, *ids))
                if value := value_of(entry):
                    if old and value_of(old) not in (None, value):
                        return None
                    held.append(old is not None and value_of(old) == value)
            return Fit(bool(held) and all(held))

        return {label: self._choose("judge", label, own[label], fit) for label in own}

    def voted_on(self, label: str) -> Version[Definition]:
        return self._choose("model", label, [], lambda *_: Fit())

    def meant_by(self, kind: Kind, label: str) -> Version[Definition] | None:
        return self._first.get((kind, label))

    def _choose(
        self, kind: Kind, label: str, found: Sequence[Found], fit: Callable[[str, int], Fit | None]
    ) -> Version[Definition]:
        (name, number), first = split_label(label), self._first.get((kind, label))
        scale = found[0].scale if kind == "judge" else None
        reserved = self._reserved[kind, name]
        ranked = [
            (suits, v is first, v.is_current, v.id)
            for v in self.imported(kind, label)
            if (suits := fit(label, v.id))
            and _has_scale(v, scale, found)
            and (
                v.number == number or v is first or suits.already_there
                if number
                else v.number not in reserved
            )
        ]
        if ranked:
            version = self._versions.by_id[max(ranked)[-1]]
        else:
            taken = {v.number for v in self._versions.named(kind, name)}
            free = number if number and number not in taken else max(taken | reserved | {0}) + 1
            version = self._versions.add(kind, name, _definition(found, scale), free)
        self._first.setdefault((kind, label), version)
        return version

    def _by_name(self, key: ResultKey, id_: int) -> tuple[object, ...]:
        """A result as one of its models holds it, whichever versions the others are."""
        names = (self._versions.by_id[each].name if each else "" for each in key[2:])
        return (id_, *key[:2], *names)


def _has_scale(version: Version[Definition], scale: Scale | None, found: Sequence[Found]) -> bool:
    """Only grades are on a scale."""
    if version.kind == "model" or all(each.entry.opponent for each in found):
        return True
    return isinstance(version.definition, Imported) and version.definition.scale == scale


def _definition(found: Sequence[Found], scale: Scale | None) -> Imported:
    """Answers are keyed as a bench's published ones are, so that the two are one version."""
    return imported(
        {
            (id_, e.turn, *((e.judge, e.model, e.opponent) if e.judge else ())): e.text
            or value_of(e)
            for _, id_, _, e, _ in found
        },
        scale,
    )
