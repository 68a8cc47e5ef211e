"""Adds rows to FastChat's files of answers and judgments. An unreadable line is kept as it is."""

import fcntl
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mtjudge.errors import InputError
from mtjudge.interop.formats.fastchat import as_line, write_lines
from mtjudge.tables import Row
from mtjudge.tables.text import read_lines

Line = tuple[Row, str]
"""A line as a row and as text. The row is empty if the line is not a result."""


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before anything is spent."""
    folder = next(each for each in path.resolve().parents if each.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot be written. Check the path and its permissions.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"{path}: cannot be written over. Check its permissions.")
    if path.suffix == ".gz":
        raise InputError(f"{path}: results are written as plain JSONL. Leave out '.gz'.")
    _read(path)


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
        before = _read(path)
        lines = [*before]
        yield lines
        if lines != before:
            draft = target.with_name(f".{target.name}.{os.getpid()}")
            write_lines(draft, (line for _, line in lines))
            draft.replace(target)
    finally:
        os.close(folder)


def _read(path: Path) -> list[Line]:
    lines = [line.rstrip("\n") + "\n" for line in read_lines(path)] if path.exists() else []
    return [(_parsed(line), line) for line in lines if line.strip()]


def _parsed(line: str) -> Row:
    with suppress(ValueError, RecursionError):
        if isinstance(row := json.loads(line), dict) and "question_id" in row:
            return row
    return {}
