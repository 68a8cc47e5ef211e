"""Tells what a gate leaves in a checkout from its sources. If that counted, a retry would pay."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

# The comment, the JUnit file and the report may have any name, so they are known by how they begin.
_VERDICT = re.compile(
    rb'## \S+ The gate \w+[^\n]*\n\r?\nOn |<\?xml [^>]*>\s*<testsuites name="[^"]*, against '
)
_REPORT = re.compile(rb"<!doctype html>.*<title>mtjudge</title>", re.DOTALL)
_OF_A_DATABASE = re.compile(r"(.*)\.(log\.jsonl|duckdb(\.wal|\.tmp/.*)?)")
_STDOUT, _STDERR = 1, 2


def is_no_source(file: Path, database: Path) -> bool:
    """`.env` is none either: it holds keys, and serves both sides."""
    if file.name == ".env" or "__pycache__" in file.parts:
        return True
    if sys.prefix != sys.base_prefix and file.is_relative_to(Path(sys.prefix).resolve() / "lib"):
        return True
    return _is_of_a_database(file, database.resolve()) or (file.is_file() and _is_output(file))


def is_log(file: Path) -> bool:
    """A bot often appends to one. It is a source only if git tracks it."""
    return file.suffix == ".log"


def is_verdict(file: Path) -> bool:
    """Say whether a gate wrote it, as its comment or its JUnit file."""
    return bool(_VERDICT.match(_beginning(file)))


def _is_of_a_database(file: Path, database: Path) -> bool:
    own = [f"{database}{end}" for end in ("", ".wal", ".tmp")]
    if any(map(file.is_relative_to, own)) or file == database.with_suffix(".log.jsonl"):
        return True
    other = _OF_A_DATABASE.fullmatch(str(file))
    return bool(other and all(Path(f"{other[1]}.{e}").exists() for e in ("duckdb", "log.jsonl")))


def _is_output(file: Path) -> bool:
    for stream in (_STDOUT, _STDERR):
        with suppress(OSError):
            if os.path.samestat(os.fstat(stream), file.stat()):
                return True
    return is_verdict(file) or bool(_REPORT.match(_beginning(file)))


def _beginning(file: Path) -> bytes:
    with suppress(OSError), file.open("rb") as opened:
        return opened.read(2048)
    return b""
