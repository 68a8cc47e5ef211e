"""The mark that a run holds a database: a locked file beside it, which dies with the process.

DuckDB has a lock of its own, but that cannot tell a run from a notebook.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mtjudge.errors import Error

# A reader holds the mark for an instant to test it, and `serve` for a moment to store votes.
_TRIES, _PAUSE_SECONDS = 50, 0.02


def _mark(database: Path) -> Path:
    return Path(f"{database.resolve()}.lock")


@contextmanager
def held_by_this_run(database: Path) -> Iterator[None]:
    mark = _mark(database)
    for _ in range(_TRIES):
        # Private, so that only this user can read the database while the run has it.
        descriptor = os.open(mark, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(
                os.fstat(descriptor), mark.stat()
            ):  # Else its last holder removed it.
                break
        os.close(descriptor)
        time.sleep(_PAUSE_SECONDS)
    else:
        raise Error(
            f"{database}: another run (process {running_process(database)}) is using it, and two "
            "would pay twice. Wait for it to end, or name another file with --db."
        )
    try:
        os.ftruncate(descriptor, 0)
        os.write(descriptor, str(os.getpid()).encode())
        yield
    finally:
        mark.unlink(missing_ok=True)
        os.close(descriptor)


def running_process(database: Path) -> int | None:
    """The id of the process, if a run of this user's holds the database."""
    try:
        with _mark(database).open() as mark:
            try:
                fcntl.flock(mark, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(mark.read() or 0)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        pass  # If another user's run is alive, DuckDB's own lock turns us away.
    return None
