"""Reads a user's labelled pairs or labelled grades. The question is read as a bench's is."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mtjudge.benches.files import cells
from mtjudge.benches.files.cells import Layout, is_column
from mtjudge.benches.files.image_files import ImageFiles
from mtjudge.benches.files.questions import leave_unmeant, question_in, read_table
from mtjudge.config.definitions import Question, digest
from mtjudge.errors import InputError, refuse, some
from mtjudge.tables import Row

LABEL = "(label)"
"""The views find an item's label under this key of its question's meta."""

_ANSWER = "(answer|response|output|reply|completion)"
_COLUMNS = {
    "answer_a": f"{_ANSWER}[a1]",
    "answer_b": f"{_ANSWER}[b2]",
    "chosen": f"chosen{_ANSWER}?",
    "rejected": f"rejected{_ANSWER}?",
    "answer": _ANSWER,
    "label": "(human)?(label|winner|better|preferred|preference|verdict|grade|score|rating)",
    "subset": "subset",
}
_SHAPES = (("answer_a", "answer_b", "label"), ("chosen", "rejected"), ("answer", "label"))
_VERDICTS = {
    "A": rf"({_ANSWER}|model)?[a1]|first|a>+b",
    "B": rf"({_ANSWER}|model)?[b2]|second|b>+a",
    "tie": r"tie(\(bothbad\))?|equal|a=b",
}
_PASSES = {"pass": "pass(ed)?|true|yes|correct", "fail": "fail(ed)?|false|no|incorrect"}


class Item(NamedTuple):
    question: Question
    answers: tuple[str, ...]
    label: str
    """For a pair it is A, B or tie, and for one answer pass, fail or a number."""


class LabelledSet(NamedTuple):
    name: str
    items: Sequence[Item]
    notices: Sequence[str] = ()

    @property
    def has_pairs(self) -> bool:
        return len(self.items[0].answers) == 2


def item_of(question: Question, answers: tuple[str, ...], label: str) -> Item:
    """The id covers the answers, since one question may have many pairs and they may be edited."""
    id_ = f"{question.id or 'q'}-{digest([question.wording, answers])[:8]}"
    return Item(replace(question, id=id_, meta={**question.meta, LABEL: label}), answers, label)


def read_labelled(path: Path, name: str) -> LabelledSet:
    rows, whole = read_table(path, lambda name: is_column(name) or bool(_role_of(name)))
    where = f"{path}:{rows[0][0]}"
    ours = _our_columns(whole.names, where)
    rest = [{k: v for k, v in row.items() if k not in ours.values()} for _, row in rows]
    if not (layout := Layout(rest)).has("turns"):
        raise InputError(f"{where}: no column holds the question. Name one 'question'.")
    files = ImageFiles(path.parent)
    notices = [*leave_unmeant(rest, layout, files), *layout.describe()]
    found: dict[object, tuple[int, Item]] = {}
    repeats, problems = [], []
    for (line, row), other in zip(rows, rest, strict=True):
        try:
            item = _item(row, ours, _question(other, layout, files))
            first, same = found.setdefault(item.question.id, (line, item))
            if _content(same) != _content(item):
                raise InputError(
                    f"line {first} has the same question and answers, with another label, "
                    "subset or reference. Keep one of the two."
                )
            repeats += [str(line)] * (first != line)
        except InputError as problem:
            problems.append(f"{path}:{line}: {problem}")
    refuse(problems)
    if repeats:
        notices.append(f"a row that repeats an earlier one is left out (lines {some(repeats)}).")
    items = _of_one_kind([*found.values()], path)
    return LabelledSet(name, items, [f"{path}: {notice}" for notice in notices])


def _content(item: Item) -> object:
    return item.label, item.question.category, item.question.reference


def _role_of(name: str) -> str | None:
    plain = re.sub(r"[\W_]", "", name)
    return next((role for role in _COLUMNS if re.fullmatch(_COLUMNS[role], plain)), None)


def _our_columns(names: Sequence[str], where: str) -> dict[str, str]:
    """Return the name of the column for each answer, the label and any subset."""
    found = {role: [name for name in names if _role_of(name) == role] for role in _COLUMNS}
    # Half of a pair must not be read as a grade, with its other answer as the reference.
    shape = next((each for each in _SHAPES if any(found[role] for role in each[:2])), None)
    if shape is None or not all(found[role] for role in shape):
        raise InputError(
            f"{where}: pairs need the columns 'answer_a', 'answer_b' and 'label', or 'chosen' and "
            f"'rejected', and grades need 'answer' and 'label'. Rename or add them; the file has: "
            f"{some([name[:40] for name in names], most=12)}."
        )
    roles = [role for role in (*shape, "subset") if found[role]]
    for role in (role for role in roles if found[role][1:]):
        raise InputError(
            f"{where}: '{found[role][0]}' and '{found[role][1]}' could both be the {role}. "
            "Remove one, or rename it to something like 'notes'."
        )
    return {role: found[role][0] for role in roles}


def _question(row: Row, layout: Layout, files: ImageFiles) -> Question:
    question = question_in(row, layout, True, files)
    if len(question.asked_turns) > 1:
        raise InputError(
            "the question has several turns, and only the last is answered. "
            "Give the replies to the others as 'history', with 'first_turn', or use 'messages'."
        )
    name, value = layout.cell(row, "question_id")
    return replace(
        question, id=(cells.text(name, cells.plain_id(value, lambda _: False)) or "").strip()
    )


def _item(row: Row, ours: dict[str, str], question: Question) -> Item:
    said = {role: cells.text(name, row.get(name)) or "" for role, name in ours.items()}
    subset = said.pop("subset", "").strip() or question.category
    if subset.lower() == "all":
        raise InputError("the subset 'all' stands for the whole set. Give this one another name.")
    for role in (role for role in said if not said[role]):
        raise InputError(f"'{ours[role]}' is blank. Fill it in, or delete the row.")
    written = said.pop("label", "A")
    label = _label(written, is_pair=len(said) == 2)
    if label is None:
        wanted = "A, B or tie (or 1 or 2)" if len(said) == 2 else "a number, pass or fail"
        raise InputError(f"'{ours['label']}' is '{written[:40]}'. Write {wanted}.")
    return item_of(replace(question, category=subset), tuple(said.values()), label)


def _label(written: str, is_pair: bool) -> str | None:
    grade = cells.number(written.strip())
    word = re.sub(r"[\s_]", "", written.lower()) if grade is None else f"{grade:g}"
    if grade is not None and not is_pair:
        return word
    known = _VERDICTS if is_pair else _PASSES
    return next((label for label in known if re.fullmatch(known[label], word)), None)


def _of_one_kind(numbered: Sequence[tuple[int, Item]], path: Path) -> list[Item]:
    """Read grades that are all 0 or 1 as fail and pass, and refuse numbers among such words."""
    items = [item for _, item in numbered]
    if {item.label for item in items} == {"0", "1"}:
        words = ["pass" if item.label == "1" else "fail" for item in items]
        return [
            Item(replace(q, meta={**q.meta, LABEL: word}), answers, word)
            for (q, answers, _), word in zip(items, words, strict=True)
        ]
    for line, item in numbered:
        if (item.label in _PASSES) != (items[0].label in _PASSES):
            raise InputError(
                f"{path}:{line}: the label is '{item.label}', but line {numbered[0][0]} has "
                f"'{items[0].label}'. Use only numbers, or only pass and fail."
            )
    return items
