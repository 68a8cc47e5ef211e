"""Limits on a file's contents, far above those of real files, which stop decompression bombs."""

from pathlib import Path

from mtjudge.config.files import MEGABYTE
from mtjudge.errors import InputError

MAX_TEXT_BYTES = 1024 * MEGABYTE
MAX_ROWS = 10_000_000
MAX_COLUMNS = 1_000
MAX_TITLE_ROWS = 100
MAX_BLANK_ROWS = 100_000
MAX_VALUES = 20_000_000
"""The most values in a sheet or a YAML file. Parquet may have more: ten for each byte."""

_REMEDY = "If it is the right file, save it as plain JSONL or CSV."
_MAX_GROWTH = 200
# A small file may grow by more. Packed text gets less room, since every byte of it must be parsed.
_ANY_FILE_MAY_UNPACK_TO = 4 * MEGABYTE
ANY_FILE_MAY_EXPAND_TO = 128 * MEGABYTE


def check_unpacked(path: Path, packed: int, unpacked: int) -> None:
    limit = min(MAX_TEXT_BYTES, max(_ANY_FILE_MAY_UNPACK_TO, _MAX_GROWTH * packed))
    if unpacked > limit:
        raise _too_large(path, limit)


class ExpansionLimit:
    """Counts the bytes that a file expands to through references to repeated text."""

    def __init__(self, path: Path, remedy: str = _REMEDY) -> None:
        self._path, self._remedy = path, remedy
        grown = max(ANY_FILE_MAY_EXPAND_TO, _MAX_GROWTH * path.stat().st_size)
        self._limit = min(16 * MAX_TEXT_BYTES, grown)
        self.size = 0

    def add(self, size: int) -> None:
        self.size += size
        if self.size > self._limit:
            raise _too_large(self._path, self._limit, self._remedy)


def _too_large(path: Path, limit: int, remedy: str = _REMEDY) -> InputError:
    return InputError(
        f"{path}: expands to more than {limit // MEGABYTE:,} MB, out of proportion to its size. "
        + remedy
    )


def too_many(where: object, limit: int, things: str) -> InputError:
    return InputError(
        f"{where}: holds more than {limit:,} {things}. "
        "Check that it is the right file, or split it."
    )
