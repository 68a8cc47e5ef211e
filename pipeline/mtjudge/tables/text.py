"""Reads the lines of a text file, gzipped or not.

Damage is marked in the text, with characters that no decoder gives. So it costs only the row that
it is in, and each format's reader says which row that is.
"""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from mtjudge.config.files import MEGABYTE, encoding_of, read_bytes
from mtjudge.errors import InputError
from mtjudge.tables.limits import MAX_TEXT_BYTES, check_unpacked
from mtjudge.tables.rows import Problem

CUT_SHORT = Problem("the file is cut short", "Copy it again, or delete its last row.")

_CUT, _UNDECODED = "\udcfe", "\udcff"
_PROBLEMS = {
    _UNDECODED: Problem("the text is not UTF-8, UTF-16 or Windows-1252", "Save it as UTF-8."),
    _CUT: CUT_SHORT,
}


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    cut = error.reason in ("unexpected end of data", "truncated data")
    return _CUT if cut else _UNDECODED, error.end


codecs.register_error("mtjudge-mark", _mark)


def damage(text: str) -> Problem | None:
    if text.isascii():
        return None
    return next((problem for mark, problem in _PROBLEMS.items() if mark in text), None)


def read_lines(path: Path) -> Iterator[str]:
    """Return the lines, with `\\n` for every kind of line end."""
    data, whole = read_bytes(path, MAX_TEXT_BYTES), True
    if data.startswith(b"\x1f\x8b"):
        data, whole = _gunzip(data, path)
    # Decoded a line at a time: one emoji would make the whole text take four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(data), encoding_of(data, path), "mtjudge-mark")
    return lines if whole else _cut(lines)


def unfenced(lines: Iterator[str]) -> Iterator[str]:
    """Yield the lines, less the Markdown fence at their end."""
    body = list(lines)
    while body and body[-1].isspace():
        body.pop()
    yield from body[:-1] if body and body[-1].strip() == "```" else body


def _cut(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if not line.endswith("\n"):
            yield line + _CUT
            return
        yield line
    yield _CUT


def _gunzip(data: bytes, path: Path) -> tuple[bytes, bool]:
    """Return the unpacked data, and whether it reached its end."""
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while piece := file.read1(MEGABYTE):
                unpacked.write(piece)
                check_unpacked(path, packed.tell(), unpacked.tell())
    except EOFError:
        return unpacked.getvalue(), False
    except (OSError, zlib.error):
        raise InputError(f"{path}: the gzip data is damaged. Copy it again.") from None
    return unpacked.getvalue(), True
