"""Every write to the database. Each is in bulk."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from importlib.metadata import version as installed_version
from itertools import islice
from typing import Any, NamedTuple

import duckdb
import pyarrow

from mtjudge.benches.conversations import Logged
from mtjudge.config.definitions import Question
from mtjudge.store import images
from mtjudge.store.damage import is_damage
from mtjudge.store.keys import NOBODY, Lineup, ResultKey
from mtjudge.store.queries import queries
from mtjudge.store.records import (
    BallotRecord,
    BatchRecord,
    JobRecord,
    Population,
    Rater,
    Rating,
    ReplyRecord,
    ResultRecord,
    SourceRecord,
    ToolKey,
    ToolResult,
    Unanswered,
    Use,
    VoteRecord,
    now,
)
from mtjudge.store.schema import renew_names

_ROWS_AT_ONCE = 50_000
_LONG_REPLY = 200_000
_MOST_CACHED_BYTES = 24 * 2**20
_RESULT_VALUES = ResultRecord._fields[1:]
# A failure may give way to a later try. A result that is ok is never written again.
_KEEP_OK_RESULTS = (
    "on conflict do update set "
    + ", ".join(f"{column} = excluded.{column}" for column in _RESULT_VALUES)
    + " where status <> 'ok'"
)
_REPLACE_SOURCES = "on conflict do update set " + ", ".join(
    f"{column} = excluded.{column}" for column in SourceRecord._fields[1:]
)
_FILL_IN_SOURCES = (
    "on conflict do update set"
    " prompt = coalesce(prompt, excluded.prompt), reply = coalesce(reply, excluded.reply)"
    " where (prompt is null and excluded.prompt is not null)"
    " or (reply is null and excluded.reply is not null)"
)


class Cost(NamedTuple):
    """A new cost for the reply that has this place in its table."""

    place: int
    cost_usd: float
    price_source: str | None
    cache_saving_usd: float | None
    tier_saving_usd: float | None


class Writer:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._db, self._is_in_transaction = connection, False

    def change(self, statement: str, /, **parameters: object) -> None:
        """Run a statement of `sql/queries` by name."""
        self._db.execute(sql := queries()[statement], parameters)
        if "_store.definitions" in sql:
            renew_names(self._db)

    def add_bench(self, bench_id: int, questions: Mapping[int, Question]) -> None:
        """Store a version's questions if it is new, and otherwise renew their other columns."""
        metas = [json.dumps(q.meta) if q.meta else None for q in questions.values()]
        if not self._db.execute("from _store.definitions where id = ?", [bench_id]).fetchall():
            images.add(self._db, questions.values())
            self._insert("questions", _question_rows(questions), "on conflict do nothing")
            rows = [
                (bench_id, key, n, q.tags, metas[n], None)
                for n, (key, q) in enumerate(questions.items())
            ]
            self._insert("bench_questions", rows)
            return
        self._db.register("batch", pyarrow.table({"key": list(questions), "new": metas}))
        self._db.execute(
            "update _store.bench_questions set meta = new from batch"
            " where bench_id = ? and question_key = key and meta is distinct from new::varchar",
            [bench_id],
        )

    def add_conversations(self, bench_id: int, logged: Mapping[int, Logged]) -> None:
        """Add to a bench of logs what is new or longer, and renew the other columns of the rest."""
        changed = ((key, each) for key, each in logged.items() if not each.stored or each.has_grown)
        while some := {key: each.question for key, each in islice(changed, _ROWS_AT_ONCE)}:
            self.fill_in_questions(some)
        rows = [
            (key, n, q.tags, json.dumps(q.meta) if q.meta else None, each.day)
            for n, (key, each) in enumerate(logged.items())
            for q in [each.question]
        ]
        names = ["question_key", "place", "tags", "meta", "day"]
        self._db.register("batch", pyarrow.table([*zip(*rows, strict=True)], names))
        self.change("planning.renew_conversations", bench=bench_id)
        self.change("planning.add_conversations", bench=bench_id, today=now().date())

    def fill_in_questions(self, questions: Mapping[int, Question]) -> None:
        """Store questions whose keys ignore the text, in place of any that have those keys."""
        self._db.execute(
            "delete from _store.questions where question_key in (select unnest(?::bigint[]))",
            [list(questions)],
        )
        self._insert("questions", _question_rows(questions))

    def use(self, uses: Iterable[Use]) -> None:
        rows, current = {}, dict[tuple[str, str], int]()
        not_merged = None, None
        for v, meta, url_digest, becomes_current in uses:
            row = (v.id, v.kind, v.name, v.number, now(), v.definition.model_dump_json(), False)
            about = json.dumps(meta) if meta else None, url_digest, v.hashed_name, v.is_hidden
            rows[v.id] = (*row, *about, *not_merged, v.measurement, v.measurement_number)
            current |= {(v.kind, v.name): v.id} if becomes_current else {}
        self._insert(
            "definitions",
            list(rows.values()),
            "on conflict do update set meta = excluded.meta, url_digest = excluded.url_digest",
        )
        self._db.execute(
            "update _store.definitions set is_current = list_contains($ids::int[], id)"
            " where (kind, name) in"
            " (select kind, name from _store.definitions where list_contains($ids::int[], id))",
            {"ids": list(current.values())},
        )
        renew_names(self._db)

    def add_results(
        self, results: Sequence[ResultRecord], sources: Sequence[SourceRecord] = ()
    ) -> None:
        self._insert("results", results, _KEEP_OK_RESULTS)
        self._insert("sources", sources, _REPLACE_SOURCES)

    def remove_results(self, keys: Sequence[ResultKey]) -> None:
        """Their replies stay."""
        if not keys:
            return
        columns = ", ".join(ResultKey._fields)
        self._db.register("batch", pyarrow.table(_columns(keys)))
        self._db.execute(
            f"delete from _store.results where ({columns}) in (select ({columns}) from batch)"
        )
        judges = {key.judge_id for key in keys if key.opponent_id}
        self._mark_ratings_stale([*judges], [*{key.model_id for key in keys}])

    def _mark_ratings_stale(self, judges: list[int], models: list[int] | None = None) -> None:
        """Ratings tell new matches by their count, so they must be told of any other change."""
        self._db.execute(
            "update _store.ratings set evidence = -1,"
            " own_evidence ="
            " if(coalesce(list_contains($2::int[], model_id), true), null, own_evidence)"
            " where list_contains($1::int[], judge_id)",
            [judges, models],
        )

    def fill_in_sources(self, sources: Sequence[SourceRecord]) -> None:
        """Another file with the same results may have the texts that the first lacked."""
        self._insert("sources", sources, _FILL_IN_SOURCES)

    def add_votes(self, votes: Sequence[VoteRecord]) -> int:
        """Return the number that are new. Skips are kept apart, and are not counted."""
        self._insert("skips", [v for v in votes if v.choice == "skip"], "on conflict do nothing")
        cast = [vote for vote in votes if vote.choice != "skip"]
        return self._insert("votes", cast, "on conflict do nothing")

    def replace_votes(self, votes: Sequence[VoteRecord]) -> None:
        """Store these in place of the votes with their keys, and have ratings fitted again."""
        if votes:
            keys = [vote.vote_key for vote in votes]
            self._db.execute("delete from _store.votes where vote_key in (from unnest(?))", [keys])
            self._mark_ratings_stale([NOBODY])
            self.add_votes(votes)

    def add_population(self, population: Population) -> None:
        rows = [(population.key, *member) for member in population.members]
        is_new = "where c0 not in (select population_key from _store.populations)"
        self._insert("populations", rows, is_new)

    def add_ballots(self, ballots: Sequence[BallotRecord]) -> None:
        self._insert("ballots", ballots)

    def replace_ratings(
        self, rater: Rater, fitted: Sequence[Rating], kept: Sequence[Rating]
    ) -> None:
        """Leave the rater only these ratings. Of those kept, only the group's number changes."""
        own = "(bench_id, judge_id, voter_group, style_control) = ($1, $2, $3, $4)"
        ids, numbers = [r.model_id for r in kept], [r.group_number for r in kept]
        with self.transaction():
            self._db.execute(
                f"delete from _store.ratings where {own}"
                " and model_id not in (select unnest($5::int[]))",
                [*rater[:4], ids],
            )
            self._db.execute(
                "update _store.ratings set evidence = $5, group_number = number"
                " from (select unnest($6::int[]) as id, unnest($7::int[]) as number)"
                f" where {own} and model_id = id",
                [*rater, ids, numbers],
            )
            self._insert("ratings", [(*rater, *rating) for rating in fitted])

    def add_picks(self, run_id: int, picks: Iterable[ResultKey]) -> None:
        rows = ((run_id, *pick) for pick in picks)
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            self._insert("run_picks", some)

    def begin_run(
        self,
        bench_id: int,
        question_keys: Sequence[int],
        lineups: Mapping[Lineup, tuple[str, ...] | None],
        command: str | None,
        sweep: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> int:
        # This process holds the file, so a run that says otherwise was killed.
        self._db.execute("update _store.runs set status = 'interrupted' where status = 'running'")
        [(run_id,)] = self._db.execute(
            "select coalesce(max(run_id), 0) + 1 from _store.runs"
        ).fetchall()
        run = (run_id, bench_id, question_keys, now(), None, "running")
        about = installed_version("mtjudge"), command, sweep, json.dumps(labels) if labels else None
        self._insert("runs", [(*run, *about)])
        rows = [(run_id, *ids, where, sample) for (*ids, sample), where in lineups.items()]
        self._insert("run_lineups", rows)
        return int(run_id)

    def write(
        self,
        replies: Sequence[ReplyRecord],
        results: Sequence[ResultRecord],
        stops: Sequence[tuple[int, int, str, str]] = (),
        unanswered: Sequence[Unanswered] = (),
    ) -> None:
        def insert(if_result_exists: str) -> None:
            with self.transaction():
                self._insert_replies(replies)
                self._insert("results", results, if_result_exists)
                self._insert("run_stops", stops, "on conflict do nothing")
                self._insert("unanswered", unanswered)

        # Rows are nearly always new, and a statement that allows for conflicts reads the table.
        try:
            insert("")
        except duckdb.ConstraintException:
            insert(_KEEP_OK_RESULTS)
        except duckdb.Error as error:
            if is_damage(error):  # Replies have no index, and results can be read from them again.
                self._insert_replies(replies)
            raise

    def add_tool_results(self, results: Sequence[ToolResult]) -> None:
        self._insert("tool_results", results)

    def replace_costs(self, costs: Sequence[Cost]) -> None:
        if costs:
            self._db.register("batch", pyarrow.table(_columns(costs)))
            self.change("housekeeping.set_costs")

    def put_batch(self, batch: BatchRecord) -> None:
        row = [*(batch._asdict() | {"calls": json.dumps(batch.calls)}).values()]
        self._insert(
            "batches", [row], "on conflict do update set provider_id = excluded.provider_id"
        )

    def close_batch(self, batch: BatchRecord, replies: Sequence[ReplyRecord]) -> None:
        """Close a batch and store its replies at once, so they are neither lost nor doubled."""
        with self.transaction():
            self._insert_replies(replies)
            self._db.execute(
                "update _store.batches set calls = null, provider_id = ?, counted_usd = ?"
                " where batch_key = ?",
                [batch.provider_id, batch.counted_usd, batch.batch_key],
            )

    def forget_upload(self, key: str) -> None:
        self._db.execute("update _store.batches set upload_id = null where batch_key = ?", [key])

    def add_to_job(self, run_id: int, job: JobRecord) -> None:
        job_id = job.job_id or run_id
        self._db.execute(
            "insert or replace into _store.jobs values (?, ?, ?, ?, ?, true)", [job_id, *job[1:]]
        )
        self._db.execute("insert into _store.job_runs values (?, ?, 0)", [run_id, job_id])

    def count_for_job(self, run_id: int, usd: float) -> None:
        self._db.execute("update _store.job_runs set live_usd = ? where run_id = ?", [usd, run_id])

    def end_job(self, job_id: int) -> None:
        self._db.execute("update _store.jobs set is_open = false where job_id = ?", [job_id])

    def put_limits(self, limits: Mapping[str, Mapping[Any, float]]) -> None:
        rows = [(model, json.dumps(per_minute)) for model, per_minute in limits.items()]
        self._insert("limits", rows, "on conflict do update set per_minute = excluded.per_minute")

    def release_cache(self) -> None:
        """Drop the file's blocks from memory, where DuckDB keeps all that it reads or writes."""
        [(cached, rest)] = self._db.execute(
            "select sum(memory_usage_bytes) filter (tag = 'BASE_TABLE'),"
            " sum(memory_usage_bytes) filter (tag <> 'BASE_TABLE') from duckdb_memory()"
        ).fetchall()
        # A lasting limit would do the same, but could make a write of long replies fail.
        if cached > _MOST_CACHED_BYTES:
            with suppress(duckdb.OutOfMemoryException):
                self._db.execute(f"set memory_limit = '{rest + _MOST_CACHED_BYTES // 2}B'")
            self._db.execute("reset memory_limit")

    def finish_run(self, run_id: int, status: str) -> None:
        self._db.execute(
            "update _store.runs set status = ?, finished_at = ? where run_id = ?",
            [status, now(), run_id],
        )

    def _insert_replies(self, replies: Sequence[ReplyRecord]) -> None:
        if replies:
            columns = _columns(replies)
            columns["extras"] = [each.reply.extras for each in replies]
            columns |= _columns(columns.pop("reply"))
            del (
                columns["tool_calls"],
                columns["native"],
                columns["tokens"],
                columns["block_category"],
            )
            columns |= _columns(columns.pop("usage"))
            if max(map(len, columns["content"])) > _LONG_REPLY:
                # A checkpoint that merges row groups holds 2,048 of their texts at once.
                self._db.execute("set max_vacuum_tasks = 0")
                pyarrow.default_memory_pool().release_unused()
            del columns["cache_write_1h_tokens"]  # The body has it.
            self._insert_columns("replies by name", columns, "")

    def _insert(self, table: str, rows: Sequence[Sequence[Any]], on_conflict: str = "") -> int:
        if rows and isinstance(rows[0][0], ResultKey | ToolKey):
            rows = [(*key, *values) for key, *values in rows]
        columns = {f"c{n}": values for n, values in enumerate(zip(*rows, strict=True))}
        return self._insert_columns(table, columns, on_conflict) if rows else 0

    def _insert_columns(self, table: str, columns: Mapping[str, object], on_conflict: str) -> int:
        # Arrow is a hundred times faster than a statement for each row.
        self._db.register("batch", pyarrow.table(columns))
        statement = f"insert into _store.{table} select * from batch {on_conflict}"
        return int(self._db.execute(statement).fetchall()[0][0])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Within another transaction of this writer, it is a part of that one."""
        if self._is_in_transaction:
            yield
            return
        self._db.begin()
        self._is_in_transaction = True
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):  # The first error is the one worth showing.
                self._db.rollback()
            raise
        finally:
            self._is_in_transaction = False
        self._db.commit()


def _columns(records: Sequence[Any]) -> dict[str, Sequence[Any]]:
    return dict(zip(records[0]._fields, zip(*records, strict=True), strict=True))


def _question_rows(questions: Mapping[int, Question]) -> list[tuple[object, ...]]:
    """Tags and other columns are the bench's, so that editing one changes no question."""
    names = [field.name for field in fields(Question) if field.name not in ("tags", "meta")]
    names.remove("images")
    return [
        (key, *(getattr(q, name) for name in names), images.as_column(q))
        for key, q in questions.items()
    ]
