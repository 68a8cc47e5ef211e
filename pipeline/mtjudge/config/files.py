"""Users' text files, in whatever encoding their editor chose."""

import codecs
import re
from pathlib import Path

from mtjudge.errors import InputError

MEGABYTE = 2**20

# UTF-32's marks come first because they begin with UTF-16's.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# Western text has accents here and there. Long runs of high bytes are another script, and a valid
# UTF-8 sequence means a damaged or mixed file.
_NOT_WINDOWS_1252 = re.compile(
    rb"[\x80-\xff]{4}|[\xc2-\xc5][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\x81\x8d\x8f\x90\x9d]"
)


def read_text(path: Path, max_bytes: int) -> str:
    """The file's text, with `\\n` for every kind of line end."""
    data = read_bytes(path, max_bytes)
    try:
        return with_line_feeds(data.decode(encoding_of(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}:{line}: the text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        ) from None


def read_bytes(path: Path, max_bytes: int) -> bytes:
    if len(data := first_bytes(path, max_bytes + 1)) > max_bytes:
        raise InputError(
            f"{path}: is larger than the limit of {max_bytes // MEGABYTE:,} MB. "
            "Check that it is the right file, or split it."
        )
    return data


def first_bytes(path: Path, count: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str:
    """The likeliest encoding. Damaged text, or text in an unknown one, will fail to decode."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    if b"\0" in data[:2]:
        return "utf-16-le" if data[0] else "utf-16-be"
    pieces = (data[at : at + MEGABYTE] for at in range(0, len(data), MEGABYTE))
    try:
        for _ in codecs.iterdecode(pieces, "utf-8"):
            pass
    except UnicodeDecodeError:
        return "utf-8" if _NOT_WINDOWS_1252.search(data) else "cp1252"
    return "utf-8"
