"""Detects references that were made from the very answers that they would be used to judge.

That happens when a log serves as its own bench. A right answer may equal its reference too, so one
equal pair proves nothing, and a model's answers are compared a whole file at a time.
"""

import filecmp
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mtjudge.benches.questions import read_table
from mtjudge.errors import InputError
from mtjudge.tables import stem

_LONGEST_BY_CHANCE = 24
"""A good model may always equal references of up to this many characters, such as `Paris`."""
_NEARLY_ALL = 0.9


class Referenced(NamedTuple):
    """An answer, and the reference that its judge would be shown."""

    question_id: str
    turn: int
    answer: str
    reference: str

    @property
    def is_same(self) -> bool:
        return self.answer.split() == self.reference.split()


def own_references(answers: Iterable[Referenced], from_its_log: bool) -> list[Referenced]:
    """Return those of one model's answers, from one file, that are their own references."""
    answers = list(answers)
    telling = [a for a in answers if from_its_log or len(a.reference) > _LONGEST_BY_CHANCE]
    is_copy = sum(a.is_same for a in telling) > _NEARLY_ALL * len(telling)
    return [answer for answer in answers if is_copy and answer.is_same]


def is_its_log(answers: Path, bench_name: str, bench_path: Path) -> bool:
    """Tell whether the bench took its references from this file's last replies."""
    if not is_bench_file(answers, bench_name, bench_path):
        return False
    with suppress(InputError):  # It may be gone since it was imported.
        rows, layout = read_table(answers)
        return any("messages" in row and not layout.filled(row, "reference") for _, row in rows)
    return True


def is_bench_file(answers: Path, bench_name: str, bench_path: Path) -> bool:
    """Tell whether it is the bench's file, or a copy. A stored bench keeps only the file's name."""
    if answers.is_file() and bench_path.is_file():
        return filecmp.cmp(answers, bench_path, shallow=False)
    return stem(answers) == bench_name
