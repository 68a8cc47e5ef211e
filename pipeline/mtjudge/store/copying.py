"""A consistent copy of a database that is being written, made without the writer's help.

Between checkpoints DuckDB only appends to its log, and a checkpoint takes effect by rewriting the
file's header. So if the header is the same before and after, the copy is just what a crash would
have left, and DuckDB recovers from that when it opens it. The exception is a block that was being
rewritten at that instant, which the caller must check for.
"""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

HEADER_BYTES = 3 * 4096
_TRIES, _PAUSE_SECONDS = 100, 0.1


def log_of(database: Path) -> Path:
    return Path(f"{database}.wal")


def stamp_of(database: Path) -> object:
    """Return a value that differs whenever the database or its log is changed or replaced."""
    stamps = []
    for file in (database, log_of(database.resolve())):
        with suppress(OSError):
            stat = file.stat()
            stamps.append((stat.st_dev, stat.st_ino, stat.st_size, stat.st_ctime_ns))
    return tuple(stamps)


def copy_in_use(source: Path, target: Path) -> bool:
    """Copy the database and its log, and return whether that succeeded.

    Never call this in the writer's process: closing the file there would release its lock.
    """
    for _ in range(_TRIES):
        header = _header(source)
        if len(header) == HEADER_BYTES:
            shutil.copyfile(source, target)
            if _copy_log(log_of(source), log_of(target)) and _header(source) == header:
                return True
        time.sleep(_PAUSE_SECONDS)
    return False


def _header(database: Path) -> bytes:
    try:
        with database.open("rb") as file:
            return file.read(HEADER_BYTES)
    except FileNotFoundError:  # The run is only now creating it.
        return b""


def _copy_log(source: Path, target: Path) -> bool:
    target.unlink(missing_ok=True)
    try:
        with source.open("rb") as log:
            content = log.read()
            # A checkpoint that has just written its header goes on to empty the log.
            if os.fstat(log.fileno()).st_size < len(content):
                return False
    except FileNotFoundError:
        return True
    target.write_bytes(content)
    return True


if __name__ == "__main__":
    sys.exit(not copy_in_use(Path(sys.argv[1]), Path(sys.argv[2])))
