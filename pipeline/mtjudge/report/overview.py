"""The figures of `serve`'s overview, and how much of them is made again when the file changes."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mtjudge.report.page import finite
from mtjudge.store.files import stamp_of
from mtjudge.store.liveness import reading_with_liveness
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader
from mtjudge.store.unlocked import repeated_if_changed
from mtjudge.timing import Timing

MakeFigures = Callable[[Reader, bool], Mapping[str, Any]]
"""A function that makes figures, given a reader and whether a run holds the database."""

# During a run, figures are kept this many times as long as they took, to leave the run the cores.
_KEPT_FOR = 4


class Figures(NamedTuple):
    whole: MakeFigures
    last_run: MakeFigures
    """It makes those that rest on the last run alone, which are laid over the whole."""
    admitted: Sequence[str] = ()
    """The keys of `meta` and the questions' columns that the page may show."""


class _Made(NamedTuple):
    figures: dict[str, Any]
    seconds: float
    kept_until: float


class Overview:
    def __init__(self, database: Path, figures: Figures, timing: Timing) -> None:
        self._database, self._make, self._timing = database, figures, timing
        self._whole = self._latest = _Made({}, 0, 0)

    def whole(self) -> dict[str, Any]:
        """Renew all the figures, however long that takes."""
        if self._whole.figures.get("edition") != self._edition():
            self._whole = self._read(self._make.whole)
            self._latest = self._whole._replace(kept_until=0)
        return self._latest.figures

    def renewed(self) -> dict[str, Any]:
        """Renew all the figures if that is quick, and otherwise only those of the last run."""
        if self._whole.seconds <= self._timing.whole_overview:
            return self.whole() if self._is_due(self._whole) else self._latest.figures
        if self._is_due(self._latest):
            made, rest = self._read(self._make.last_run), self._whole.figures
            as_of = {"rest_written": rest["about"]["written"]}
            self._latest = made._replace(figures=rest | made.figures | as_of)
        return self._latest.figures

    def _is_due(self, made: _Made) -> bool:
        is_kept = time.monotonic() < made.kept_until and running_process(self._database) is not None
        return not is_kept and made.figures.get("edition") != self._edition()

    def _edition(self) -> str:
        """Return a text that changes whenever the figures may have."""
        return str(hash((stamp_of(self._database), running_process(self._database) is not None)))

    @repeated_if_changed
    def _read(self, make: MakeFigures) -> _Made:
        started, edition = time.monotonic(), self._edition()
        with reading_with_liveness(self._database, lock=False) as (reader, alive):
            figures = {name: finite(value) for name, value in make(reader, alive).items()}
        seconds = time.monotonic() - started
        kept_until = time.monotonic() + _KEPT_FOR * seconds if alive else 0
        return _Made(figures | {"edition": edition}, seconds, kept_until)
