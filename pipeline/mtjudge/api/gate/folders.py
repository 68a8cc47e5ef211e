"""The digest of one side's folder, which does for `--base FILE` what a tree does for git."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from mtjudge.api.gate.outputs import is_log
from mtjudge.config.definitions import digest
from mtjudge.errors import InputError

MOST_FILES, MOST_BYTES = 20_000, 10**9
_OF_A_TOOL = "pyvenv.cfg", "CACHEDIR.TAG"
"""A folder with one of these is a virtual environment or a cache."""


def digest_of(folder: Path, is_left_out: Callable[[Path], bool]) -> str:
    """Two folders with the same files have the same digest, wherever they lie."""
    files, size = [], 0
    for file in _files(folder, is_left_out):
        files.append(file)
        size += file.stat().st_size if file.is_file() else 0
        if len(files) > MOST_FILES or size > MOST_BYTES:
            raise InputError(
                f"{folder}: has over {MOST_FILES:,} files or {MOST_BYTES / 10**9:g} GB, which is "
                "too much to tell the two sides' code apart by. Use --base-ref, or give the "
                "Python models one 'revision' in the base and another in the head."
            )
    return digest({file.relative_to(folder).as_posix(): _content(file) for file in files})


def _files(folder: Path, is_left_out: Callable[[Path], bool]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if _is_walked(Path(parent, name), is_left_out)]
        files = (Path(parent, name) for name in (*names, *links))
        yield from (file for file in files if not (is_log(file) or is_left_out(file)))


def _is_walked(folder: Path, is_left_out: Callable[[Path], bool]) -> bool:
    is_of_a_tool = any(os.path.lexists(folder / name) for name in _OF_A_TOOL)
    return not (is_of_a_tool or folder.name in (".git", "node_modules") or is_left_out(folder))


def _content(file: Path) -> str:
    """A link to a folder counts by where it leads, and what cannot be read by its name."""
    if not (file.is_file() and os.access(file, os.R_OK)):
        return os.path.realpath(file) if file.is_symlink() else ""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
