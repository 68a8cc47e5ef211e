"""What the routes of `mtjudge serve` return. All of it runs in one thread."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mtjudge.report.evidence import Case, list_results, packed, transcripts
from mtjudge.report.page import finite
from mtjudge.report.voting import Ballots, PendingVotes, identity
from mtjudge.store.connections import InUseError, open_to_read, write_snapshot
from mtjudge.store.copying import stamp_of
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader

Figures = Callable[[Reader, bool], Mapping[str, Any]]
"""A function that makes the figures, given a reader and whether a run holds the database."""

# During a run, figures are kept this many times as long as they took, to leave the run the cores.
_KEPT_FOR = 4


class Snapshot:
    """A private copy of the database, so that no page holds up a run. Any process may read it."""

    def __init__(self, database: Path, folder: Path) -> None:
        self.database, self.path = database, folder / "snapshot.duckdb"
        self.is_running = False
        self._state: object = None
        self._copy()

    @property
    def edition(self) -> str:
        """Return a text that changes whenever the copy may have."""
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


class Routes:
    """Each public method but `close` answers the route of its name."""

    def __init__(self, database: Path, folder: Path, figures: Figures, voter: str) -> None:
        self.pending = PendingVotes(database)
        self.pending.store()
        self.snapshot = Snapshot(database, folder)
        self._ballots = Ballots(self.pending, voter)
        self._make_figures = figures
        self._figures: dict[str, Any] = {}
        self._kept_until = 0.0

    def figures(self) -> object:
        started = time.monotonic()
        if started < self._kept_until:
            return self._figures
        self.snapshot.refresh()
        if self._figures.get("edition") != self.snapshot.edition:
            with self.snapshot.reader() as reader:
                made = self._make_figures(reader, self.snapshot.is_running)
            self._figures = {name: finite(value) for name, value in made.items()}
            self._figures["edition"] = self.snapshot.edition
            if self.snapshot.is_running:
                self._kept_until = time.monotonic() + _KEPT_FOR * (time.monotonic() - started)
        return self._figures

    def changes(self, since: str | None = None) -> object:
        figures = self.figures()
        return {} if self._figures["edition"] == since else figures

    def results(self) -> object:
        with self.snapshot.reader() as reader:
            return packed(reader, list_results(reader))

    def transcript(
        self, bench: str, question_id: str, turn: int, model: str, opponent: str | None
    ) -> object:
        self.snapshot.refresh()
        with self.snapshot.reader() as reader:
            return transcripts(reader, [Case(bench, question_id, turn, model, opponent)])

    def ballot(self) -> object:
        with self.snapshot.reader() as reader:
            if (ballot := self._ballots.next_ballot(reader))["id"]:
                return ballot
        self.snapshot.refresh()  # A run may have added answers.
        with self.snapshot.reader() as reader:
            return self._ballots.next_ballot(reader)

    def vote(self, id: str, choice: str) -> object:
        return self._ballots.cast(id, choice)

    def close(self) -> int:
        """Store the waiting votes if possible, and return how many still wait."""
        self.pending.store()
        with self.snapshot.reader() as reader:
            return len(self.pending.waiting(identity(reader)))
