"""Where a stored judge is called when no sweep file is named."""

import shlex
from pathlib import Path
from typing import Any

from mtjudge.config.sweep import Sweep, needing_no_models
from mtjudge.config.versions import Version
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader


def refuse_another_url(judge: Version[Any], urls: set[str | None], command: str) -> None:
    """With no sweep file named, a stored judge is called only where it was called before."""
    if urls != {judge.url_digest}:
        raise InputError(
            f"{judge.label} last ran at another URL than the one that is set now. "
            f"Name its sweep file: mtjudge {command}"
        )


def last_sweep_of(reader: Reader, judge: Version[Any]) -> Sweep | None:
    commands = reader.rows("probing.commands", judge=judge.id)
    files = (Path(shlex.split(command)[2]) for (command,) in commands)
    return next((needing_no_models(file) for file in files if file.is_file()), None)
