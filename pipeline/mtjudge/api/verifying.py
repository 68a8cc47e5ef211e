"""Reads every stored grade and verdict again, some at a time, and counts what it finds."""

from collections import Counter
from collections.abc import Iterator

import pyarrow

from mtjudge.api.rows import Row
from mtjudge.housekeeping.verifying import CAUSES, Judgment, Verifier, in_words
from mtjudge.judging.reading import Reading
from mtjudge.providers.values import Reply
from mtjudge.store.earlier_runs import stored_reply
from mtjudge.store.keys import Conversation, ResultKey
from mtjudge.store.reader import Reader

_AT_ONCE = 2000
_STORED = "status", "score", "choice", "weight", "details", "probability"
_COLUMNS = (
    *("outcome", "bench", "judge", "results", "cause", "message", "model", "opponent"),
    *("question_id", "turn", "sample", "stored", "read", "call_id", "file", "line"),
)
_NUMBERS = "results", "turn", "sample", "line"
_SCHEMA = pyarrow.schema([(name, "int64" if name in _NUMBERS else "string") for name in _COLUMNS])


def verify(reader: Reader) -> pyarrow.Table:
    """Return a row for each result that reads otherwise, and rows that count all the others."""
    versions = reader.versions()
    verifier, labels = Verifier(versions), {id_: v.label for id_, v in versions.by_id.items()}
    listed: list[pyarrow.Table] = []
    counts: Counter[tuple[str, str, str, str | None]] = Counter()
    for places in reader.table("verifying.places").to_batches(_AT_ONCE):
        rows = []
        for row, judgment in _judgments(reader, places):
            outcome, cause, read = verifier.verify(judgment)
            bench_id, question = next(iter(judgment.questions.items()))
            kind = outcome, labels[bench_id], labels[row["judge_id"]], cause
            if not read:
                counts[kind] += 1
                continue
            row |= {"model": labels[row["model_id"]], "opponent": labels.get(row["opponent_id"])}
            row |= {"stored": in_words(judgment.stored), "read": in_words(read)}
            rows.append(row | {"question_id": question.id} | _counting(*kind, 1))
        listed.append(pyarrow.Table.from_pylist(rows, _SCHEMA))
    counted = [_counting(*kind, results) for kind, results in counts.items()]
    table = pyarrow.concat_tables([*listed, pyarrow.Table.from_pylist(counted, _SCHEMA)])
    return table.sort_by([(name, "ascending") for name in _COLUMNS if name != "results"])


def _counting(outcome: str, bench: str, judge: str, cause: str | None, results: int) -> Row:
    why = {"cause": cause, "message": CAUSES[cause] if cause else None}
    return {"outcome": outcome, "bench": bench, "judge": judge, "results": results} | why


def _judgments(reader: Reader, places: pyarrow.RecordBatch) -> Iterator[tuple[Row, Judgment]]:
    results, replies, sources = (column.to_pylist() for column in places.columns)
    rows = [*reader.dicts("verifying.judgments", results=results, replies=replies, sources=sources)]
    questions = reader.questions_in_benches({row["question_key"] for row in rows})
    answers = reader.answers({each for row in rows for each in _conversations(row)})
    for row in rows:
        reply = stored_reply(*row["reply"].values()) if row["reply"] else None
        if row["call_id"]:  # A run may have replaced a failure that was imported.
            row |= {"file": None, "line": None}
        elif row["imported_reply"]:
            reply = Reply(row["imported_reply"])
        judgment = Judgment(
            key=ResultKey._make(row[name] for name in ResultKey._fields),
            stored=Reading(**{name: row[name] for name in _STORED}),
            questions=questions[row["question_key"]],
            answers=[answers[each] for each in _conversations(row)],
            columns_digest=row["columns_digest"],
            call_id=row["call_id"],
            reply=reply,
            imported_prompt=row["prompt"],
        )
        yield row, judgment


def _conversations(row: Row) -> list[Conversation]:
    sides = [side for side in ("model", "opponent") if row[f"{side}_id"]]
    return [(row["question_key"], row[f"{side}_id"], row[f"{side}_sample"]) for side in sides]
