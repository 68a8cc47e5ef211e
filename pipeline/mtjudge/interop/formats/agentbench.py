"""AgentBench's results: `runs.jsonl` and `error.jsonl`, in a folder `MODEL/TASK`."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from mtjudge.benches.agentbench import BENCHES, READ, STANDARD
from mtjudge.benches.files.cells import number
from mtjudge.config.definitions import Question
from mtjudge.errors import InputError
from mtjudge.interop import fields
from mtjudge.interop.fields import Fields, UnreadableError
from mtjudge.interop.formats import Format
from mtjudge.interop.result_file import Entry, FileKind, Item, Note, NotResultsError
from mtjudge.providers.own import as_json
from mtjudge.tables import Row, read_rows

_JUDGE = "agentbench"
_FILE = re.compile(r"(runs|error)\.jsonl(\.gz)?")
_TASK = re.compile(r"(\w+?)(?:bench)?-(?:std|(dev))")
# Where no folder names the environment, its opening message does.
_SIGNS = {"MySQL": STANDARD, "Ubuntu": "agentbench-os"}
_FAILED = Note("task_failed", "no value", "the task failed to run, and so has no score")
_NO_REWARD = Note("no_reward", "no value", "the result has no 'reward' from 0 to 1")
_TASK_ERROR = Note("task_error", "kept", "the status is 'task error', and AgentBench counts it")


def _sound_rows(path: Path) -> Iterator[Row]:
    with suppress(InputError):
        yield from (row for _, row in read_rows(path, skip=lambda *_: None))


def _recognise(row: Row) -> FileKind | None:
    return "answers" if {"index", "error", "output"} <= row.keys() and "folder" in row else None


def _owns(path: Path) -> bool:
    is_named = bool(_FILE.fullmatch(path.name)) and path.is_file()
    return is_named and {"index", "error", "output"} <= next(_sound_rows(path), {}).keys()


def _split(path: Path) -> Iterator[tuple[int, Row]]:
    """Add what only the folder tells: the model, the bench, and whether indexes are the bench's."""
    folder = path.resolve().parent
    runs = (row for file in sorted(folder.glob("runs.jsonl*")) for row in _sound_rows(file))
    played = [(str(row.get("index")), said[:3]) for row in runs if (said := _messages(row))]
    if task := _TASK.fullmatch(folder.name):
        model, bench = folder.parent.name, f"agentbench-{task[1]}{'-dev' * bool(task[2])}"
    else:
        opening = str([said[0] for _, said in played[:1]])
        model, bench = folder.name, next((b for s, b in _SIGNS.items() if s in opening), _JUDGE)
    alike = (known.id == index for index, said in played if (known := _task_of(bench, index, said)))
    is_alike = all(alike)
    if path.name.startswith("error") and not is_alike:
        raise NotResultsError(f"{path}: its run numbered the tasks anew, so none can be named.")
    broken: list[tuple[int, Row]] = []
    for line, row in read_rows(path, skip=lambda line, _: broken.append((line, {}))):
        yield line, {**row, "folder": (model, bench, is_alike)}
    yield from broken


def _read(row: Fields, _: object) -> Item:
    model, bench, is_numbered_alike = row.get("folder")
    row.get("time")
    if not re.fullmatch(r"[\w.-]{1,80}", index := str(row.get("index"))) or index == "None":
        raise UnreadableError("'index' is missing, or is no id")
    item = Item(index, bench=bench, scale=(0, 1), pass_mark=1)
    answer = Entry(1, fields.name(model, "the model's folder"))
    task = _task_of(bench, index, said := _messages(row))
    if not (task or is_numbered_alike):
        raise UnreadableError("it holds no question of the bench, and its index is not the bench's")
    if not (output := _object(row.get("output"))):
        cause = fields.text(f"{row.get('error')}: {row.get('info')}"[:500])
        item.entries = [item.fail(answer, "failed", _FAILED)._replace(message=cause)]
        return item
    result = _object(output.get("result"))
    if task:
        item.question_id = task.id
    elif prompt := next((m.get("content") for m in said if m.get("role") == "user"), None):
        # The text protocol opens every task with the same message.
        item.asked = {1: fields.text(prompt) or ""} if "messages" in result else {}
    if "answer" in result and "type" in result:
        if not task:
            raise UnreadableError("its question is not one of the bench's, so it cannot be scored")
        score: float | None = float(_is_right(str(result["answer"]), task))
    else:
        written = fields.first(result, "reward", "result")
        score = float(written) if isinstance(written, bool) else number(written)
    item.notes += [_TASK_ERROR] * (output.get("status") == "task error")
    status = fields.text(output.get("status"))
    grade = answer._replace(judge=_JUDGE, score=score, message=status)
    if score is None or not 0 <= score <= 1:
        grade = item.fail(grade, "unparsed", _NO_REWARD)
    item.entries = [_with_steps(answer, said, "messages" in result), grade]
    return item


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _messages(row: Row) -> list[dict[str, Any]]:
    output = _object(row.get("output"))
    listed = _object(output.get("result")).get("messages") or output.get("history")
    messages = map(_object, listed if isinstance(listed, list) else ())
    return [m | {"role": "assistant"} if m.get("role") == "agent" else m for m in messages]


def _with_steps(answer: Entry, said: list[dict[str, Any]], has_tools: bool) -> Entry:
    own = [n for n, message in enumerate(said) if message.get("role") == "assistant"]
    text, steps = (fields.text(said[own[-1]].get("content")), said[own[0] :]) if own else ("", [])
    details = {"messages": steps} | ({} if has_tools else {"protocol": "text"})
    return answer._replace(text=text or "", details=as_json(details))


@cache
def _tasks(bench: str) -> Mapping[str, Question]:
    return {each.id: each for each in BENCHES[bench].load().questions} if bench in BENCHES else {}


def _task_of(bench: str, index: object, said: list[dict[str, Any]]) -> Question | None:
    """Find a database task by its words, since a run on some of the tasks numbers them anew."""
    tasks = _tasks(bench)
    prompt = "\n".join(str(m.get("content")) for m in said[:3] if m.get("role") == "user")
    likely = filter(None, [tasks.get(str(index)), *tasks.values()])
    return next((t for t in likely if all(part in prompt for part in t.turns[0].split("\n"))), None)


def _is_right(answer: str, task: Question) -> bool:
    """Score as the text protocol did, which stored no verdict. Only literals are evaluated."""
    expected = json.loads(str(task.reference[0]))
    if task.category != READ:
        return answer == str([tuple(expected)])
    try:
        with warnings.catch_warnings(action="ignore"):
            given = list(ast.literal_eval(answer.strip()))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        given = [answer]
    with suppress(ValueError, TypeError, OverflowError):
        if len(given) == len(expected) == 1:
            return float(given[0]) == float(expected[0])
    return all(each in expected for each in given) and all(each in given for each in expected)


FORMAT = Format(recognise=_recognise, read={"answers": _read}, owns=_owns, split=_split)
