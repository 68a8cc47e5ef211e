"""A plain sheet of answers: `id` and `answer`, and perhaps `context`, `turn` and `question`."""

from mtjudge.benches.files.cells import documents, written_list
from mtjudge.errors import InputError
from mtjudge.interop import fields
from mtjudge.interop.fields import Fields, UnreadableError
from mtjudge.interop.formats import Format
from mtjudge.interop.result_file import Entry, FileKind, Item
from mtjudge.providers.own import as_json
from mtjudge.tables import Row

_ANSWER = "answer", "response", "output", "actual_output"
_CONTEXT = "context", "contexts", "retrieved_context", "retrieved_contexts", "retrieval_context"


def _recognise(row: Row) -> FileKind | None:
    return "answers" if fields.has_id(row) and not row.keys().isdisjoint(_ANSWER) else None


def _read(row: Fields, _: object) -> Item:
    item = fields.item_of(row)
    turn = fields.turn_of(row, item) if "turn" in row else 1
    if question := fields.text(row.get("question")):
        item.asked[turn] = question
    said = row.get(_the_one(row, _ANSWER, "answer"))
    text = as_json(said) if isinstance(said, bool) else fields.text(said)
    model = fields.text(fields.first(row, "model_id", "model")) or ""
    answer = Entry(turn, model.strip(), text=text, details=_details(row))
    item.entries, item.is_one_turn = [fields.unless_blank_or_failed(item, answer)], True
    return item


def _details(row: Fields) -> str | None:
    name = _the_one(row, _CONTEXT, "context")
    try:
        found = documents(name, row.get(name))
    except InputError:
        raise UnreadableError(f"'{name}' is not a text, or a list of texts") from None
    # An empty list says that nothing was found, where a blank cell says nothing.
    found_nothing = [] in (row.get(name), written_list(row.get(name)))
    return as_json({"context": found}) if found or found_nothing else None


def _the_one(row: Row, names: tuple[str, ...], usual: str) -> str:
    """Beside a `response`, an `answer` may well be the expected one, so neither is taken."""
    first, *others = [name for name in names if name in row] or [usual]
    if others:
        raise UnreadableError(f"both '{first}' and '{others[0]}' may be its {usual}; rename one")
    return first


FORMAT = Format(recognise=_recognise, read={"answers": _read}, columns=(*_ANSWER, *_CONTEXT))
