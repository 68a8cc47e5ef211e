"""Reads a file of questions, in any format. A row that could mean two things is refused."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from pydantic import JsonValue

from mtjudge.benches.files import cells, image_cells, tool_cells
from mtjudge.benches.files.cells import (
    Conversation,
    InUse,
    Layout,
    is_column,
    is_empty,
    number,
    only,
)
from mtjudge.benches.files.image_files import ImageFiles
from mtjudge.config.definitions import Image, Question, Reference, digest
from mtjudge.config.files import with_line_feeds
from mtjudge.display import counted, well_formed
from mtjudge.errors import InputError, refuse, some
from mtjudge.tables import Row, read_rows
from mtjudge.tables.rows import Known, as_typed, field_name

MAX_QUESTIONS = 1_000_000
MAX_TURNS = 1_000
_ABOUT_IMAGES = re.compile(r"image|img|picture|photo|screenshot")


def read_questions(
    path: Path, with_references: bool = True, in_use: InUse = lambda _: False
) -> tuple[list[Question], list[str]]:
    """Return the questions, and notices of what the user may not expect."""
    rows, layout = read_table(path)
    if not layout.has("turns"):
        raise InputError(
            f"{path}:{rows[0][0]}: no column holds the question. Name one 'question', 'turns' or "
            f"'messages'; the file has: {some([name[:40] for name in layout.names])}."
        )
    files = ImageFiles(path.parent)
    unsent = list(leave_unmeant([row for _, row in rows], layout, files))
    has_ids = any(layout.filled(row, "question_id") for _, row in rows)
    questions: dict[str, Question] = {}
    lines: dict[str, int] = {}
    repeats, problems = [], []
    for line, row in rows:
        try:
            question = question_in(row, layout, with_references, files)
            id_ = _id(row, layout, in_use) if has_ids else _derived_id(question)
            question = replace(question, id=id_)
            if question.id not in questions:
                questions[question.id], lines[question.id] = question, line
            elif not has_ids and replace(question, meta={}) == replace(
                questions[question.id], meta={}
            ):
                repeats.append(str(line))
            else:
                same = f"question_id {question.id}" if has_ids else "this question"
                raise InputError(
                    f"{same} is already used on line {lines[question.id]}. "
                    "Give each of the two an id of its own, or delete one."
                )
        except InputError as problem:
            problems.append(f"{path}:{line}: {problem}")
            if files.are_too_large:
                refuse(problems[-1:])
    refuse(problems)
    found = list(questions.values())
    notices = _notices(layout, has_ids, repeats, found) + unsent
    if any(q.images for q in found) and any(image_cells.sets_detail(row) for _, row in rows):
        notices.append("an image's 'detail' is not sent, so each provider uses its default.")
    return found, [f"{path}: {notice}" for notice in notices]


def read_table(path: Path, known: Known = is_column) -> tuple[list[tuple[int, Row]], Layout]:
    numbered = list(islice(read_rows(path, known=known, titles=True), MAX_QUESTIONS + 1))
    if len(numbered) > MAX_QUESTIONS:
        raise InputError(f"{path}: holds more than {MAX_QUESTIONS:,} rows. Split the file.")
    rows = [(line, row) for line, row in numbered if not all(map(is_empty, row.values()))]
    if not rows:
        raise InputError(f"{path}: has no rows. Write one for each question.")
    return rows, Layout(row for _, row in rows)


def leave_unmeant(rows: list[Row], layout: Layout, files: ImageFiles) -> Iterator[str]:
    """Keep as meta a column that only has the name of tools or images, and say what is not sent."""

    def is_image(value: object) -> bool:
        return image_cells.is_meant(value) or files.has_file(value)

    if names := layout.keep_as_meta("tools", rows, tool_cells.is_meant):
        yield f"no tool is defined in {names}, so the model is offered none from there."
    if names := layout.keep_as_meta("images", rows, is_image):
        yield f"no image is named in {names}, so the model is shown none from there."
    for name in filter(_ABOUT_IMAGES.search, layout.others):
        if any(image_cells.is_meant(row.get(name)) for row in rows):
            yield f"the model is not shown the images in '{name}'. To show them, name it 'image'."


def _notices(layout: Layout, has_ids: bool, repeats: list[str], found: list[Question]) -> list[str]:
    reading = layout.describe()
    if not has_ids:
        reading.append("there are no ids, so each is made from the text of its question.")
    notices = [" ".join(reading[:1] + [s[0].upper() + s[1:] for s in reading[1:]])]
    if repeats:
        notices.append(f"a row that repeats an earlier one is left out (lines {some(repeats)}).")
    spellings: dict[str, list[str]] = {}
    for category in dict.fromkeys(question.category for question in found):
        spellings.setdefault(normalize("NFKC", category).lower().rstrip("."), []).append(category)
    if alike := [" and ".join(map(repr, each)) for each in spellings.values() if len(each) > 1]:
        notices.append(f"these count as different categories: {some(alike)}.")
    if ids := [each.id for each in found if None in each.reference[each.first_turn - 1 :]]:
        notices.append(f"a turn with a blank reference is judged without one (ids {some(ids)}).")
    if ids := [q.id for q in found if 1 < len(q.turns) == len(q.images_at(1))]:
        notices.append(
            f"a list of images all goes with turn 1 (ids {some(ids)}). "
            "For one with each turn, use the columns 'Image 1', 'Image 2'."
        )
    return list(filter(None, notices))


def _id(row: Row, layout: Layout, in_use: InUse) -> str:
    name, value = layout.cell(row, "question_id")
    if not (id_ := cells.text(name, cells.plain_id(value, in_use))):
        raise InputError(f"'{name}' is blank. Give every row an id, or none.")
    return id_.strip()


def _derived_id(question: Question) -> str:
    """Make an id from all that the model is shown. The letter stops it from being a number."""
    return "q" + digest(question.wording)[:12]


def question_in(row: Row, layout: Layout, with_references: bool, files: ImageFiles) -> Question:
    """Read all of a question but its id."""
    talk = _conversation(row, layout)
    count = len(talk.turns)
    history, first_turn = _history(row, layout, talk)
    name, value = layout.cell(row, "system")
    systems = {"the system message": talk.system, name: cells.text(name, value)}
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
        tags=tags_in(*layout.cell(row, "tags")),
        meta={name: as_json(row[name]) for name in layout.others if not is_empty(row.get(name))},
        tools=tool_cells.tools_in(*layout.cell(row, "tools")),
        images=_images(row, layout, talk, files),
    )


def _images(
    row: Row, layout: Layout, talk: Conversation, files: ImageFiles
) -> tuple[tuple[Image, ...], ...]:
    count = len(talk.turns)
    sources: list[tuple[str, ...]] = [()] * count
    for number_, named in layout.filled(row, "images").items():
        name, value = only(named)
        entries = cells.items(name, value)
        # A list for each turn, or a gap, shows that the entries go by turn.
        is_by_turn = number_ == 1 and any(e is None or isinstance(e, list) for e in entries)
        for turn, own in enumerate(entries if is_by_turn else [entries], number_):
            if not (own := [each for each in cells.items(name, own) if not is_empty(each)]):
                continue
            if not 1 <= turn <= count:
                raise InputError(
                    f"'{name}' has an image for turn {turn}, but the question has "
                    f"{counted(count, 'turn')}. List one turn's images in one cell: "
                    '["a.png", "b.png"].'
                )
            if sources[turn - 1]:
                raise InputError(f"turn {turn} has images in two columns. Keep one.")
            sources[turn - 1] = tuple(image_cells.source_of(name, each) for each in own)
    try:
        in_columns = files.read(sources)
    except InputError as problem:
        raise InputError(f"{problem} To keep the column as plain data, rename it.") from None
    in_turns = files.read(talk.images)
    if in_columns and in_turns:
        only({layout.name("images"): in_columns, "the images in the turns": in_turns})
    return in_columns or in_turns


def as_json(value: object) -> JsonValue:
    if isinstance(value, dict):
        return {field_name(str(name)): as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, str):
        return well_formed(with_line_feeds(value))
    return value if isinstance(value, int) else as_typed(value)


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
    if parts[1:] and any(p != Conversation(p.turns[:1], images=p.images) for p in parts):
        raise InputError("the turns are both in a list and in numbered columns. Keep one form.")
    talk = parts[0]
    if parts[1:]:
        images = tuple(part.images[0] if part.images else () for part in parts)
        talk = Conversation(tuple(t for part in parts for t in part.turns), images=images)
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
    unpack = count > 1 or bool(cells.written_list(row.get("turns")))
    given = given_reference(row, layout, unpack, only_last)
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


def given_reference(row: Row, layout: Layout, unpack: bool, for_one: bool = False) -> Reference:
    """Return the row's expected answers. With `unpack`, text that spells a list is that list.

    With `for_one`, a list of objects is the tool calls that are expected at one turn.
    """
    filled = {n: only(named) for n, named in layout.filled(row, "reference").items()}
    if 0 in filled:
        raise InputError(f"'{filled[0][0]}' counts from 0. Number the turns from 1.")
    if filled.keys() == {1}:
        name, value = filled[1]
        if unpack and not layout.numbered("reference"):
            value = cells.written_list(value) or value
        is_whole = _is_calls(value) and (for_one or layout.numbered("reference"))
        entries = value if isinstance(value, list) and not is_whole else [value]
        return tuple(_expected(name, entry) for entry in entries)
    numbers = range(1, max(filled, default=0) + 1)
    return tuple(_expected(*filled[n]) if n in filled else None for n in numbers)


def _is_calls(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(entry, dict) for entry in value)


def _expected(name: str, value: object) -> str | None:
    is_calls = isinstance(value, dict) or _is_calls(value)
    return tool_cells.json_text(value) if is_calls else cells.text(name, value)


def _temperature(name: str, value: object) -> float | None:
    if not (typed := cells.text(name, value)):
        return None
    if (temperature := number(typed)) is None or not 0 <= temperature < 10:
        raise InputError(f"'{name}' must be a number such as 0.7. Mend it, or leave it blank.")
    return temperature


def tags_in(name: str, value: object) -> tuple[str, ...]:
    entries = cells.items(name, value)
    if isinstance(value, str) and entries == [value]:
        entries = re.split(r"[,;|\n]", value)
    tags = filter(None, (cells.text(name, entry) for entry in entries))
    return tuple(dict.fromkeys(tag.strip() for tag in tags))
