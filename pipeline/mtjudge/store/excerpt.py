"""A temporary database that holds part of another, so that the rest cannot be read from it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mtjudge.store import images
from mtjudge.store.connections import open_to_read
from mtjudge.store.instances import Connection, connect_upgraded
from mtjudge.store.queries import with_parameters
from mtjudge.store.schema import renew_names

# As in the reader, the call that DuckDB advises costs more than it saves.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result", module=__name__)

# A table that is not listed here stays empty, but for the images.
_TABLES = (
    *("definitions", "questions", "bench_questions", "runs", "run_lineups", "run_picks"),
    *("run_stops", "results", "sources", "votes", "replies", "tool_results"),
    *("skips", "ballots", "populations"),
)
_ROWS_AT_ONCE = 10_000


@contextmanager
def excerpt(database: Path, models: Sequence[int], run: int) -> Iterator[Connection]:
    """Copy the results among these models and, unless `run` is 0, of its judges and questions."""
    with (
        TemporaryDirectory(prefix="mtjudge-") as folder,
        connect_upgraded(Path(folder, "part.duckdb")) as target,
    ):
        with open_to_read(database) as source:
            given: dict[str, object] = {"models": models, "run": run}
            [(given["ids"], given["questions"])] = _run(source, "contents", given).fetchall()
            for table in _TABLES:
                for batch in _run(source, table, given).to_arrow_reader(_ROWS_AT_ONCE):
                    target.register("batch", batch)
                    target.execute(f"insert into _store.{table} by name from batch")
            images.copy(source, target)
        renew_names(target)
        yield target


def _run(source: Connection, name: str, given: dict[str, object]) -> Any:
    return source.execute(*with_parameters(f"excerpt.{name}", given))
