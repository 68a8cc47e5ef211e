"""A private copy of the database for the server to read, so that no page holds up a run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mtjudge.store.connections import InUseError, open_to_read, write_snapshot
from mtjudge.store.copying import stamp_of
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader


class Mirror:
    """For one thread. Other processes may open `path` at any time."""

    def __init__(self, database: Path, folder: Path) -> None:
        self.database, self.path = database, folder / "mirror.duckdb"
        self.is_running = False
        self._state: object = None
        self._copy()

    @property
    def edition(self) -> str:
        """Differs whenever the copy may."""
        return str(hash(self._state))

    def refresh(self) -> None:
        if self._state_now() != self._state:
            with suppress(InUseError):  # A notebook has it; the last copy will do until then.
                self._copy()

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        with open_to_read(self.path) as connection:
            yield Reader(connection)

    def _copy(self) -> None:
        state, is_running = self._state_now(), running_process(self.database) is not None
        write_snapshot(self.database, fresh := self.path.with_name("fresh.duckdb"))
        fresh.replace(self.path)
        self._state, self.is_running = state, is_running

    def _state_now(self) -> object:
        return stamp_of(self.database), running_process(self.database) is not None
