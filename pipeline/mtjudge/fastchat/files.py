"""Adding rows to FastChat's files. A line that cannot be read is kept as it is."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mtjudge.errors import InputError
from mtjudge.interop.exporting import as_line, write_lines
from mtjudge.interop.writing import Row
from mtjudge.tables.text import read_lines


def check_writable(path: Path) -> None:
    """Before anything is spent."""
    nearest = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
    if nearest.is_dir() == path.exists() or not os.access(nearest, os.W_OK):
        raise InputError(f"{path}: cannot be written. Check the path and its permissions.")
    if path.suffix == ".gz":
        raise InputError(f"{path}: results are written as plain JSONL. Leave out '.gz'.")
    _read(path)


def merge_answers(path: Path, rows: Iterable[Row]) -> None:
    """The newest row for each question, in the order of the ids."""
    old = _read(path)
    lines = {str(row.get("question_id")): (row, line) for row, line in old if row}
    for row in rows:
        id_ = str(row["question_id"])
        if id_ not in lines or lines[id_][0].get("choices") != row["choices"]:
            lines[id_] = row, as_line(row)
    in_order = sorted(lines, key=lambda id_: (len(id_), id_))
    _replace(path, [lines[id_][1] for id_ in in_order] + [line for row, line in old if not row])


def append_judgments(path: Path, rows: Iterable[Row]) -> None:
    """Only those that the file does not end on already, so that running again adds nothing."""
    old = _read(path)
    last = {_key(row): _outcome(row) for row, _ in old}
    new = [as_line(row) for row in rows if last.get(_key(row)) != _outcome(row)]
    if new:
        _replace(path, [line for _, line in old] + new)


def _key(row: Row) -> object:
    models = frozenset(str(row.get(field)) for field in ("model", "model_1", "model_2"))
    return str(row.get("question_id")), str(row.get("turn")), models


def _outcome(row: Row) -> object:
    """The same whichever model of a pair is model_1."""
    games = {
        str(row.get(model)): (row.get(f"{game}user_prompt"), row.get(f"{game}judgment"))
        for model, game in (("model", ""), ("model_1", "g1_"), ("model_2", "g2_"))
    }
    return games, row.get("score")


def _read(path: Path) -> list[tuple[Row, str]]:
    lines = [line.rstrip("\n") + "\n" for line in read_lines(path)] if path.exists() else []
    return [(_parsed(line), line) for line in lines if line.strip()]


def _parsed(line: str) -> Row:
    with suppress(ValueError, RecursionError):
        if isinstance(row := json.loads(line), dict):
            return row
    return {}


def _replace(path: Path, lines: list[str]) -> None:
    if lines:
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        write_lines(draft, lines)
        draft.replace(target)
