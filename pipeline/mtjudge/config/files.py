"""Users' text files, in whatever encoding their editor chose."""

import codecs
import io
import logging
import re
from functools import cache
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from mtjudge.display import inert
from mtjudge.errors import InputError

MEGABYTE = 2**20

# Given Windows-1250 as well, the library takes many Western files for it, and "à" becomes "ŕ".
_WESTERN = "cp1252"
_SAMPLED = 1_000
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_MAYBE_A_KEY = re.compile(r"[\w-]{20,}", re.ASCII)


def read_text(path: Path, max_bytes: int) -> str:
    """Return the file's text, with `\\n` for every kind of line end."""
    data = read_bytes(path, max_bytes)
    try:
        return with_line_feeds(data.decode(encoding_of(data, path)))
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


def encoding_of(data: bytes, path: Path) -> str:
    """Guess the encoding. Damaged text, or text in an unknown one, will then fail to decode.

    Nothing proves that a file is Windows-1252, so that comes with a notice.
    """
    if b"\0" in data[:2]:
        # Almost any bytes pass for Chinese in UTF-16, so it needs a mark or this zero byte.
        possible = ["utf_32", "utf_16_le" if data[0] else "utf_16_be"]
    elif data.startswith(codecs.BOM_UTF8) or _is_mostly_utf_8(data):
        return "utf-8-sig"
    else:
        possible = ["utf_32", "utf_16", _WESTERN]
    whole_pairs = data[: len(data) // 2 * 2]  # UTF-16 may be cut in the middle of a character.
    # The usual threshold refuses short Western texts that are rich in accents or signs.
    best = from_bytes(whole_pairs, cp_isolation=possible, threshold=1).best()
    if best and best.encoding == _WESTERN:
        _say_once(_notice(data, path))
    return best.encoding if best else "utf-8-sig"


def _is_mostly_utf_8(data: bytes) -> bool:
    """Tolerate damaged bytes. For one, the library would read it all as another encoding."""
    if data.isascii():
        return True
    runs = [found[0] for found in islice(_NOT_ASCII.finditer(data), _SAMPLED)]
    valid = sum(run.decode(errors="ignore").encode() == run for run in runs)
    may_be_cut = not data[-1:].isascii()
    return valid > len(runs) - valid - may_be_cut


def _notice(data: bytes, path: Path) -> str:
    """Quote the line with the most kinds of accent, where a wrong guess is likeliest to show."""
    lines = enumerate(io.TextIOWrapper(io.BytesIO(data), _WESTERN, "replace"), 1)
    accented = islice((each for each in lines if not each[1].isascii()), _SAMPLED)
    number, line = max(accented, key=lambda each: sum(c > "\x7f" for c in set(each[1])))
    line = _MAYBE_A_KEY.sub("...", line.removesuffix("\n"))
    start = max(0, next(at for at, c in enumerate(line) if c > "\x7f") - 40)
    shown = "" if path.name == ".env" else f"\n  {line[start : start + 120]}"
    return inert(
        f"{path.absolute()}:{number}: the file is not Unicode, so it is read as Windows-1252. "
        f"If its letters come out wrong, save it as UTF-8.{shown}"
    )


@cache
def _say_once(notice: str) -> None:
    """Warn through `logging`, which needs nothing of the caller and by default uses stderr."""
    logging.getLogger("mtjudge").warning(notice)
