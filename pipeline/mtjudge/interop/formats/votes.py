"""People's votes, as MT-Bench's human judgments and the releases of Chatbot Arena write them."""

from unicodedata import normalize

from mtjudge.config.definitions import digest
from mtjudge.interop import fields
from mtjudge.interop.fields import Conversation, Fields, UnreadableError
from mtjudge.interop.formats import Format
from mtjudge.interop.result_file import ANONYMOUS, FileKind, Item, Vote
from mtjudge.judging.markers import Choice
from mtjudge.tables import Row

_COLUMNS = {"model_a", "model_b", "model_first", "model_second", "judge", "turn", "winner"}
_COLUMNS |= {"winner_model_a", "winner_model_b", "winner_tie"}
_VOTER_FIELDS = ("judge", "judge_hash", "voter", "annotator", "rater", "reviewer", "user_id")
_SPELLINGS: dict[Choice, tuple[str, ...]] = {
    "first": ("model_a", "a", "first", "leftvote"),
    "second": ("model_b", "b", "second", "rightvote"),
    "tie": ("tie", "tie (bothbad)", "tie (inconsistent)", "both_bad", "tievote", "bothbad_vote"),
}
CHOICES = {word: choice for choice, words in _SPELLINGS.items() for word in words}


def _recognise(row: Row) -> FileKind | None:
    has_pair = "model_a" in row or "model_first" in row
    return "votes" if has_pair and ("winner" in row or "winner_model_a" in row) else None


def _read(row: Fields, _: object) -> Item:
    if row.get("anony") is not None and not fields.is_true(row.get("anony")):
        raise UnreadableError("the voter saw the models' names ('anony' is false)")
    names = ("model_a", "model_b") if "model_a" in row else ("model_first", "model_second")
    model, opponent = fields.pair(row, *names)
    marked = (w for w in ("model_a", "model_b", "tie") if fields.is_true(row.get(f"winner_{w}")))
    written = str(row.get("winner")).strip() if "winner" in row else " and ".join(marked)
    if not (choice := CHOICES.get(written.lower())):
        raise UnreadableError("'winner' is not model_a, model_b or a tie")
    has_id = fields.has_id(row)
    item = fields.item_of(row) if has_id else Item("", category=fields.text(row.get("category")))
    sides = [fields.conversation(row.get(f"conversation_{side}"), item) for side in "ab"]
    asked = _asked(row, item, *sides)
    if not has_id:
        item.question_id = "q" + digest(asked or sorted(map(str, row.items())))[:16]
    item.asked = fields.by_turn(asked)
    # Chatbot Arena's voters judge the whole conversation, so their vote is on its last turn.
    turn = fields.turn_of(row, item) if "turn" in row else max(item.asked, default=1)
    voter = fields.first(row, *_VOTER_FIELDS) or ANONYMOUS
    # An accent has two spellings in Unicode, and a vote must not count once for each.
    voter = normalize("NFC", fields.name((fields.listed(voter) or [voter])[0], "judge"))
    answers = tuple(
        fields.by_turn(side.replies).get(turn) or _answer(row, name)
        for name, side in zip(("answer_a", "answer_b"), sides, strict=True)
    )
    if any(answers):
        item.left_out.add("the models' replies")
    item.votes = [Vote(turn, model, opponent, voter, choice, written, answers)]
    return item


def _answer(row: Row, name: str) -> str | None:
    said = row.get(name)
    return None if said is None else str(said)


def _asked(row: Row, item: Item, one: Conversation, other: Conversation) -> list[str | None]:
    """Return the user's messages that got a reply. The replies themselves are not stored."""
    if one.asked and other.asked and one.asked != other.asked:
        raise UnreadableError("the user's messages differ between its two conversations")
    item.system = one.system or other.system
    if one.replies or other.replies:
        item.left_out.add("the models' replies")
    if asked := one.asked or other.asked:
        return asked[: len(one.replies or other.replies) or None]
    prompt = row.get("prompt")
    return [fields.text(turn) for turn in fields.listed(prompt) or [prompt] if prompt]


FORMAT = Format(recognise=_recognise, read={"votes": _read}, columns=_COLUMNS)
