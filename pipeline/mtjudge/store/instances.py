"""DuckDB instances and their settings: to write a file, to read one, or in memory."""

import re
import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeAlias
from uuid import uuid4

import duckdb

from mtjudge.config.definitions import digest
from mtjudge.errors import Error, InputError
from mtjudge.store import schema
from mtjudge.store.checkpoints import LogLimits
from mtjudge.store.damage import naming_damage
from mtjudge.store.errors import InUseError, cause_of
from mtjudge.store.files import size_with_log
from mtjudge.store.unlocked import State

Connection: TypeAlias = duckdb.DuckDBPyConnection

_SETTINGS: dict[str, str | bool] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Older DuckDB clients cannot open the newest format.
    "storage_compatibility_version": "v1.2.0",
    "checkpoint_threshold": LogLimits().usual,
}
# A writer's statements are small, and more threads would only take CPU and memory from the calls.
_FRUGAL: dict[str, str | int] = {
    "threads": 1,
    "allocator_flush_threshold": "8MB",
    "allocator_bulk_deallocation_flush_threshold": "8MB",
}
# In a small file, a query of the views spends most of its time being planned, and these passes of
# the optimizer cost more than they save. In a large file, some queries need them.
_SMALL_FILE_BYTES = 8 * 2**20
_PASSES_FOR_LARGE_FILES = (
    "projection_pullup, projection_placement, self_join_aggregate, aggregate_reuse,"
    " compressed_materialization, join_filter_pushdown, common_subexpressions"
)
ROW_GROUP_SIZE = 16_384
"""A checkpoint compresses the last row group anew, so small ones keep it quick and light."""


def open_empty() -> Connection:
    """Make an empty database in memory."""
    connection = duckdb.connect(config={**_SETTINGS})
    schema.upgrade(connection)
    return connection


def connect_to_read(path: Path, state: State | None = None) -> Connection:
    # Connections to one file share a DuckDB instance, but each state has its own.
    instance = uuid4().hex if state else digest(str(path.resolve()))
    settings = _SETTINGS | _spill_settings(instance)
    with _opening(path):
        if state:
            from mtjudge.store.filesystem import connect_to  # Most commands do without fsspec.

            connection = connect_to(state, settings)
        else:
            connection = duckdb.connect(
                path.absolute(), True, {**settings, "enable_external_access": False}
            )
    with _closed_on_error(connection):
        _admit(connection, path)
        if size_with_log(path) < _SMALL_FILE_BYTES:
            with suppress(duckdb.ProgrammingError):  # A later DuckDB may have renamed one.
                connection.execute(f"set disabled_optimizers = '{_PASSES_FOR_LARGE_FILES}'")
    return connection


def connect_upgraded(path: Path, check: Callable[[Connection], None] | None = None) -> Connection:
    """Open the file to write. `check` gets it read-only first, so a refused file stays as it is.

    Both use one instance, since making one takes far longer than attaching a file to it.
    """
    spill = f"{path.absolute()}.tmp"
    with _opening(path):
        connection = duckdb.connect(config={**_SETTINGS, **_FRUGAL, "temp_directory": spill})
    with _closed_on_error(connection):
        if check:
            _attach(connection, path, "read_only")
            check(connection)
            connection.execute("use memory; detach results")
        # Only an attached file can be given a size for its row groups.
        _attach(connection, path, f"row_group_size {ROW_GROUP_SIZE}")
        connection.execute("detach memory")
        schema.upgrade(connection)
    return connection


def _attach(connection: Connection, path: Path, option: str) -> None:
    """Attach the file. From then on, the instance can reach no other."""
    literal = str(path.absolute()).replace("'", "''")
    with _opening(path):
        connection.execute(
            f"attach '{literal}' as results (type duckdb, {option});"
            " use results; set enable_external_access = false"
        )
    _admit(connection, path)


def _admit(connection: Connection, path: Path) -> None:
    connection.execute("set enable_progress_bar = false")
    if schema.is_from_a_later_release(connection):
        raise Error(f"{path}: was written by a later mtjudge. Upgrade mtjudge to open it.")


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    """Say in our words why the file cannot be opened."""
    if path.stem.lower() == "_store":
        raise InputError(f"{path}: that name is taken by the tables inside. Name another file.")
    try:
        with naming_damage(path):
            yield
    except duckdb.Error as error:
        if holder := re.search(r"lock is held in (.*?\(PID \d+\))", str(error)):
            raise InUseError(path, holder[1]) from None
        if re.search("different configuration|file handle conflict", str(error)):
            raise Error(f"{path}: is open elsewhere in this program. Close that first.") from None
        raise Error(f"{path}: cannot be opened: {cause_of(error)}") from None


@contextmanager
def _closed_on_error(connection: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.close()
        raise


def _spill_settings(name: str) -> dict[str, str | bool]:
    """Keep a query that outgrows memory from making a folder beside the file."""
    with suppress(OSError):
        return {"temp_directory": str(_spill_folder().folder / name)}
    return {"temp_directory": ""}  # No folder can be written, as in some containers.


class PrivateFolder:
    """A temporary folder, which is removed once nothing refers to it, or at exit."""

    def __init__(self) -> None:
        self.folder = Path(mkdtemp(prefix="mtjudge-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


@cache
def _spill_folder() -> PrivateFolder:
    return PrivateFolder()
