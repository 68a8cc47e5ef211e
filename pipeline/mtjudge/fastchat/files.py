"""Finds and imports FastChat's files of answers, and writes answers and judgments to files.

A line that cannot be read is kept as it is.
"""

import fcntl
import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mtjudge.api.exchange import store
from mtjudge.api.progress import Progress
from mtjudge.benches.bench import Bench
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.fastchat.show_result import describe_notes
from mtjudge.interop import layout
from mtjudge.interop.file_reader import read_results
from mtjudge.interop.formats.fastchat import as_line, write_lines
from mtjudge.interop.inputs import BenchFiles
from mtjudge.interop.provenance import Provenance
from mtjudge.interop.result_file import ResultFile
from mtjudge.store.connections import open_or_empty
from mtjudge.store.reader import Reader
from mtjudge.tables import Row
from mtjudge.tables.text import read_lines

Answers = dict[tuple[str, int], str]
"""One model's answers, by question id and turn."""
Line = tuple[Row, str]
"""A line as a row and as text. The row is empty if the line is not a result."""


def find_answer_files(bench_name: str, models: list[str], baseline: str | None) -> dict[str, Path]:
    """Return each model's file. The baseline comes last, since it is model_2."""
    folder = layout.bench_folder(bench_name) / layout.ANSWERS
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
    absent = [name for name in wanted if name not in found]
    refuse([f"{folder}: holds no answers of '{name}'. {suggest(name, found)}" for name in absent])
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
            query = "fastchat.answers_of_any_version"
            stored = set(Reader(connection).rows(query, bench=bench.name, model=model))
        if any((*key, text) not in stored for key, text in _answers_in(file).items()):
            store(database, [BenchFiles(bench, [file])], Progress(quiet=False))


def _read(bench: Bench, paths: Mapping[str, Path]) -> dict[str, ResultFile]:
    files = {name: read_results(path) for name, path in paths.items()}
    others = [file for file in files.values() if file.kind != "answers"]
    refuse([f"{f.path}: holds {f.kind}, not answers. Move it out of this folder." for f in others])
    remedy = "Check --bench-name, and that the file is in that bench's folder."
    refuse(BenchFiles(bench, [*files.values()]).check(remedy))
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


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before anything is spent."""
    folder = next(each for each in path.resolve().parents if each.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot be written. Check the path and its permissions.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"{path}: cannot be written over. Check its permissions.")
    if path.suffix == ".gz":
        raise InputError(f"{path}: results are written as plain JSONL. Leave out '.gz'.")
    _lines(path)


def merge_answers(path: Path, rows: Iterable[Row], asked: Collection[str]) -> None:
    """Keep the newest row for each question in the file, in the order of the ids."""
    new = {str(row["question_id"]): row for row in rows}
    with _editing(path) as lines:
        kept = {str(row["question_id"]): (row, line) for row, line in lines if row}
        shared = kept.keys() & new.keys()
        same = {id_ for id_ in shared if kept[id_][0].get("choices") == new[id_]["choices"]}
        if same != shared:  # Earlier weights' answers must not stand in for those that failed now.
            kept = {id_: line for id_, line in kept.items() if id_ in same or id_ not in asked}
        kept = {id_: (row, as_line(row)) for id_, row in new.items()} | kept
        in_order = sorted(kept, key=lambda id_: (len(id_), id_))
        lines[:] = [kept[id_] for id_ in in_order] + [line for line in lines if not line[0]]


def append_judgments(path: Path, rows: Iterable[Row], is_stale: Callable[[Row], bool]) -> None:
    """Append the rows that differ from the file's latest, so that running again adds nothing.

    A stale row that nothing replaces is followed by one with no value, or it would go on counting.
    """
    with _editing(path) as lines:
        last = {_key(row): row for row, _ in lines if row}
        new = [row for row in rows if _outcome(last.pop(_key(row), {})) != _outcome(row)]
        new += [_without_value(row) for row in last.values() if is_stale(row)]
        lines += [(row, as_line(row)) for row in new]


def _without_value(row: Row) -> Row:
    named = ("question_id", "model", "model_1", "model_2", "judge", "turn")
    key = {field: row[field] for field in named if field in row}
    if "model" in row:
        return key | {"score": -1, "status": "failed"}
    game = {"winner": "error", "status": "failed"}
    return key | {f"g{n}_{field}": value for n in (1, 2) for field, value in game.items()}


def _key(row: Row) -> object:
    models = frozenset(str(row.get(field)) for field in ("model", "model_1", "model_2"))
    return str(row.get("question_id")), str(row.get("turn")), models


def _outcome(row: Row) -> object:
    """Return what a row says, in a form that does not depend on which model is model_1."""
    games = {
        str(row.get(model)): (row.get(f"{game}user_prompt"), row.get(f"{game}judgment"))
        for model, game in (("model", ""), ("model_1", "g1_"), ("model_2", "g2_"))
    }
    return games, row.get("score")


@contextmanager
def _editing(path: Path) -> Iterator[list[Line]]:
    """Yield the file's lines, and save any change to them. Other scripts wait meanwhile."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(folder, fcntl.LOCK_EX)
        before = _lines(path)
        lines = [*before]
        yield lines
        if lines != before:
            draft = target.with_name(f".{target.name}.{os.getpid()}")
            write_lines(draft, (line for _, line in lines))
            draft.replace(target)
    finally:
        os.close(folder)


def _lines(path: Path) -> list[Line]:
    lines = [line.rstrip("\n") + "\n" for line in read_lines(path)] if path.exists() else []
    return [(_parsed(line), line) for line in lines if line.strip()]


def _parsed(line: str) -> Row:
    with suppress(ValueError, RecursionError):
        if isinstance(row := json.loads(line), dict) and "question_id" in row:
            return row
    return {}
