"""Output that nobody may be reading: a closed pipe, or a terminal that has hung up."""

import errno
import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, cast


def for_messages(stream: TextIO | None) -> TextIO:
    """Return a stream that never fails, since no message is worth a run."""
    return cast(TextIO, _Messages(stream or io.StringIO()))


def for_data(stream: TextIO) -> TextIO:
    """Return a stream that fails if data is lost, as on a full disk, but not if its reader left."""
    return cast(TextIO, _Data(stream))


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep what a user's function prints out of the data, also from its threads and processes."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


class _Messages:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._guarded():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guarded():
            self._stream.flush()

    def _matters(self, error: OSError) -> bool:
        return False

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except ValueError:
            if not self._stream.closed:
                raise
        except OSError as error:
            matters = self._matters(error)
            # Else Python tries the unwritten text again as it exits, and changes the exit status.
            with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if matters:
                raise


class _Data(_Messages):
    def _matters(self, error: OSError) -> bool:
        if error.errno == errno.EIO:  # From a terminal it is a hang-up; from a file, a bad disk.
            return not stat.S_ISCHR(os.fstat(self._stream.fileno()).st_mode)
        return not isinstance(error, ConnectionError)
