"""The lock that a run holds on a database: a file beside it, unlocked when the process dies.

DuckDB has a lock of its own, but that cannot tell a run from a notebook.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mtjudge.errors import Error
from mtjudge.store.files import kept_open

# A reader holds the lock for an instant to test it, and `serve` for a moment to store votes.
_TRIES, _PAUSE_SECONDS = 50, 0.02


def _lock_file(database: Path) -> Path:
    return Path(f"{database.resolve()}.lock")


@contextmanager
def lock_if_free(file: Path) -> Iterator[bool]:
    """Lock a file unless someone has, and yield whether it was free. The holder removes it."""
    # It is private, so that only this user can read the database while a run has it.
    with os.fdopen(os.open(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb", 0) as opened:
        is_held = False
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file since it was opened here.
            is_held = os.path.samestat(os.fstat(opened.fileno()), file.stat())
        try:
            if is_held:
                opened.truncate()
                opened.write(str(os.getpid()).encode())
            yield is_held
        finally:
            if is_held:
                file.unlink(missing_ok=True)


@contextmanager
def held_by_this_run(database: Path) -> Iterator[None]:
    for _ in range(_TRIES):
        with lock_if_free(_lock_file(database)) as is_held:
            if is_held:
                with kept_open(database):
                    yield
                return
        time.sleep(_PAUSE_SECONDS)
    raise Error(
        f"{database}: another run (process {running_process(database)}) is using it, and two "
        "would pay twice. Wait for it to end, or name another file with --db."
    )


def is_locked_by_another_user(database: Path) -> bool:
    lock = _lock_file(database)
    return os.access(lock, os.F_OK) and not os.access(lock, os.R_OK)


def running_process(database: Path) -> int | None:
    """Return the id of the process, if a run of this user's holds the database."""
    try:
        with _lock_file(database).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read() or 0)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        pass  # If another user's run is alive, DuckDB's own lock turns us away.
    return None
