"""One row as a question. Whatever could be read in two ways is refused."""

import re

from mtjudge.benches import cells
from mtjudge.benches.cells import Conversation
from mtjudge.benches.columns import Layout, only
from mtjudge.benches.numbers import number
from mtjudge.config.definitions import Question, Reference
from mtjudge.display import counted
from mtjudge.errors import InputError
from mtjudge.tables import Row

MAX_TURNS = 1_000


def question_in(row: Row, layout: Layout, with_references: bool) -> Question:
    """All of the question but its id."""
    talk = _conversation(row, layout)
    count = len(talk.turns)
    history, first_turn = _history(row, layout, talk)
    systems = {"the system message": talk.system}
    name, value = layout.cell(row, "system")
    systems[name] = cells.text(name, value)
    systems = {name: system for name, system in systems.items() if system}
    context = (only(named) for _, named in sorted(layout.filled(row, "context").items()))
    return Question(
        id="",
        category=(cells.text(*layout.cell(row, "category")) or "general").strip(),
        turns=talk.turns,
        reference=_reference(row, layout, talk, first_turn == count) if with_references else (),
        system=only(systems)[1] if systems else None,
        context=tuple(document for cell in context for document in cells.documents(*cell)),
        history=history,
        first_turn=first_turn,
        required_temperature=_temperature(*layout.cell(row, "required_temperature")),
        tags=_tags(*layout.cell(row, "tags")),
    )


def _conversation(row: Row, layout: Layout) -> Conversation:
    filled = layout.filled(row, "turns")
    if 0 in filled:
        raise InputError(f"'{only(filled[0])[0]}' counts from 0. Number the turns from 1.")
    parts = [_turn(filled[n]) for n in sorted(filled)]
    if not parts or not parts[0].turns:
        raise InputError("the question is blank. Write it, or delete the row.")
    if len(filled) < max(filled):
        gap = next(n for n in range(1, max(filled)) if n not in filled)
        raise InputError(f"turn {gap} is blank, but a later one is not. Fill it in, or close up.")
    if len(parts) > 1 and any(part != Conversation(part.turns[:1]) for part in parts):
        raise InputError("the turns are both in a list and in numbered columns. Keep one form.")
    talk = Conversation(tuple(t for part in parts for t in part.turns)) if parts[1:] else parts[0]
    if len(talk.turns) > MAX_TURNS:
        raise InputError(f"the question has more than {MAX_TURNS:,} turns. Split it.")
    return talk


def _turn(named: Row) -> Conversation:
    if {"instruction", "input"} <= named.keys():  # Alpaca's form.
        joined = "\n\n".join(cells.texts("input", [named["instruction"], named.pop("input")]))
        named["instruction"] = joined
    talks = {name: cells.conversation(name, value) for name, value in named.items()}
    # Chat data sets often repeat the opening message in a column of its own.
    whole = talks.get("messages")
    if whole and all(talk in (whole, Conversation(whole.turns[:1])) for talk in talks.values()):
        return whole
    return talks[only(talks)[0]]


def _history(row: Row, layout: Layout, talk: Conversation) -> tuple[tuple[str, ...], int]:
    count = len(talk.turns)
    history = cells.texts("history", cells.items(*layout.cell(row, "history")))
    if history and talk.history:
        only({"history": history, "the assistant's messages": talk.history})
    if history and len(history) != count - 1:
        raise InputError(
            f"the question has {counted(count, 'turn')}, but 'history' has {len(history)}. "
            "Give the assistant's reply to every turn but the last."
        )
    typed = cells.text(*layout.cell(row, "first_turn")) or str(count if talk.history else 1)
    if (first_turn := turn_number(typed)) is None or first_turn > count:
        raise InputError(f"'first_turn' must be the number of a turn, from 1 to {count}.")
    if first_turn > 1 and not (history or talk.history):
        raise InputError("'first_turn' skips turns that have no reply. Add them as 'history'.")
    return history or talk.history, first_turn


def turn_number(value: object) -> int | None:
    turn = number(value)
    return int(turn) if turn and turn.is_integer() and 1 <= turn <= MAX_TURNS else None


def _reference(row: Row, layout: Layout, talk: Conversation, only_last: bool) -> Reference:
    count = len(talk.turns)
    # For one turn, a list in a cell is the expected answer itself, unless the turns are one too.
    given = given_reference(row, layout, count > 1 or bool(cells.written_list(row.get("turns"))))
    if layout.numbered("reference"):
        given += (None,) * (count - len(given))
    elif len(given) == 1 and only_last:
        given = (None,) * (count - 1) + given
    if any(given) and len(given) != count:
        raise InputError(
            f"the question has {counted(count, 'turn')}, but its reference has {len(given)}. "
            "Give a list with one for each turn, or columns 'Expected 1', 'Expected 2'; "
            "leave blank those that have none."
        )
    if talk.last_reply:
        if any(given) and given[-1]:
            only({"the last assistant message": talk.last_reply, "the reference": given[-1]})
        return (*(given[:-1] if any(given) else (None,) * (count - 1)), talk.last_reply)
    return given if any(given) else ()


def given_reference(row: Row, layout: Layout, unpack: bool) -> Reference:
    """The row's expected answers, from numbered columns or a list; `unpack` one that is text."""
    filled = {n: only(named) for n, named in layout.filled(row, "reference").items()}
    if 0 in filled:
        raise InputError(f"'{filled[0][0]}' counts from 0. Number the turns from 1.")
    if filled.keys() == {1}:
        name, value = filled[1]
        if unpack and not layout.numbered("reference"):
            value = cells.written_list(value) or value
        return tuple(cells.text(name, v) for v in (value if isinstance(value, list) else [value]))
    numbers = range(1, max(filled, default=0) + 1)
    return tuple(cells.text(*filled[n]) if n in filled else None for n in numbers)


def _temperature(name: str, value: object) -> float | None:
    if not (typed := cells.text(name, value)):
        return None
    if (temperature := number(typed)) is None or not 0 <= temperature < 10:
        raise InputError(f"'{name}' must be a number such as 0.7. Mend it, or leave it blank.")
    return temperature


def _tags(name: str, value: object) -> tuple[str, ...]:
    entries = cells.items(name, value)
    if isinstance(value, str) and entries == [value]:
        entries = re.split(r"[,;|\n]", value)
    tags = filter(None, (cells.text(name, entry) for entry in entries))
    return tuple(dict.fromkeys(tag.strip() for tag in tags))
