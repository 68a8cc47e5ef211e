"""Gives DuckDB a `State` as its files, since it locks any real file that it opens."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import duckdb
from fsspec import AbstractFileSystem

from mtjudge.store.unlocked import State

_DATABASE = "mtjudge://results"


def connect_to(state: State, settings: Mapping[str, Any]) -> duckdb.DuckDBPyConnection:
    """Open the state read-only, in a DuckDB instance of its own that can reach no other file."""
    connection = duckdb.connect(config={**settings})
    try:
        connection.register_filesystem(_Files(state))
        connection.execute(
            f"attach '{_DATABASE}' as results (type duckdb, read_only); use results;"
            " detach memory; set enable_external_access = false"
        )
    except BaseException:
        connection.close()
        raise
    return connection


class _File:
    def __init__(self, read: Callable[[int, int], bytes]) -> None:
        self._read = read
        # DuckDB's threads share a file, and each seeks and then reads.
        self._positions: dict[int, int] = {}

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def seek(self, position: int) -> None:
        self._positions[threading.get_ident()] = position

    def read(self, size: int) -> bytes:
        content = self._read(start := self.tell(), size)
        self.seek(start + len(content))
        return content

    def close(self) -> None:
        pass


class _Files(AbstractFileSystem):  # type: ignore[misc]
    protocol = "mtjudge"
    cachable = False

    def __init__(self, state: State) -> None:
        super().__init__()
        self._files = {_DATABASE: (state.size, state.read)}
        if log := state.log:
            self._files[f"{_DATABASE}.wal"] = (
                len(log),
                lambda start, size: log[start : start + size],
            )

    def info(self, path: str, **_: object) -> dict[str, object]:
        if path not in self._files:
            raise FileNotFoundError(path)
        return {"name": path, "size": self._files[path][0], "type": "file"}

    def open(self, path: str, *_: object, **__: object) -> _File:
        self.info(path)
        return _File(self._files[path][1])
