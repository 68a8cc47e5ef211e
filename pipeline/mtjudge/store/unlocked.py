"""One committed state of a database that is being written, read in place and without its lock.

Between checkpoints DuckDB only appends to its log, and a checkpoint takes effect by rewriting the
file's header. Until then, it keeps all that the old header refers to. So the file and the log are
just what a crash would have left, for as long as the header stays the same. That is checked after
every read, and before anyone sees the bytes.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from mtjudge.errors import Error
from mtjudge.store.checkpoints import asking_to_postpone
from mtjudge.store.damage import DamageError
from mtjudge.store.files import HEADER_BYTES, descriptor_of, log_of

P = ParamSpec("P")
T = TypeVar("T")

_TRIES = 10
_COPIED_AT_ONCE = 2**22


class ChangedError(Error):
    """A checkpoint has replaced the state that was being read."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path}: kept changing while it was being read. "
            "Try again, or read a copy that `mtjudge snapshot` writes."
        )


def repeated_if_changed(read: Callable[P, T]) -> Callable[P, T]:
    """Start a function over whenever a checkpoint cuts its reading short."""

    @wraps(read)
    def repeat(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_TRIES - 1):
            with suppress(ChangedError):  # A pause here would let the next checkpoint begin.
                return read(*args, **kwargs)
        return read(*args, **kwargs)

    return repeat


class State:
    def __init__(self, path: Path, descriptor: int) -> None:
        self.path, self.descriptor = path, descriptor
        self.failure: BaseException | None = None
        """What cut a read short. It is kept here, since DuckDB passes on only its text."""
        self._written_at = os.fstat(descriptor).st_ctime_ns
        self._header = os.pread(descriptor, HEADER_BYTES, 0)
        self.log = _read_log(path)
        self.size = os.fstat(descriptor).st_size
        self.read(0, 0)

    def read(self, start: int, size: int) -> bytes:
        try:
            content = os.pread(self.descriptor, size, start)
            if os.pread(self.descriptor, HEADER_BYTES, 0) != self._header:
                raise ChangedError(self.path)
        except (ChangedError, KeyboardInterrupt) as error:
            self.failure = error
            raise
        return content

    def was_written_since(self) -> bool:
        return os.fstat(self.descriptor).st_ctime_ns != self._written_at

    def copy_to(self, target: Path) -> None:
        with target.open("wb") as file:
            for start in range(0, self.size, _COPIED_AT_ONCE):
                file.write(self.read(start, _COPIED_AT_ONCE))
        log_of(target).unlink(missing_ok=True)
        if self.log:
            log_of(target).write_bytes(self.log)


@contextmanager
def latest_state(path: Path) -> Iterator[State]:
    """Yield what is committed now. Raise `ChangedError` if it could not be read to the end."""
    with asking_to_postpone(path), descriptor_of(path) as descriptor:
        state = State(path, descriptor)
        try:
            yield state
        except DamageError:
            # A checkpoint rewrites blocks of metadata in place, so a read can catch half of one.
            if state.was_written_since():
                raise ChangedError(path) from None
            raise
        finally:
            if state.failure:
                raise state.failure from None


def _read_log(path: Path) -> bytes:
    try:
        with log_of(path.resolve()).open("rb") as log:
            content = log.read()
            # A checkpoint that has just written its header goes on to empty the log.
            if os.fstat(log.fileno()).st_size < len(content):
                raise ChangedError(path)
    except FileNotFoundError:
        return b""
    return content
