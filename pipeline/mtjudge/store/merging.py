"""Copies another database's rows into ours. `sql/queries/merging.sql` decides which."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import pyarrow
from pyarrow import compute

from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version
from mtjudge.store import images
from mtjudge.store.instances import Connection
from mtjudge.store.keys import NOBODY
from mtjudge.store.queries import queries
from mtjudge.store.reader import Reader
from mtjudge.store.records import now
from mtjudge.store.schema import renew_names

_STAGED = (
    *("definitions", "questions", "bench_questions", "results", "sources", "votes"),
    *("runs", "run_lineups", "run_picks", "run_stops", "unanswered", "batches", "acceptances"),
    *("skips", "ballots", "populations"),
)
_VERSION_COLUMNS = ("id", "bench_id", "caller_id", "judge_id", "model_id", "opponent_id")
_ROWS_AT_ONCE, _REPLIES_AT_ONCE = 100_000, 8192


class Renumbering(NamedTuple):
    """What the versions and questions of another database are in ours."""

    ids: dict[int, int]
    question_keys: dict[int, int]
    added: list[Version[Definition]]
    """These are the versions and measurements that we lack, as they are to be stored."""


class Merger:
    """One database on its way into ours. Use it within a transaction."""

    def __init__(self, ours: Connection, theirs: Connection, renumbering: Renumbering) -> None:
        self._ours, self._theirs, self._reader = ours, theirs, Reader(ours)
        self._added = renumbering.added
        versions = _Lookup(renumbering.ids | {NOBODY: NOBODY})
        questions = _Lookup(renumbering.question_keys)
        self._lookups = dict.fromkeys(_VERSION_COLUMNS, versions)
        self._lookups |= {"question_key": questions, "question_keys": questions}
        self._lookups["run_id"] = _Lookup(self._run_ids())
        for table in _STAGED:
            self._stage(table, f"from _store.{table}")
        self._stage("bills", queries()["merging.bills"])

    def reworded_benches(self) -> list[str]:
        return [name for (name,) in self._reader.rows("merging.reworded_benches")]

    def served_otherwise(self) -> dict[int, str]:
        return dict(self._reader.rows("merging.served_otherwise"))

    def copy(self) -> dict[str, Any]:
        """Return the counts of what came in and of what was left out."""
        self._add_definitions()
        self._run("merging.add_acceptances")
        self._run("merging.note_equal_definitions")
        self._run("merging.add_questions")
        images.copy(self._theirs, self._ours)
        [(runs,)] = self._run("merging.add_runs")
        self._run("merging.find_differing_answers")
        self._run("merging.sort_results")
        self._run("merging.sort_bills")
        for batch in self._batches(queries()["merging.replies"], _REPLIES_AT_ONCE):
            ends = compute.min_max(batch["place"]).as_py()
            self._run("merging.add_replies", first=ends["min"], last=ends["max"])
        for _ in self._batches("from _store.tool_results", _REPLIES_AT_ONCE):
            self._run("merging.add_tool_results")
        self._run("merging.add_results")
        self._run("merging.add_batches")
        [summary] = self._reader.dicts("merging.summary")
        versions = sum(version.measurement_number == 1 for version in self._added)
        return {"versions": versions, "runs": runs} | summary

    def _run(self, query: str, **parameters: object) -> list[tuple[Any, ...]]:
        return list(self._reader.rows(query, **parameters))

    def _add_definitions(self) -> None:
        rows = [
            {"id": v.id, "name": v.name, "version": v.number, "is_current": v.is_current}
            | {"hashed_name": v.hashed_name, "definition": v.definition.model_dump_json()}
            for v in self._added
        ]
        if rows:
            self._ours.register("added", pyarrow.Table.from_pylist(rows))
            self._run("merging.add_definitions", now=now())
            self._run("merging.number_measurements")
            renew_names(self._ours)

    def _run_ids(self) -> dict[int, int]:
        """A run is known by the instant that it started. Those that we lack come after ours."""
        ours = {at: id_ for id_, at in self._reader.rows("merging.runs_started")}
        free = count(max(ours.values(), default=0) + 1)
        theirs = Reader(self._theirs).rows("merging.runs_started")
        return {id_: ours.get(at) or next(free) for id_, at in theirs}

    def _stage(self, name: str, query: str) -> None:
        batches = self._batches(query, _ROWS_AT_ONCE)
        next(batches)
        self._ours.execute(f"create or replace temp table their_{name} as from batch")
        for _ in batches:
            self._ours.execute(f"insert into their_{name} from batch")

    def _batches(self, query: str, size: int) -> Iterator[pyarrow.Table]:
        """Make the rows of a query on their database our view `batch`, some at a time.

        The first has no row. They come by way of Arrow, since the writer may open no other file.
        """
        batches: Any = self._theirs.sql(query).to_arrow_reader(size)
        self._ours.register("batch", view := _Replaceable(batches.schema.empty_table()))
        yield view.table
        for batch in batches:
            columns = {name: batch[name] for name in batch.column_names}
            for name in columns.keys() & self._lookups:
                columns[name] = self._lookups[name].translate(columns[name])
            view.table = pyarrow.table(columns, schema=batch.schema)
            yield view.table
        view.table = batches.schema.empty_table()


@dataclass
class _Replaceable:
    """A transaction keeps all that is registered in it, so one object stands for every batch."""

    table: pyarrow.Table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


class _Lookup:
    def __init__(self, ours_by_theirs: Mapping[int, int]) -> None:
        self._theirs = pyarrow.array(ours_by_theirs.keys(), pyarrow.int64())
        self._ours = pyarrow.array(ours_by_theirs.values(), pyarrow.int64())

    def translate(self, column: pyarrow.Array) -> pyarrow.Array:
        if pyarrow.types.is_list(column.type):
            values = self.translate(column.values)
            return pyarrow.ListArray.from_arrays(column.offsets, values, column.type)
        return self._ours.take(compute.index_in(column, self._theirs)).cast(column.type)
