"""Shell scripts start several of FastChat's at once, and a database takes one run at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mtjudge.api.progress import Progress
from mtjudge.store.connections import make_folder_for


@contextmanager
def in_turn(database: Path) -> Iterator[None]:
    make_folder_for(database)
    mark = Path(f"{database.resolve()}.queue")
    has_waited = False
    while True:
        with mark.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                Progress(quiet=has_waited).notice(
                    f"{database}: waiting for another script to end. To run them side by side, "
                    "give each its own --db."
                )
                has_waited = True
                fcntl.flock(file, fcntl.LOCK_EX)
            if _is_still_at(mark, file.fileno()):
                try:
                    yield
                finally:
                    mark.unlink(missing_ok=True)
                return


def _is_still_at(mark: Path, descriptor: int) -> bool:
    """Its last holder removes it."""
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), mark.stat())
    return False
