"""The lowest grades of each judge, with the conversation and the reason."""

import json
from collections.abc import Iterator

import pyarrow

from mtjudge.api.reading.leaderboard import Board, Options, find_boards
from mtjudge.api.rows import Row
from mtjudge.config.definitions import Question
from mtjudge.errors import InputError
from mtjudge.judging.recorded import as_spoken
from mtjudge.judging.templates import user_messages
from mtjudge.judging.traces import trace_of
from mtjudge.store.reader import Reader

_NUMBER, _WHOLE, _TEXT = pyarrow.float64(), pyarrow.int64(), pyarrow.string()
_OF_A_BOARD = {
    **dict.fromkeys(("scale_min", "scale_max"), _NUMBER),
    **dict.fromkeys(("rubric", "source"), _TEXT),
    "questions_left_out": _WHOLE,
}
_COLUMNS = {
    **dict.fromkeys(("bench", "judge", "model", "question_id"), _TEXT),
    **dict.fromkeys(("turn", "sample"), _WHOLE),
    "category": _TEXT,
    "score": _NUMBER,
    "passed": pyarrow.bool_(),
    "reason": _TEXT,
    "conversation": pyarrow.list_(pyarrow.struct([("role", _TEXT), ("content", _TEXT)])),
    **dict.fromkeys(("graded", "expected"), _WHOLE),
    **_OF_A_BOARD,
}


def worst(reader: Reader, options: Options) -> pyarrow.Table:
    """Each judge has a list of its own, since the scores of two judges cannot be compared."""
    boards, _ = find_boards(reader, reader.versions(), options)
    graded = [board for board in boards if any(row["expected"] for row in board.rows)]
    if boards and not graded:
        raise InputError("--worst needs grades. Run the sweep with the mode 'single'.")
    rows = [row for board in graded for row in _lowest(reader, board, options.worst or 0)]
    return pyarrow.Table.from_pylist(rows, pyarrow.schema(_COLUMNS.items()))


def _lowest(reader: Reader, board: Board, most: int) -> Iterator[Row]:
    first = next(row for row in board.rows if row["expected"])
    about = {name: first[name] for name in ("bench", "judge", *_OF_A_BOARD)}
    about |= {name: sum(row[name] or 0 for row in board.rows) for name in ("graded", "expected")}
    ids = board.shown._asdict() | {"judge": first["judge_id"], "most": min(most, about["graded"])}
    rows = list(reader.dicts("worst.grades", **ids))
    whose = [(row["question_key"], row["model_id"], row["sample"]) for row in rows]
    questions, answers = reader.questions(board.shown.bench), reader.answers(whose)
    for row, key in zip(rows, whose, strict=True):
        said = _conversation(questions[row["question_key"]], answers[key], row["turn"])
        conversation = [{"role": role, "content": text} for role, text in said if text]
        yield row | about | {"reason": _reason(row), "conversation": conversation}


def _conversation(
    question: Question, answers: dict[int, str], turn: int
) -> Iterator[tuple[str, str | None]]:
    """An imported grade may have come without its answer, or its question's text."""
    if question.recorded:
        yield from as_spoken(question.recorded, turn)
        return
    yield "system", question.system
    replies = question.conversation({turn: ""} | answers, turn)
    for asked, reply in zip(user_messages(question, turn), replies, strict=False):
        yield "user", asked
        trace = trace_of(reply)
        yield from (("document", text) for text in trace.documents)
        yield from (("assistant" if tag == "reply" else tag, text) for tag, text in trace.steps)
        yield "assistant", reply


def _reason(row: Row) -> str | None:
    unmet = [each for each in json.loads(row["criteria"] or "[]") if not each["met"]]
    lines = (f"Not met: {each['criterion']}\n  {each['reason'] or ''}".strip() for each in unmet)
    return "\n".join(lines) or row["reason"]
