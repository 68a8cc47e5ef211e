"""Finds the files that an import is given, reads them, and works out the bench of each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from mtjudge.benches import find_bench, question_file
from mtjudge.benches.bench import Bench
from mtjudge.benches.columns import is_column
from mtjudge.benches.own_references import Referenced, is_bench_file, is_its_log, own_references
from mtjudge.benches.question_file import FindStored
from mtjudge.config.definitions import FROM_RESULTS, Question
from mtjudge.config.schema import VERSIONED_NAME, Scale
from mtjudge.display import counted
from mtjudge.errors import InputError, refuse, some
from mtjudge.interop import layout
from mtjudge.interop.bench_check import check_against_bench, with_questions_of
from mtjudge.interop.file_reader import NotResultsError, read_results
from mtjudge.interop.formats import all_formats
from mtjudge.interop.result_file import ResultFile
from mtjudge.judging.templates import at_turn
from mtjudge.tables import SUFFIXES


class BenchFiles(NamedTuple):
    bench: Bench
    files: list[ResultFile]


def read_inputs(
    paths: Sequence[Path],
    bench: str | None,
    scale: Scale | None,
    find_stored: FindStored,
    notice: Callable[[str], None],
) -> list[BenchFiles]:
    """Read and check every file, and raise all the problems at once."""

    @cache
    def bench_for(source: Path | str) -> Bench:
        if isinstance(source, str):
            if not bench:
                notice(f"No --bench was given and no folder names one, so {source} is assumed.")
            return _named(source, Path(source).expanduser(), find_stored)
        if own := question_file.find_in(source):
            return question_file.load(own, find_stored)
        return _named(unquote(source.name), source, find_stored)

    problems: list[str] = []
    groups: dict[object, BenchFiles] = {}
    for file in _read_all(paths, scale, problems, notice):
        found = bench_for(bench or layout.bench_folder_of(file.path) or file.assumed_bench)
        groups.setdefault(id(found), BenchFiles(found, [])).files.append(file)
    inputs = [
        BenchFiles(with_questions_of(b, files), files) for b, files in _joined(groups.values())
    ]
    for found, files in inputs:
        questions = {question.id: question for question in found.questions}
        problems += filter(None, (check_against_bench(f, found.name, questions) for f in files))
    refuse(problems)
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
    if found := find_bench(written, path, find_stored):
        return found
    if "/" in written or written.lower().endswith((*SUFFIXES, ".gz")):
        raise InputError(f"{path}: no such file of questions. Check the path after --bench.")
    if not written.strip() or not written.isprintable() or VERSIONED_NAME.fullmatch(written):
        raise InputError(f"'{written}' cannot name a new bench. Give a plain name with --bench.")
    return Bench(written, FROM_RESULTS, [], question_file.DEFAULTS)


def _read_all(
    paths: Sequence[Path], scale: Scale | None, problems: list[str], notice: Callable[[str], None]
) -> Iterator[ResultFile]:
    def is_owned(path: Path) -> bool:
        return any(form.owns(path) for form in all_formats())

    for given in dict.fromkeys(paths):
        found, others = 0, []
        for path in layout.files_under(given, is_owned) if given.is_dir() else [given]:
            try:
                yield read_results(path, scale)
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
                notices.append(
                    f"{file.path}: the answers of '{model}' are their references, word for word. "
                    + (
                        "No run will judge them by those references."
                        if own
                        else "They are short, so that is taken to mean that they are right."
                    )
                )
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
