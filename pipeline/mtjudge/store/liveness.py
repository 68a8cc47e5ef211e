"""Whether a run was alive in the state that a reader sees."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mtjudge.store.connections import open_to_read
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader


@contextmanager
def reading_with_liveness(database: Path, *, lock: bool = True) -> Iterator[tuple[Reader, bool]]:
    """Look before and after opening. Else a run that ends or starts meanwhile would seem killed."""
    was_alive = running_process(database) is not None
    with open_to_read(database, lock=lock) as connection:
        yield Reader(connection), was_alive or running_process(database) is not None
