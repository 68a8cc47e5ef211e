"""`Reader`: named queries, and the versions, questions and answers that any command reads."""

import base64
import json
import pickle
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow
from numpy.typing import NDArray

from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import BenchDefinition, Question, parse_definition
from mtjudge.config.versions import Version, Versions
from mtjudge.providers.values import Answer
from mtjudge.store import images
from mtjudge.store.connections import open_or_empty, open_to_read
from mtjudge.store.keys import Conversation
from mtjudge.store.queries import with_parameters
from mtjudge.store.unlocked import repeated_if_changed

# The call that DuckDB advises binds each query twice, which costs more than the copy that it saves.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result", module=__name__)

_ROWS_AT_ONCE = 100_000
T = TypeVar("T")

QUESTION = """
question_id, category, turns, reference, system, context, history, first_turn, required_temperature
"""
WHOLE_QUESTION = f"{QUESTION}, tags, meta, recorded, thread, tools, images"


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

    def sql_rows(self, sql: str, parameters: object = None) -> Iterator[tuple[Any, ...]]:
        return _tuples(self.sql_table(sql, parameters))

    def register(self, name: str, table: pyarrow.Table) -> None:
        """Let the SQL that follows read a table in memory."""
        self._db.register(name, table)

    def sql_chunks(self, sql: str, parameters: object) -> Iterator[list[NDArray[Any]]]:
        """Yield a large result as columns, some rows at a time. Run no other query meanwhile."""
        batches: Any = self._db.execute(sql, parameters).to_arrow_reader(_ROWS_AT_ONCE)
        for batch in batches:
            yield [column.to_numpy(zero_copy_only=False) for column in batch.columns]

    def sparing_memory(self, read: Callable[[], T], megabytes: int = 256) -> T:
        """Have the queries of `read` spill to disk early. If they cannot, they use memory."""
        query = "select current_setting('memory_limit'), current_setting('threads')"
        [usual] = self.sql_rows(query)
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
        for id_, kind, name, number, text, meta, is_current, url, *naming in self.sql_rows(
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
            key: whole_question(*fields)
            for key, *fields in self.sql_rows(
                f"select question_key, {WHOLE_QUESTION}"
                " from _store.questions join _store.bench_questions using (question_key)"
                " where bench_id = $bench and ($id is null or question_id = $id) order by position",
                {"bench": bench_id, "id": question_id},
            )
        }

    def questions_in_benches(self, keys: Collection[int]) -> dict[int, dict[int, Question]]:
        """Return each of these questions by the id of each bench that has it, the latest first."""
        found: dict[int, dict[int, Question]] = {key: {} for key in keys}
        for key, bench_id, *fields in self.sql_rows(
            f"select question_key, bench_id, {WHOLE_QUESTION}"
            " from _store.questions join _store.bench_questions using (question_key)"
            " join (select id as bench_id, is_current from _store.definitions) using (bench_id)"
            " where question_key in (select unnest(?::bigint[]))"
            " order by is_current desc, bench_id desc",
            [list(keys)],
        ):
            found[key][bench_id] = whole_question(*fields)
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

    def bench(self, label: str) -> Bench | None:
        for version in self.versions().by_id.values():
            if version.is_known_as(label) and isinstance(version.definition, BenchDefinition):
                source, defaults = version.definition.source, version.definition.defaults
                return Bench(version.name, source, [*self.questions(version.id).values()], defaults)
        return None

    def answers(self, keys: Collection[Conversation]) -> dict[Conversation, dict[int, str]]:
        """Return the answers in each conversation, by turn."""
        found: dict[Conversation, dict[int, str]] = {key: {} for key in keys}
        for question, model, sample, turn, text, details in self.sql_rows(
            "select question_key, model_id, sample, turn, text, details"
            " from _store.results semi join ("
            "   select unnest($1::bigint[]) as question_key, unnest($2::int[]) as model_id,"
            "   unnest($3::int[]) as sample"
            " ) using (question_key, model_id, sample) where judge_id = 0 and status = 'ok'"
            f" and {among('model_id', (model for _, model, _ in keys))}",
            [[key[n] for key in keys] for n in range(3)],
        ):
            found[question, model, sample][turn] = Answer.of(text, details)
        return found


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


def among(column: str, ids: Iterable[int]) -> str:
    """Write the ids out, since DuckDB then skips the parts of a table that hold none of them."""
    return f"{column} in ({', '.join(f'{id_:d}' for id_ in set(ids)) or 'null'})"


def _tuples(table: pyarrow.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(max_chunksize=10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def whole_question(*fields: Any) -> Question:
    *first, meta, recorded, thread, tools, listed = fields
    shown = images.from_column(listed, turns=len(first[2]))
    whole = *first, json.loads(meta or "{}"), recorded, thread, tools, shown
    frozen: list[Any] = [tuple(field) if isinstance(field, list) else field for field in whole]
    return Question(*frozen)
