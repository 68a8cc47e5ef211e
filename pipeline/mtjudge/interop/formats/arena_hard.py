"""Arena-Hard's files: answers as a list of messages, and two games against a baseline."""

from mtjudge.interop import fields
from mtjudge.interop.fields import Fields, UnreadableError
from mtjudge.interop.formats import Format
from mtjudge.interop.result_file import Entry, FileKind, Item, Note
from mtjudge.judging.markers import FIVE_LEVELS
from mtjudge.tables import Row

_FIRST_BASELINE = "gpt-4-0314"
_NO_BASELINE = Note("no_baseline", "kept", f"no 'baseline', so taken as {_FIRST_BASELINE}")
_NO_GAME = Note("null_game", "no value", "a game is null: the judge never replied")


def _recognise(row: Row) -> FileKind | None:
    if "games" in row:
        return "verdicts"
    return "answers" if fields.has_id(row) and {"messages", "model"} <= row.keys() else None


def _read_games(row: Fields, _: object) -> Item:
    """Read the two games. The first shows the baseline as A."""
    item = fields.item_of(row)
    if row.get("baseline") is None:
        item.notes.append(_NO_BASELINE)
        row["baseline"] = _FIRST_BASELINE
    players = fields.pair(row, "baseline", "model")
    judge, games = fields.name(row.get("judge"), "judge"), fields.listed(row.get("games")) or ()
    if not 0 < len(games) <= 2:
        raise UnreadableError("'games' is not a list of one or two games")
    for game, (model, opponent) in zip(games, (players, players[::-1]), strict=False):
        verdict = Entry(1, model, judge, opponent)
        if not isinstance(game, dict):
            item.entries.append(item.fail(verdict, "failed", _NO_GAME))
            continue
        verdict = fields.with_judge_texts(verdict, game := Fields(game), item)
        if level := FIVE_LEVELS.get(str(game.get("score")).strip("[] ").lower()):
            verdict = fields.with_choice(item, verdict, level.choice, level.weight)
        else:
            verdict = item.fail(verdict, "unparsed", fields.NO_WINNER)
        item.left_out |= game.unread()
        item.entries.append(fields.unless_call_failed(item, verdict))
    return item


FORMAT = Format(
    recognise=_recognise,
    read={"answers": fields.read_answers, "verdicts": _read_games},
    columns=("model", "judge", "games"),
    named_after_file=True,
)
