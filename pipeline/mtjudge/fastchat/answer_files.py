"""Finds the files in a bench's `model_answer` folder, and imports them into the database."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mtjudge.api.exchange import store
from mtjudge.api.progress import Progress
from mtjudge.benches.bench import Bench
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.fastchat.show_result import describe_notes
from mtjudge.interop import layout
from mtjudge.interop.bench_check import check_against_bench
from mtjudge.interop.file_reader import read_results
from mtjudge.interop.inputs import BenchFiles
from mtjudge.interop.provenance import Provenance
from mtjudge.interop.result_file import ResultFile
from mtjudge.store.connections import open_or_empty
from mtjudge.store.reader import Reader

Answers = dict[tuple[str, int], str]
"""One model's answers, by question id and turn."""


def find_answer_files(folder: Path, models: list[str], baseline: str | None) -> dict[str, Path]:
    """Return each model's file. The baseline comes last, since it is model_2."""
    found = {layout.model_of(path): path for path in layout.files_under(folder)}
    if not found:
        raise InputError(f"{folder}: holds no answer file. Run gen_api_answer first.")
    if not models:
        # FastChat looks no deeper either, so people keep old answers in folders there.
        aside = [name for name, path in found.items() if path.parent != folder and name != baseline]
        models = [name for name in found if name not in aside]
        hint = f"{folder}: to judge those in its folders, use --model-list: {some(aside)}."
        if not models:
            raise InputError(hint)
        if aside:
            Progress(quiet=False).notice(hint)
    wanted = [name for name in models if name != baseline]
    wanted += [baseline] if baseline else []
    refuse(
        [
            f"{folder}: holds no answers of '{name}'. {suggest(name, found)}"
            for name in wanted
            if name not in found
        ]
    )
    return {name: found[name] for name in wanted}


def import_answers(database: Path, bench: Bench, paths: Mapping[str, Path]) -> dict[str, Answers]:
    """Import each file, unless it holds just what its model's current version answered."""
    files = _read(bench, paths)
    progress = Progress(quiet=False)
    for file in files.values():
        file.notes.update(file.parts_left_out())
        for line in describe_notes(file):
            progress.notice(line)
    said = {name: _answers_in(file) for name, file in files.items()}
    with open_or_empty(database) as connection:
        reader = Reader(connection)
        others = [files[name] for name in files if not _is_current(reader, bench, name, said[name])]
    if others:
        store(database, [BenchFiles(bench, others)], progress)
    return said


def import_before_overwriting(database: Path, bench: Bench, model: str, path: Path) -> None:
    """Import a file that is about to be written over, if it holds any answer that is not stored."""
    with suppress(InputError):  # There is no such file yet, or it has no answer to this bench.
        file = _read(bench, {model: path})[model]
        with open_or_empty(database) as connection:
            reader = Reader(connection)
            stored = {
                *reader.rows("fastchat.answers_of_any_version", bench=bench.name, model=model)
            }
        if any((*key, text) not in stored for key, text in _answers_in(file).items()):
            store(database, [BenchFiles(bench, [file])], Progress(quiet=False))


def _read(bench: Bench, paths: Mapping[str, Path]) -> dict[str, ResultFile]:
    files = {name: read_results(path) for name, path in paths.items()}
    questions = {question.id: question for question in bench.questions}
    refuse(
        [
            f"{file.path}: holds {file.kind}, not answers. Move it out of this folder."
            for file in files.values()
            if file.kind != "answers"
        ]
    )
    remedy = "Check --bench-name, and that the file is in that bench's folder."
    problems = (check_against_bench(file, bench.name, questions, remedy) for file in files.values())
    refuse(list(filter(None, problems)))
    # To a script a file is its model, so an export's answers must not be kept apart.
    for item in (item for file in files.values() for item in file.items):
        item.author = Provenance()
    return files


def _answers_in(file: ResultFile) -> Answers:
    return {(item.question_id, e.turn): e.text for item, e in file.entries() if e.text}


def _is_current(reader: Reader, bench: Bench, model: str, said: Answers) -> bool:
    rows = reader.rows("fastchat.current_answers", bench=bench.name, model=model)
    stored = {(id_, turn): text for id_, turn, text in rows}
    # gen_api_answer writes no conversation that broke off, so the file may lack its first turns.
    turns = Counter(id_ for id_, _ in stored)
    whole = {q.id for q in bench.questions if turns[q.id] == len(q.asked_turns)}
    return bool(said) and said == {k: t for k, t in stored.items() if k in said or k[0] in whole}
