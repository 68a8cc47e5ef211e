"""A row of judgments. Its score or winner is kept as written, whatever the reply says."""

import re
from statistics import fmean

from mtjudge.benches.numbers import number
from mtjudge.config.schema import Scale, read_scale
from mtjudge.interop import fields, messages
from mtjudge.interop.fields import Fields, UnreadableError
from mtjudge.interop.result_file import FAILED_CALL, Entry, Item, Note
from mtjudge.judging.markers import FIVE_LEVELS, STRONG, Choice, Context, read_score, read_verdict
from mtjudge.judging.reading import UNUSABLE
from mtjudge.judging.rubrics import USUAL_SCALE
from mtjudge.tables import Row

_FIRST_ARENA_BASELINE = "gpt-4-0314"
_DOUBLE = re.compile(r"\[\[(\d{1,9}(?:\.\d*)?)\]\]")

_NO_REPLY = Note("error_text", "no value", f"the judge's reply is {FAILED_CALL}")
_NO_ANSWER = Note("judged_error", "no value", f"the judge was shown {FAILED_CALL} as an answer")
_NO_GAME = Note("null_game", "no value", "a game is null: the judge never replied")
_MINUS_ONE = Note("score_minus_1", "no value", "the score is -1")
_NO_SCORE = Note("no_score", "no value", "the score is not a number")
_NO_WINNER = Note("winner_error", "no value", "a game's winner is 'error', or not known")
_FRACTION = Note("fractional_score", "kept", "the score is not whole")
_LIST = Note("list_score", "kept", "a list of scores; the mean of those on the scale is taken")
_SINGLE_BRACKET = Note("single_bracket_rating", "kept", "the reply has only [n], and no [[n]]")
_CONFLICT = Note("conflicting_ratings", "kept", "the reply has two different [[n]]")
_OTHER_SCORE = Note("other_score", "kept", "the judge's reply ends on another score than the row's")
_OTHER_WINNER = Note(
    "other_winner", "kept", "the judge's reply names another winner than the row's"
)
_NO_BASELINE = Note("no_baseline", "kept", f"no 'baseline', so taken as {_FIRST_ARENA_BASELINE}")


def read_grade(row: Row, scale: Scale | None) -> Item:
    item = fields.item_of(row)
    grade = _with_texts(_judged(row, item, fields.name(row.get("model"), "model")), row, item)
    own_scale = row.get("scale")
    try:
        item.scale = read_scale(fields.listed(own_scale) or own_scale) if own_scale else scale
    except ValueError:
        raise UnreadableError("'scale' is not the lowest and the highest score") from None
    several = fields.listed(row.get("score"))
    item.notes += [] if several else _doubts(grade.reply or "")
    scores = [number(each) for each in several or [row.get("score")]]
    item.scores = [] if own_scale else [s for s in scores if s is not None and s != -1]
    low, high = item.scale or USUAL_SCALE
    if valid := [score for score in scores if score is not None and low <= score <= high]:
        grade = grade._replace(score=fmean(valid))
        item.notes += [_LIST] if several else [_FRACTION] if valid[0] % 1 else []
        if not several and _score_in(grade, (low, high)) not in (None, grade.score):
            item.notes.append(_OTHER_SCORE)
    elif scores[0] in (-1, None):
        grade = item.fail(grade, _status(row, "status"), _MINUS_ONE if scores[0] else _NO_SCORE)
    else:
        cause = f"the score is not from {low:g} to {high:g}; for another range, use --scale"
        grade = item.fail(grade, "unparsed", Note("score_out_of_range", "no value", cause))
    # Of several samples, one may fail and the others stand.
    item.entries = [grade if several and valid else _unless_failed(item, grade)]
    return item


def read_pair(row: Row) -> Item:
    """FastChat's two games, whose winners are already mapped back to model_1 and model_2."""
    item = fields.item_of(row)
    one, two = fields.pair(row, "model_1", "model_2")
    match = _judged(row, item, one)
    games = {"g1_": (one, two, "model_1", "model_2"), "g2_": (two, one, "model_2", "model_1")}
    for game, (model, opponent, first, second) in games.items():
        if row.get(f"{game}status") == "missing":
            continue
        verdict = _with_texts(match._replace(model=model, opponent=opponent), row, item, game)
        choices: dict[str, Choice] = {first: "first", second: "second", "tie": "tie"}
        if choice := choices.get(str(row.get(f"{game}winner")).strip().lower()):
            weight = STRONG if number(row.get(f"{game}weight")) == STRONG else 1
            verdict = _checked(item, verdict._replace(choice=choice, weight=weight))
        else:
            verdict = item.fail(verdict, _status(row, f"{game}status"), _NO_WINNER)
        item.entries.append(_unless_failed(item, verdict))
    return item


def read_games(row: Row) -> Item:
    """Arena-Hard's two games. The first shows the baseline as A."""
    item = fields.item_of(row)
    if row.get("baseline") is None:
        item.notes.append(_NO_BASELINE)
        row["baseline"] = _FIRST_ARENA_BASELINE
    players = fields.pair(row, "baseline", "model")
    judge, games = fields.name(row.get("judge"), "judge"), fields.listed(row.get("games")) or ()
    if not 0 < len(games) <= 2:
        raise UnreadableError("'games' is not a list of one or two games")
    for game, (model, opponent) in zip(games, (players, players[::-1]), strict=False):
        verdict = Entry(1, model, judge, opponent)
        if not isinstance(game, dict):
            item.entries.append(item.fail(verdict, "failed", _NO_GAME))
            continue
        verdict = _with_texts(verdict, game := Fields(game), item)
        if level := FIVE_LEVELS.get(str(game.get("score")).strip("[] ").lower()):
            verdict = _checked(item, verdict._replace(choice=level.choice, weight=level.weight))
        else:
            verdict = item.fail(verdict, "unparsed", _NO_WINNER)
        item.left_out |= game.unread()
        item.entries.append(_unless_failed(item, verdict))
    return item


def _judged(row: Row, item: Item, model: str) -> Entry:
    named = fields.first(row, *fields.JUDGE_FIELDS)
    judge, prompt, *_ = [*(fields.listed(named) or [named]), row.get("judge_prompt")]
    if "turn" not in row and str(prompt).endswith("-multi-turn"):
        row["turn"] = 2
    turn = fields.turn_of(row, item)
    if question := fields.text(row.get("question")):
        item.asked[turn] = question
    return Entry(turn, model, fields.name(judge, "judge"), prompt_name=fields.text(prompt))


def _with_texts(entry: Entry, row: Row, item: Item, game: str = "") -> Entry:
    prompt = row.get(f"{game}user_prompt") or _user_messages(row, item)
    reply = row.get(f"{game}judgment")
    if isinstance(reply, dict):
        wrapped = Fields(reply)
        reply = wrapped.get("answer")
        item.left_out |= wrapped.unread()
    return entry._replace(prompt=_joined(prompt), reply=_joined(reply))


def _user_messages(row: Row, item: Item) -> list[str | None]:
    """Arena-Hard keeps the judge's prompt as messages. Any other `prompt` is not the judge's."""
    match fields.listed(row["prompt"]) if "prompt" in row else None:
        case [{"role": _}, *_]:
            asked, replies, system = messages.conversation(row.get("prompt"), item)
            item.left_out |= {"the rest of the judge's 'prompt'"} if system or replies else set()
            return asked
    return []


def _joined(value: object) -> str | None:
    """A list has a text for each sample."""
    if isinstance(value, list):
        return "\n\n---\n\n".join(filter(None, map(fields.text, value))) or None
    return fields.text(value)


def _unless_failed(item: Item, entry: Entry) -> Entry:
    if (entry.reply or "").strip() == FAILED_CALL:
        return item.fail(entry, "failed", _NO_REPLY)
    if f"\n{FAILED_CALL}\n" in (entry.prompt or ""):
        return item.fail(entry, "failed", _NO_ANSWER)
    return entry


def _status(row: Row, field: str) -> str:
    """An export says why a value is missing."""
    return str(row[field]) if row.get(field) in ("failed", *UNUSABLE) else "unparsed"


def _score_in(grade: Entry, scale: Scale) -> float | None:
    """What the reply ends on, even where that is off the scale."""
    reply = grade.reply or ""
    if (last := _DOUBLE.findall(reply)[-1:]) and not scale[0] <= float(last[0]) <= scale[1]:
        return float(last[0])
    return read_score(reply, Context(prompt=grade.prompt or ""), scale)


def _checked(item: Item, verdict: Entry) -> Entry:
    said = read_verdict(verdict.reply or "", Context(prompt=verdict.prompt or ""))
    if said and said.choice != verdict.choice:
        item.notes.append(_OTHER_WINNER)
    return verdict


def _doubts(reply: str) -> list[Note]:
    """Signs that the tool which wrote the file may have taken the wrong number."""
    if doubles := _DOUBLE.findall(reply):
        return [_CONFLICT] if len(set(map(float, doubles))) > 1 else []
    return [_SINGLE_BRACKET] if re.search(r"\[\d{1,9}(\.\d*)?\]", reply) else []
