"""How a writer puts off checkpoints for readers, who have to start over after one.

Readers share a lock on the database's folder, which takes no file and ends with their process.
It is only a request: no result depends on it, and the writer never waits for it.
"""

import fcntl
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

_LOOK_EVERY_SECONDS = 0.05
_WATCHED_FOR_SECONDS = 60
# A writer holds the lock for an instant to test it.
_TRIES, _PAUSE_SECONDS = 10, 0.005


class LogLimits(NamedTuple):
    """The sizes of the log at which a writer makes a checkpoint."""

    usual: str = "64MB"
    """A checkpoint holds up a run's calls, so there are few."""
    while_read: str = "128MB"
    after_a_read: str = "16MB"
    """Each reader replays the log, and one who has looked is likely to look again."""

    def at(self, seconds_since_read: float) -> str:
        if seconds_since_read == 0:
            return self.while_read
        return self.after_a_read if seconds_since_read < _WATCHED_FOR_SECONDS else self.usual


@contextmanager
def asking_to_postpone(database: Path) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(_TRIES):
            with suppress(OSError):
                stack.enter_context(_folder_locked(database, fcntl.LOCK_SH))
                break
            time.sleep(_PAUSE_SECONDS)
        yield


@contextmanager
def postponing_for_readers(
    connection: duckdb.DuckDBPyConnection, database: Path, limits: LogLimits
) -> Iterator[None]:
    """Keep the connection's limit on the log at the one that its readers call for."""
    cursor, stopped = connection.cursor(), threading.Event()

    def follow() -> None:
        threshold, read_at = None, -math.inf
        with suppress(duckdb.Error):  # The writer meets the same error, and reports it.
            while not stopped.wait(_LOOK_EVERY_SECONDS):
                now = time.monotonic()
                read_at = now if _has_readers(database) else read_at
                if (wanted := limits.at(now - read_at)) != threshold:
                    cursor.execute(f"set checkpoint_threshold = '{wanted}'")
                    threshold = wanted

    (thread := threading.Thread(target=follow, name="mtjudge-checkpoints", daemon=True)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
        cursor.close()


def _has_readers(database: Path) -> bool:
    try:
        with _folder_locked(database, fcntl.LOCK_EX):
            return False
    except OSError as error:  # Some network filesystems cannot lock a folder.
        return isinstance(error, BlockingIOError)


@contextmanager
def _folder_locked(database: Path, kind: int) -> Iterator[None]:
    folder = os.open(database.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, kind | fcntl.LOCK_NB)
        yield
    finally:
        os.close(folder)
