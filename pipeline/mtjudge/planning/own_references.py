"""Detects references that were made from the very answers that they would be used to judge.

That happens when a log serves as its own bench. A right answer may equal its reference too, so one
equal pair proves nothing, and a model's answers are compared a whole file at a time.
"""

import filecmp
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mtjudge.benches.files.questions import read_table
from mtjudge.config.definitions import JudgeDefinition, Reference
from mtjudge.errors import InputError, some
from mtjudge.judging.templates import at_turn, reference_for
from mtjudge.planning.bound_sweep import BoundSweep
from mtjudge.store.reader import Reader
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


def judged_against_themselves(sweep: BoundSweep, reader: Reader) -> Iterator[str]:
    """Yield a problem for each model and file, whichever import stored it."""
    bench, path = sweep.checked.bench.name, sweep.checked.origin.path(sweep.spec.bench)
    asked = {question.id for question in sweep.questions.values()}
    for references in _references(sweep):
        for model, name in sweep.stored_models.items():
            for file, answers in _referenced(reader, model, references).items():
                own = own_references(answers, is_its_log(Path(file), bench, path))
                if ids := [*dict.fromkeys(a.question_id for a in own if a.question_id in asked)]:
                    yield (
                        f"{sweep.checked.origin.at('models')}: '{name}' would be judged against "
                        f"itself: its answers in {file} are the references of question "
                        f"{some(ids)}. Leave it out, or use other references. For a log, 'mtjudge "
                        "import LOG --bench LOG' stores a bench with none, and gives its name."
                    )


def _references(sweep: BoundSweep) -> list[dict[str, Reference]]:
    """List each set of references that some judge is shown, by question id."""
    found = []
    defaults, questions = sweep.bench.definition.defaults, sweep.checked.bench_questions.values()
    for caller in sweep.callers.values():
        if isinstance(judge := caller.version.definition, JudgeDefinition):
            references = {q.id: reference_for(defaults, judge, q) for q in questions}
            if any(references.values()) and references not in found:
                found.append(references)
    return found


def _referenced(
    reader: Reader, model: int, references: Mapping[str, Reference]
) -> dict[str, list[Referenced]]:
    by_file: defaultdict[str, list[Referenced]] = defaultdict(list)
    for file, id_, turn, text in reader.rows("planning.imported_answers", model=model):
        if reference := at_turn(references.get(id_, ()), turn):
            by_file[file].append(Referenced(id_, turn, text, reference))
    return by_file
