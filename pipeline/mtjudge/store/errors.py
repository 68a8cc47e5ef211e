"""DuckDB's errors end here: whatever passes through these context managers becomes one of ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from mtjudge.errors import Error
from mtjudge.store.damage import naming_damage


class InUseError(Error):
    """Another program has the file open."""

    def __init__(self, path: Path, holder: str) -> None:
        super().__init__(f"{path}: is in use by {holder}. Close it there, and try again.")
        self.holder = holder


class WriteError(Error):
    """The file cannot be written, most often because the disk is full."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path}: cannot be written, so the work has stopped: {cause}\n"
            "What was stored is safe. If the disk is full, make room; then run again."
        )
        self.cause = cause


def cause_of(error: Exception) -> str:
    """Return an error's message without DuckDB's prefix, such as "Binder Error:"."""
    return re.sub(r"^(?:[A-Z]\w*(?: \w+){0,2} Error: )+", "", str(error))


@contextmanager
def read_errors(path: Path) -> Iterator[None]:
    try:
        with naming_damage(path):
            yield
    except duckdb.Error as error:
        raise Error(f"{path}: cannot be read: {cause_of(error)}") from error


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        with naming_damage(path):
            yield
    except (duckdb.OperationalError, duckdb.FatalException, OSError) as error:
        raise WriteError(path, cause_of(error)) from None
    except duckdb.Error as error:
        raise Error(f"{path}: cannot be updated: {cause_of(error)}") from error
