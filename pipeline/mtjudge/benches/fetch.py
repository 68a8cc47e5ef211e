"""Finds or downloads the files of public benches, and checks each against a pinned hash."""

import gzip
import hashlib
import os
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from platformdirs import user_cache_path

from mtjudge.config.files import first_bytes
from mtjudge.errors import Error, InputError

_DOWNLOAD_SECONDS = 60
_MAX_DOWNLOAD_BYTES = 2**26


@dataclass(frozen=True)
class PinnedFile:
    path: str
    """Its path within MTJUDGE_DATA or the cache."""
    sha256: str
    url: str

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256

    def is_at(self, path: Path) -> bool:
        return path.stat().st_size <= _MAX_DOWNLOAD_BYTES and self.matches(_content(path))


def fetch(files: Sequence[PinnedFile], wheel: str | None = None) -> list[Path]:
    """Return a checked copy of each file. `wheel` names a package that holds them all."""
    cache = user_cache_path("mtjudge")
    missing = [file for file in files if not _find(file, cache)]
    if missing and wheel:
        # The package index comes first: it is reachable wherever mtjudge could be installed.
        for content in _files_in_wheel(wheel):
            _keep(content, missing, cache)
    for file in missing:
        if not _find(file, cache):
            _keep(_download(file.url), [file], cache)
    return [_find(file, cache) or _give_up(file) for file in files]


def _find(file: PinnedFile, cache: Path) -> Path | None:
    folder = os.environ.get("MTJUDGE_DATA")
    for own in (Path(folder, file.path), Path(folder, f"{file.path}.gz")) if folder else ():
        if own.is_file():
            if not file.is_at(own):
                raise InputError(
                    f"{own}: is not the published file (its sha256 is not {file.sha256}). Restore "
                    "it or unset MTJUDGE_DATA. To use edited questions, name their file as the "
                    "bench."
                )
            return own
    cached = cache / file.path
    return cached if cached.is_file() and file.is_at(cached) else None


def _content(path: Path) -> bytes:
    if path.suffix != ".gz":
        return first_bytes(path, _MAX_DOWNLOAD_BYTES)
    with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
        return file.read(_MAX_DOWNLOAD_BYTES)
    return b""


def _files_in_wheel(requirement: str) -> Iterator[bytes]:
    """Download a wheel and yield its files. Nothing in it is installed or run."""
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"]
    with tempfile.TemporaryDirectory() as folder, suppress(subprocess.TimeoutExpired):
        subprocess.run(
            [*pip, "--no-input", "--ignore-requires-python", "--dest", folder, requirement],
            capture_output=True,
            timeout=_DOWNLOAD_SECONDS,
            check=False,
        )
        for wheel in Path(folder).glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                for member in archive.infolist():
                    if member.file_size <= _MAX_DOWNLOAD_BYTES:
                        yield archive.read(member)


def _download(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=_DOWNLOAD_SECONDS) as response:
            return bytes(response.read(_MAX_DOWNLOAD_BYTES))
    except (OSError, HTTPException):
        return b""


def _keep(content: bytes, wanted: Sequence[PinnedFile], cache: Path) -> None:
    for file in wanted:
        if file.matches(content):
            target = cache / file.path
            # It is renamed into place, because another run may be reading it.
            partial = target.with_name(f"{target.name}.{os.getpid()}")
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(content)
                partial.replace(target)
            except OSError as error:
                raise Error(
                    f"{target}: cannot be written: {error.strerror}. Check the cache's folder."
                ) from None


def _give_up(file: PinnedFile) -> Path:
    raise Error(
        f"Could not fetch {file.path}. Download {file.url} on another machine, "
        f"save it as FOLDER/{file.path}, and set MTJUDGE_DATA=FOLDER."
    )
