"""The database's file and its write-ahead log, as the operating system sees them."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

HEADER_BYTES = 3 * 4096

_guard = threading.Lock()
_users = Counter[Path]()
_descriptors: dict[Path, list[int]] = {}


def log_of(database: Path) -> Path:
    return Path(f"{database}.wal")


def stamp_of(database: Path) -> tuple[object, ...]:
    """Return a value that differs whenever the database or its log is changed or replaced."""
    return tuple((s.st_dev, s.st_ino, s.st_size, s.st_ctime_ns) for s in _stats(database))


def size_with_log(database: Path) -> int:
    return sum(stat.st_size for stat in _stats(database))


def _stats(database: Path) -> Iterator[os.stat_result]:
    for file in (database, log_of(database.resolve())):
        with suppress(OSError):
            yield file.stat()


@contextmanager
def kept_open(database: Path) -> Iterator[None]:
    """Close none of our descriptors of the file meanwhile.

    Closing any descriptor of a file releases the lock that DuckDB holds on it in this process.
    """
    path = database.resolve()
    with _guard:
        _users[path] += 1
    try:
        yield
    finally:
        with _guard:
            _users[path] -= 1
            if not _users[path]:
                del _users[path]
                for each in _descriptors.pop(path, ()):
                    os.close(each)


@contextmanager
def descriptor_of(database: Path) -> Iterator[int]:
    """Yield a read-only descriptor. Threads share it, so read it with `os.pread`."""
    with kept_open(path := database.resolve()):
        with _guard:
            opened = _descriptors.setdefault(path, [])
            if not opened or not os.path.samestat(os.fstat(opened[-1]), path.stat()):
                opened.append(os.open(path, os.O_RDONLY))
            descriptor = opened[-1]
        yield descriptor
