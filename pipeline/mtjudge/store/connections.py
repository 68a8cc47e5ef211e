"""Opening the file: to write, or for a moment to read."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from mtjudge.errors import Error, InputError
from mtjudge.store import schema

_SETTINGS: dict[str, str | bool] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Older DuckDB clients cannot open the newest format.
    "storage_compatibility_version": "v1.2.0",
}


def database_path(given: str | os.PathLike[str] | None) -> Path:
    return Path(given or os.environ.get("MTJUDGE_DB") or "results.duckdb").expanduser()


def open_to_write(path: Path) -> DuckDBPyConnection:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: its folder cannot be made: {error.strerror}.") from None
    if path.is_file() and path.stat().st_size == 0:  # As `mktemp` leaves it; DuckDB refuses that.
        path.unlink()
    connection = _connect(path, read_only=False)
    try:
        if not schema.stored_format(connection)[0] and connection.execute("show tables").fetchall():
            raise _not_ours(path)
        schema.upgrade(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def open_empty() -> DuckDBPyConnection:
    """A database with nothing in it, and no file."""
    connection = duckdb.connect(config={**_SETTINGS})
    schema.upgrade(connection)
    return connection


@contextmanager
def open_to_read(path: Path) -> Iterator[DuckDBPyConnection]:
    if not path.is_file():
        raise InputError(f"{path}: no such database. Run a sweep first, or name one with --db.")
    connection = _connect(path, read_only=True)
    try:
        if not schema.stored_format(connection)[0]:
            raise _not_ours(path)
        if not schema.is_current(connection):
            connection.close()
            open_to_write(path).close()
            connection = _connect(path, read_only=True)
        yield connection
    finally:
        connection.close()


def _connect(path: Path, read_only: bool) -> DuckDBPyConnection:
    if path.is_file():
        with path.open("rb") as file:
            # DuckDB would take a CSV or JSON file as a database in memory, and store nothing.
            if file.read(12)[8:] != b"DUCK":
                raise _not_ours(path)
    settings = _SETTINGS | {"enable_external_access": False}
    try:
        connection = duckdb.connect(path.absolute(), read_only, {**settings})
    except duckdb.Error as error:
        if holder := re.search(r"lock is held in (.*?\(PID \d+\))", str(error)):
            raise Error(f"{path}: is in use by {holder[1]}. Try again when it is done.") from None
        raise Error(f"{path}: cannot be opened: {error}") from None
    connection.execute("set enable_progress_bar = false")
    if schema.is_from_a_later_release(connection):
        connection.close()
        raise Error(f"{path}: was written by a later mtjudge. Upgrade mtjudge to open it.")
    return connection


def _not_ours(path: Path) -> InputError:
    return InputError(f"{path}: is not an mtjudge database. Name another file with --db.")
