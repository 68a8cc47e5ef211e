"""A row of answers, as FastChat and Arena-Hard write it."""

from mtjudge.benches.question_row import MAX_TURNS
from mtjudge.interop import fields, messages
from mtjudge.interop.fields import Fields
from mtjudge.interop.result_file import FAILED_CALL, Entry, Item, Note

_FAILED = Note("error_text", "no value", f"the answer is {FAILED_CALL}")
_NULL = Note("null_answer", "no value", "an answer is null, or not text")
_BLANK = Note("blank_answer", "no value", "an answer is blank")
_LOOKS_FAILED = Note("error_word", "kept", "an answer is only the word ERROR")
_MORE_CHOICES = Note("more_choices", "kept", "several choices; the first is taken, as in FastChat")


def read_answers(row: Fields) -> Item:
    item = fields.item_of(row)
    match fields.listed(row.get("choices")):
        case [{"turns": list()} as first, *others]:
            choice = Fields(first)
            texts = [messages.content(turn, item) for turn in choice.get("turns")]
            item.left_out |= choice.unread() - {"'index'"}
            item.notes += [_MORE_CHOICES] if others else []
        case other:
            item.left_out |= {"'choices'"} if other else set()
            asked, texts, item.system = messages.conversation(row.get("messages"), item)
            item.asked = fields.by_turn(asked)
    if not 0 < len(texts) <= MAX_TURNS:
        raise fields.UnreadableError(f"it holds no answer, or more than {MAX_TURNS:,}")
    model = fields.text(fields.first(row, "model_id", "model")) or ""
    cut_off = set(map(str, fields.listed(row.get("truncated_turns")) or ()))
    unasked = set(map(str, fields.listed(row.get("missing_turns")) or ()))
    item.entries = [
        _checked(item, Entry(turn, model, text=text, truncated=str(turn) in cut_off))
        for turn, text in enumerate(texts, 1)
        if str(turn) not in unasked
    ]
    return item


def _checked(item: Item, answer: Entry) -> Entry:
    if answer.text is None:
        return item.fail(answer, "failed", _NULL)
    if answer.text.strip() == FAILED_CALL:
        return item.fail(answer, "failed", _FAILED)
    if not answer.text.strip():
        return item.fail(answer, "empty", _BLANK)
    if answer.text.strip() == "ERROR":
        item.notes.append(_LOOKS_FAILED)
    return answer
