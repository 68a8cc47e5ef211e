"""How much a file may hold: far more than real ones do, and far less than a bomb."""

from pathlib import Path

from mtjudge.config.files import MEGABYTE
from mtjudge.errors import InputError

MAX_TEXT_BYTES = 1024 * MEGABYTE
MAX_ROWS = 10_000_000
MAX_COLUMNS = 1_000
MAX_TITLE_ROWS = 100
MAX_BLANK_ROWS = 100_000
MAX_VALUES = 20_000_000
"""In a sheet or a YAML file. A Parquet file may have this many, or ten for each byte."""

_ANY_FILE_MAY_EXPAND_TO = 128 * MEGABYTE
_MAX_EXPANSION = 200


class Allowance:
    """The bytes that a file may expand to, by compression or by references to repeated text."""

    def __init__(self, path: Path, most: int = 16 * MAX_TEXT_BYTES) -> None:
        self._path = path
        self._limit = min(most, max(_ANY_FILE_MAY_EXPAND_TO, _MAX_EXPANSION * path.stat().st_size))
        self.spent = 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > self._limit:
            raise InputError(
                f"{self._path}: expands to more than {self._limit // MEGABYTE:,} MB, the limit "
                "for a file of its size. If it is the right file, save it as plain JSONL or CSV."
            )


def too_many(where: object, limit: int, things: str) -> InputError:
    return InputError(
        f"{where}: holds more than {limit:,} {things}. "
        "Check that it is the right file, or split it."
    )
