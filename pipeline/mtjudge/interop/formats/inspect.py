"""Inspect's logs: the task is the bench, an epoch is a sample, and each scorer is a judge."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mtjudge.benches.files.cells import number
from mtjudge.config.value_types import Scale
from mtjudge.errors import InputError, some
from mtjudge.interop import fields, inspect_log
from mtjudge.interop.fields import Fields
from mtjudge.interop.formats import Format
from mtjudge.interop.inspect_log import Log, Sample
from mtjudge.interop.result_file import Entry, FileKind, Grading, Item, Note, NotResultsError
from mtjudge.judging.imported_texts import INSPECT_LETTERS
from mtjudge.providers.own import as_json
from mtjudge.tables import Row

_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_USUAL = Grading((0, 1), pass_mark=1)
_CUT_OFF = "max_tokens", "model_length"
_ERROR = Note("sample_error", "no value", "the sample ended in an error")


def _split(path: Path) -> Iterator[tuple[int, Row]]:
    """Yield each sample with what the whole log says of it. A log has no lines to number."""
    log = inspect_log.read(path)
    if not log.samples:
        raise NotResultsError(
            f"{path}: the log holds no samples, and the score in its header is not imported "
            "without them. Run the task again, with its samples logged."
        )
    shared = {"log": log, "scorers": _scorers(log), "notes": list(_notes(log))}
    for position, sample in enumerate(log.samples, 1):
        yield position, shared | {"inspect_sample": sample}


def _scorers(log: Log) -> dict[str, list[float]]:
    """Return each scorer with the lowest and highest of its numbers, if it gives any."""
    numbers: dict[str, list[float]] = {}
    for sample in log.samples:
        for scorer, score in sample.scores.items():
            own = numbers.setdefault(scorer, [])
            if not sample.has_error and (value := _number(score.value)) is not None:
                own[:] = min([value, *own]), max([value, *own])
    if not numbers and any(sample.has_error for sample in log.samples):
        return {scorer.name.rpartition("/")[2]: [] for scorer in log.eval.scorers}
    return numbers


def _notes(log: Log) -> Iterator[Note]:
    config = log.eval.config
    if log.status != "success":
        planned = len(log.eval.dataset.sample_ids) * config.epochs
        held = f", with {len(log.samples):,} of its {planned:,} samples" if planned else ""
        yield Note("unfinished", "kept", f"the log is unfinished ('{log.status[:40]}'){held}")
    if not any(sample.scores for sample in log.samples):
        yield Note("unscored", "kept", "the log holds no scores; 'inspect score' adds them")
    if others := [f"'{name[:40]}'" for name in config.epochs_reducer if name != "mean"]:
        cause = f"Inspect reduced the epochs by {some(others)}, but the score here is their mean"
        yield Note("other_reducer", "kept", cause)


def _recognise(row: Row) -> FileKind | None:
    if not isinstance(row.get("inspect_sample"), Sample):
        return None
    return "grades" if row["scorers"] else "answers"


def _read(row: Fields, scale: Scale | None) -> Item:
    log, sample, scorers = (row.get(field) for field in ("log", "inspect_sample", "scorers"))
    item = Item(fields.name(str(sample.id), "id"), notes=[*row.get("notes")])
    item.bench = fields.name(log.eval.task, "task")
    item.asked = fields.by_turn([_question(sample, item)])
    blank = Entry(1, fields.name(log.eval.model, "model"), sample=sample.epoch)
    item.entries = [_answer(blank, sample, item)]
    for scorer, ends in scorers.items():
        grade = blank._replace(judge=fields.name(scorer, "scorer"))
        item.gradings[grade.judge] = _grading(log, scorer, ends, scale)
        item.entries.append(_grade(grade, scorer, sample, item))
    return item


def _grading(log: Log, scorer: str, ends: Sequence[float], stated: Scale | None) -> Grading:
    """Refuse numbers off the scale, since a mean of those that fit would mislead."""
    if not ends:
        return _USUAL
    low, high = stated or (0, 1)
    if ends[0] < low or ends[1] > high:
        raise InputError(
            f"{log.path}: the scorer '{scorer}' gives from {ends[0]:g} to {ends[1]:g}, which is "
            f"off the scale of {low:g} to {high:g}. Give its lowest and highest possible scores, "
            f"as in --scale {math.floor(min(0, ends[0]))}-{math.ceil(max(1, ends[1]))}."
        )
    return _USUAL if (low, high) == _USUAL.scale else Grading(stated)


def _grade(grade: Entry, scorer: str, sample: Sample, item: Item) -> Entry:
    if sample.has_error:
        return item.fail(grade, "failed", _ERROR)
    if not (score := sample.scores.get(scorer)):
        return item.fail(grade, "failed", Note("no_score", "no value", f"'{scorer}' gave no value"))
    grade = grade._replace(reply=fields.text(score.explanation), score=_value(score.value))
    if grade.score is None:
        cause = f"the value of '{scorer}' is not C, P, I, N, yes, no or a number"
        return item.fail(grade, "unparsed", Note("no_score", "no value", cause))
    return grade


def _value(written: object) -> float | None:
    word = str(written) if isinstance(written, str | bool) else ""
    return INSPECT_LETTERS.get(word, _WORDS.get(word.lower(), _number(written)))


def _number(written: object) -> float | None:
    """A comma in a text may be a decimal mark or not, and Inspect takes it for no number."""
    value = None if "," in str(written) else number(written)
    return value if value is not None and math.isfinite(value) else None


def _question(sample: Sample, item: Item) -> str | None:
    if isinstance(sample.input, str):
        return fields.text(sample.input)
    return "\n\n".join(_text(said.content, item) for said in sample.input if said.role == "user")


def _answer(answer: Entry, sample: Sample, item: Item) -> Entry:
    if sample.has_error:
        return item.fail(answer, "failed", _ERROR)
    choice = next(iter(sample.output.choices), None)
    answer = answer._replace(
        text=_text(choice.message.content, item) if choice else "",
        truncated=bool(sample.limit or (choice and choice.stop_reason in _CUT_OFF)),
        details=_tool_use(sample, item),
    )
    return fields.unless_blank_or_failed(item, answer)


def _tool_use(sample: Sample, item: Item) -> str | None:
    """Return the calls and their results in OpenAI's form, as a run stores them."""
    messages: list[Row] = []
    for said in sample.messages:
        if said.role == "tool":
            result = said.error.get("message") or _text(said.content, item)
            messages.append({"role": "tool", "tool_call_id": said.tool_call_id, "content": result})
        elif said.tool_calls:
            calls = [
                {"id": call.id, "type": "function"}
                | {"function": {"name": call.function, "arguments": as_json(call.arguments)}}
                for call in said.tool_calls
            ]
            content = _text(said.content, item)
            messages.append({"role": "assistant", "content": content, "tool_calls": calls})
    return as_json({"messages": messages}) if messages else None


def _text(content: str | list[dict[str, Any]], item: Item) -> str:
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    kinds = {str(part.get("type"))[:40] for part in parts} - {"text"}
    item.left_out |= {f"a message's '{kind}' part" for kind in kinds}
    return "\n".join(filter(None, (fields.text(part.get("text")) for part in parts)))


FORMAT = Format(
    recognise=_recognise,
    read={"answers": _read, "grades": _read},
    owns=inspect_log.is_log,
    split=_split,
)
