"""Bring a database up to this release's tables and views."""

import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

from duckdb import DuckDBPyConnection

from mtjudge.config.definitions import digest

_PACKAGE = Path(__file__).resolve().parents[1]
# In a wheel the SQL lies inside the package; in a checkout, at the top of the repository.
_SQL = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parents[1] / "sql"


@cache
def _scripts(folder: str) -> dict[str, str]:
    """By name: `_store.labels` for `_store/labels.sql`."""
    return {
        ".".join(file.relative_to(_SQL / folder).with_suffix("").parts): file.read_text("utf-8")
        for file in sorted((_SQL / folder).rglob("*.sql"))
    }


def _wanted() -> tuple[int, str]:
    return len(_scripts("migrations")), digest([_scripts("macros"), _scripts("views")])


def _stored_format(connection: DuckDBPyConnection) -> tuple[int, str]:
    """How many migrations the file has had, and the digest of its views."""
    tables = "from duckdb_tables() where schema_name = '_store' and table_name = 'format'"
    if not connection.execute(tables).fetchall():
        return 0, ""
    [(migrations, views)] = connection.execute("from _store.format").fetchall()
    return migrations, views


def is_ours(connection: DuckDBPyConnection) -> bool:
    """An empty database is too: a run that was killed as it began leaves one."""
    return _stored_format(connection)[0] > 0 or not connection.execute("show all tables").fetchall()


def is_current(connection: DuckDBPyConnection) -> bool:
    return _stored_format(connection) == _wanted()


def is_from_a_later_release(connection: DuckDBPyConnection) -> bool:
    return _stored_format(connection)[0] > _wanted()[0]


def upgrade(connection: DuckDBPyConnection) -> None:
    """All in one transaction, with its record, so that a crash leaves the old format whole."""
    if is_current(connection):
        return
    done, _ = _stored_format(connection)
    connection.begin()
    connection.execute("create schema if not exists _store")
    migrations = list(_scripts("migrations").values())[done:]
    for script in (*migrations, *_scripts("macros").values(), *_views_in_order()):
        connection.execute(script)
    connection.execute("create or replace table _store.format (migrations integer, views varchar)")
    connection.execute("insert into _store.format values (?, ?)", _wanted())
    connection.commit()


def _views_in_order() -> list[str]:
    views = _scripts("views")
    inputs = {
        name: views.keys() & re.findall(r"(?:from|join) ([\w.]+)", re.sub("--.*", "", script))
        for name, script in views.items()
    }
    return [views[name] for name in TopologicalSorter(inputs).static_order()]
