"""The images' files. They are large, so they move a few at a time, and only when asked for."""

import base64
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby, islice, starmap
from operator import itemgetter
from typing import Any

import duckdb
import pyarrow

from mtjudge.config.definitions import Image, Question
from mtjudge.store.instances import Connection

_AT_ONCE, _PIECE_BYTES, _WORKING_BYTES = 16, 2000, 192 * 2**20
_PIECES = pyarrow.schema({"digest": "string", "number": "int32", "piece": "binary"})


def as_column(question: Question) -> list[dict[str, object]] | None:
    """Return what `questions.images` holds, which is all but the files."""
    return [
        {"turn": turn, **{name: getattr(image, name) for name in Image._fields[:-1]}}
        for turn, own in enumerate(question.images, 1)
        for image in own
    ] or None


def from_column(listed: list[dict[str, Any]] | None, turns: int) -> tuple[tuple[Image, ...], ...]:
    if not listed:
        return ()
    by_turn: list[list[Image]] = [[] for _ in range(turns)]
    for each in listed:
        turn, *about = each.values()
        by_turn[turn - 1].append(Image(*about))
    return tuple(map(tuple, by_turn))


def with_files(db: Connection, questions: Mapping[int, Question]) -> Mapping[int, Question]:
    """Return the questions, with the file of each image that lacks it."""
    if not (bare := {i.digest: i for i in _images(questions.values()) if not i.base64}):
        return questions
    with _in_little_memory(db):
        whole = {
            digest: bare[digest]._replace(base64=base64.b64encode(file).decode())
            for digest, file in files(db, bare)
        }
    return {
        key: replace(q, images=tuple(tuple(whole[i.digest] for i in own) for own in q.images))
        for key, q in questions.items()
    }


def add(db: Connection, questions: Iterable[Question]) -> None:
    """Store the files that are new. A question that was read from here has none to add."""
    held = {image.digest: image.base64 for image in _images(questions) if image.base64}
    if new := _lacking(db, held):
        _insert(db, ((digest, base64.b64decode(held[digest])) for digest in new))


def copy(source: Connection, target: Connection) -> None:
    """Give the target the files that its questions name and it lacks."""
    named = target.execute("select distinct unnest(images).digest from _store.questions").fetchall()
    if new := _lacking(target, [digest for (digest,) in named]):
        with _in_little_memory(source):
            _insert(target, files(source, new))


def _images(questions: Iterable[Question]) -> Iterator[Image]:
    return (image for question in questions for own in question.images for image in own)


def _lacking(db: Connection, digests: Collection[str]) -> list[str]:
    query = "select digest from _store.images where number = 0"
    stored = {digest for (digest,) in db.execute(query).fetchall()} if digests else set()
    return [digest for digest in digests if digest not in stored]


def files(db: Connection, digests: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    rest = iter(digests)
    while some := list(islice(rest, _AT_ONCE)):
        # With the values written out DuckDB reads only their pieces, where a join would read all.
        marks = ", ".join("?" * len(some))
        pieces = db.execute(f"from _store.images where digest in ({marks})", some).fetchall()
        for digest, own in groupby(sorted(pieces), itemgetter(0)):
            yield digest, b"".join(piece for _, _, piece in own)


def _insert(db: Connection, new: Iterable[tuple[str, bytes]]) -> None:
    batches = pyarrow.RecordBatchReader.from_batches(_PIECES, starmap(_in_pieces, new))
    db.register("new_images", batches)
    with _in_little_memory(db):
        db.execute("insert into _store.images from new_images")
    db.unregister("new_images")


def _in_pieces(digest: str, file: bytes) -> pyarrow.RecordBatch:
    pieces = [file[at : at + _PIECE_BYTES] for at in range(0, len(file), _PIECE_BYTES)]
    return pyarrow.record_batch([[digest] * len(pieces), range(len(pieces)), pieces], _PIECES)


@contextmanager
def _in_little_memory(db: Connection) -> Iterator[None]:
    """DuckDB otherwise keeps a copy of all that it reads or writes."""
    [(usual, used)] = db.execute(
        "select current_setting('memory_limit'), sum(memory_usage_bytes) from duckdb_memory()"
    ).fetchall()
    db.execute(f"set memory_limit = '{used + _WORKING_BYTES}B'")
    try:
        yield
    finally:
        with suppress(duckdb.Error):  # After a failure, the first error is the one worth showing.
            db.execute(f"set memory_limit = '{usual}'")
