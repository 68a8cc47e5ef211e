"""AlpacaEval's files: a model's outputs, and a judge's annotations of them against the baseline."""

import json
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from mtjudge.benches.alpaca_eval import BASELINE, LABELS, NAME, question_id
from mtjudge.benches.files.cells import number
from mtjudge.errors import InputError
from mtjudge.interop import fields, layout
from mtjudge.interop.fields import Fields, UnreadableError
from mtjudge.interop.formats import Format
from mtjudge.interop.provenance import split_label
from mtjudge.interop.result_file import Entry, FileKind, Item, Note
from mtjudge.judging.one_token import choice_at
from mtjudge.planning.orders import shows_baseline_first
from mtjudge.providers.loose_json import Json
from mtjudge.store.reader import Reader
from mtjudge.tables import Row

_NULL = Note("null_preference", "no value", "the preference is null")
_ZERO = Note("zero_preference", "kept", "a preference of 0 is a draw, as in AlpacaEval")
_NO_ORDER = Note("no_order", "kept", "it does not show which answer came first; a run's is assumed")


def _recognise(row: Row) -> FileKind | None:
    if {"instruction", "output_1", "output_2", "preference"} <= row.keys():
        return "verdicts"
    is_output = {"instruction", "output"} <= row.keys()
    return "answers" if is_output and ("generator" in row or not fields.has_id(row)) else None


def _item(row: Fields) -> Item:
    if not (asked := fields.text(row.get("instruction"))):
        raise UnreadableError("'instruction' is missing")
    return Item(question_id(asked), category=fields.text(row.get("dataset")), asked={1: asked})


def _answer(row: Fields, item: Item, model: str, field: str) -> Entry:
    return fields.unless_blank_or_failed(item, Entry(1, model, text=fields.text(row.get(field))))


def _read_output(row: Fields, _: object) -> Item:
    item, named = _item(row), row.get("generator")
    model = "" if named is None else fields.name(named, "generator")
    item.entries = [_answer(row, item, model, "output")]
    return item


def _read_annotation(row: Fields, _: object) -> Item:
    item, judge = _item(row), fields.name(row.get("annotator"), "annotator")
    baseline, model = fields.pair(row, "generator_1", "generator_2")
    if split_label(baseline)[0] != BASELINE:
        raise UnreadableError(f"'generator_1' is not {BASELINE}, the baseline of AlpacaEval 2")
    answers = [_answer(row, item, baseline, "output_1"), _answer(row, item, model, "output_2")]
    if any(answer.status == "failed" for answer in answers):
        raise UnreadableError("an output is missing, and the rates need its length")
    chance = _chance(row.get("preference"), item)
    likeliest = Json(row.get("raw_completion"))["logprobs"]["content"][0]["top_logprobs"]
    logprobs = {t["token"].text: number(t["logprob"].value) for t in likeliest if t["token"].text}
    is_first = _is_baseline_first(
        row, next((t for t in logprobs if t in LABELS), None), chance, item
    )
    first, second = (baseline, model) if is_first else (model, baseline)
    # The judge writes one token, so its log-probabilities are all that it said.
    verdict = Entry(1, first, judge, second, reply=json.dumps(logprobs) if logprobs else None)
    if chance is None:
        verdict = item.fail(verdict, "unparsed", _NULL)
    else:
        chance = 1 - chance if is_first else chance
        probability = None if fields.is_true(row.get("read_by_token")) else chance
        verdict = verdict._replace(choice=choice_at(chance), weight=1, probability=probability)
    # The verdict leads, since it is what tells two rows on one instruction apart.
    item.entries = [verdict, *answers]
    return item


def _chance(written: object, item: Item) -> float | None:
    """Return the probability that the model is better than the baseline."""
    if written in (None, ""):
        return None
    if (preference := number(written)) == 0:
        item.notes.append(_ZERO)
        return 0.5
    if preference is None or not 1 <= preference <= 2:
        raise UnreadableError("'preference' is not a number from 1 to 2")
    return preference - 1


def _is_baseline_first(row: Fields, label: str | None, chance: float | None, item: Item) -> bool:
    """The preference is about the models, and the judge's likelier label about their places."""
    if isinstance(stated := row.get("baseline_first"), bool):
        return stated
    if chance is not None and chance != 0.5:
        if label:
            return (label == LABELS[0]) == (chance < 0.5)
        item.notes.append(_NO_ORDER)
    return shows_baseline_first(item.asked[1])


def _write(reader: Reader, bench: str | None, folder: Path) -> dict[Path, int]:
    """Write the first sample of each model in the layout of AlpacaEval's results folder."""
    id_, written = reader.versions().find("bench", bench).id if bench else None, {}
    files = (
        ("outputs", ("generator",), "model_outputs.json"),
        ("annotations", ("generator_2", "annotator"), "annotations.json"),
    )
    for query, folders, name in files:
        rows = reader.dicts(f"alpaca_eval.{query}", bench=id_)
        for _, group in groupby(rows, itemgetter(*folders)):
            own = list(group)
            path = folder.joinpath(*(layout.file_name(own[0][key]) for key in folders), name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(own, indent=2) + "\n", encoding="utf-8")
            written[path] = len(own)
    if not written:
        raise InputError(
            f"this format holds only results on {NAME}, and there are none here. "
            "For another bench, use --format fastchat."
        )
    return written


FORMAT = Format(
    recognise=_recognise,
    read={"answers": _read_output, "verdicts": _read_annotation},
    bench=NAME,
    write=_write,
)
