"""Chooses the version of a model or judge that imported results belong to. It writes nothing.

The files of one import that agree are grouped first, so that if one file of a folder has changed,
the others go with it to the new version. A group joins an imported version that it does not
contradict, or else starts one. Exported rows say which definition made them, so they stay apart
from any other, and a judge's rows join that very judge. Nothing is added to a model that is
called, because new weights are often served under an old model id.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mtjudge.config.definitions import Definition, Imported, Kind, imported
from mtjudge.config.value_types import Scale
from mtjudge.config.versions import Version, Versions
from mtjudge.interop.provenance import Label, Provenance, definition_id, split_label, with_id
from mtjudge.interop.result_file import Entry, Grading, Item, ResultFile, Value, contains, value_of
from mtjudge.store.keys import NOBODY, ResultKey
from mtjudge.store.records import ResultRecord


class FileResult(NamedTuple):
    """One result in a file, with the key of the stored question that it is about."""

    file: ResultFile
    item: Item
    entry: Entry
    question_key: int
    judged: tuple[int, int] = NOBODY, NOBODY
    """The version ids of a judgment's model and opponent."""

    def key_under(self, author: int) -> ResultKey:
        """Return its key, given the version id of its judge, or of the model that answered."""
        ids = (author, *self.judged) if self.entry.judge else (NOBODY, author, NOBODY)
        return ResultKey(self.question_key, self.entry.turn, *ids, self.entry.sample)

    @property
    def grading(self) -> Grading:
        return self.item.grading(self.entry.judge)


@dataclass
class Group:
    """One model's answers, or one judge's judgments, from files that agree with each other."""

    kind: Kind
    label: str
    author: Provenance
    parts: list[list[FileResult]] = field(default_factory=list)
    """The results of each file."""
    gradings: set[Grading] = field(default_factory=set)
    """The one scale and pass mark of its grades. It is empty if there are no grades."""
    _values: dict[ResultKey, Value] = field(default_factory=dict)

    def __iter__(self) -> Iterator[FileResult]:
        return (each for part in self.parts for each in part)

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def add_if_it_agrees(self, part: list[FileResult]) -> bool:
        values = {each.key_under(NOBODY): v for each in part if (v := value_of(each.entry))}
        gradings = {each.grading for each in part if each.entry.judge and not each.entry.opponent}
        contradicts = any(self._values.get(key, value) != value for key, value in values.items())
        if contradicts or len(self.gradings | gradings) > 1:
            return False
        self.parts.append(part)
        self.gradings |= gradings
        self._values |= values
        return True


def group_by_agreement(results: Iterable[FileResult]) -> Iterator[Group]:
    """Put each file's results into the first group that they agree with."""
    parts: defaultdict[object, list[FileResult]] = defaultdict(list)
    for each in results:
        parts[each.file, _name(each.entry), each.item.author.id, each.grading].append(each)
    groups: defaultdict[object, list[Group]] = defaultdict(list)
    for part in parts.values():
        name = _name(part[0].entry)
        author = max((each.item.author for each in part), key=lambda author: bool(author.judge))
        if not any(group.add_if_it_agrees(part) for group in groups[name, author.id]):
            groups[name, author.id].append(Group(*name, author))
            groups[name, author.id][-1].add_if_it_agrees(part)
    return (group for of_author in groups.values() for group in of_author)


def _name(entry: Entry) -> tuple[Kind, str]:
    return ("judge", entry.judge) if entry.judge else ("model", entry.model)


class Evidence(NamedTuple):
    """What suggests that some results belong to a version. The greatest evidence wins."""

    answers_shown: int = 0
    already_stored: bool = False


class VersionChooser:
    def __init__(
        self, versions: Versions, labels: Iterable[Label], stored: Mapping[ResultKey, ResultRecord]
    ) -> None:
        """Reserve the numbers in all of the import's `labels`, so that no bare name takes one."""
        self._versions, self._stored = versions, stored
        self._reserved: defaultdict[Label, set[int]] = defaultdict(set)
        for kind, label in labels:
            name, number = split_label(label)
            self._reserved[kind, name].add(number)
        self.chosen: dict[Label, Version[Definition]] = {}
        """The version that each label means in this import, unless its results say otherwise."""

    def author_of(self, group: Group) -> Version[Definition]:
        """Return the version of the model or judge that made a group's results."""
        if judge := self._defined_judge(group):
            return judge
        values = [(each, value) for each in group if (value := value_of(each.entry))]

        def evidence(version: Version[Definition]) -> Evidence | None:
            if group.gradings - {_grading_of(version.definition)}:
                return None
            held = 0
            for each, value in values:
                if (old := self._stored.get(each.key_under(version.id))) and value_of(old):
                    if value_of(old) != value:
                        return None
                    held += 1
            found = Evidence(already_stored=0 < held == len(values))
            own_id = definition_id(version.definition)
            if not isinstance(version.definition, Imported):
                return found if found.already_stored and own_id == group.author.id else None
            # The first release's exports had no ids, so only their results can show who made them.
            is_same = own_id == group.author.id if own_id else held
            return found if is_same or not group.author.id else None

        def define() -> Definition:
            if group.author.judge:  # A sweep stores the same, so either may come first.
                return group.author.judge
            # The first file alone defines it, so a bench's published answers are that very version.
            grading = next(iter(group.gradings), Grading())
            first = with_id(_definition(group.parts[0], *grading), group.author.id)
            whole = with_id(_definition(group, *grading), group.author.id)
            others = self._versions.named(group.kind, split_label(group.label)[0])
            return whole if first in (v.definition for v in others) else first

        return self._choose(group.kind, group.label, evidence, define, bool(group.author.id))

    def _defined_judge(self, group: Group) -> Version[Definition] | None:
        """Find the judge with this definition. Results may differ, as when it is asked twice."""
        if group.kind != "judge" or not group.author.id:
            return None
        for version in self._versions.named("judge", split_label(group.label)[0]):
            is_defined = not isinstance(version.definition, Imported)
            if is_defined and definition_id(version.definition) == group.author.id:
                return version
        return None

    def judged_in(self, label: str, judgments: Sequence[FileResult]) -> Version[Definition]:
        """Return the version of a model whose answers the judge was shown."""

        def answers(version: Version[Definition]) -> list[str | None]:
            return [self.answer(each, version.id) for each in judgments]

        def evidence(version: Version[Definition]) -> Evidence:
            shown = sum(
                1 if contains(each.entry.prompt, answer) else -1
                for each, answer in zip(judgments, answers(version), strict=True)
                if each.entry.prompt and answer
            )
            held = [self._holds(version.id, each) for each in judgments if value_of(each.entry)]
            return Evidence(shown, bool(held) and all(held))

        best = self._choose("model", label, evidence, lambda: _definition(judgments))
        chosen = self.chosen["model", label]
        return chosen if answers(chosen) == answers(best) else best

    def voted_on(self, label: str) -> Version[Definition]:
        return self._choose("model", label, lambda _: Evidence(), lambda: _definition([]))

    def answer(self, judgment: FileResult, model_id: int) -> str | None:
        entry = judgment.entry
        key = ResultKey(judgment.question_key, entry.turn, NOBODY, model_id, sample=entry.sample)
        return stored.text if (stored := self._stored.get(key)) else None

    def _choose(
        self,
        kind: Kind,
        label: str,
        evidence: Callable[[Version[Definition]], Evidence | None],
        define: Callable[[], Definition],
        or_called: bool = False,
    ) -> Version[Definition]:
        """Return the version with the best evidence, or start one. None rules a version out."""
        (name, number), chosen = split_label(label), self.chosen.get((kind, label))
        reserved = self._reserved[kind, name]
        # Two labels are two versions, even with the same results.
        others = {v.id for (of, other), v in self.chosen.items() if of == kind and other != label}

        def may_be(version: Version[Definition], found: Evidence) -> bool:
            if version.id in others:
                return False
            if number:
                return version.number == number or version is chosen or found.already_stored
            return version.number not in reserved

        ranked = [
            (v.number == number, found, v is chosen, v.is_current != bool(number), v.id)
            for v in self._versions.named(kind, name)
            if isinstance(v.definition, Imported) or or_called or v is chosen
            if (found := evidence(v)) and may_be(v, found)
        ]
        if ranked:
            version = self._versions.by_id[max(ranked)[-1]]
        else:
            taken = {v.number for v in self._versions.named(kind, name)}
            free = number if number and number not in taken else max(taken | reserved | {0}) + 1
            version = self._versions.add(kind, name, define(), free)
        self.chosen.setdefault((kind, label), version)
        return version

    def _holds(self, model_id: int, judgment: FileResult) -> bool:
        entry = judgment.entry
        names = (split_label(label)[0] for label in (entry.judge, entry.model, entry.opponent))
        indexed = model_id, judgment.question_key, entry.turn, entry.sample, *names, value_of(entry)
        return indexed in self._judgments

    @cached_property
    def _judgments(self) -> set[tuple[object, ...]]:
        """Index stored judgments by each model's version, and by only the names of the others."""
        names = {id_: version.name for id_, version in self._versions.by_id.items()} | {NOBODY: ""}
        return {
            (
                model_id,
                key.question_key,
                key.turn,
                key.sample,
                *map(names.get, key.version_ids),
                value_of(result),
            )
            for key, result in self._stored.items()
            if key.judge_id != NOBODY
            for model_id in key.model_ids
        }


def _grading_of(judge: Definition) -> Grading:
    """Leave out the pass mark of a judge that can be called, since an export's rows lack it."""
    pass_mark = judge.pass_mark if isinstance(judge, Imported) else None
    return Grading(getattr(judge, "scale", None), pass_mark)


def _definition(
    found: Iterable[FileResult], scale: Scale | None = None, pass_mark: float | None = None
) -> Imported:
    results: dict[tuple[object, ...], object] = {}
    for _, item, entry, *_ in found:
        names = (entry.judge, entry.model, entry.opponent) if entry.judge else ()
        later = [entry.sample] if entry.sample > 1 else []
        results[item.question_id, entry.turn, *names, *later] = (
            entry.text if entry.text and not entry.details else value_of(entry)
        )
    return imported(results, scale).model_copy(update={"pass_mark": pass_mark})
