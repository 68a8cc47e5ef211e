"""Where a user's function is. A process that only runs one imports this, so it needs no library."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Location(NamedTuple):
    file: Path
    module: str | None
    """This is set if it was written as MODULE:FUNCTION."""
    name: str
    code: bytes

    @property
    def digest(self) -> str:
        """A checkout on another system may have other line ends, which must start no version."""
        return hashlib.sha256(self.code.replace(b"\r\n", b"\n")).hexdigest()[:32]


@dataclass(frozen=True)
class Checkout:
    """The files of one side of a gate, which stand in for the head's."""

    root: Path
    head: Path
    """The head's root. The working folder, `sys.path` and editable installs all lead there."""
    added: frozenset[Path] = frozenset()
    """The files of the head that this side is known to lack."""

    def counterpart(self, path: str | Path) -> Path | None:
        """Return where this side would keep a path of the head's, or None for any other path."""
        real = Path(os.path.realpath(path))
        is_ours = real.is_relative_to(self.root) and self.root.is_relative_to(self.head)
        if is_ours or not real.is_relative_to(self.head):
            return None
        return self.root / real.relative_to(self.head)

    def own(self, path: str | Path) -> Path:
        """Return this side's copy of a path. What it has no copy of, such as `.venv`, is shared."""
        ours = self.counterpart(path)
        return ours if ours and ours.exists() else Path(path).absolute()


@dataclass(frozen=True)
class Isolated:
    """A value of `python` or `run_tools` that runs in a process of its own, in a checkout."""

    written: str
    sweep_folder: Path
    checkout: Checkout
