"""tau-bench's results: a reward for each trial of a task. The trials are stored as samples."""

import re

from mtjudge.benches.files.cells import number
from mtjudge.interop import fields
from mtjudge.interop.fields import Fields, UnreadableError
from mtjudge.interop.formats import Format
from mtjudge.interop.result_file import MAX_SAMPLES, Entry, Item, Note
from mtjudge.providers.own import as_json
from mtjudge.tables import Row, as_written

_NAME = "tau-bench"
_COLUMNS = {"task_id", "trial", "reward"}
_TOLERANCE = 1e-6
"""A reward this close to 1 is a success, as in tau-bench."""
_POLICY = re.compile(r"\W*(airline|retail) agent policy", re.IGNORECASE)
_ERROR = Note("trial_error", "no value", "the trial ended in an error")
_NO_REWARD = Note("no_score", "no value", "the reward is not a number from 0 to 1")


def _read(row: Fields, _: object) -> Item:
    task, trial = number(row.get("task_id")), number(row.get("trial"))
    if task is None or task % 1:
        raise UnreadableError("'task_id' is not a whole number")
    item = Item(str(int(task)), scale=(0, 1), pass_mark=1)
    if trial is None or trial % 1 or not 0 <= trial < MAX_SAMPLES:
        raise UnreadableError(f"'trial' is not a whole number from 0 to {MAX_SAMPLES - 1:,}")
    info = _object(row.get("info"))
    item.asked = fields.by_turn([fields.text(_object(info.get("task")).get("instruction"))])
    blank = Entry(1, (fields.text(row.get("model")) or "").strip(), sample=int(trial) + 1)
    grade, reward = blank._replace(judge=_NAME), number(row.get("reward"))
    messages = [_object(each) for each in fields.listed(row.get("traj")) or ()]
    # tau-bench gives a crashed trial a reward of 0. pandas may flatten `info` into columns.
    if info.get("error") is not None or row.get("info.error"):
        item.entries = [item.fail(entry, "failed", _ERROR) for entry in (blank, grade)]
        return item
    item.entries = [_answer(blank, messages, item)] if messages else []
    if reward is None or not 0 <= reward <= 1 + _TOLERANCE:
        item.entries.append(item.fail(grade, "unparsed", _NO_REWARD))
    else:
        item.entries.append(grade._replace(score=1.0 if reward >= 1 - _TOLERANCE else reward))
    return item


def _answer(answer: Entry, messages: list[Row], item: Item) -> Entry:
    """Take the agent's last words as its answer, with the whole conversation as its details."""
    # Each domain numbers its tasks from 0, and only the agent's policy names the domain.
    if domain := _POLICY.match(fields.text(messages[0].get("content")) or ""):
        item.bench = f"{_NAME}-{domain[1].lower()}"
    said = [fields.text(m.get("content")) for m in messages if m.get("role") == "assistant"]
    details = as_json({"messages": as_written([m for m in messages if m.get("role") != "system"])})
    last = next(filter(None, reversed(said)), "")
    return fields.unless_blank_or_failed(item, answer._replace(text=last, details=details))


def _object(value: object) -> Row:
    if isinstance(value, str):  # A cell spells the object out.
        value = next(iter(fields.listed(f"[{value}]") or ()), None)
    return value if isinstance(value, dict) else {}


FORMAT = Format(
    recognise=lambda row: "grades" if row.keys() >= _COLUMNS else None,
    read={"grades": _read},
    columns=_COLUMNS,
    bench=_NAME,
)
