"""The evidence behind the report's figures: a list of all results, and their transcripts."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow

from mtjudge.analysis.judges.prompts import JudgePrompts, conversations
from mtjudge.analysis.selection import scale_of
from mtjudge.config.value_types import Scale
from mtjudge.config.versions import Versions
from mtjudge.display import inert
from mtjudge.judging.traces import trace_of
from mtjudge.providers.values import Answer
from mtjudge.report.admitted import cells
from mtjudge.report.judge_prompts import Pieces, private_columns
from mtjudge.report.markup import to_html
from mtjudge.report.thumbnails import thumbnails
from mtjudge.store.reader import Reader

Row = dict[str, Any]
_ByTurn = defaultdict[str, dict[int, Row]]

# Two judges' grades disagree from this share of the scale: 2 points, on one from 1 to 10.
_GRADES_APART = 0.22
# A case takes this many bytes in keys and markup, however short its texts.
_OVERHEAD = 150


class Case(NamedTuple):
    """The subject of one transcript: one model's answers to a turn, or two models'."""

    bench: str
    question_id: str
    turn: int
    model: str
    opponent: str | None


_OPINION = itemgetter(*Case._fields, "judge", "sample", "position_order")


def list_results(reader: Reader) -> pyarrow.Table:
    """Return every result without its text, those most worth reading first."""
    scales = [(*whose, *scale) for whose, scale in _scales(reader.versions()).items()]
    lists = _by_column(scales, "benches", "judges", "lows", "highs")
    return reader.table("evidence.results", **lists, apart=_GRADES_APART)


def packed(
    reader: Reader, results: pyarrow.Table, most: int | None = None, meta: Sequence[str] = ()
) -> dict[str, Any]:
    """Dictionary-encode each column of the results, which takes a tenth of the room.

    A question's `meta` has a list of texts for each admitted column in which it has a value.
    """
    kept, columns = results.slice(0, most).drop_columns(["size", "case_size"]), {}
    for name in kept.column_names:
        coded = kept[name].combine_chunks().dictionary_encode(null_encoding="encode")
        columns[name] = {"values": coded.dictionary.to_pylist(), "at": coded.indices.to_pylist()}
    questions = list(reader.dicts("evidence.openings"))
    admitted = cells(reader, meta)
    for question in questions if meta else ():
        question["meta"] = admitted[question["bench"], question["question_id"]]
    return {"columns": columns, "total": results.num_rows, "questions": questions}


def transcripts(
    reader: Reader, cases: Collection[Case], admitted: Collection[str] | None = None
) -> Row:
    """Return the questions, answers and judgments of these cases as HTML, each under its key.

    Prompts and criteria hold only those of a row's columns that are `admitted`, or else all.
    """
    lists = _by_column(cases, "benches", "ids", "turns", "models", "opponents")
    answers: _ByTurn = defaultdict(dict)
    for row in reader.dicts("evidence.answers", **lists):
        whose = _answer_key(*(row.pop(n) for n in ("bench", "question_id", "model", "sample")))
        row["trace"] = trace_of(Answer.of(row["text"] or "", row.pop("details"))).titled() or None
        answers[whose][row.pop("turn")] = _with_html(row, row["text"])
    opinions: dict[str, list[Row]] = {_key(*case): [] for case in cases}
    versions, pieces = reader.versions(), Pieces()
    private, scales = private_columns(versions, admitted), _scales(versions)
    prompts = dict(_prompts(reader, lists, private, answers, pieces))
    marks = reader.table("evidence.criteria", **lists, private=[*private]).to_pylist()
    criteria = {_OPINION(row): [*map(_made_inert, row["criteria"])] for row in marks}
    for row in reader.dicts("evidence.judgments", **lists):
        which, reason = _OPINION(row), row.pop("reason")
        row |= prompts.get(which, {}) | {"criteria": criteria.get(which)}
        row["private"] = private.get(row["judge"])
        row["scale"] = scales.get((row["bench"], row["judge"])) if row["kind"] == "grade" else None
        if row["criteria"]:
            reason = None  # Each criterion has its own.
        elif reason == row["text"]:
            row["text"] = None
        opinions[_key(*(row.pop(name) for name in Case._fields))].append(_with_html(row, reason))
    asked = reader.dicts("evidence.questions", **lists)
    questions = {_key(row["bench"], row["question_id"]): question_html(row) for row in asked}
    in_order = (questions.get(_key(*case[:2]), {"images": []}) for case in cases)
    images = thumbnails(reader, (image["digest"] for q in in_order for image in q["images"]))
    texts = {"questions": questions, "answers": answers, "opinions": opinions}
    return texts | {"pieces": [*pieces.numbers], "images": images}


def question_html(question: Row) -> Row:
    lists = ("turns", "reference", "context", "history")
    texts: Row = {name: [to_html(text) for text in question[name]] for name in lists}
    return texts | {"system": to_html(question["system"]), "images": question["images"] or []}


def cases_that_fit(reader: Reader, results: pyarrow.Table, room: int) -> list[Case]:
    """Return the first cases whose texts fit in `room` bytes, counting a shared answer once."""
    not_counted = {row[:3]: row[3] for row in reader.rows("evidence.sizes")}
    chosen: dict[Case, None] = {}
    columns = (results[name].to_pylist() for name in (*Case._fields, "case_size"))
    for *fields, size in zip(*columns, strict=True):
        if (case := Case(*fields)) in chosen:
            continue
        shared = [(case.bench, case.question_id, who) for who in ("", case.model, case.opponent)]
        cost = _OVERHEAD + size + sum(not_counted.get(part, 0) for part in shared)
        if cost <= room:
            room -= cost
            chosen[case] = None
            not_counted |= dict.fromkeys(shared, 0)
        if room < _OVERHEAD:
            break
    return list(chosen)


def _prompts(
    reader: Reader, lists: Row, private: Collection[str], answers: _ByTurn, pieces: Pieces
) -> Iterator[tuple[object, Row]]:
    """Yield the prompt of each judgment that has one, as the numbers of its pieces."""
    rows = [row for row in reader.dicts("evidence.asked", **lists) if row["judge"] not in private]
    called = (row for row in rows if row["call_id"])
    said = reader.answers({c for row in called for c in conversations(row["question_key"], row)})
    versions = reader.versions()
    rebuilt = JudgePrompts(versions, said)
    # `serve` asks for a single case, and need not read all the questions of its bench.
    only = lists["ids"][0] if len({*lists["ids"]}) == 1 else None
    questions = {id_: reader.questions(id_, only) for id_ in {row["bench_id"] for row in rows}}
    for row in rows:
        bench, key = row["bench_id"], row["question_key"]
        whose = [
            _answer_key(row["bench"], row["question_id"], versions.by_id[model].label, sample)
            for _, model, sample in conversations(key, row)
        ]
        shown = [
            ((each, turn), answer.get("text", ""))
            for each in whose
            for turn, answer in answers.get(each, {}).items()
        ]
        messages = rebuilt.of(bench, key, questions[bench][key], row)
        prompt = [(each["role"], pieces.of(each["content"], shown)) for each in messages]
        yield _OPINION(row), {"prompt": prompt or None, "imported": not row["call_id"]}


def _scales(versions: Versions) -> dict[tuple[str, str], Scale]:
    return {
        (bench.label, judge.label): scale_of(bench, judge)
        for bench in versions.benches(None)
        for judge in versions.by_id.values()
        if judge.kind == "judge"
    }


def _with_html(row: Row, text: str | None) -> Row:
    """The HTML follows the text, so that compression finds one in the other."""
    row |= {"text": row["text"] and inert(row["text"]), "html": to_html(text)}
    return {name: value for name, value in row.items() if value is not None}


def _made_inert(row: Row) -> Row:
    return {name: inert(value) if isinstance(value, str) else value for name, value in row.items()}


def _answer_key(bench: str, question_id: str, model: str, sample: int) -> str:
    return _key(bench, question_id, model, *[sample] * (sample > 1))


def _key(*parts: object) -> str:
    """Join the parts as the page's own function `key` does."""
    return "\x1f".join("" if part is None else str(part) for part in parts)


def _by_column(rows: Collection[tuple[Any, ...]], *names: str) -> dict[str, list[Any]]:
    return {name: [row[n] for row in rows] for n, name in enumerate(names)}
