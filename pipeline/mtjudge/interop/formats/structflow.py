"""StructFlowBench's dialogues, with a model's response and the judge's marks added to each turn."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mtjudge.benches import structflow
from mtjudge.errors import InputError
from mtjudge.interop import fields
from mtjudge.interop.fields import Fields, UnreadableError
from mtjudge.interop.formats import Format
from mtjudge.interop.result_file import Entry, FileKind, Item, Note
from mtjudge.judging.criteria import marked
from mtjudge.tables import Row, read_rows, stem

_TURNS = "whole_conv"
_JUDGED = "_evaluate"
_JUDGE = "structflow-judge"
"""The files do not say who judged."""
_OF_THE_BENCH = (
    "conv_purpose",
    "conv_topic",
    "conv_task",
    "summarized_prompts",
    "structure",
    "user_type",
)
_FAILED = Note("judge_error", "no value", "a turn's 'judge result' is missing, or an error")
_UNANSWERED = Note("judged_error", "no value", "a turn was judged without a response")
_MISCOUNTED = Note("miscounted", "no value", "a 'judge result' lacks one judgement for each check")
_ODD = Note("odd_judgement", "kept", "a judgement is neither 'Yes' nor 'No', and counts as not met")


def _recognise(row: Row) -> FileKind | None:
    """The bench's own file has no response, so a folder that holds it can still be imported."""
    if not isinstance(turns := row.get(_TURNS), list):
        return None
    is_answered = any(isinstance(turn, dict) and "response" in turn for turn in turns)
    return "answers" if is_answered or "model" in row else None


def _owns(path: Path) -> bool:
    with suppress(InputError):
        if path.is_file() and stem(path).endswith(_JUDGED):
            return any(_TURNS in row for _, row in read_rows(path))
    return False


def _split(path: Path) -> Iterator[tuple[int, Row]]:
    model = stem(path).removesuffix(_JUDGED)
    return ((line, row | {"model": model}) for line, row in read_rows(path))


def _read(row: Fields, _: object) -> Item:
    turns, model = row.get(_TURNS), fields.text(row.get("model")) or ""
    try:
        item = Item(structflow.dialogue_id(turns), scale=structflow.SCALE, bench=structflow.NAME)
    except (KeyError, TypeError, AttributeError):
        raise UnreadableError("a turn lacks its 'user prompt' or its 'constraints'") from None
    if not (turns and all(map(structflow.checklist, turns))):
        raise UnreadableError("it has no turn, or a turn has no check")
    for name in _OF_THE_BENCH:  # These hold no result, so they are not reported as left out.
        row.get(name)
    answers = [
        fields.unless_blank_or_failed(item, Entry(n, model, text=fields.text(turn.get("response"))))
        for n, turn in enumerate(turns, 1)
    ]
    is_judged = model or any("judge_result" in turn for turn in turns)
    grades = [_grade(item, *pair) for pair in zip(answers, turns, strict=True) if is_judged]
    item.entries = answers + grades
    return item


def _grade(item: Item, answer: Entry, turn: Row) -> Entry:
    grade, checks = Entry(answer.turn, answer.model, _JUDGE), structflow.checklist(turn)
    if answer.status != "ok":
        return item.fail(grade, "failed", _UNANSWERED)
    if not isinstance(marks := turn.get("judge_result"), list):
        return item.fail(grade, "failed", _FAILED)
    if len(marks) != len(checks) or not all(
        isinstance(m, dict) and "judgement" in m for m in marks
    ):
        return item.fail(grade, "unparsed", _MISCOUNTED)
    item.notes += [_ODD for mark in marks if mark["judgement"] not in ("Yes", "No")]
    read = marked(checks, [(m["judgement"] == "Yes", fields.text(m.get("reason"))) for m in marks])
    return grade._replace(score=read.score, details=read.details)


FORMAT = Format(
    recognise=_recognise,
    read={"answers": _read},
    columns=(_TURNS,),
    bench=structflow.NAME,
    owns=_owns,
    split=_split,
)
