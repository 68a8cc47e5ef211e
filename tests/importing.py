"""Rows as other tools write them, and a quick way to import them."""

from functools import cache
from pathlib import Path

from mtjudge.interop.file_reader import stated_scale
from mtjudge.interop.importer import Importer
from mtjudge.interop.inputs import read_inputs
from mtjudge.store.instances import open_empty
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Writer
from support import QUESTIONS, write_jsonl

shared_connection = cache(open_empty)


class MemoryDatabase:
    """An empty database in memory. Its views are slow to make, so only one exists at a time."""

    def __init__(self):
        self.connection, self.notices = shared_connection(), []
        for table in tables(self.connection):
            self.connection.execute(f"delete from _store.{table}")
        write_jsonl("small.jsonl", QUESTIONS)

    def import_files(self, *paths, bench=None, scale=None):
        reader, paths = Reader(self.connection), [*map(Path, paths)]
        inputs = read_inputs(paths, bench, stated_scale(scale), reader.bench, self.notices.append)
        importer = Importer(reader, Writer(self.connection), inputs)
        files = importer.run()
        self.notices += importer.notices
        return [file.report(name) for file, name in files]

    def sql(self, query):
        return self.connection.sql(query).fetchall()

    def said(self, words):
        return any(words in notice for notice in self.notices)


def tables(connection):
    query = "select table_name from duckdb_tables() where table_name <> 'format' order by all"
    return [name for (name,) in connection.sql(query).fetchall()]


def everything(connection):
    return [connection.sql(f"from _store.{t} order by all").fetchall() for t in tables(connection)]


def notes(report):
    return {note["code"]: note["lines"] for note in report["notes"]}


def chat(*said):
    """Make messages from texts such as `user: Hello`."""
    split = (each.split(": ", 1) if isinstance(each, str) else each for each in said)
    return [{"role": m[0], "content": m[1]} if isinstance(m, list) else m for m in split]


def log_row(id_, *said, **more):
    return {"id": id_, "model": "log", "messages": chat(*said)} | more


ARENA_VOTES = {
    "33k": {"question_id": "x", "winner": "model_a", "judge": "arena_user_7", "anony": True}
    | {"conversation_a": chat("user: Hi", "user: More"), "turn": 2},
    "55k": {"id": "x", "prompt": '["Hi","More"]'}
    | {"winner_model_a": 1, "winner_model_b": 0, "winner_tie": 0},
    "140k": {"id": "x", "winner": "model_a"}
    | {"conversation_a": chat(*(["user", [{"type": "text", "text": t}]] for t in ("Hi", "More")))},
}
