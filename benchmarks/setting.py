"""The options that every scenario is given."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SIMULATOR = (sys.executable, "-m", "mtjudge.simulator")
QUESTIONS = 80
HISTORY = 2_000_000


class Failed(Exception):
    """A measurement could not be completed."""


@dataclass(frozen=True)
class Setting:
    folder: Path
    server: tuple[str, ...] = SIMULATOR
    scale: float = 1
    seed: int = 0
    peers: tuple[str, ...] = ()
    workers: int | None = None
    """The run at full speed has this many actors. None leaves it to mtjudge."""
    history: int = HISTORY
    """The large database holds at least this many calls, at full size."""

    def scaled(self, full_size: int, least: int = 1) -> int:
        return max(least, round(full_size * self.scale))

    def new_folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))


def say(news: str) -> None:
    print(news, file=sys.stderr, flush=True)
