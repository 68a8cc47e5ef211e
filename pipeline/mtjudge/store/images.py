"""The images' files. They are large, so they move a few at a time, and only when asked for."""

import base64
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from mtjudge.config.definitions import Image, Question
from mtjudge.store.instances import Connection

T = TypeVar("T")
_AT_ONCE = 16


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
    _insert(db, ((digest, base64.b64decode(held[digest])) for digest in _lacking(db, held)))


def copy(source: Connection, target: Connection) -> None:
    """Give the target the files that its questions name and it lacks."""
    named = target.execute("select distinct unnest(images).digest from _store.questions").fetchall()
    _insert(target, files(source, _lacking(target, [digest for (digest,) in named])))


def _images(questions: Iterable[Question]) -> Iterator[Image]:
    return (image for question in questions for own in question.images for image in own)


def _lacking(db: Connection, digests: Collection[str]) -> list[str]:
    query = "select unnest(?::varchar[]) except select digest from _store.images"
    return [each for (each,) in db.execute(query, [[*digests]]).fetchall()] if digests else []


def files(db: Connection, digests: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    for some in _chunks(digests):
        # A short list of values is looked up in the index, where a join would read every file.
        marks = ", ".join("?" * len(some))
        yield from db.execute(f"from _store.images where digest in ({marks})", some).fetchall()


def _insert(db: Connection, rows: Iterable[tuple[str, bytes]]) -> None:
    for some in _chunks(rows):
        db.execute(
            "insert into _store.images select unnest(?::varchar[]), unnest(?::blob[])",
            [*map(list, zip(*some, strict=True))],
        )


def _chunks(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while some := list(islice(rest, _AT_ONCE)):
        yield some
