"""A sheet that `mtjudge ballots` wrote, and that someone has filled in."""

from unicodedata import normalize

from mtjudge.interop import fields
from mtjudge.interop.fields import Fields, UnreadableError
from mtjudge.interop.formats import Format
from mtjudge.interop.formats.votes import CHOICES
from mtjudge.interop.result_file import FileKind, Item, Mark
from mtjudge.tables import Row

_CHOICES: dict[str, str] = {**CHOICES, "answer_a": "first", "answer_b": "second"}
_CHOICES |= {"skip": "skip", "": ""}
_TEXTS = "'background", "'earlier_", "'question", "'answer_"


def _recognise(row: Row) -> FileKind | None:
    return "votes" if "ballot" in row and "winner" in row else None


def _read(row: Fields, _: object) -> Item:
    key = fields.name(row.get("ballot"), "ballot").lower()
    written = "" if row.get("winner") is None else str(row.get("winner")).strip()
    if (choice := _CHOICES.get(normalize("NFKC", written).lower().replace(" ", "_"))) is None:
        raise UnreadableError("'winner' is not A, B, tie or skip")
    voter = fields.name(row.get("voter"), "voter") if row.get("voter") else ""
    for quoted in row.unread():
        if quoted.startswith(_TEXTS):  # The database has these already.
            row.get(quoted.strip("'"))
    return Item(key, mark=Mark(key, normalize("NFC", voter), choice, written))


FORMAT = Format(recognise=_recognise, read={"votes": _read}, columns=("ballot", "winner", "voter"))
