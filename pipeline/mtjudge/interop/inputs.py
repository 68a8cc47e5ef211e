"""Finds and reads the files of an import, works out their bench, and checks them against it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

from mtjudge.benches import find_bench, question_file
from mtjudge.benches.bench import Bench, find_public
from mtjudge.benches.files.cells import find_id, is_column, plain_id
from mtjudge.benches.question_file import FindStored
from mtjudge.config.definitions import FROM_RESULTS, Question
from mtjudge.config.schema import VERSIONED_NAME
from mtjudge.config.value_types import Scale
from mtjudge.display import counted
from mtjudge.errors import InputError, refuse, some
from mtjudge.interop import layout
from mtjudge.interop.file_reader import read_results
from mtjudge.interop.formats import owner_of
from mtjudge.interop.result_file import Item, Note, NotResultsError, ResultFile, contains
from mtjudge.judging.templates import at_turn
from mtjudge.planning.own_references import Referenced, is_bench_file, is_its_log, own_references
from mtjudge.tables import SUFFIXES

_UNKNOWN_ID = Note("unknown_id", "left out", "the bench has no question with this id")
_UNKNOWN_TURN = Note("unknown_turn", "left out", "the bench does not ask this turn")
_EXTRA_TURNS = Note("extra_turns", "kept", "it has more turns than the question; those are dropped")
_FEWER_TURNS = Note("fewer_turns", "kept", "it has fewer turns than the question")
_REWORDED = Note("reworded", "kept", "its question is not worded as the bench's")
_AFTER_FAILURE = Note("after_failure", "no value", "an answer follows a turn that failed")
_REMEDY = "Name its bench with --bench: a public one, a file of questions, or any new name."
Notify = Callable[[str], None]


class BenchFiles(NamedTuple):
    bench: Bench
    files: list[ResultFile]

    def check(self, remedy: str = _REMEDY) -> list[str]:
        """Leave out the rows of other benches, and return an error for a file with mostly those."""
        name, questions = self.bench.name, {each.id: each for each in self.bench.questions}
        return [*filter(None, (_check(file, name, questions, remedy) for file in self.files))]


def read_inputs(
    paths: list[Path],
    bench: str | None,
    scale: Scale | None,
    stored: FindStored,
    notice: Notify,
    model: str | None = None,
    take_sheet: Callable[[ResultFile], None] = lambda _: None,
) -> list[BenchFiles]:
    """Read and check every file, and raise all the problems at once.

    A ballot sheet goes to `take_sheet`, since only the database knows its questions.
    """

    @cache
    def bench_for(source: Path | str) -> Bench:
        if isinstance(source, str):
            if source and not bench:
                notice(f"No --bench was given and no folder names one, so {source} is assumed.")
            return _named(source, Path(source).expanduser(), stored)
        if own := question_file.find_in(source):
            return question_file.load(own, stored)
        return _named(unquote(source.name), source, stored)

    @cache
    def named_by_rows(name: str) -> Bench:
        if public := find_public(name):
            return public.load()
        return stored(name) or Bench(name, FROM_RESULTS, [], question_file.DEFAULTS)

    problems: list[str] = []
    groups: dict[object, BenchFiles] = {}
    for file in _read_all(paths, scale, model, problems, notice, take_sheet):
        if file.named_bench and not bench:
            found = named_by_rows(file.named_bench)
        else:
            found = bench_for(bench or layout.bench_folder_of(file.path) or file.assumed_bench)
        groups.setdefault(id(found), BenchFiles(found, [])).files.append(file)
    files = [file for group in groups.values() for file in group.files]
    if model and files and not any(f.kind == "answers" or f.is_named_by_user for f in files):
        problems.append("--model names the model of answers, and these hold none. Leave it out.")
    inputs = [with_questions_of(*group) for group in _joined(groups.values())]
    refuse(problems + [problem for each in inputs for problem in each.check()])
    path = Path(bench or "").expanduser()
    return [BenchFiles(_without_own_references(b, path, files), files) for b, files in inputs]


def _joined(groups: Iterable[BenchFiles]) -> list[BenchFiles]:
    """Make one bench of the folders that have the same name and no questions."""
    joined: dict[object, BenchFiles] = {}
    for bench, files in groups:
        key = bench.name if bench.source == FROM_RESULTS else id(bench)
        joined.setdefault(key, BenchFiles(bench, [])).files.extend(files)
    return list(joined.values())


def _named(written: str, path: Path, find_stored: FindStored) -> Bench:
    if not written:
        raise InputError("these files do not hold their questions. Name those with --bench PATH.")
    if found := find_bench(written, path, find_stored):
        return found
    if "/" in written or written.lower().endswith((*SUFFIXES, ".gz")):
        raise InputError(f"{path}: no such file of questions. Check the path after --bench.")
    if not written.strip() or not written.isprintable() or VERSIONED_NAME.fullmatch(written):
        raise InputError(f"'{written}' cannot name a new bench. Give a plain name with --bench.")
    return Bench(written, FROM_RESULTS, [], question_file.DEFAULTS)


def _read_all(
    paths: Sequence[Path],
    scale: Scale | None,
    model: str | None,
    problems: list[str],
    notice: Notify,
    take_sheet: Callable[[ResultFile], None],
) -> Iterator[ResultFile]:
    for given in dict.fromkeys(paths):
        found, others = 0, []
        for path in layout.files_under(given, owner_of) if given.is_dir() else [given]:
            try:
                file = read_results(path, scale, model)
                if any(item.mark for item in file.items):
                    take_sheet(file)
                else:
                    yield file
            except InputError as problem:
                if isinstance(problem, NotResultsError) and path != given:
                    others.append(str(path.relative_to(given)))
                    continue
                problems.append(str(problem))
            found += 1
        if not found:
            problems.append(
                f"{given}: holds no answers, judgments or votes. Name a file, or FastChat's data "
                "folder."
            )
        elif others:
            notice(f"{given}: these hold no answers, judgments or votes: {some(others)}.")


def _without_own_references(bench: Bench, path: Path, files: Iterable[ResultFile]) -> Bench:
    """Drop the references that are the very answers to be judged, when a log is its own bench.

    If the answers are in another file, the references may be meant for other models. They then
    stay, and a run refuses to judge these answers by them.
    """
    questions = {question.id: question for question in bench.questions}
    notices, dropped = list(bench.notices), set()
    for file in files:
        is_own = is_bench_file(file.path, bench.name, path)
        if is_own and path.is_file():
            for item in file.items:  # These fields are stored with the bench.
                item.left_out = {part for part in item.left_out if not is_column(part.strip("'"))}
        is_log = is_its_log(file.path, bench.name, path)
        for model, answers in _referenced(file, questions).items():
            own = own_references(answers, is_log)
            if own and is_own:
                dropped |= {(answer.question_id, answer.turn) for answer in own}
            elif own or all(answer.is_same for answer in answers):
                same = f"{file.path}: the answers of '{model}' are their references, word for word."
                refused = "No run will judge them by those references."
                taken = "They are short, so that is taken to mean that they are right."
                notices.append(f"{same} {refused if own else taken}")
    if dropped:
        notices.append(
            f"The bench '{bench.name}' is stored without {counted(len(dropped), 'reference')}, "
            f"which are the very answers to be judged. In a sweep, write 'bench: {bench.name}'."
        )
    kept = [_without(question, dropped) for question in bench.questions]
    return replace(bench, questions=kept, notices=notices)


def _referenced(file: ResultFile, questions: Mapping[str, Question]) -> dict[str, list[Referenced]]:
    by_model: defaultdict[str, list[Referenced]] = defaultdict(list)
    for item, entry in file.entries():
        if entry.text and (reference := at_turn(questions[item.question_id].reference, entry.turn)):
            answer = Referenced(item.question_id, entry.turn, entry.text, reference)
            by_model[entry.model].append(answer)
    return by_model


def _without(question: Question, dropped: Set[tuple[str, int]]) -> Question:
    numbered = list(enumerate(question.reference, 1))
    if dropped.isdisjoint((question.id, turn) for turn, _ in numbered):
        return question
    kept = tuple(None if (question.id, turn) in dropped else text for turn, text in numbered)
    return replace(question, reference=kept if any(kept) else ())


def with_questions_of(bench: Bench, files: list[ResultFile]) -> BenchFiles:
    """Add the files' questions and turns to a bench that is known only from results."""
    if bench.source != FROM_RESULTS:
        return BenchFiles(bench, files)
    questions = {question.id: question for question in bench.questions}
    for item in (item for file in files for item in file.items if item.turns):
        item.question_id = plain_id(item.question_id, questions.__contains__)
        known = questions.get(item.question_id) or Question(item.question_id, "general", ())
        texts = dict(enumerate(known.turns, 1))
        last = max(len(known.turns), *item.turns)
        questions[known.id] = replace(
            known,
            category=(known.category == "general" and item.category) or known.category,
            turns=tuple(texts.get(n) or item.asked.get(n, "") for n in range(1, last + 1)),
        )
    in_order = sorted(questions.values(), key=lambda question: (len(question.id), question.id))
    return BenchFiles(replace(bench, questions=in_order), files)


def _check(file: ResultFile, bench: str, questions: dict[str, Question], remedy: str) -> str | None:
    if not file.items:
        note, lines = next(iter(file.notes.items()), (None, [1]))
        cause = note.cause if note else "it holds no result"
        return f"{file.path}:{lines[0]}: {cause}, and no row can be taken. Check the file."
    for item in file.items:
        if item.question_id not in questions:  # pandas writes 81.0 in a column that has a gap.
            plain = re.sub(r"^(\d+)\.0+$", r"\1", normalize("NFKC", item.question_id))
            item.question_id = find_id(plain, questions.__contains__) or plain
    ids = dict.fromkeys(item.question_id for item in file.items)
    if len(unknown := [id_ for id_ in ids if id_ not in questions]) * 2 > len(ids):
        return (
            f"{file.path}: {len(unknown):,} of its {counted(len(ids), 'question id')} are not in "
            f"{bench} ({some(unknown, 3)}). {remedy}"
        )
    kept, compared, reworded = [], 0, []
    for item in file.items:
        question = questions.get(item.question_id)
        notes = _drop_unasked_turns(item, question) if question else [_UNKNOWN_ID]
        for note in notes:
            file.notes[note].append(item.line)
        if question and not any(note.effect == "left out" for note in notes):
            kept.append(item)
            _note_differences(item, question)
            if checks := _same_wording(item, question):
                compared += 1
                reworded += [] if all(checks) else [item.line]
    if len(reworded) * 2 > compared:
        return (
            f"{file.path}:{reworded[0]}: the question in this row is not that of {bench}, and so "
            f"it is in {len(reworded):,} of {counted(compared, 'row')}. {remedy}"
        )
    file.notes[_REWORDED] += reworded
    file.items = kept
    return None


def _drop_unasked_turns(item: Item, question: Question) -> list[Note]:
    asked = question.asked_turns
    if item.votes or any(entry.judge for entry in item.entries):
        return [] if item.turns[0] in asked else [_UNKNOWN_TURN]
    answers = [entry for entry in item.entries if entry.turn in asked]
    if not answers:
        return [_UNKNOWN_TURN]
    notes = [_EXTRA_TURNS] if item.turns[-1] > asked[-1] else []
    earlier = zip(item.entries, question.history[: question.first_turn - 1], strict=False)
    if any(e.turn not in asked and (e.text or "").split() != own.split() for e, own in earlier):
        item.left_out.add("earlier replies that are not the bench's history")
    notes += [_FEWER_TURNS] if len(answers) < len(asked) else []
    # FastChat goes on after a failed turn, and shows the model $ERROR$ as its own reply.
    sound = {0} if not question.history else set(range(len(question.turns)))
    for position, answer in enumerate(answers):
        if answer.turn - 1 not in sound and answer.status != "failed":
            answers[position] = answer.without_value("failed", _AFTER_FAILURE)
            notes.append(_AFTER_FAILURE)
        elif answer.status != "failed":
            sound.add(answer.turn)
    item.entries = answers
    return list(dict.fromkeys(notes))


def _note_differences(item: Item, question: Question) -> None:
    """Note a system message or a category as left out, if the bench has a different one."""
    if item.system and item.system.split() != (question.system or "").split():
        item.left_out.add("a system message")
    if item.category and item.category.strip() != question.category.strip():
        item.left_out.add("'category'")


def _same_wording(item: Item, question: Question) -> list[bool]:
    """Tell, for each turn that the row quotes, whether it is worded as in the bench."""
    quoted = {entry.turn: entry.prompt for entry in item.entries if entry.prompt} | item.asked
    return [
        contains(text, question.turns[turn - 1])
        for turn, text in quoted.items()
        if turn <= len(question.turns) and question.turns[turn - 1]
    ]
