"""Works out what each column of a file of questions holds, from the names that people use."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from mtjudge.errors import InputError, some
from mtjudge.tables import Row

# Our own name for each thing, and the others. Where a file has names from two of a thing's lines,
# the later ones are not used: beside `expected`, an `answer` is what some model once said.
_NAMES = {
    "question_id": [
        "question_id",
        "id uid",
        "qid uuid case_id test_id test_case_id prompt_id sample_id example_id conversation_id",
        "# no nr number question_no question_number",
    ],
    "category": ["category", "topic subject domain"],
    "turns": [
        "turns question questions prompt prompts input query instruction problem user_input "
        "user_message user_prompt user_query user_question question_text "
        "messages conversation conversations",
        "text user",
    ],
    "reference": [
        "reference references reference_answer reference_output expected expected_output "
        "expected_answer expected_response expected_result ideal ideal_answer ideal_response "
        "ground_truth ground_truths gold gold_answer golden_answer correct_answer target",
        "answer answers output response completion solution",
    ],
    "system": ["system system_prompt system_message system_instruction"],
    "context": [
        "context contexts document documents passage passages retrieval_context "
        "retrieved_context retrieved_contexts"
    ],
    "tags": ["tags tag"],
    "history": ["history"],
    "first_turn": ["first_turn"],
    "required_temperature": ["required_temperature"],
}
_NUMBERED = {"turns": "turn", "reference": "reference", "context": "document"}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5}


class Column(NamedTuple):
    role: str
    rank: int
    number: int | None = None


_COLUMNS = {
    name.replace("_", ""): Column(role, rank)
    for role, lines in _NAMES.items()
    for rank, line in enumerate(lines)
    for name in line.split()
}
_ONLY_NUMBERED = {
    **dict.fromkeys(["", "q", "message"], Column("turns", 0)),
    "a": Column("reference", 1),
    "doc": Column("context", 0),
}


@lru_cache(maxsize=4096)
def column_named(name: str) -> Column | None:
    """Tell what a name such as `expectedOutput`, `Turn 2 expected` or `Follow-up` means."""
    word = re.sub(r"[\W_]", "", name.replace("_#", "_no")) or name
    if word in _COLUMNS:
        return _COLUMNS[word]
    word = re.sub(f"^({'|'.join(_ORDINALS)})", lambda found: str(_ORDINALS[found[1]]), word)
    if found := re.fullmatch(r"(\D*)followup(\d{0,4})(\D*)", word):
        number = int(found[2] or 1) + 1
    elif (found := re.fullmatch(r"(\D*)(\d{1,4})(\D*)", word)) and not word.isdigit():
        number = int(found[2])
    else:
        return None
    rest = (found[1] + found[3]).replace("turn", "")
    column = _COLUMNS.get(rest) or _ONLY_NUMBERED.get(rest)
    return column._replace(number=number) if column and column.role in _NUMBERED else None


def is_column(name: str) -> bool:
    return column_named(name) is not None


class Layout:
    """The columns in use. They are chosen for a whole file, so a blank cell changes no meaning."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.names = list(dict.fromkeys(name for row in rows for name in row))
        columns = {name: column for name in self.names if (column := column_named(name))}
        if "first_turn" in columns and "second_turn" in columns:
            columns["first_turn"] = Column("turns", 0, 1)
        self._used: dict[str, dict[str, Column]] = {role: {} for role in _NAMES}
        for name, column in sorted(columns.items(), key=lambda pair: pair[1].rank):
            used = self._used[column.role]
            if all(other.rank == column.rank for other in used.values()):
                used[name] = column

    def has(self, role: str) -> bool:
        return bool(self._used[role])

    def name(self, role: str) -> str:
        return next(iter(self._used[role]), role)

    def numbered(self, role: str) -> bool:
        return any(column.number is not None for column in self._used[role].values())

    def filled(self, row: Row, role: str) -> dict[int, Row]:
        """Return the row's filled cells for `role`, by number. A column with no number is 1."""
        cells: dict[int, Row] = {}
        for name, column in self._used[role].items():
            if not is_empty(value := row.get(name)):
                cells.setdefault(1 if column.number is None else column.number, {})[name] = value
        return cells

    def cell(self, row: Row, role: str) -> tuple[str, Any]:
        """Return the name and value of the one cell for `role`. The value is None if blank."""
        cells = self.filled(row, role)
        return only(cells[1]) if cells else (self.name(role), None)

    def describe(self) -> list[str]:
        """Return sentences on the columns that were read under another name, or not used."""
        readings = {
            name: role if column.number is None else f"{_NUMBERED[role]} {column.number}"
            for role, columns in self._used.items()
            for name, column in columns.items()
        }
        if {"instruction", "input"} <= readings.keys():
            readings["input"] = "the end of 'instruction'"
        renamed = [
            f"'{name}' as {reading}" for name, reading in readings.items() if name != reading
        ]
        unused = [name for name in self.names if name not in readings]
        return [
            *([f"read {some(renamed, most=24)}."] if renamed else []),
            *([f"these fields are not used: {some(unused, most=24)}."] if unused else []),
        ]


def is_empty(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value == []


def only(cells: Row) -> tuple[str, Any]:
    """Return the name and value of cells that stand for the same thing, and so must agree."""
    (name, value), *others = cells.items()
    for other, other_value in others:
        if other_value != value:
            raise InputError(
                f"'{name}' and '{other}' could mean the same thing, but they differ. "
                "Remove one, or rename it to something like 'notes'."
            )
    return name, value
