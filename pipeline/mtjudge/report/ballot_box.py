"""Votes on their way into the database. Each is on disk, beside it, before it is confirmed."""

import json
import os
from contextlib import suppress
from pathlib import Path

import duckdb

from mtjudge.errors import Error
from mtjudge.store.connections import open_to_write
from mtjudge.store.locks import held_by_this_run, running_process
from mtjudge.store.reader import Reader
from mtjudge.store.records import VoteRecord
from mtjudge.store.writer import Writer


def identity(reader: Reader) -> str:
    """Tells a database from a later one at the same path, where the same ids are other models."""
    [(created,)] = reader.sql_rows("select min(created_at) from _store.definitions")
    return str(created)


class BallotBox:
    def __init__(self, database: Path) -> None:
        self._database = database
        self.folder = Path(f"{database.resolve()}.votes")

    def put(self, vote: VoteRecord, database_identity: str) -> None:
        self.folder.mkdir(exist_ok=True)
        draft = self.folder / f"{vote.vote_key}.draft"
        with draft.open("w", encoding="utf-8") as file:
            json.dump({"database": database_identity, "vote": vote._asdict()}, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(draft.with_suffix(".json"))

    def waiting(self, database_identity: str) -> dict[Path, VoteRecord]:
        votes = {}
        for file in self.folder.glob("*.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):  # It stays where it is.
                content = json.loads(file.read_bytes())
                if content["database"] == database_identity:
                    votes[file] = VoteRecord(**content["vote"])
        return votes

    def empty(self) -> None:
        """Store what is waiting, unless the database is busy. Safe to repeat after a crash."""
        if not any(self.folder.glob("*.json")) or not self._database.is_file():
            return
        if running_process(self._database) is not None:
            return
        # Marked, so that a run that has just ended can still read its results. It takes a moment,
        # which a run that is starting waits for.
        with suppress(Error, OSError, duckdb.Error):
            with held_by_this_run(self._database), open_to_write(self._database) as connection:
                votes = self.waiting(identity(Reader(connection)))
                Writer(connection).add_votes(list(votes.values()))
            for file in votes:
                file.unlink(missing_ok=True)
            self.folder.rmdir()
