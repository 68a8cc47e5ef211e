"""Checks that a database's bytes are still those that DuckDB wrote.

DuckDB checks each block that it reads, so damage never gives a wrong number. But no query needs the
blocks of an index, and a snapshot needs none at all. So their checksums are read here.
The layout is that of the storage version that `instances` pins.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np

from mtjudge.errors import Error
from mtjudge.store.files import HEADER_BYTES, log_of

_PAGE_BYTES = 4096
_PARTS_IN_A_BLOCK = 64
_NO_POINTER = 2**64 - 1
_START_OF_A_LOG = b"d\x00b"
_DAMAGE = r"Corrupt database file|Could not read enough bytes|only \d+ bytes returned"


class DamageError(Error):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path}: is damaged: part of it is missing or overwritten. "
            "Restore it from a backup or a snapshot, or name another file with --db."
        )


class LogDamageError(Error):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path}: its log of recent writes, {log_of(path.resolve()).name}, is damaged. "
            "Restore both from a backup, or move the log away: a run then pays again for what "
            "only the log held."
        )


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Raise our errors for damage. DuckDB has no class for it, so its message decides."""
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.DataError):  # These quote the query and its values.
        raise
    except duckdb.Error as error:
        if "Corrupt WAL file" in str(error):
            raise LogDamageError(path) from None
        if is_damage(error):
            raise DamageError(path) from None
        raise


def is_damage(error: duckdb.Error) -> bool:
    return re.search(_DAMAGE, str(error)) is not None


def has_whole_log(path: Path) -> bool:
    """Check the log's start. DuckDB checks each entry, but reads a lost start as an empty log."""
    with suppress(FileNotFoundError), log_of(path.resolve()).open("rb") as log:
        return _START_OF_A_LOG.startswith(log.read(len(_START_OF_A_LOG)))
    return True


def is_whole(descriptor: int, most_blocks: int | None = None) -> bool:
    """Check the blocks that are in use, from the last. A free one may hold anything."""
    try:
        headers = [_checked(descriptor, n * _PAGE_BYTES, _PAGE_BYTES) for n in (1, 2)]
        _, _, free_list, blocks, size = max(struct.unpack_from("<5Q", each) for each in headers)
        numbers = _numbers_at(descriptor, free_list, size)
        free = set(islice(numbers, next(numbers, 0)))
        used = (block for block in reversed(range(blocks)) if block not in free)
        for block in islice(used, most_blocks):
            _checked(descriptor, HEADER_BYTES + block * size, size)
    except ValueError:
        return False
    return True


def _checked(descriptor: int, start: int, size: int) -> bytes:
    """Return a block's content, after verifying the checksum that precedes it."""
    block = os.pread(descriptor, size, start)
    words = np.frombuffer(block, "<u8", count=size // 8)
    if words[0] != np.bitwise_xor.reduce(words[1:] * np.uint64(0xBF58476D1CE4E5B9), initial=5381):
        raise ValueError("wrong checksum")
    return block[8:]


def _numbers_at(descriptor: int, pointer: int, size: int) -> Iterator[int]:
    """Read metadata, which lies in parts of blocks. Each part begins by pointing to the next."""
    while pointer != _NO_POINTER:
        part, block = divmod(pointer, 2**56)
        content = _checked(descriptor, HEADER_BYTES + block * size, size)
        count = len(content) // _PARTS_IN_A_BLOCK // 8
        pointer, *numbers = struct.unpack_from(f"<{count}Q", content, part * count * 8)
        yield from numbers
