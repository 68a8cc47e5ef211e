"""What the server's pages ask of the database. All of it runs in one thread."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mtjudge.report.ballot_box import BallotBox, identity
from mtjudge.report.listing import Case, list_results, packed
from mtjudge.report.mirror import Mirror
from mtjudge.report.page import finite
from mtjudge.report.transcripts import transcripts
from mtjudge.report.voting import Booth
from mtjudge.store.reader import Reader

Figures = Callable[[Reader, bool], Mapping[str, Any]]
"""Given a reader, and whether a run holds the database."""

# During a run, figures rest this many times as long as they took, to leave the cores to the run.
_REST = 4


class Site:
    def __init__(self, database: Path, folder: Path, figures: Figures, voter: str) -> None:
        self.box = BallotBox(database)
        self.box.empty()
        self.mirror = Mirror(database, folder)
        self._booth = Booth(self.box, voter)
        self._make_figures = figures
        self._figures: dict[str, Any] = {}
        self._resting_until = 0.0

    def figures(self) -> object:
        started = time.monotonic()
        if started < self._resting_until:
            return self._figures
        self.mirror.refresh()
        if self._figures.get("edition") != self.mirror.edition:
            with self.mirror.reader() as reader:
                made = self._make_figures(reader, self.mirror.is_running)
            self._figures = {name: finite(value) for name, value in made.items()}
            self._figures["edition"] = self.mirror.edition
            if self.mirror.is_running:
                self._resting_until = time.monotonic() + _REST * (time.monotonic() - started)
        return self._figures

    def changes(self, since: str | None = None) -> object:
        figures = self.figures()
        return {} if self._figures["edition"] == since else figures

    def results(self) -> object:
        with self.mirror.reader() as reader:
            return packed(reader, list_results(reader))

    def transcript(
        self, bench: str, question_id: str, turn: int, model: str, opponent: str | None
    ) -> object:
        self.mirror.refresh()
        with self.mirror.reader() as reader:
            return transcripts(reader, [Case(bench, question_id, turn, model, opponent)])

    def ballot(self) -> object:
        with self.mirror.reader() as reader:
            if (ballot := self._booth.next_ballot(reader))["id"]:
                return ballot
        self.mirror.refresh()  # A run may have added answers.
        with self.mirror.reader() as reader:
            return self._booth.next_ballot(reader)

    def vote(self, id: str, choice: str) -> object:
        return self._booth.cast(id, choice)

    def close(self) -> int:
        """Gives the number of votes that are still waiting for the database."""
        self.box.empty()
        with self.mirror.reader() as reader:
            return len(self.box.waiting(identity(reader)))
