"""The fields that rows of every kind share. A row with a bad one is left out."""

from typing import Any

from mtjudge.benches.cells import written_list
from mtjudge.benches.numbers import number
from mtjudge.benches.question_row import MAX_TURNS, turn_number
from mtjudge.display import well_formed
from mtjudge.interop.result_file import Item, Note
from mtjudge.tables import JsonFloat, Row

ID_FIELDS = ("question_id", "uid", "id")
JUDGE_FIELDS = ("judge", "judge_model")
NO_TURN = Note("no_turn", "kept", "no 'turn', so taken as turn 1")
_LONGEST_NAME = 300


class UnreadableError(Exception):
    """The message is the cause. It holds no value from the row, so that like rows are grouped."""


class Fields(dict[str, Any]):
    """A row, or an object in one, that knows what has been read, so the rest can be named."""

    def __init__(self, row: Row) -> None:
        super().__init__(row)
        self._read: set[str] = set()

    def get(self, field: str, default: Any = None) -> Any:
        self._read.add(field)
        return super().get(field, default)

    def unread(self) -> set[str]:
        """The quoted names of the other fields that hold something."""
        others = self.keys() - self._read
        return {f"'{str(field)[:40]}'" for field in others if self[field] not in (None, "", [], {})}


def first(row: Row, *fields: str) -> Any:
    return next((row[field] for field in fields if row.get(field) is not None), None)


def name(value: object, field: str) -> str:
    if value is None or (isinstance(value, str) and not value.strip()):
        raise UnreadableError(f"'{field}' is missing")
    if not isinstance(value, str) or not value.strip().isprintable() or len(value) > _LONGEST_NAME:
        raise UnreadableError(f"'{field}' is not one short line of text")
    return value.strip()


def text(value: object) -> str | None:
    """Exactly as written, since a judge must see what the last one saw."""
    return well_formed(value) if isinstance(value, str) else None


def listed(value: object) -> list[Any] | None:
    """A list, also as a CSV cell spells one."""
    return value if isinstance(value, list) else written_list(value)


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("true", "yes") or number(value) == 1


def item_of(row: Row) -> Item:
    written = first(row, *ID_FIELDS)
    item = Item(written if isinstance(written, JsonFloat) else name(written, "question_id"))
    item.category = text(row.get("category"))
    return item


def turn_of(row: Row, item: Item) -> int:
    """A blank one is not guessed at: as turn 1 it would replace the real turn 1."""
    if "turn" not in row:
        item.notes.append(NO_TURN)
        return 1
    if (turn := turn_number(row.get("turn"))) is None:
        raise UnreadableError(f"'turn' is not a number from 1 to {MAX_TURNS:,}")
    return turn


def pair(row: Row, one: str, other: str) -> tuple[str, str]:
    models = name(row.get(one), one), name(row.get(other), other)
    if models[0] == models[1]:
        raise UnreadableError("a model meets itself")
    return models


def by_turn(messages: list[str | None]) -> dict[int, str]:
    return {turn: said for turn, said in enumerate(messages[:MAX_TURNS], 1) if said}
