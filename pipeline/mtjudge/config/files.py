"""Users' text files, in whatever encoding their editor chose."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mtjudge.errors import InputError

MEGABYTE = 2**20
MAX_RECORD_FILE_BYTES = 512 * MEGABYTE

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
# Files joined end to end keep their byte-order marks; a JSON array adds brackets and commas.
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff\x1a]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def read_text(path: Path, max_bytes: int) -> str:
    """The file's text, with `\\n` for every kind of line end."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > max_bytes:
        raise InputError(
            f"{path}: is larger than the limit of {max_bytes // MEGABYTE} MB. "
            "Check that it is the right file, or split it."
        )
    return _decode(data, path).replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes, path: Path) -> str:
    encoding = _evident_encoding(data)
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if not encoding and not _NOT_WINDOWS_1252.search(data):
            return data.decode("cp1252")
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}:{line}: the text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        ) from None


def _evident_encoding(data: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    if b"\0" in data[:2]:
        return "utf-16-le" if data[0] else "utf-16-be"
    return None


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each JSON object in the file, with its line.

    Field names come in lower case with underscores, and numbers as the text that was typed.
    """
    text = read_text(path, MAX_RECORD_FILE_BYTES)
    decoder = json.JSONDecoder(
        object_pairs_hook=_fields, parse_int=str, parse_float=str, strict=False
    )
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_RECORDS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            if text[start] != "{":
                raise json.JSONDecodeError("expected '{'", text, start)
            record, end = decoder.raw_decode(text, start)
            if _SURROGATE_ESCAPE.search(text, start, end):
                json.dumps(record, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}:{line}: {_explain(error)}") from None
        yield line, record


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for typed, value in pairs:
        name = "_".join(typed.lower().replace("-", " ").split())
        if name in fields:
            raise ValueError(f"the field '{name}' appears twice. Keep one.")
        fields[name] = value
    return fields


def _explain(error: Exception) -> str:
    match error:
        case json.JSONDecodeError():
            return (
                f"this is not a JSON object ({error.msg}, line {error.lineno} column "
                f"{error.colno}). Write one object on each line, with text in double quotes."
            )
        case UnicodeEncodeError():
            return "a \\u escape is half of a character. Complete it or remove it."
        case RecursionError():
            return "the JSON is nested hundreds of levels deep. Flatten it."
    return str(error)
