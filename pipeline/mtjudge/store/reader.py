"""Every read of the database: named queries, and the records that a sweep is planned from."""

import base64
import json
import pickle
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import duckdb
import numpy as np
import pyarrow
from numpy.typing import NDArray

from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import BenchDefinition, Question, parse_definition
from mtjudge.config.versions import Version, Versions
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.limits import Amounts
from mtjudge.providers.parameters import RAISED_CAP, Adaptations
from mtjudge.providers.values import Answer, Reply, Usage
from mtjudge.store import images
from mtjudge.store.billed_calls import RUN_BITS, BilledCalls
from mtjudge.store.connections import open_or_empty, open_to_read
from mtjudge.store.keys import Conversation, Lineup, ResultKey
from mtjudge.store.queries import with_parameters
from mtjudge.store.records import BatchRecord, ResultRecord, Sent
from mtjudge.store.unlocked import repeated_if_changed

# The call that DuckDB advises binds each query twice, which costs more than the copy that it saves.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result", module=__name__)

_ROWS_AT_ONCE = 100_000
T = TypeVar("T")

_QUESTION = """
question_id, category, turns, reference, system, context, history, first_turn, required_temperature
"""
_WHOLE_QUESTION = f"{_QUESTION}, tags, meta, recorded, thread, tools, images"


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


class Reader:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._db = connection

    def table(self, query: str, /, **parameters: object) -> pyarrow.Table:
        """Run a query of `sql/queries` by name. Parameters that it does not use are ignored."""
        return self.sql_table(*with_parameters(query, parameters))

    def remembering(self) -> "Reader":
        """Return a reader that runs each named query once. Nothing may write while it is in use."""
        return _Remembering(self._db)

    def rows(self, query: str, /, **parameters: object) -> Iterator[tuple[Any, ...]]:
        yield from _tuples(self.table(query, **parameters))

    def dicts(self, query: str, /, **parameters: object) -> Iterator[dict[str, Any]]:
        for batch in self.table(query, **parameters).to_batches(max_chunksize=1000):
            yield from batch.to_pylist()

    def sql_table(self, sql: str, parameters: object = None) -> pyarrow.Table:
        """Run SQL text. Outside the store, use a named query instead."""
        return self._db.execute(sql, parameters).to_arrow_table()

    def _rows(self, sql: str, parameters: object = None) -> Iterator[tuple[Any, ...]]:
        return _tuples(self.sql_table(sql, parameters))

    def _chunks(self, sql: str, parameters: object) -> Iterator[list[NDArray[Any]]]:
        """Yield a large result as columns, some rows at a time. Run no other query meanwhile."""
        batches: Any = self._db.execute(sql, parameters).to_arrow_reader(_ROWS_AT_ONCE)
        for batch in batches:
            yield [column.to_numpy(zero_copy_only=False) for column in batch.columns]

    def sparing_memory(self, read: Callable[[], T], megabytes: int = 256) -> T:
        """Have the queries of `read` spill to disk early. If they cannot, they use memory."""
        [usual] = self._rows("select current_setting('memory_limit'), current_setting('threads')")
        settings = "set memory_limit = '{}'; set threads = {}"
        try:
            # Each thread needs some memory that it cannot spill.
            self._db.execute(settings.format(f"{megabytes}MB", min(usual[1], 4)))
            return read()
        except duckdb.OperationalError:
            pass
        finally:
            self._db.execute(settings.format(*usual))
        return read()

    def versions(self) -> Versions:
        found = []
        for id_, kind, name, number, text, meta, is_current, url, *naming in self._rows(
            "select id, kind, name, version, definition, meta, is_current, url_digest,"
            " hashed_name, is_hidden, measurement, measurement_number,"
            " measurement_number < max(measurement_number) over (partition by kind, name, version)"
            " from _store.definitions order by id"
        ):
            about = parse_definition(kind, text), is_current, url, json.loads(meta or "null")
            found.append(Version(id_, kind, name, number, *about, *naming))
        return Versions(found)

    def questions(self, bench_id: int, question_id: str | None = None) -> dict[int, Question]:
        """Return a bench's questions by key, or only the one with this id."""
        return {
            key: _whole_question(*fields)
            for key, *fields in self._rows(
                f"select question_key, {_WHOLE_QUESTION}"
                " from _store.questions join _store.bench_questions using (question_key)"
                " where bench_id = $bench and ($id is null or question_id = $id) order by position",
                {"bench": bench_id, "id": question_id},
            )
        }

    def questions_in_benches(self, keys: Collection[int]) -> dict[int, dict[int, Question]]:
        """Return each of these questions by the id of each bench that has it, the latest first."""
        found: dict[int, dict[int, Question]] = {key: {} for key in keys}
        for key, bench_id, *fields in self._rows(
            f"select question_key, bench_id, {_WHOLE_QUESTION}"
            " from _store.questions join _store.bench_questions using (question_key)"
            " join (select id as bench_id, is_current from _store.definitions) using (bench_id)"
            " where question_key in (select unnest(?::bigint[]))"
            " order by is_current desc, bench_id desc",
            [list(keys)],
        ):
            found[key][bench_id] = _whole_question(*fields)
        return found

    def with_images(self, questions: Mapping[int, Question]) -> Mapping[int, Question]:
        """Add the images' files to stored questions, which are read without them."""
        return images.with_files(self._db, questions)

    def image_url(self, listed: Mapping[str, Any]) -> str:
        """Return the data URL of an entry of `questions.images`."""
        file = self.image_file(listed["digest"])
        return f"data:{listed['media_type']};base64,{base64.b64encode(file).decode()}"

    def image_file(self, digest: str) -> bytes:
        [(_, file)] = images.files(self._db, [digest])
        return file

    def conversations(
        self, bench_id: int, threads: Collection[str], ids: Collection[str]
    ) -> Iterator[tuple[Question, int]]:
        """Yield the logged conversations that have one of these threads or ids, with the model."""
        self._db.register("sought", pyarrow.table({"name": [*{*threads, *ids}]}))
        for model, *fields in self._rows(
            "with found as materialized ("
            "  select question_key from _store.questions"
            "  where thread in (from sought) or question_id in (from sought))"
            f" select model_id, {_WHOLE_QUESTION} from found"
            " join _store.questions using (question_key)"
            " join _store.bench_questions using (question_key)"
            " join _store.results using (question_key)"
            " where bench_id = ? and judge_id = 0 and turn = 1 order by position",
            [bench_id],
        ):
            yield _whole_question(*fields), model

    def bench(self, label: str) -> Bench | None:
        for version in self.versions().by_id.values():
            if version.is_known_as(label) and isinstance(version.definition, BenchDefinition):
                source, defaults = version.definition.source, version.definition.defaults
                return Bench(version.name, source, [*self.questions(version.id).values()], defaults)
        return None

    def result_cells(
        self, turns: Sequence[tuple[int, int]], lineups: Sequence[Lineup], redo: Sequence[str]
    ) -> Iterator[list[NDArray[Any]]]:
        """Yield the place of each stored result among `turns` and among `lineups`.

        Two more columns say whether it is ok, and whether its status is in `redo`.
        """
        for name, keys in (("turns", turns), ("lineups", lineups)):
            columns = [*zip(*keys, strict=True), range(len(keys))]
            self._db.register(f"wanted_{name}", pyarrow.table(columns, [*"abcde"[: len(columns)]]))
        return self._chunks(
            "select turns.place, lineups.place, status = 'ok', list_contains($redo, status)"
            " from _store.results"
            " join wanted_turns turns(question_key, turn, place) using (question_key, turn)"
            " join wanted_lineups lineups(judge_id, model_id, opponent_id, sample, place)"
            "   using (judge_id, model_id, opponent_id, sample)"
            f" where {_among('model_id', (lineup.model_id for lineup in lineups))}",
            {"redo": redo},
        )

    def records(
        self, model_ids: Sequence[int], judge_ids: Sequence[int]
    ) -> dict[ResultKey, ResultRecord]:
        """Return every result, whole, among these models and judges."""
        rows = self._rows(
            "from _store.results where model_id in (select unnest($models::int[]))"
            " and opponent_id in (select unnest($models::int[]) union select 0)"
            " and judge_id in (select unnest($judges::int[]) union select 0)",
            {"models": model_ids, "judges": judge_ids},
        )
        return {record.key: record for record in map(_record, rows)}

    def answers(self, keys: Collection[Conversation]) -> dict[Conversation, dict[int, str]]:
        """Return the answers in each conversation, by turn."""
        found: dict[Conversation, dict[int, str]] = {key: {} for key in keys}
        for question, model, sample, turn, text, details in self._rows(
            "select question_key, model_id, sample, turn, text, details"
            " from _store.results semi join ("
            "   select unnest($1::bigint[]) as question_key, unnest($2::int[]) as model_id,"
            "   unnest($3::int[]) as sample"
            " ) using (question_key, model_id, sample) where judge_id = 0 and status = 'ok'"
            f" and {_among('model_id', (model for _, model, _ in keys))}",
            [[key[n] for key in keys] for n in range(3)],
        ):
            found[question, model, sample][turn] = Answer.of(text, details)
        return found

    def answers_to_the_same(
        self, questions: Mapping[int, Question], model_id: int
    ) -> Iterator[ResultRecord]:
        """Yield a model's answers to questions of the same id and wording, under these keys."""
        keys = {(q.id, q.wording): key for key, q in questions.items()}
        for *fields, tools, listed, results in self._rows(
            f"select {_QUESTION}, tools, images, results from _store.questions join ("
            "  select question_key, list(r) as results from _store.results as r"
            "  where model_id = ? and judge_id = 0 and status = 'ok' group by question_key"
            ") using (question_key) order by len(results) desc, question_key",
            [model_id],
        ):
            old = _whole_question(*fields, (), None, None, None, tools, listed)
            if key := keys.pop((old.id, old.wording), None):
                asked = (r for r in results if r["turn"] in questions[key].asked_turns)
                yield from (
                    _record([*(result | {"question_key": key}).values()]) for result in asked
                )

    def billed_calls(self, names: Sequence[str]) -> BilledCalls:
        """Return the calls that were hashed under these names."""
        query = (
            "select id from _store.definitions"
            " where list_contains(?::varchar[], coalesce(hashed_name, name))"
        )
        chunks = self._chunks(
            f"select ('0x' || left(call_id, {(64 - RUN_BITS) // 4}))::ubigint"
            f" * {2**RUN_BITS}::ubigint + run_id::ubigint from _store.replies"
            f" where {_among('caller_id', (id_ for (id_,) in self._rows(query, [names])))}",
            None,
        )
        entries = bytearray()  # It grows in place, where joining the chunks would hold them twice.
        for [chunk] in chunks:
            entries += chunk.data
        return BilledCalls(np.frombuffer(entries, np.uint64))

    def billed(self, runs_of: Mapping[str, Sequence[int]]) -> dict[str, Billed]:
        """Look calls up in the runs that `BilledCalls` gives for them."""
        found: dict[str, Billed] = {}
        rows = self._rows(
            "select call_id, attempt, run_id, is_spare, extras, details, content, ending,"
            " reasoning, finish_reason, served_model, input_tokens, output_tokens, cached_tokens,"
            " cache_write_tokens from _store.replies"
            " where call_id in (select unnest($ids::varchar[]))"
            f" and {_among('run_id', chain(*runs_of.values()))} order by attempt",
            {"ids": list(runs_of)},
        )
        for call_id, attempt, run_id, is_spare, *fields in rows:
            reply = stored_reply(*fields)
            earlier = found[call_id].latest if call_id in found else None
            is_passed_over = reply.ending == "failed" or (is_spare and earlier)
            latest = earlier if is_passed_over else StoredReply(reply, attempt, run_id)
            found[call_id] = Billed(attempt, latest)
        return found

    def largest_bills(self, caller_ids: Sequence[int]) -> dict[int, LargestBills]:
        rows = self._rows(
            "select caller_id, count(*), max(output_tokens),"
            " max(cost_usd) filter (where price_source = 'provider') from _store.replies"
            " where caller_id in (select unnest($ids::int[])) and output_tokens > 0"
            " and not list_has_any(json_keys(coalesce(adaptations, '{}')), $caps)"
            " group by caller_id",
            {"ids": caller_ids, "caps": [RAISED_CAP, "max_tokens"]},
        )
        return {id_: LargestBills(*figures) for id_, *figures in rows}

    def served_models(self, caller_ids: Sequence[int]) -> list[str]:
        """List the models that the provider has served to these versions, earliest first."""
        rows = self._rows(
            "select served_model from _store.replies"
            " where caller_id in (select unnest($ids::int[]))"
            " and served_model <> '' and ending <> 'failed'"
            " group by served_model order by min(received_at)",
            {"ids": caller_ids},
        )
        return [served for (served,) in rows]

    def last_adaptations(self, caller_id: int) -> Adaptations:
        [(text,)] = self._rows(
            "select arg_max(coalesce(adaptations, '{}'), received_at)"
            " from _store.replies where caller_id = ?",
            [caller_id],
        )
        return dict(json.loads(text or "{}"))

    def open_batches(self) -> list[BatchRecord]:
        query = "from _store.batches where calls is not null order by submitted_at"
        batches = []
        for *row, text, upload_id, _ in self._rows(query):
            calls = {id_: Sent(*sent) for id_, sent in json.loads(text).items()}
            batches.append(BatchRecord._make([*row, calls, upload_id, None]))
        return batches

    def batch_ids(self) -> set[str]:
        return {id_ for (id_,) in self._rows("select provider_id from _store.batches") if id_}

    def limits(self) -> dict[str, Amounts]:
        return {model: json.loads(text) for model, text in self._rows("from _store.limits")}

    def largest_share_missing(self, run_id: int) -> float:
        """Return the largest share that any model lacks of its answers, grades or verdicts."""
        [(share,)] = self._rows(
            "select max(share) from ("
            "  select sum(wanted - ok) / sum(wanted) as share"
            "  from (select *, unnest([model_id, opponent_id]) as id"
            "        from _store.tallies where run_id = ?)"
            "  where id <> 0 group by id, judge_id, opponent_id = 0)",
            [run_id],
        )
        return float(share or 0)


class _Remembering(Reader):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(connection)
        self._tables: dict[bytes, pyarrow.Table] = {}

    def table(self, query: str, /, **parameters: object) -> pyarrow.Table:
        sql, used = with_parameters(query, parameters)
        if (key := pickle.dumps((query, sorted(used.items())))) not in self._tables:
            self._tables[key] = self.sql_table(sql, used)
        return self._tables[key]


@contextmanager
def reading(database: Path) -> Iterator[Reader]:
    with open_to_read(database) as connection:
        yield Reader(connection)


@repeated_if_changed
def stored_bench(database: Path, label: str) -> Bench | None:
    if not database.exists():
        return None
    with open_or_empty(database) as connection:
        return Reader(connection).bench(label)


def stored_reply(*columns: Any) -> Reply:
    extras, details, content, ending, reasoning, reason, served, *usage = columns
    # Format 1 holds 'complete' for every finish reason that was not known then.
    ending = ending_of(reason) if ending == "complete" else ending
    reply = Reply(content, ending, reasoning, reason, served, Usage(*usage), details=details)
    return reply.with_extras(extras)


def _among(column: str, ids: Iterable[int]) -> str:
    """Write the ids out, since DuckDB then skips the parts of a table that hold none of them."""
    return f"{column} in ({', '.join(f'{id_:d}' for id_ in set(ids)) or 'null'})"


def _tuples(table: pyarrow.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(max_chunksize=10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _record(row: Sequence[Any]) -> ResultRecord:
    size = len(ResultKey._fields)
    return ResultRecord(ResultKey(*row[:size]), *row[size:])


def _whole_question(*fields: Any) -> Question:
    *first, meta, recorded, thread, tools, listed = fields
    shown = images.from_column(listed, turns=len(first[2]))
    whole = *first, json.loads(meta or "{}"), recorded, thread, tools, shown
    frozen: list[Any] = [tuple(field) if isinstance(field, list) else field for field in whole]
    return Question(*frozen)
