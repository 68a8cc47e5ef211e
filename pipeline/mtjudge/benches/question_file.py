"""Loads a user's file as a bench, with MT-Bench's sampling and our own judge prompts.

In FastChat's layout every bench is a `question.jsonl`, in a folder that names it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from mtjudge.benches.bench import Bench, find_public, public_benches
from mtjudge.benches.files.cells import InUse
from mtjudge.benches.files.judge_files import read_references
from mtjudge.benches.files.questions import read_questions
from mtjudge.benches.mt_bench import METHOD
from mtjudge.benches.prompts import GENERAL_PROMPTS
from mtjudge.config.definitions import Question
from mtjudge.tables import stem

FindStored = Callable[[str], Bench | None]

DEFAULTS = METHOD.model_copy(update={"prompts": GENERAL_PROMPTS})
_FASTCHAT_REFERENCED = ("math", "reasoning", "coding", "arena-hard-200")


def find_in(folder: Path) -> Path | None:
    files = (folder / name for name in ("question.jsonl", "question.jsonl.gz"))
    return next((file for file in files if file.is_file()), None)


def load(path: Path, stored: FindStored = lambda _: None) -> Bench:
    """Load a file of questions. A copy of a public bench's file gives that bench."""
    for public in public_benches().values():
        if public.question_file.is_at(path):
            return public.load()
    if stem(path) == "question":
        return _load_folder(path, stored)
    questions, notices = read_questions(path, in_use=_stored_ids(stem(path), stored))
    return Bench(stem(path), "file", questions, DEFAULTS, notices)


def _stored_ids(name: str, stored: FindStored) -> InUse:
    """Look for an id in the bench's first and current versions, which are read only if needed."""

    @cache
    def ids() -> set[str]:
        benches = filter(None, map(stored, (f"{name}@v1", name)))
        return {question.id for bench in benches for question in bench.questions}

    return lambda id_: id_ in ids()


def _load_folder(path: Path, stored: FindStored) -> Bench:
    name, answers = path.resolve().parent.name, path.parent / "reference_answer/gpt-4.jsonl"
    if public := find_public(name):
        name = f"{name}-edited"
    questions, notices = read_questions(path, not answers.is_file(), _stored_ids(name, stored))
    if public:
        if _asked((bench := public.load()).questions) == _asked(questions):
            return bench
        notices.append(f"{path}: is not the published {bench.name}, so this bench is '{name}'.")
    if not answers.is_file():
        return Bench(name, "file", questions, DEFAULTS, notices)
    references = read_references(answers, {question.id for question in questions}.__contains__)
    questions = [
        replace(q, reference=references.get(q.id, ())) if q.category in _FASTCHAT_REFERENCED else q
        for q in questions
    ]
    notices.append(f"{answers}: gives the references, for {', '.join(_FASTCHAT_REFERENCED)}.")
    defaults = DEFAULTS.model_copy(update={"reference_categories": _FASTCHAT_REFERENCED})
    return Bench(name, "file", questions, defaults, notices)


def _asked(questions: Iterable[Question]) -> dict[str, object]:
    """Return what each question asks, less white space, which an editor may have tidied."""
    return {q.id: (q.category, [turn.split() for turn in q.turns]) for q in questions}
