"""What earlier runs left, as a plan, a run or an import reads it: results, replies and batches."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray

from mtjudge.config.definitions import Question
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.limits import Amounts
from mtjudge.providers.parameters import RAISED_CAP, Adaptations
from mtjudge.providers.values import Reply, Usage
from mtjudge.store.billed_calls import RUN_BITS, BilledCalls
from mtjudge.store.keys import Lineup, ResultKey
from mtjudge.store.reader import QUESTION, WHOLE_QUESTION, Reader, among, whole_question
from mtjudge.store.records import BatchRecord, ResultRecord, Sent


class StoredReply(NamedTuple):
    reply: Reply
    attempt: int
    run_id: int


class Billed(NamedTuple):
    """What a call has been billed for so far."""

    attempts: int
    latest: StoredReply | None
    """Its last reply that the provider did not break off. Ours goes before one that was merged."""


class LargestBills(NamedTuple):
    """What a version's replies under its usual output cap have shown."""

    replies: int = 0
    output_tokens: int = 0
    reported_usd: float | None = None


def conversations(
    reader: Reader, bench_id: int, threads: Collection[str], ids: Collection[str]
) -> Iterator[tuple[Question, int]]:
    """Yield the logged conversations that have one of these threads or ids, with the model."""
    reader.register("sought", pyarrow.table({"name": [*{*threads, *ids}]}))
    for model, *fields in reader.sql_rows(
        "with found as materialized ("
        "  select question_key from _store.questions"
        "  where thread in (from sought) or question_id in (from sought))"
        f" select model_id, {WHOLE_QUESTION} from found"
        " join _store.questions using (question_key)"
        " join _store.bench_questions using (question_key)"
        " join _store.results using (question_key)"
        " where bench_id = ? and judge_id = 0 and turn = 1 order by position",
        [bench_id],
    ):
        yield whole_question(*fields), model


def result_cells(
    reader: Reader, turns: Sequence[tuple[int, int]], lineups: Sequence[Lineup], redo: Sequence[str]
) -> Iterator[list[NDArray[Any]]]:
    """Yield the place of each stored result among `turns` and among `lineups`.

    Two more columns say whether it is ok, and whether its status is in `redo`.
    """
    for name, keys in (("turns", turns), ("lineups", lineups)):
        columns = [*zip(*keys, strict=True), range(len(keys))]
        reader.register(f"wanted_{name}", pyarrow.table(columns, [*"abcde"[: len(columns)]]))
    return reader.sql_chunks(
        "select turns.place, lineups.place, status = 'ok', list_contains($redo, status)"
        " from _store.results"
        " join wanted_turns turns(question_key, turn, place) using (question_key, turn)"
        " join wanted_lineups lineups(judge_id, model_id, opponent_id, sample, place)"
        "   using (judge_id, model_id, opponent_id, sample)"
        f" where {among('model_id', (lineup.model_id for lineup in lineups))}",
        {"redo": redo},
    )


def results_among(
    reader: Reader, model_ids: Sequence[int], judge_ids: Sequence[int]
) -> dict[ResultKey, ResultRecord]:
    """Return every result, whole, among these models and judges."""
    rows = reader.sql_rows(
        "from _store.results where model_id in (select unnest($models::int[]))"
        " and opponent_id in (select unnest($models::int[]) union select 0)"
        " and judge_id in (select unnest($judges::int[]) union select 0)",
        {"models": model_ids, "judges": judge_ids},
    )
    return {record.key: record for record in map(_record, rows)}


def answers_to_the_same(
    reader: Reader, questions: Mapping[int, Question], model_id: int
) -> Iterator[ResultRecord]:
    """Yield a model's answers to questions of the same id and wording, under these keys."""
    keys = {(q.id, q.wording): key for key, q in questions.items()}
    for *fields, tools, listed, results in reader.sql_rows(
        f"select {QUESTION}, tools, images, results from _store.questions join ("
        "  select question_key, list(r) as results from _store.results as r"
        "  where model_id = ? and judge_id = 0 and status = 'ok' group by question_key"
        ") using (question_key) order by len(results) desc, question_key",
        [model_id],
    ):
        old = whole_question(*fields, (), None, None, None, tools, listed)
        if key := keys.pop((old.id, old.wording), None):
            asked = (r for r in results if r["turn"] in questions[key].asked_turns)
            yield from (_record([*(result | {"question_key": key}).values()]) for result in asked)


def billed_calls(reader: Reader, names: Sequence[str]) -> BilledCalls:
    """Return the calls that were hashed under these names."""
    query = (
        "select id from _store.definitions"
        " where list_contains(?::varchar[], coalesce(hashed_name, name))"
    )
    chunks = reader.sql_chunks(
        f"select ('0x' || left(call_id, {(64 - RUN_BITS) // 4}))::ubigint"
        f" * {2**RUN_BITS}::ubigint + run_id::ubigint from _store.replies"
        f" where {among('caller_id', (id_ for (id_,) in reader.sql_rows(query, [names])))}",
        None,
    )
    entries = bytearray()  # It grows in place, where joining the chunks would hold them twice.
    for [chunk] in chunks:
        entries += chunk.data
    return BilledCalls(np.frombuffer(entries, np.uint64))


def billed(reader: Reader, runs_of: Mapping[str, Sequence[int]]) -> dict[str, Billed]:
    """Look calls up in the runs that `BilledCalls` gives for them."""
    found: dict[str, Billed] = {}
    rows = reader.sql_rows(
        "select call_id, attempt, run_id, is_spare, extras, details, content, ending,"
        " reasoning, finish_reason, served_model, input_tokens, output_tokens, cached_tokens,"
        " cache_write_tokens from _store.replies"
        " where call_id in (select unnest($ids::varchar[]))"
        f" and {among('run_id', chain(*runs_of.values()))} order by attempt",
        {"ids": list(runs_of)},
    )
    for call_id, attempt, run_id, is_spare, *fields in rows:
        reply = stored_reply(*fields)
        earlier = found[call_id].latest if call_id in found else None
        is_passed_over = reply.ending == "failed" or (is_spare and earlier)
        latest = earlier if is_passed_over else StoredReply(reply, attempt, run_id)
        found[call_id] = Billed(attempt, latest)
    return found


def largest_bills(reader: Reader, caller_ids: Sequence[int]) -> dict[int, LargestBills]:
    rows = reader.sql_rows(
        "select caller_id, count(*), max(output_tokens),"
        " max(cost_usd) filter (where price_source = 'provider') from _store.replies"
        " where caller_id in (select unnest($ids::int[])) and output_tokens > 0"
        " and not list_has_any(json_keys(coalesce(adaptations, '{}')), $caps)"
        " group by caller_id",
        {"ids": caller_ids, "caps": [RAISED_CAP, "max_tokens"]},
    )
    return {id_: LargestBills(*figures) for id_, *figures in rows}


def served_models(reader: Reader, caller_ids: Sequence[int]) -> list[str]:
    """List the models that the provider has served to these versions, earliest first."""
    rows = reader.sql_rows(
        "select served_model from _store.replies"
        " where caller_id in (select unnest($ids::int[]))"
        " and served_model <> '' and ending <> 'failed'"
        " group by served_model order by min(received_at)",
        {"ids": caller_ids},
    )
    return [served for (served,) in rows]


def last_adaptations(reader: Reader, caller_id: int) -> Adaptations:
    [(text,)] = reader.sql_rows(
        "select arg_max(coalesce(adaptations, '{}'), received_at)"
        " from _store.replies where caller_id = ?",
        [caller_id],
    )
    return dict(json.loads(text or "{}"))


def open_batches(reader: Reader) -> list[BatchRecord]:
    query = "from _store.batches where calls is not null order by submitted_at"
    batches = []
    for *row, text, upload_id, _ in reader.sql_rows(query):
        calls = {id_: Sent(*sent) for id_, sent in json.loads(text).items()}
        batches.append(BatchRecord._make([*row, calls, upload_id, None]))
    return batches


def batch_ids(reader: Reader) -> set[str]:
    return {id_ for (id_,) in reader.sql_rows("select provider_id from _store.batches") if id_}


def limits(reader: Reader) -> dict[str, Amounts]:
    return {model: json.loads(text) for model, text in reader.sql_rows("from _store.limits")}


def largest_share_missing(reader: Reader, run_id: int) -> float:
    """Return the largest share that any model lacks of its answers, grades or verdicts."""
    [(share,)] = reader.sql_rows(
        "select max(share) from ("
        "  select sum(wanted - ok) / sum(wanted) as share"
        "  from (select *, unnest([model_id, opponent_id]) as id"
        "        from _store.tallies where run_id = ?)"
        "  where id <> 0 group by id, judge_id, opponent_id = 0)",
        [run_id],
    )
    return float(share or 0)


def stored_reply(*columns: Any) -> Reply:
    extras, details, content, ending, reasoning, reason, served, *usage = columns
    # Format 1 holds 'complete' for every finish reason that was not known then.
    ending = ending_of(reason) if ending == "complete" else ending
    reply = Reply(content, ending, reasoning, reason, served, Usage(*usage), details=details)
    return reply.with_extras(extras)


def _record(row: Sequence[Any]) -> ResultRecord:
    size = len(ResultKey._fields)
    return ResultRecord(ResultKey(*row[:size]), *row[size:])
