"""Lays out blind ballots as a sheet, in which whatever a model wrote stays text."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence

from mtjudge.analysis.blinding import blinded
from mtjudge.config.definitions import Question
from mtjudge.display import inert
from mtjudge.judging.templates import at_turn
from mtjudge.store.reader import Reader
from mtjudge.store.records import BallotRecord

Answers = list[list[str]]
"""The answers of side A and of side B, from the first turn to the one that is voted on."""

_TEXTS = "background", "earlier_a", "earlier_b", "question", "answer_a", "answer_b"
_ALWAYS = _TEXTS[3:]
# A cell holds 32,767 units of UTF-16, and an emoji takes two.
_CELL = 16_000
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_XLSX_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
# A spreadsheet would run the one as a formula, and turn the other into a number or a date.
_NOT_TEXT_IN_CSV = re.compile(r"\s*[=+\-@]|\t|[\d\s.,:/%$eE-]+$")


def answers_shown(reader: Reader, ballots: Sequence[BallotRecord]) -> list[Answers]:
    sides = [[(b.question_key, id_, 1) for id_ in (b.model_id, b.opponent_id)] for b in ballots]
    said = reader.answers([side for two in sides for side in two])
    return [
        [[said[side].get(turn, "") for turn in range(1, ballot.turn + 1)] for side in two]
        for ballot, two in zip(ballots, sides, strict=True)
    ]


def texts_of(question: Question, answers: Answers, names: Collection[str]) -> dict[str, str]:
    """Return a ballot's cells, without the models' `names`."""
    turn = len(answers[0])
    given = [("System prompt", question.system), *(("Document", c) for c in question.context)]
    given.append(("Reference answer", at_turn(question.reference, turn)))
    cells = {"background": _titled(given), "question": question.turns[turn - 1]}
    both = blinded(answers, names, [*question.turns, *cells.values()])
    # Beside a trace, a plain answer has its title too, or it could pass for one with a trace.
    has_traces = any(answer.trace for own in both for answer in own)
    for side, own in zip("ab", both, strict=True):
        said = [_titled([*trace, ("Reply", text)]) if has_traces else text for trace, text in own]
        earlier: list[tuple[str, str | None]] = []
        for n in range(1, turn):
            reply = at_turn(question.history, n) or said[n - 1]
            earlier += [("User", question.turns[n - 1]), (f"Assistant {side.upper()}", reply)]
        cells |= {f"earlier_{side}": _titled(earlier), f"answer_{side}": said[-1]}
    return cells


def table_of(ballots: Mapping[str, Mapping[str, str]]) -> list[list[str]]:
    """Return a header and a row for each ballot. A long text goes on in further columns."""
    columns = {"ballot": list(ballots)}
    for name in _TEXTS:
        texts = [_NOT_XML.sub("\ufffd", inert(cells[name])) for cells in ballots.values()]
        longest = max(name in _ALWAYS, *map(len, texts))
        for part, start in enumerate(range(0, longest, _CELL), 1):
            heading = name if part == 1 else f"{name}_part_{part}"
            columns[heading] = [text[start : start + _CELL] for text in texts]
    columns |= {name: [""] * len(ballots) for name in ("winner", "voter")}
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def as_csv(table: Sequence[Sequence[str]]) -> bytes:
    stream = io.StringIO()
    rows = ([f"'{cell}" if _NOT_TEXT_IN_CSV.match(cell) else cell for cell in r] for r in table)
    # Unquoted, a cell would split at a semicolon or a tab in some programs.
    csv.writer(stream, quoting=csv.QUOTE_ALL).writerows(rows)
    return stream.getvalue().encode("utf-8-sig")  # Excel needs the mark to see UTF-8.


def as_xlsx(table: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet, wrapped = book.worksheets[0], Alignment(wrap_text=True, vertical="top")
    for row, texts in enumerate(table, 1):
        for column, text in enumerate(texts, 1):
            cell = sheet.cell(row, column, _XLSX_ESCAPE.sub("_x005F_", text) or None)
            cell.alignment = wrapped
            if text:
                cell.data_type, cell.quotePrefix = "s", True
    choices = DataValidation(type="list", formula1='"A,B,tie,skip"', showInputMessage=True)
    choices.prompt = "Which answer is better: A, B or tie? Write skip if you cannot tell."
    for column, heading in enumerate(table[0], 1):
        sheet.cell(1, column).font, letter = Font(bold=True), get_column_letter(column)
        sheet.column_dimensions[letter].width = 60 if heading.startswith(_TEXTS) else 16
        if heading == "winner":
            choices.add(f"{letter}2:{letter}{len(table)}")
    sheet.add_data_validation(choices)
    sheet.title, sheet.freeze_panes, sheet.auto_filter.ref = "Ballots", "A2", sheet.dimensions
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def _titled(parts: Sequence[tuple[str, str | None]]) -> str:
    return "\n\n".join(f"{title}:\n{text}" for title, text in parts if text)
