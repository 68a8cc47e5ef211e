"""The format of a database: checking it, and upgrading it to this release's tables and views."""

import re
from graphlib import TopologicalSorter

from duckdb import CatalogException, DuckDBPyConnection

from mtjudge.config.definitions import digest
from mtjudge.store.column_notes import comment_statements
from mtjudge.store.queries import scripts


def _wanted() -> tuple[int, str]:
    return len(scripts("migrations")), digest([*map(scripts, ("macros", "views", "columns"))])


def _stored_format(connection: DuckDBPyConnection) -> tuple[int, str]:
    """Return how many migrations the file has had, and the digest of its views."""
    try:
        [(migrations, views)] = connection.execute("from _store.format").fetchall()
    except CatalogException:
        return 0, ""
    return migrations, views


def is_ours(connection: DuckDBPyConnection) -> bool:
    """Count an empty database as ours, since a run that is killed as it begins leaves one."""
    return _stored_format(connection)[0] > 0 or not connection.execute("show all tables").fetchall()


def is_current(connection: DuckDBPyConnection) -> bool:
    return _stored_format(connection) == _wanted()


def is_from_a_later_release(connection: DuckDBPyConnection) -> bool:
    return _stored_format(connection)[0] > _wanted()[0]


def last_run_broke_off(connection: DuckDBPyConnection) -> bool:
    query = "select arg_max(status, run_id) in ('running', 'error') from _store.runs"
    return _stored_format(connection)[0] > 0 and connection.execute(query).fetchall() == [(True,)]


def upgrade(connection: DuckDBPyConnection) -> None:
    """Upgrade and record it in one transaction, so that a crash leaves the old format whole."""
    if (stored := _stored_format(connection)) == _wanted():
        return
    connection.begin()
    connection.execute("create schema if not exists _store")
    migrations = list(scripts("migrations").values())[stored[0] :]
    # Views use the macros in main, and the macros in _store use views.
    macros = scripts("macros").items()
    before = (script for name, script in macros if not name.startswith("_store."))
    after = (script for name, script in macros if name.startswith("_store."))
    for script in (*migrations, *before, *_views_in_order(), *after):
        connection.execute(script)
    _comment_on_columns(connection)
    connection.execute("create or replace table _store.format (migrations integer, views varchar)")
    connection.execute("insert into _store.format values (?, ?)", _wanted())
    connection.commit()


def renew_names(connection: DuckDBPyConnection) -> None:
    """Bring the table of names into line with the definitions, after any change to those."""
    connection.execute(scripts("views")["_store.names"])


def _comment_on_columns(connection: DuckDBPyConnection) -> None:
    columns = connection.execute(
        "select table_name, list(column_name) from duckdb_columns()"
        " where database_name = current_database() and schema_name = 'main' group by table_name"
    ).fetchall()
    ours = {view: names for view, names in columns if view in scripts("views")}
    connection.execute(";".join(comment_statements(ours)))


def _views_in_order() -> list[str]:
    views = scripts("views")
    inputs = {
        name: views.keys() & re.findall(r"(?:from|join) ([\w.]+)", re.sub("--.*", "", script))
        for name, script in views.items()
    }
    return [views[name] for name in TopologicalSorter(inputs).static_order()]
