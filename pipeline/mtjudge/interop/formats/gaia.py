"""A submission to GAIA's leaderboard: each task's final answer, and perhaps the reasoning."""

import logging
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from mtjudge.benches import gaia
from mtjudge.checks.final_answer import final_answer
from mtjudge.errors import InputError
from mtjudge.interop import fields, layout
from mtjudge.interop.fields import Fields
from mtjudge.interop.formats import Format
from mtjudge.interop.formats.fastchat import as_line, write_lines
from mtjudge.interop.result_file import Entry, Item, Note
from mtjudge.store.reader import Reader
from mtjudge.tables import Row

_COLUMNS = "task_id", "model_answer"
_BLANK = Note("blank_answer", "kept", "'model_answer' is blank, which counts as a wrong answer")


def _read(row: Fields, _: object) -> Item:
    """Store the reasoning as the reply, ending in `model_answer`, since that alone is scored."""
    item = Item(fields.name(row.get("task_id"), "task_id"))
    given, reply = fields.text(row.get("model_answer")), fields.text(row.get("reasoning_trace"))
    if row.get("reasoning_trace") and reply is None:
        item.left_out.add("'reasoning_trace'")
    if given is None:
        reply = None
    elif not (reply and reply.strip() and _answer_in(reply) == given):
        reply = f"{reply or ''}\n\n{gaia.MARKER} {' '.join(given.split())}".strip()
    item.notes += [] if given is None or given.strip() else [_BLANK]
    item.entries = [fields.unless_blank_or_failed(item, Entry(1, "", text=reply))]
    return item


def _answer_in(reply: str) -> str:
    return reply.strip() if (marked := final_answer(reply)) is None else marked


def _write(reader: Reader, bench: str | None, folder: Path) -> dict[Path, int]:
    benches = reader.versions().benches(bench)
    benches = [each for each in benches if getattr(each.definition, "source", "") == gaia.NAME]
    if not benches:
        raise InputError("no answers to GAIA were found. Run it first, or check --bench and --db.")
    written = {}
    for version in benches:
        size = len(reader.questions(version.id))
        for model, own in groupby(reader.rows("gaia.answers", bench=version.label), itemgetter(0)):
            path = folder / layout.file_name(version.name) / f"{layout.file_name(model)}.jsonl"
            rows = (_submitted(id_, reply) for _, id_, reply in own)
            written[path] = count = write_lines(path, map(as_line, rows))
            if count < size:
                logging.getLogger("mtjudge").warning(
                    f"{model} has answered {count:,} of the {size:,} questions of {version.name}, "
                    "and its file lacks the others. Run the sweep again before you submit it."
                )
    return written


def _submitted(id_: str, reply: str) -> Row:
    return {"task_id": id_, "model_answer": _answer_in(reply), "reasoning_trace": reply}


FORMAT = Format(
    recognise=lambda row: "answers" if row.keys() >= {*_COLUMNS} else None,
    read={"answers": _read},
    columns=_COLUMNS,
    bench="",
    write=_write,
)
