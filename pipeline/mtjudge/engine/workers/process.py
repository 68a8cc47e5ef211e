"""Settings of the Python process that suit thousands of calls in flight."""

import gc
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_OPEN_FILES = 65_536
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def suited_to_many_calls() -> Iterator[None]:
    # Each call in flight is an open file, and the usual allowance is only about a thousand.
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
    # At its usual pace the collector keeps walking over calls that are merely waiting.
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
