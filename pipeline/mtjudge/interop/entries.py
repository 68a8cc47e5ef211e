"""Reads answers, and judges' prompts and replies, as FastChat and its successors write them."""

from mtjudge.benches.questions import MAX_TURNS
from mtjudge.interop import fields
from mtjudge.interop.fields import Fields
from mtjudge.interop.result_file import Entry, Item, Note
from mtjudge.judging.markers import Choice, Context, read_verdict
from mtjudge.tables import Row

_FAILED_CALL = "$ERROR$"
"""What FastChat stores in place of a reply that never came."""

_FAILED = Note("error_text", "no value", f"the answer is {_FAILED_CALL}")
_NULL = Note("null_answer", "no value", "an answer is null, or not text")
_BLANK = Note("blank_answer", "no value", "an answer is blank")
_LOOKS_FAILED = Note("error_word", "kept", "an answer is only the word ERROR")
_MORE_CHOICES = Note("more_choices", "kept", "several choices; the first is taken, as in FastChat")
_NO_REPLY = Note("error_text", "no value", f"the judge's reply is {_FAILED_CALL}")
_NO_ANSWER = Note("judged_error", "no value", f"the judge was shown {_FAILED_CALL} as an answer")
_OTHER_WINNER = Note(
    "other_winner", "kept", "the judge's reply names another winner than the row's"
)
NO_WINNER = Note("winner_error", "no value", "a game's winner is 'error', or not known")


def read_answers(row: Fields, _: object) -> Item:
    """Read a model's answers from `choices`, or else from `messages`."""
    item = fields.item_of(row)
    match fields.listed(row.get("choices")):
        case [{"turns": list()} as first, *others]:
            choice = Fields(first)
            texts = [fields.content(turn, item) for turn in choice.get("turns")]
            item.left_out |= choice.unread() - {"'index'"}
            item.notes += [_MORE_CHOICES] if others else []
        case other:
            item.left_out |= {"'choices'"} if other else set()
            asked, texts, item.system = fields.conversation(row.get("messages"), item)
            item.asked = fields.by_turn(asked)
    if not 0 < len(texts) <= MAX_TURNS:
        raise fields.UnreadableError(f"it holds no answer, or more than {MAX_TURNS:,}")
    model = fields.text(fields.first(row, "model_id", "model")) or ""
    cut_off = set(map(str, fields.listed(row.get("truncated_turns")) or ()))
    unasked = set(map(str, fields.listed(row.get("missing_turns")) or ()))
    item.entries = [
        _unless_blank_or_failed(item, Entry(turn, model, text=text, truncated=str(turn) in cut_off))
        for turn, text in enumerate(texts, 1)
        if str(turn) not in unasked
    ]
    return item


def _unless_blank_or_failed(item: Item, answer: Entry) -> Entry:
    if answer.text is None:
        return item.fail(answer, "failed", _NULL)
    if answer.text.strip() == _FAILED_CALL:
        return item.fail(answer, "failed", _FAILED)
    if not answer.text.strip():
        return item.fail(answer, "empty", _BLANK)
    if answer.text.strip() == "ERROR":
        item.notes.append(_LOOKS_FAILED)
    return answer


def with_judge_texts(entry: Entry, row: Row, item: Item, game: str = "") -> Entry:
    """Add the judge's prompt and reply, from the fields whose names start with `game`."""
    prompt = row.get(f"{game}user_prompt") or _user_messages(row, item)
    reply = row.get(f"{game}judgment")
    if isinstance(reply, dict):
        wrapped = Fields(reply)
        reply = wrapped.get("answer")
        item.left_out |= wrapped.unread()
    return entry._replace(prompt=_joined(prompt), reply=_joined(reply))


def _user_messages(row: Row, item: Item) -> list[str | None]:
    """Read `prompt` if it is a list of messages. Any other `prompt` is not the judge's."""
    match fields.listed(row["prompt"]) if "prompt" in row else None:
        case [{"role": _}, *_]:
            asked, replies, system = fields.conversation(row.get("prompt"), item)
            item.left_out |= {"the rest of the judge's 'prompt'"} if system or replies else set()
            return asked
    return []


def _joined(value: object) -> str | None:
    """Return the text, or join a list that has one text for each sample."""
    if isinstance(value, list):
        return "\n\n---\n\n".join(filter(None, map(fields.text, value))) or None
    return fields.text(value)


def unless_call_failed(item: Item, entry: Entry) -> Entry:
    """Drop the value of a judgment whose own call, or whose answer's call, had failed."""
    if (entry.reply or "").strip() == _FAILED_CALL:
        return item.fail(entry, "failed", _NO_REPLY)
    if f"\n{_FAILED_CALL}\n" in (entry.prompt or ""):
        return item.fail(entry, "failed", _NO_ANSWER)
    return entry


def with_choice(item: Item, verdict: Entry, choice: Choice, weight: int) -> Entry:
    """Give a verdict the winner that the row states, with a note if the reply names another."""
    said = read_verdict(verdict.reply or "", Context(prompt=verdict.prompt or ""))
    if said and said.choice != choice:
        item.notes.append(_OTHER_WINNER)
    return verdict._replace(choice=choice, weight=weight)
