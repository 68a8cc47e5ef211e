"""Reads the parts that we use of an Inspect log, which is one JSON object or a ZIP of them."""

import json
import re
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import pyarrow
from pydantic import BaseModel, Field, ValidationError, model_validator

from mtjudge.config.files import MEGABYTE, first_bytes
from mtjudge.errors import InputError
from mtjudge.interop.result_file import MAX_SAMPLES, NotResultsError
from mtjudge.tables.limits import MAX_TEXT_BYTES, ExpansionLimit
from mtjudge.tables.text import damage, read_lines

_ZIP_ZSTANDARD = 93
_HEAD = 2**16
_JSON_LOG = re.compile(rb'[^\[{]{0,99}\{(?=.*?"eval"\s*:\s*\{)(?=.*?"task"\s*:)', re.DOTALL)
_HEADERS = "header.json", "_journal/start.json"
"""Only a log that was closed has the first."""
_ATTACHMENT = "attachment://"
_REMEDY = "Copy it again, or write it anew with 'inspect log convert'."


class _Part(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, written: object) -> object:
        if not isinstance(written, dict):
            return written
        return {name: value for name, value in written.items() if value is not None}


class _Call(_Part):
    id: str = ""
    function: str
    arguments: Any = {}


class _Message(_Part):
    role: str = "assistant"
    content: str | list[dict[str, Any]] = ""
    tool_calls: list[_Call] = []
    tool_call_id: Any = None
    error: dict[str, Any] = {}


class _Choice(_Part):
    message: _Message
    stop_reason: str = ""


class _Output(_Part):
    choices: list[_Choice] = []


class _Score(_Part):
    value: Any = None
    explanation: Any = None


class Sample(_Part):
    id: int | str
    epoch: int = Field(1, ge=1, le=MAX_SAMPLES)
    input: str | list[_Message] = ""
    messages: list[_Message] = []
    output: _Output = _Output()
    scores: dict[str, _Score] = {}
    error: Any = None
    limit: Any = None
    """The limit of messages, tokens or time that ended it, if one did."""

    @property
    def has_error(self) -> bool:
        return self.error is not None


class _Config(_Part):
    epochs: int = 1
    epochs_reducer: list[str] = []


class _Dataset(_Part):
    sample_ids: list[int | str] = []


class _Scorer(_Part):
    name: str


class _Eval(_Part):
    task: str
    model: str
    config: _Config = _Config()
    dataset: _Dataset = _Dataset()
    scorers: list[_Scorer] = []


class Log(_Part):
    path: Path
    status: str = "started"
    eval: _Eval
    samples: list[Sample] = []


P = TypeVar("P", bound=_Part)


def is_log(path: Path) -> bool:
    name = path.name.lower()
    if not name.endswith((".eval", ".json", ".json.gz")) or not path.is_file():
        return False
    head = first_bytes(path, _HEAD)
    with suppress(zlib.error):
        head = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, _HEAD)
    # Without its zeros, UTF-16 reads like UTF-8.
    return name.endswith(".eval") or bool(_JSON_LOG.match(head.replace(b"\0", b"")))


def read(path: Path) -> Log:
    is_zip = first_bytes(path, 2) == b"PK"
    expansion = ExpansionLimit(path, "If it is the right file, convert it to Inspect's JSON form.")
    try:
        return _read_zip(path, expansion) if is_zip else _read_json(path, expansion)
    except (BadZipFile, OSError, EOFError, RuntimeError, ValueError, zlib.error) as error:
        is_json = isinstance(error, json.JSONDecodeError) and not is_zip
        where = f"{path}:{getattr(error, 'lineno', 1)}" if is_json else path
        raise InputError(f"{where}: the Inspect log is cut short or damaged. {_REMEDY}") from None


def _read_json(path: Path, expansion: ExpansionLimit) -> Log:
    if problem := damage(text := "".join(read_lines(path))):
        raise InputError(f"{path}: {problem.cause}. {problem.remedy}")
    if "eval" not in (whole := _object(text)):  # Such as the logs.json that `eval-set` writes.
        raise NotResultsError(f"{path}: only lists Inspect's logs. Name the logs themselves.")
    if isinstance(samples := whole.get("samples"), list):
        whole["samples"] = [_resolved(sample, expansion) for sample in samples]
    return _checked(Log, whole | {"path": path}, str(path))


def _read_zip(path: Path, expansion: ExpansionLimit) -> Log:
    with ZipFile(path) as archive:
        # Inspect appends a member that it writes again, so the last of each name counts.
        members = {member.filename: member for member in archive.infolist()}
        if not (header := next((members[name] for name in _HEADERS if name in members), None)):
            raise InputError(f"{path}: has no header, so it is not an Inspect log. Check the file.")
        samples = [m for name, m in members.items() if re.fullmatch(r"samples/.+\.json", name)]
        for member in (header, *samples):
            expansion.add(member.file_size)
        about = _object(_unpacked(path, archive, header))
        log = _checked(Log, about | {"path": path, "samples": []}, str(path))
        for member in samples:
            sample = _resolved(_object(_unpacked(path, archive, member)), expansion)
            log.samples.append(_checked(Sample, sample, f"{path}: {member.filename}"))
    return log


def _unpacked(path: Path, archive: ZipFile, member: ZipInfo) -> bytes:
    """Unpack no more than the size that the archive states, which has been checked."""
    if member.file_size > MAX_TEXT_BYTES:
        limit = f"{MAX_TEXT_BYTES // MEGABYTE:,} MB"
        raise InputError(f"{path}: {member.filename} is over the limit of {limit}. Leave it out.")
    if member.compress_type in (ZIP_STORED, ZIP_DEFLATED):
        with archive.open(member) as unpacking:
            return unpacking.read(member.file_size)
    if member.compress_type != _ZIP_ZSTANDARD:
        raise InputError(f"{path}: is packed by a method that Inspect does not use. {_REMEDY}")
    with path.open("rb") as file:  # `zipfile` reads Zstandard only from Python 3.14.
        file.seek(member.header_offset + 26)
        name_and_extra = struct.unpack("<HH", file.read(4).ljust(4, b"\0"))
        file.seek(sum(name_and_extra), 1)
        packed = file.read(min(member.compress_size, path.stat().st_size))
    data: bytes = pyarrow.decompress(packed, member.file_size, "zstd", asbytes=True)
    if zlib.crc32(data) != member.CRC:
        raise BadZipFile
    return data


def _object(text: str | bytes) -> dict[str, Any]:
    if not isinstance(found := json.loads(text), dict):
        raise json.JSONDecodeError("Expecting object", "", 0)
    return found


def _resolved(sample: Any, expansion: ExpansionLimit) -> object:
    """Return the fields that we use, with each reference to an attachment replaced by its text."""
    if not isinstance(sample, dict):
        return sample
    attachments = sample["attachments"] if isinstance(sample.get("attachments"), dict) else {}

    def resolve(value: object) -> object:
        match value:
            case dict():
                return {name: resolve(inner) for name, inner in value.items()}
            case list():
                return list(map(resolve, value))
            case str() if value.startswith(_ATTACHMENT):
                expansion.add(len(text := str(attachments.get(value[len(_ATTACHMENT) :], value))))
                return "" if text.startswith("data:") else text  # Images are not stored.
        return value

    return {name: resolve(sample.get(name)) for name in Sample.model_fields}


def _checked(kind: type[P], written: object, where: str) -> P:
    try:
        return kind.model_validate(written)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise InputError(
            f"{where}: '{field}' is not as Inspect writes it: {first['msg'].lower()}. {_REMEDY}"
        ) from None
