"""A file of questions, in any format and under any of the usual column names."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from mtjudge.benches import cells
from mtjudge.benches.columns import Layout, is_column, is_empty
from mtjudge.benches.ids import InUse, plain_id
from mtjudge.benches.question_row import question_in
from mtjudge.config.definitions import Question, digest
from mtjudge.errors import InputError, refuse, some
from mtjudge.tables import Row, read_rows

MAX_QUESTIONS = 1_000_000


def read_questions(
    path: Path, with_references: bool = True, in_use: InUse = lambda _: False
) -> tuple[list[Question], list[str]]:
    """The questions, and notices of what the user may not expect."""
    rows, layout = read_table(path)
    if not layout.has("turns"):
        raise InputError(
            f"{path}:{rows[0][0]}: no column holds the question. Name one 'question', 'turns' or "
            f"'messages'; the file has: {some([name[:40] for name in layout.names])}."
        )
    has_ids = any(layout.filled(row, "question_id") for _, row in rows)
    questions: dict[str, Question] = {}
    lines: dict[str, int] = {}
    repeats, problems = [], []
    for line, row in rows:
        try:
            question = question_in(row, layout, with_references)
            id_ = _id(row, layout, in_use) if has_ids else _derived_id(question)
            question = replace(question, id=id_)
            if question.id not in questions:
                questions[question.id], lines[question.id] = question, line
            elif not has_ids and question == questions[question.id]:
                repeats.append(str(line))
            else:
                same = f"question_id {question.id}" if has_ids else "this question"
                raise InputError(
                    f"{same} is already used on line {lines[question.id]}. "
                    "Give each of the two an id of its own, or delete one."
                )
        except InputError as problem:
            problems.append(f"{path}:{line}: {problem}")
    refuse(problems)
    found = list(questions.values())
    return found, [f"{path}: {notice}" for notice in _notices(layout, has_ids, repeats, found)]


def read_table(path: Path) -> tuple[list[tuple[int, Row]], Layout]:
    numbered = list(islice(read_rows(path, known=is_column, titles=True), MAX_QUESTIONS + 1))
    if len(numbered) > MAX_QUESTIONS:
        raise InputError(f"{path}: holds more than {MAX_QUESTIONS:,} rows. Split the file.")
    if not (
        rows := [(line, row) for line, row in numbered if not all(map(is_empty, row.values()))]
    ):
        raise InputError(f"{path}: has no rows. Write one for each question.")
    return rows, Layout(row for _, row in rows)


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
    if partial := [each.id for each in found if None in each.reference[each.first_turn - 1 :]]:
        notices.append(
            f"a turn with a blank reference is judged without one (ids {some(partial)})."
        )
    return list(filter(None, notices))


def _id(row: Row, layout: Layout, in_use: InUse) -> str:
    name, value = layout.cell(row, "question_id")
    if not (id_ := cells.text(name, plain_id(value, in_use))):
        raise InputError(f"'{name}' is blank. Give every row an id, or none.")
    return id_.strip()


def _derived_id(question: Question) -> str:
    """From all that the model is shown. The letter keeps a spreadsheet from seeing a number."""
    return "q" + digest([question.turns, question.system, question.context, question.history])[:12]
