"""Which version of a name some results belong to. Nothing here writes.

They join an imported version that they do not contradict, and else start one. An export's rows say
which definition made them, so they stay apart from any other, and a judge's join that very judge.
Nothing is added to a model that is called: new weights are often served under an old model id.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from mtjudge.config.definitions import Definition, Imported, Kind, imported
from mtjudge.config.schema import VERSIONED_NAME, Scale
from mtjudge.config.versions import Version, Versions
from mtjudge.interop.bench_check import shows
from mtjudge.interop.grouping import Found, Group, value_of
from mtjudge.interop.provenance import definition_id, with_id
from mtjudge.store.keys import NOBODY, ResultKey
from mtjudge.store.records import ResultRecord

Label = tuple[Kind, str]


class Fit(NamedTuple):
    """How well some results suit a version. The greatest is chosen."""

    answers_shown: int = 0
    already_there: bool = False


def split_label(label: str) -> tuple[str, int]:
    """An export calls an earlier version NAME@vN. The number of a bare name is 0."""
    found = VERSIONED_NAME.fullmatch(label)
    return (found[1], int(found[2])) if found else (label, 0)


def imported_versions(versions: Versions, kind: Kind, label: str) -> list[Version[Definition]]:
    named = versions.named(kind, split_label(label)[0])
    return [version for version in named if isinstance(version.definition, Imported)]


class Placer:
    def __init__(
        self, versions: Versions, labels: Iterable[Label], stored: Mapping[ResultKey, ResultRecord]
    ) -> None:
        """`labels` are those of the whole import, whose numbers no bare name may take."""
        self._versions, self._stored = versions, stored
        self._reserved: defaultdict[Label, set[int]] = defaultdict(set)
        for kind, label in labels:
            name, number = split_label(label)
            self._reserved[kind, name].add(number)
        self.meant: dict[Label, Version[Definition]] = {}
        """What each label stands for in this import, where nothing speaks against that."""

    def author_of(self, group: Group) -> Version[Definition]:
        if judge := self._defined_judge(group):
            return judge
        values = [(each, value) for each in group if (value := value_of(each.entry))]

        def fit(version: Version[Definition]) -> Fit | None:
            if group.scales - {getattr(version.definition, "scale", None)}:
                return None
            held = 0
            for each, value in values:
                if (old := self._stored.get(each.place(version.id))) and value_of(old):
                    if value_of(old) != value:
                        return None
                    held += 1
            suits = Fit(already_there=0 < held == len(values))
            own_id = definition_id(version.definition)
            if not isinstance(version.definition, Imported):
                return suits if suits.already_there and own_id == group.author.id else None
            # The first release's exports had no ids, so only their results can show who made them.
            is_same = own_id == group.author.id if own_id else held
            return suits if is_same or not group.author.id else None

        def define() -> Definition:
            if group.author.judge:  # As a sweep would store it, so that either may come first.
                return group.author.judge
            # By its first file alone, so that a bench's published answers are that very version.
            scale = next(iter(group.scales), None)
            first, whole = (
                with_id(_definition(found, scale), group.author.id)
                for found in (group.parts[0], group)
            )
            others = imported_versions(self._versions, group.kind, group.label)
            return whole if first in (v.definition for v in others) else first

        return self._choose(group.kind, group.label, fit, define, bool(group.author.id))

    def _defined_judge(self, group: Group) -> Version[Definition] | None:
        """It takes the results even where some contradict its own, as a judge asked twice may."""
        if group.kind != "judge" or not group.author.id:
            return None
        for version in self._versions.named("judge", split_label(group.label)[0]):
            is_defined = not isinstance(version.definition, Imported)
            if is_defined and definition_id(version.definition) == group.author.id:
                return version
        return None

    def judged_in(self, label: str, judgments: Sequence[Found]) -> Version[Definition]:
        """The model whose answers the judge was shown."""

        def answers(version: Version[Definition]) -> list[str | None]:
            return [self.answer(each, version.id) for each in judgments]

        def fit(version: Version[Definition]) -> Fit:
            shown = sum(
                1 if shows(each.entry.prompt, answer) else -1
                for each, answer in zip(judgments, answers(version), strict=True)
                if each.entry.prompt and answer
            )
            held = [self._holds(version.id, each) for each in judgments if value_of(each.entry)]
            return Fit(shown, bool(held) and all(held))

        best = self._choose("model", label, fit, lambda: _definition(judgments))
        meant = self.meant["model", label]
        return meant if answers(meant) == answers(best) else best

    def voted_on(self, label: str) -> Version[Definition]:
        return self._choose("model", label, lambda _: Fit(), lambda: _definition([]))

    def answer(self, judgment: Found, model_id: int) -> str | None:
        stored = self._stored.get(ResultKey(judgment.key, judgment.entry.turn, NOBODY, model_id))
        return stored.text if stored else None

    def _choose(
        self,
        kind: Kind,
        label: str,
        fit: Callable[[Version[Definition]], Fit | None],
        define: Callable[[], Definition],
        or_called: bool = False,
    ) -> Version[Definition]:
        (name, number), meant = split_label(label), self.meant.get((kind, label))
        reserved = self._reserved[kind, name]
        # Two labels are two versions, even with the same results.
        others = {v.id for (of, other), v in self.meant.items() if of == kind and other != label}

        def may_be(version: Version[Definition], suits: Fit) -> bool:
            if version.id in others:
                return False
            if number:
                return version.number == number or version is meant or suits.already_there
            return version.number not in reserved

        ranked = [
            (v.number == number, suits, v is meant, v.is_current != bool(number), v.id)
            for v in self._versions.named(kind, name)
            if isinstance(v.definition, Imported) or or_called or v is meant
            if (suits := fit(v)) and may_be(v, suits)
        ]
        if ranked:
            version = self._versions.by_id[max(ranked)[-1]]
        else:
            taken = {v.number for v in self._versions.named(kind, name)}
            free = number if number and number not in taken else max(taken | reserved | {0}) + 1
            version = self._versions.add(kind, name, define(), free)
        self.meant.setdefault((kind, label), version)
        return version

    def _holds(self, model_id: int, judgment: Found) -> bool:
        entry = judgment.entry
        names = (split_label(label)[0] for label in (entry.judge, entry.model, entry.opponent))
        return (model_id, judgment.key, entry.turn, *names, value_of(entry)) in self._judgments

    @cached_property
    def _judgments(self) -> set[tuple[object, ...]]:
        """Each stored one as each of its models holds it, whichever versions the others are."""
        names = {id_: version.name for id_, version in self._versions.by_id.items()} | {NOBODY: ""}
        return {
            (model_id, *key[:2], *(names[id_] for id_ in key[2:]), value_of(result))
            for key, result in self._stored.items()
            for model_id in key[3:]
            if key[2] != NOBODY and model_id != NOBODY
        }


def _definition(found: Iterable[Found], scale: Scale | None = None) -> Imported:
    results: dict[tuple[object, ...], object] = {}
    for _, item, entry, *_ in found:
        names = (entry.judge, entry.model, entry.opponent) if entry.judge else ()
        results[item.question_id, entry.turn, *names] = entry.text or value_of(entry)
    return imported(results, scale)
