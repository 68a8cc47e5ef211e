"""Files of questions, references and judge prompts, in FastChat's formats."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from mtjudge.benches.prompts import PROMPT_NAMES
from mtjudge.config.definitions import Prompt, Question, Reference
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.tables import read_rows

MAX_QUESTIONS = 1_000_000
MAX_TURNS = 1_000

T = TypeVar("T")
Record = dict[str, Any]


def read_questions(path: Path, with_references: bool = True) -> tuple[list[Question], list[str]]:
    """The questions, and notices of what the user may not expect."""
    unread: dict[str, None] = {}

    def read(id_: str, record: Record) -> Question:
        unread.update(
            dict.fromkeys(record.keys() - {"question_id", "category", "turns", "reference"})
        )
        turns = _turns(record)
        category = record.get("category") or "general"
        if not isinstance(category, str):
            raise InputError("'category' must be text.")
        reference = _reference(record.get("reference")) if with_references else ()
        if reference and len(reference) != len(turns):
            raise InputError(
                f"question {id_} has {len(turns)} turns, but its reference has {len(reference)}. "
                "Give a reference for each turn, or null for a turn that has none."
            )
        return Question(id_, category.strip(), turns, reference)

    questions = list(_read_keyed(path, "question_id", read).values())
    notices = [f"{path}: these fields are not used: {some(sorted(unread))}."] if unread else []
    if partial := [question.id for question in questions if None in question.reference]:
        notices.append(
            f"{path}: a turn with a blank reference is judged without one (ids {some(partial)})."
        )
    return questions, notices


def read_references(path: Path) -> dict[str, Reference]:
    """From a FastChat answer file, or from rows of `question_id` and `reference`."""

    def read(id_: str, record: Record) -> Reference:
        match record:
            case {"choices": [{"turns": turns}, *_]} | {"reference": turns}:
                return _reference(turns)
            case {"turns": _}:  # A row of a question file that has no reference.
                return ()
        raise InputError(f"question {id_} has no 'reference'. Add a list with one for each turn.")

    return _read_keyed(path, "question_id", read)


def read_prompts(path: Path) -> dict[str, Prompt]:
    def read(name: str, record: Record) -> Prompt:
        if (case := name.partition(":")[0].lower()) not in PROMPT_NAMES:
            raise InputError(f"no prompt is named '{case}'. {suggest(case, PROMPT_NAMES)}")
        markers = ["[[A]]", "[[A>B]]"] if case.startswith("pair") else ["[[rating]]"]
        if (record.get("output_format") or markers[0]) not in markers:
            raise InputError(f"'output_format' of '{name}' must be '{markers[0]}'.")
        system, template = record.get("system_prompt") or "", _required(record, "prompt_template")
        if not isinstance(system, str) or not isinstance(template, str):
            raise InputError("'system_prompt' and 'prompt_template' must be text.")
        return Prompt(system=system, template=template)

    return {name.lower(): prompt for name, prompt in _read_keyed(path, "name", read).items()}


def _read_keyed(path: Path, field: str, read: Callable[[str, Record], T]) -> dict[str, T]:
    """Read each row under its unique `field`, and report all the bad rows together."""
    rows: dict[str, T] = {}
    lines: dict[str, int] = {}
    problems: list[str] = []
    for count, (line, record) in enumerate(read_rows(path, known=field.__eq__), 1):
        if count > MAX_QUESTIONS:
            raise InputError(f"{path}:{line}: more than {MAX_QUESTIONS:,} rows. Split the file.")
        if len(problems) == 100:
            break
        try:
            key = _required(record, field)
            if not isinstance(key, str) or not (key := key.strip()):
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


def _required(record: Record, field: str) -> Any:
    if record.get(field) is None:
        raise InputError(f"'{field}' is missing. Add it; this row has: {some(list(record))}.")
    return record[field]


def _turns(record: Record) -> tuple[str, ...]:
    value = _required(record, "turns")
    if isinstance(value, str) and re.fullmatch(r"""\[\s*["'].*["']\s*\]""", value, re.DOTALL):
        raise InputError("'turns' is a list written as text. Remove the quotes around it.")
    turns = value if isinstance(value, list) else [value]
    if not turns or not all(isinstance(turn, str) and turn.strip() for turn in turns):
        raise InputError("'turns' must be a list of the user's messages, none of them blank.")
    if len(turns) > MAX_TURNS:
        raise InputError(f"'turns' holds more than {MAX_TURNS:,} messages. Split the question.")
    return tuple(turns)


def _reference(value: Any) -> Reference:
    turns = value if isinstance(value, list) else [value]
    if not all(isinstance(turn, str | None) for turn in turns):
        raise InputError("'reference' must be a list of texts, one for each turn.")
    reference = tuple(turn if turn and turn.strip() else None for turn in turns)
    return reference if any(reference) else ()
