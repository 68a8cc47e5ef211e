"""Works out what the columns of a file of questions mean, and reads the values in their cells."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

from mtjudge.benches.files import image_cells
from mtjudge.benches.files.tool_cells import json_text
from mtjudge.config.files import with_line_feeds
from mtjudge.display import well_formed
from mtjudge.errors import InputError, some
from mtjudge.tables import JsonFloat, Number, Row

T = TypeVar("T")
InUse = Callable[[str], object]
"""A function that tells whether the bench already has an id in this spelling."""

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
    "images": ["images image"],
    "tools": ["tools"],
    "history": ["history"],
    "first_turn": ["first_turn"],
    "required_temperature": ["required_temperature"],
}
_NUMBERED = {
    "turns": "turn",
    "reference": "reference",
    "context": "document",
    "images": "the images of turn",
}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5}
_WRITTEN_LIST = re.compile(
    r"""\s*\[\s*(\]|(["'\u201c{\[]|null\b|None\b).*["'\u201d}\]le],?\s*\])\s*""", re.DOTALL
)
_NUMBER = re.compile(r"[-+]?(\d{1,9}(\.\d*)?|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_UNNAMED = re.compile(r"(column|unnamed:)_\d+")
_CONTENT_FIELDS = ("content", "value", "text", "page_content")
ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "gpt", "model", "bot", "ai"], "assistant"),
}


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

    def keep_as_meta(self, role: str, rows: Sequence[Row], is_meant: Callable[[Any], bool]) -> str:
        """Stop using each column of which no cell can be meant for `role`, and name those."""
        unmeant = [n for n in self._used[role] if not any(is_meant(row.get(n)) for row in rows)]
        for name in unmeant:
            del self._used[role][name]
        return some([f"'{name}'" for name in unmeant])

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

    @cached_property
    def others(self) -> list[str]:
        """The columns that mean nothing to us. One with no name is a row number or a stray note."""
        used = {name for columns in self._used.values() for name in columns}
        return [name for name in self.names if name not in used and not _UNNAMED.fullmatch(name)]

    def describe(self) -> list[str]:
        """Return sentences on the columns that were read under another name, or kept as meta."""
        readings = {
            name: role if column.number is None else f"{_NUMBERED[role]} {column.number}"
            for role, columns in self._used.items()
            for name, column in columns.items()
        }
        if {"instruction", "input"} <= readings.keys():
            readings["input"] = "the end of 'instruction'"
        renamed = [f"'{name}' as {read}" for name, read in readings.items() if name != read]
        lists = {"read": renamed, "these columns are kept as meta:": self.others}
        return [f"{opening} {some(names, most=24)}." for opening, names in lists.items() if names]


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


class Conversation(NamedTuple):
    turns: tuple[str, ...]
    system: str | None = None
    history: tuple[str, ...] = ()
    last_reply: str | None = None
    images: tuple[tuple[str, ...], ...] = ()
    """If there are any, these are the paths or data URLs of each turn's images."""


def text(name: str, value: Any) -> str | None:
    """Return the text, or None if blank. Line ends become `\\n`, as CSV cannot keep others."""
    match value:
        case None | str() if is_empty(value):
            return None
        case str():
            return with_line_feeds(well_formed(value))
        case bool():
            return str(value).lower()
        case int() | float():
            return str(value)
    raise InputError(f"'{name}' holds a list or an object where text belongs. Write it as text.")


def written_list(value: Any) -> list[Any] | None:
    """Return the list that a cell spells out, in JSON or as pandas writes one."""
    if not isinstance(value, str) or not _WRITTEN_LIST.fullmatch(value):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(value, parse_int=Number, parse_float=Number, strict=False))
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        items = list(ast.literal_eval(value.strip()))
        # numpy writes no commas, and Python would join its texts into one.
        if "".join(repr(items).split()) == "".join(value.split()):
            return items
    return None


def items(name: str, value: Any) -> list[Any]:
    """Return the entries of a cell that may hold several."""
    if isinstance(value, list):
        return value
    if (written := written_list(value)) is not None:
        return written
    if name.endswith(("s", "history")) and isinstance(value, str) and _WRITTEN_LIST.match(value):
        raise InputError(f"""'{name}' is not a valid list. Write it as JSON: ["one", "two"].""")
    return [] if value is None else [value]


def texts(name: str, values: list[Any]) -> tuple[str, ...]:
    found = tuple(filter(None, (text(name, value) for value in values)))
    if len(found) < len(values):
        raise InputError(f"'{name}' has a blank entry. Fill it in, or remove it.")
    return found


def documents(name: str, value: Any) -> list[str]:
    written = written_list(value)
    if written and not name.endswith("s") and not all(isinstance(each, str) for each in written):
        value = [value]  # One document, which happens to be JSON.
    found = []
    for each in items(name, value):
        title = text(name, each.get("title")) if isinstance(each, dict) else None
        found.append("\n".join(filter(None, (title, text(name, _content(name, each))))))
    return list(filter(None, found))


def conversation(name: str, value: Any) -> Conversation:
    """Read one question, a list of turns, or a list of messages with their roles."""
    if isinstance(value, str) and name not in ("turns", "messages", "conversations"):
        # Here a list may be the question itself, so only messages are unpacked.
        written = written_list(value)
        is_packed = written and (all(map(_role, written)) or image_cells.has_part(written))
        value = written if is_packed else [value]
    entries = items(name, value)
    if image_cells.has_part(entries):  # These are the parts of one turn.
        entries = [entries]
    entries, images = _apart_from_images(name, entries)
    if entries and _role(entries[-1]) == "assistant":
        entries = [*entries[:-1], _with_calls_as_text(entries[-1])]
    said = texts(name, [_content(name, entry) for entry in entries])
    if not any(map(_role, entries)):
        return Conversation(said, images=images)
    roles = [ROLES.get(_role(entry).lower(), "other") for entry in entries]
    order = "".join(role[0] for role in roles)
    if not re.fullmatch(r"s?(u+|(ua)+u)a?", order):
        raise InputError(
            f"the roles in '{name}' must be: an optional system, then only user, or user and "
            "assistant by turns. Remove or join the other messages."
        )
    turns = tuple(each for each, role in zip(said, order, strict=True) if role == "u")
    replies = tuple(each for each, role in zip(said[:-1], order, strict=False) if role == "a")
    system = said[0] if order[0] == "s" else None
    return Conversation(turns, system, replies, said[-1] if order[-1] == "a" else None, images)


def _apart_from_images(
    name: str, entries: list[Any]
) -> tuple[list[Any], tuple[tuple[str, ...], ...]]:
    """Return the messages with only their text, and the images of each of the user's."""
    rest, by_turn = [], []
    for entry in entries:
        message, images = {"content": entry} if isinstance(entry, list) else entry, []
        if isinstance(message, dict):
            if isinstance(parts := message.get("content"), list):
                images = [part for part in parts if image_cells.is_part(part)]
                message = message | {"content": [p for p in parts if not image_cells.is_part(p)]}
            beside = message.get("images") or message.get("image")
            if image_cells.is_meant(beside) or "://" in str(beside):
                images += items("images", beside)
        is_users = ROLES.get(_role(entry).lower() or "user") == "user"
        if images and not is_users:
            raise InputError(f"'{name}' has an image that is not the user's. Move it to a turn.")
        if images and is_empty(_content(name, message)):
            raise InputError(f"'{name}' has an image with no text. Write what is asked about it.")
        rest.append(message if images else entry)
        by_turn += [tuple(image_cells.source_of(name, each) for each in images)] * is_users
    return rest, tuple(by_turn) if any(by_turn) else ()


def _with_calls_as_text(message: Row) -> Row:
    """The tool calls that end a conversation are its reference."""
    calls = not any(map(message.get, _CONTENT_FIELDS)) and message.get("tool_calls")
    return message | {"content": json_text(calls)} if calls else message


def _role(message: Any) -> str:
    role = message.get("role") or message.get("from") if isinstance(message, dict) else None
    return role if isinstance(role, str) else ""


def _content(name: str, message: Any) -> Any:
    """Return what a message or a document says, whether it is an object or bare text."""
    if not isinstance(message, dict) or not message.keys() & _CONTENT_FIELDS:
        return message
    content = next(filter(None, map(message.get, _CONTENT_FIELDS)), None)
    if not isinstance(content, list):
        return content
    parts = [part.get("text") if isinstance(part, dict) else part for part in content]
    if not all(isinstance(part, str) for part in parts):
        raise InputError(f"'{name}' has a part that is neither text nor a user's image. Remove it.")
    return "\n".join(map(str, parts))


def number(value: object) -> float | None:
    """Read a number as spreadsheets write it. A comma is a decimal mark, as ours are all small."""
    written = str(value).strip().replace(",", ".").replace("\u2212", "-")
    return float(written) if _NUMBER.fullmatch(written) else None


def plain_id(value: T, in_use: InUse) -> T | str:
    """Return the JSON number 4.0 as `4`, unless results are kept under `4.0`. Text is unchanged."""
    if not isinstance(value, JsonFloat):
        return value
    # pandas writes whole numbers with a point in a column that has a gap.
    is_whole = (id_ := float(value)).is_integer() and abs(id_) < 2**53
    return str(int(id_)) if is_whole and not in_use(value) else value


def find_id(typed: str, in_use: InUse) -> str | None:
    """Return the id that a user means, who cannot tell whether it is stored as `4` or `4.0`."""
    whole = typed.removesuffix(".0")
    return next(filter(in_use, [typed, whole, f"{whole}.0"] if whole.isdigit() else [typed]), None)
