"""Reads the files of references and of judge prompts that a judge may be given."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from mtjudge.benches.files.cells import InUse, items, plain_id, text
from mtjudge.benches.files.questions import given_reference, read_table
from mtjudge.benches.prompts import PROMPT_NAMES
from mtjudge.config.definitions import Prompt, Reference
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.tables import Row, read_rows

T = TypeVar("T")


def read_references(path: Path, in_use: InUse = lambda _: False) -> dict[str, Reference]:
    """Read a FastChat answer file, or rows with a question file's id and reference columns."""
    rows, layout = read_table(path)

    def read(id_: str, record: Row) -> Reference:
        match record:
            case {"choices": [{"turns": turns}, *_]}:
                reference = tuple(text("turns", turn) for turn in items("turns", turns))
            case _ if layout.has("reference") or layout.has("turns"):
                reference = given_reference(record, layout, unpack="reference" in record)
            case _:
                raise InputError(f"question {id_} has no 'reference'. Add one for each turn.")
        if "$ERROR$" in reference:
            raise InputError(f"the reference of {id_} is a failed call. Write it, or delete it.")
        return reference if any(reference) else ()

    field = layout.name("question_id")
    return _read_keyed(path, rows, field, read, lambda id_: plain_id(id_, in_use))


def read_prompts(path: Path) -> dict[str, Prompt]:
    def read(name: str, record: Row) -> Prompt:
        if (case := name.partition(":")[0]) not in PROMPT_NAMES:
            raise InputError(f"no prompt is named '{case}'. {suggest(case, PROMPT_NAMES)}")
        markers = ["[[A]]", "[[A>B]]"] if case.startswith("pair") else ["[[rating]]"]
        if (record.get("output_format") or markers[0]) not in markers:
            raise InputError(f"'output_format' of '{name}' must be '{markers[0]}'.")
        if misnamed := [k for k in record if k != "system_prompt" and "system" in k.lower()]:
            raise InputError(f"'{misnamed[0]}' would not be sent. Name it 'system_prompt'.")
        system, template = record.get("system_prompt") or "", _required(record, "prompt_template")
        if not isinstance(system, str) or not isinstance(template, str):
            raise InputError("'system_prompt' and 'prompt_template' must be text.")
        return Prompt(system=system, template=template)

    return _read_keyed(path, read_rows(path, known="name".__eq__), "name", read, str.lower)


def _read_keyed(
    path: Path,
    records: Iterable[tuple[int, Row]],
    field: str,
    read: Callable[[str, Row], T],
    spelling: Callable[[str], str],
) -> dict[str, T]:
    """Read each row under its unique `field`, and report all the bad rows together."""
    rows: dict[str, T] = {}
    lines: dict[str, int] = {}
    problems: list[str] = []
    for line, record in records:
        if len(problems) == 100:
            break
        try:
            key = _required(record, field)
            if not isinstance(key, str) or not (key := spelling(key).strip()):
                raise InputError(f"'{field}' must be text or a number.")
            if key in lines:
                raise InputError(
                    f"{field} {key} is already used on line {lines[key]}. "
                    "Change one of the two, or delete it."
                )
            lines[key] = line
            rows[key] = read(key, record)
        except InputError as problem:
            problems.append(f"{path}:{line}: {problem}")
    refuse(problems if problems or rows else [f"{path}: is empty. Write a JSON object a line."])
    return rows


def _required(record: Row, field: str) -> Any:
    if field not in record:
        raise InputError(f"'{field}' is missing. Add it; this row has: {some(list(record))}.")
    if record[field] is None:
        raise InputError(f"'{field}' is blank. Fill it in.")
    return record[field]
