"""Connections to the database file. Reading changes nothing in the file or beside it."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from mtjudge.errors import Error, InputError
from mtjudge.store import schema
from mtjudge.store.checkpoints import LogLimits, postponing_for_readers
from mtjudge.store.damage import DamageError, LogDamageError, has_whole_log, is_whole
from mtjudge.store.errors import InUseError, cause_of, read_errors, write_errors
from mtjudge.store.files import HEADER_BYTES, descriptor_of, log_of, stamp_of
from mtjudge.store.instances import (
    Connection,
    PrivateFolder,
    connect_to_read,
    connect_upgraded,
    open_empty,
)
from mtjudge.store.locks import held_by_this_run, is_locked_by_another_user, running_process
from mtjudge.store.unlocked import latest_state, repeated_if_changed
from mtjudge.timing import TIMING

# These are 16 MB, so that opening costs the same however large the file is.
_BLOCKS_CHECKED_ON_OPENING = 64
_TRIES_WHILE_CREATED, _PAUSE_SECONDS = 100, 0.05

# These are the files that this process is reading. DuckDB's lock keeps only other processes out.
_being_read: list[Path] = []


class _NotOursError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: is not an mtjudge database. Name another file with --db.")


def database_path(given: str | os.PathLike[str] | None) -> Path:
    return Path(given or os.environ.get("MTJUDGE_DB") or "results.duckdb").expanduser()


def make_folder_for(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: its folder cannot be made: {error.strerror}.") from None


def open_to_write(path: Path) -> Connection:
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Name a file with --db.")
    if path.resolve() in _being_read:
        raise InUseError(path, "a query in this program")
    if path.is_file() and path.stat().st_size == 0:  # `mktemp` leaves this, and DuckDB refuses it.
        path.unlink()
    _kept_copy.cache_clear()  # Else a run would hold a stale copy on disk for as long as it lasts.
    if not path.is_file():
        return connect_upgraded(path)
    with descriptor_of(path) as descriptor:
        _check_start(path, descriptor)
    return connect_upgraded(path, partial(_check_before_writing, path))


def _check_before_writing(path: Path, connection: Connection) -> None:
    with descriptor_of(path) as descriptor, read_errors(path):
        _check_contents(path, descriptor, connection)
        # If damage is what stopped the last run, this one must not pay to meet it again.
        if schema.last_run_broke_off(connection) and not is_whole(descriptor):
            raise DamageError(path)


def _tries(path: Path, notice: Callable[[str], None], wait: bool) -> Iterator[Connection | float]:
    """Yield the seconds to pause while the file is in use, and at last a connection to write."""
    timing, holder = TIMING.get(), ""
    deadline = time.monotonic() + timing.database_in_use
    while True:
        try:
            yield open_to_write(path)
        except InUseError as error:
            if not wait or time.monotonic() > deadline:
                raise
            if error.holder != holder:
                holder = error.holder
                notice(
                    f"{path} is in use by {holder}. Waiting up to "
                    f"{timing.database_in_use / 60:.3g} minutes for it to be closed there."
                )
            yield timing.database_retry


@contextmanager
def held_to_write(
    path: Path, notice: Callable[[str], None] = lambda _: None, *, wait: bool = True
) -> Iterator[Connection]:
    """Open the file to write, and lock it as a run does, so that new readers leave its lock alone.

    Wait for the readers that already have it open. With `wait=False`, raise `InUseError` instead.
    """
    with write_errors(path), held_by_this_run(path):
        tries = _tries(path, notice, wait)
        while not isinstance(outcome := next(tries), Connection):
            time.sleep(outcome)
        with outcome, postponing_for_readers(outcome, path, LogLimits()):
            yield outcome


@asynccontextmanager
async def held_to_write_async(
    path: Path, notice: Callable[[str], None]
) -> AsyncIterator[Connection]:
    """Do as `held_to_write` does, but await between tries, so that the wait can be cancelled."""
    with write_errors(path), held_by_this_run(path):
        tries = _tries(path, notice, wait=True)
        while not isinstance(outcome := next(tries), Connection):
            await asyncio.sleep(outcome)
        with outcome, postponing_for_readers(outcome, path, LogLimits()):
            yield outcome


_empty = cache(open_empty)  # Making the views takes half a second, so readers share one.


@contextmanager
def open_or_empty(path: Path) -> Iterator[Connection]:
    """Open a database to read, or an empty one if the file does not exist yet."""
    is_new = not path.exists() or path.stat().st_size == 0
    with read_errors(path), _empty().cursor() if is_new else open_to_read(path) as connection:
        yield connection


@contextmanager
def open_to_read(path: Path, *, lock: bool = True) -> Iterator[Connection]:
    """Open the file itself or, if another release wrote it, an upgraded private copy.

    During a run, or with `lock=False`, a checkpoint can cut the reading short. So call this within
    `repeated_if_changed`.
    """
    with _opened(path, lock) as own:
        if schema.is_current(own):
            yield own
            return
        copy = _kept_copy(path, stamp_of(path))
    with read_errors(path), connect_to_read(copy.path) as connection:
        yield connection


@contextmanager
def open_to_merge(path: Path, into: Path) -> Iterator[Connection]:
    """Open another database, and keep runs out of it meanwhile."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if into.exists() and path.samefile(into):
        raise InputError(f"{path}: is the database that it would be merged into. Leave it out.")
    if process := running_process(path):
        raise Error(
            f"{path}: a run (process {process}) is using it. Wait for that to end, or merge a "
            "snapshot of it now and the file itself later."
        )
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(open_to_read(path))
        except _NotOursError:
            raise InputError(f"{path}: is not an mtjudge database.") from None
        # Damage that showed only while it was copied would be blamed on the other file.
        if not is_whole(stack.enter_context(descriptor_of(path))):
            raise DamageError(path)
        yield connection


@repeated_if_changed
def upgraded_copy(path: Path) -> "_PrivateCopy | None":
    """Return the copy that stands in for a file of another release, for as long as it is held."""
    with _opened(path, lock=False) as own:
        return None if schema.is_current(own) else _kept_copy(path, stamp_of(path))


@repeated_if_changed
def write_snapshot(path: Path, target: Path) -> None:
    if target.exists() or log_of(target).exists():
        raise InputError(f"{target}: exists already. Remove it, or name another file.")
    with ExitStack() as stack:
        with _opened(path, lock=True):
            make_folder_for(target)
            # It is written beside the target and renamed, so that nobody opens half a file.
            folder = stack.enter_context(TemporaryDirectory(prefix=".mtjudge-", dir=target.parent))
            _copy(path, copy := Path(folder, "copy.duckdb"))
        if not _is_whole(copy):  # Its log has been merged into it since it was last checked.
            raise DamageError(path)
        copy.rename(target)


class _PrivateCopy(PrivateFolder):
    def __init__(self, original: Path) -> None:
        super().__init__()
        self.path = self.folder / "copy.duckdb"
        _copy(original, self.path)


@lru_cache(maxsize=2)
def _kept_copy(path: Path, stamp: object) -> _PrivateCopy:
    """Keep one upgraded copy until the file's `stamp` changes, since upgrading takes a second."""
    return _PrivateCopy(path)


@contextmanager
def _opened(path: Path, lock: bool) -> Iterator[Connection]:
    """Open the file read-only: under DuckDB's lock if that is wanted and no run has it."""
    with ExitStack() as stack:
        if lock or is_locked_by_another_user(path):
            # A run locks and then reads this list, so a reader joins it and then looks for a run.
            _being_read.append(resolved := path.resolve())
            stack.callback(_being_read.remove, resolved)
            if running_process(path) is None:
                try:
                    connection = stack.enter_context(_locked(path))
                except InUseError:
                    if running_process(path) is None:
                        raise
                else:
                    yield connection
                    return
    with _unlocked(path) as connection:
        yield connection


@contextmanager
def _locked(path: Path) -> Iterator[Connection]:
    check_exists(path)
    with descriptor_of(path) as descriptor:
        _check_start(path, descriptor)
        with read_errors(path), connect_to_read(path) as connection:
            _check_contents(path, descriptor, connection)
            yield connection


@contextmanager
def _unlocked(path: Path) -> Iterator[Connection]:
    for _ in range(_TRIES_WHILE_CREATED):
        if running_process(path) is None or (
            path.is_file() and path.stat().st_size >= HEADER_BYTES
        ):
            break
        time.sleep(_PAUSE_SECONDS)
    check_exists(path)
    with latest_state(path) as state:
        _check_start(path, state.descriptor)
        with read_errors(path), connect_to_read(path, state) as connection:
            _check_contents(path, state.descriptor, connection)
            _halve_memory_limit(connection)
            yield connection


def _halve_memory_limit(connection: Connection) -> None:
    """Leave room for the run. By default DuckDB takes 80% of the machine's memory."""
    [(limit,)] = connection.execute("select current_setting('memory_limit')").fetchall()
    amount, unit = limit.split()
    connection.execute(f"set memory_limit = '{float(amount) / 2} {unit}'")


def check_exists(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such database. Run a sweep first, or name one with --db.")


def _check_start(path: Path, descriptor: int) -> None:
    if (start := os.pread(descriptor, 12, 0)) == bytes(12):
        raise DamageError(path)
    # DuckDB would take a CSV or JSON file as a database in memory, and store nothing.
    if start[8:] != b"DUCK":
        raise _NotOursError(path)


def _check_contents(path: Path, descriptor: int, connection: Connection) -> None:
    if not is_whole(descriptor, _BLOCKS_CHECKED_ON_OPENING):
        raise DamageError(path)
    if not has_whole_log(path):
        raise LogDamageError(path)
    if not schema.is_ours(connection):
        raise _NotOursError(path)


def _copy(path: Path, target: Path) -> None:
    """Copy the database, and upgrade the copy to this release's format."""
    try:
        with latest_state(path) as state:
            state.copy_to(target)
            if not _is_whole(target):
                raise DamageError(path)
        connect_upgraded(target).close()
    except (OSError, duckdb.OperationalError, duckdb.FatalException) as error:
        raise Error(
            f"{path}: cannot be copied to {target.parent.parent}: "
            f"{getattr(error, 'strerror', cause_of(error))}. If the disk is full, make room there."
        ) from None


def _is_whole(copy: Path) -> bool:
    with copy.open("rb") as file:
        return is_whole(file.fileno())
