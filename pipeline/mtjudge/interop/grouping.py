"""Which files of one import agree, and so belong to one version of a model or a judge.

They are grouped before the database is asked, so that where one file of a folder has changed, the
others go with it to the new version.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mtjudge.config.definitions import Kind
from mtjudge.config.schema import Scale
from mtjudge.interop.provenance import Provenance
from mtjudge.interop.result_file import Entry, Item, ResultFile
from mtjudge.store.keys import NOBODY, ResultKey
from mtjudge.store.records import ResultRecord

Value = tuple[object, ...]


class Found(NamedTuple):
    """A result of a file, and the stored question that it is about."""

    file: ResultFile
    item: Item
    entry: Entry
    key: int
    judged: tuple[int, int] = NOBODY, NOBODY
    """The versions of a judgment's model and opponent."""

    def place(self, author: int) -> ResultKey:
        """Its key, as a result of this version of its judge, or of the model that answered."""
        if self.entry.judge:
            return ResultKey(self.key, self.entry.turn, author, *self.judged)
        return ResultKey(self.key, self.entry.turn, NOBODY, author)


def value_of(result: Entry | ResultRecord) -> Value | None:
    """None for a failure, which contradicts nothing: a later try may put it right."""
    if result.status not in ("ok", "empty"):
        return None
    return result.text, result.score, result.choice, result.weight


@dataclass
class Group:
    """One model's answers, or one judge's judgments."""

    kind: Kind
    label: str
    author: Provenance
    parts: list[list[Found]] = field(default_factory=list)
    """One for each file."""
    scales: set[Scale | None] = field(default_factory=set)
    """That of its grades, if it has any."""
    _values: dict[ResultKey, Value] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Found]:
        return (each for part in self.parts for each in part)

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def take(self, part: list[Found]) -> bool:
        """Unless it disagrees with what is here."""
        values = {each.place(NOBODY): v for each in part if (v := value_of(each.entry))}
        scales = {each.item.scale for each in part if each.entry.judge and not each.entry.opponent}
        if len(self.scales | scales) > 1 or any(
            self._values.get(place, value) != value for place, value in values.items()
        ):
            return False
        self.parts.append(part)
        self.scales |= scales
        self._values |= values
        return True


def agreeing(found: Iterable[Found]) -> Iterator[Group]:
    """Each file joins the first group that it agrees with."""
    parts: defaultdict[object, list[Found]] = defaultdict(list)
    for each in found:
        parts[each.file, _name(each.entry), each.item.author.id, each.item.scale].append(each)
    groups: defaultdict[object, list[Group]] = defaultdict(list)
    for part in parts.values():
        name = _name(part[0].entry)
        author = max((each.item.author for each in part), key=lambda author: bool(author.judge))
        if not any(group.take(part) for group in groups[name, author.id]):
            groups[name, author.id].append(Group(*name, author))
            groups[name, author.id][-1].take(part)
    return (group for of_author in groups.values() for group in of_author)


def _name(entry: Entry) -> tuple[Kind, str]:
    return ("judge", entry.judge) if entry.judge else ("model", entry.model)
