"""Every write to the database. Each is one transaction, in bulk, and safe to repeat."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version as installed_version
from typing import NamedTuple

import duckdb
import pyarrow

from mtjudge.config.definitions import Definition, Question
from mtjudge.config.schema import Params
from mtjudge.config.versions import Version
from mtjudge.store.records import ReplyRecord, ResultRecord, now

_RESULT_VALUES = ResultRecord._fields[ResultRecord._fields.index("status") :]
# A failure may give way to a later try. A result that is ok is never written again.
_KEEP_OK_RESULTS = (
    "on conflict do update set "
    + ", ".join(f"{column} = excluded.{column}" for column in _RESULT_VALUES)
    + " where status <> 'ok'"
)


class Use(NamedTuple):
    """A version that a run uses, with what may change from run to run."""

    version: Version[Definition]
    meta: Params | None = None
    url_digest: str | None = None


class Writer:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._db = connection

    def begin_run(
        self,
        uses: Sequence[Use],
        bench_id: int,
        bench_questions: Mapping[int, Question],
        question_keys: Sequence[int],
        lineups: Sequence[tuple[int, int, int]],
        command: str | None,
    ) -> int:
        with self._transaction():
            if not self._db.execute("from _store.definitions where id = ?", [bench_id]).fetchall():
                self._add_questions(bench_id, bench_questions)
            for use in uses:
                self._make_current(use)
            # This process holds the file, so a run that says otherwise was killed.
            self._db.execute(
                "update _store.runs set status = 'interrupted' where status = 'running'"
            )
            [(run_id,)] = self._db.execute(
                "select coalesce(max(run_id), 0) + 1 from _store.runs"
            ).fetchall()
            run = (run_id, bench_id, question_keys, now(), None, "running")
            self._insert("runs", [(*run, installed_version("mtjudge"), command)])
            self._insert("run_lineups", [(run_id, *lineup) for lineup in lineups])
        return int(run_id)

    def write(
        self,
        replies: Sequence[ReplyRecord],
        results: Sequence[ResultRecord],
        stops: Sequence[tuple[int, int, str, str]] = (),
    ) -> None:
        def insert(if_reply_exists: str, if_result_exists: str) -> None:
            with self._transaction():
                self._insert("replies", replies, if_reply_exists)
                self._insert("results", results, if_result_exists)
                self._insert("run_stops", stops, "on conflict do nothing")

        # Rows are nearly always new, and a statement that allows for conflicts reads the table.
        try:
            insert("", "")
        except duckdb.ConstraintException:
            insert("on conflict do nothing", _KEEP_OK_RESULTS)

    def finish_run(self, run_id: int, status: str) -> None:
        self._db.execute(
            "update _store.runs set status = ?, finished_at = ? where run_id = ?",
            [status, now(), run_id],
        )

    def _add_questions(self, bench_id: int, questions: Mapping[int, Question]) -> None:
        rows = [(key, q.id, q.category, q.turns, q.reference) for key, q in questions.items()]
        self._insert("questions", rows, "on conflict do nothing")
        self._insert("bench_questions", [(bench_id, key) for key in questions])

    def _make_current(self, use: Use) -> None:
        v = use.version
        row = (v.id, v.kind, v.name, v.number, now(), v.definition.model_dump_json(), True)
        meta = json.dumps(use.meta) if use.meta else None
        self._insert(
            "definitions",
            [(*row, meta, use.url_digest)],
            "on conflict do update set meta = excluded.meta, url_digest = excluded.url_digest",
        )
        self._db.execute(
            "update _store.definitions set is_current = (id = ?) where kind = ? and name = ?",
            [v.id, v.kind, v.name],
        )

    def _insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        if not rows:
            return
        # Through Arrow, which is a hundred times faster than a statement for each row.
        columns = {f"c{n}": values for n, values in enumerate(zip(*rows, strict=True))}
        self._db.register("batch", pyarrow.table(columns))
        self._db.execute(f"insert into _store.{table} select * from batch {on_conflict}")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):  # The first error is the one worth showing.
                self._db.rollback()
            raise
        self._db.commit()
