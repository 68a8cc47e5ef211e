"""Opening the file: to write, or for a moment to read."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from duckdb import DuckDBPyConnection

from mtjudge.errors import Error, InputError
from mtjudge.store import schema
from mtjudge.store.copying import copy_in_use, log_of
from mtjudge.store.locks import held_by_this_run, running_process

_SETTINGS: dict[str, str | bool] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Older DuckDB clients cannot open the newest format.
    "storage_compatibility_version": "v1.2.0",
    # Each checkpoint rewrites the indexes, and holds up a run's calls meanwhile.
    "checkpoint_threshold": "64MB",
}
_COPY_TRIES = 10


def database_path(given: str | os.PathLike[str] | None) -> Path:
    return Path(given or os.environ.get("MTJUDGE_DB") or "results.duckdb").expanduser()


class InUseError(Error):
    """Another program has the file open."""

    def __init__(self, path: Path, holder: str) -> None:
        super().__init__(f"{path}: is in use by {holder}. Close it there, and try again.")
        self.holder = holder


def make_folder_for(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: its folder cannot be made: {error.strerror}.") from None


def open_to_write(path: Path) -> DuckDBPyConnection:
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Name a file with --db.")
    if path.is_file() and path.stat().st_size == 0:  # As `mktemp` leaves it; DuckDB refuses that.
        path.unlink()
    if path.is_file():
        _check_format(path)
    connection = _connect(path, read_only=False)
    try:
        if not schema.stored_format(connection)[0] and connection.execute("show tables").fetchall():
            raise _not_ours(path)
        schema.upgrade(connection)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def held_to_write(path: Path) -> Iterator[DuckDBPyConnection]:
    """Marked as a run's, so that readers take a copy and are not turned away."""
    with held_by_this_run(path), closing(open_to_write(path)) as connection:
        yield connection


def open_empty() -> DuckDBPyConnection:
    """A database with nothing in it, and no file."""
    connection = duckdb.connect(config={**_SETTINGS})
    schema.upgrade(connection)
    return connection


def open_or_empty(path: Path) -> AbstractContextManager[DuckDBPyConnection]:
    """To read a database that may not exist yet."""
    is_new = not path.exists() or path.stat().st_size == 0
    return closing(open_empty()) if is_new else open_to_read(path)


@contextmanager
def open_to_read(path: Path) -> Iterator[DuckDBPyConnection]:
    """The file itself or, while a run holds it, a private copy: no query can then touch the run."""
    with ExitStack() as stack:
        connection = None
        if running_process(path) is None:
            try:
                connection = _open_current(path)
            except InUseError:
                if running_process(path) is None:
                    raise
        if connection is None:
            folder = stack.enter_context(TemporaryDirectory(prefix="mtjudge-"))
            _copy(path, Path(folder, "copy.duckdb"))
            connection = _open_current(Path(folder, "copy.duckdb"))
        yield stack.enter_context(closing(connection))


def write_snapshot(path: Path, target: Path) -> None:
    if target.exists() or log_of(target).exists():
        raise InputError(f"{target}: exists already. Remove it, or name another file.")
    make_folder_for(target)
    # Finished beside the target and then renamed, so that nobody opens half a file.
    with TemporaryDirectory(prefix=".mtjudge-", dir=target.parent) as folder:
        copy = Path(folder, "copy.duckdb")
        with ExitStack() as stack:
            if running_process(path) is None:
                stack.enter_context(open_to_read(path))
            _copy(path, copy)
        open_to_write(copy).close()
        copy.rename(target)


def _check_exists(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such database. Run a sweep first, or name one with --db.")
    _check_format(path)


def _check_format(path: Path) -> None:
    with path.open("rb") as file:
        # DuckDB would take a CSV or JSON file as a database in memory, and store nothing.
        if file.read(12)[8:] != b"DUCK":
            raise _not_ours(path)


def _copy(path: Path, target: Path) -> None:
    for _ in range(_COPY_TRIES):
        if running_process(path) == os.getpid():
            helper = [sys.executable, "-m", "mtjudge.store.copying"]
            copied = subprocess.run([*helper, path.resolve(), target], check=False).returncode == 0
        else:
            copied = copy_in_use(path.resolve(), target)
        if copied and not _is_torn(target):
            return
    raise Error(f"{path}: kept changing while it was being copied. Try again.")


def _is_torn(copy: Path) -> bool:
    """A checkpoint rewrites blocks of metadata in place, and a copy can catch one half written.

    Reading all the metadata makes DuckDB check each such block against its checksum.
    """
    try:
        with duckdb.connect(copy, read_only=True, config={**_SETTINGS}) as connection:
            tables = 'select format(\'"{}"."{}"\', schema_name, table_name) from duckdb_tables()'
            for (table,) in connection.execute(tables).fetchall():
                connection.execute(
                    "select count(*) from pragma_storage_info(?)", [table]
                ).fetchall()
    except duckdb.Error as error:
        return "checksum" in str(error)
    return False


def _open_current(path: Path) -> DuckDBPyConnection:
    _check_exists(path)
    with ExitStack() as unless_current:
        connection = unless_current.enter_context(closing(_connect(path, read_only=True)))
        if not schema.stored_format(connection)[0]:
            raise _not_ours(path)
        if schema.is_current(connection):
            unless_current.pop_all()
            return connection
    open_to_write(path).close()
    return _connect(path, read_only=True)


def _connect(path: Path, read_only: bool) -> DuckDBPyConnection:
    if path.stem.lower() == "_store":
        raise InputError(f"{path}: that name is taken by the tables inside. Name another file.")
    settings = _SETTINGS | {"enable_external_access": False}
    try:
        connection = duckdb.connect(path.absolute(), read_only, {**settings})
    except duckdb.Error as error:
        if holder := re.search(r"lock is held in (.*?\(PID \d+\))", str(error)):
            raise InUseError(path, holder[1]) from None
        if "different configuration" in str(error):
            raise Error(f"{path}: is open elsewhere in this program. Close that first.") from None
        raise Error(f"{path}: cannot be opened: {error}") from None
    connection.execute("set enable_progress_bar = false")
    if schema.is_from_a_later_release(connection):
        connection.close()
        raise Error(f"{path}: was written by a later mtjudge. Upgrade mtjudge to open it.")
    return connection


def _not_ours(path: Path) -> InputError:
    return InputError(f"{path}: is not an mtjudge database. Name another file with --db.")
