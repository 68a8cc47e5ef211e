"""Renaming, hiding, repricing and merging. Each is one transaction, and makes no call."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow

from mtjudge.analysis.ratings.stored import renew_ratings
from mtjudge.api.progress import Progress
from mtjudge.config.sweep import Sweep, unpack
from mtjudge.errors import Error, InputError
from mtjudge.housekeeping import merging, names, repricing
from mtjudge.housekeeping.matching import match
from mtjudge.store.connections import (
    check_exists,
    held_to_write,
    make_folder_for,
    open_or_empty,
    open_to_merge,
)
from mtjudge.store.errors import WriteError
from mtjudge.store.instances import Connection
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Writer


def rename(path: Path, old: str, new: str, kind: str | None) -> pyarrow.Table:
    check_exists(path)
    with in_one_transaction(path) as (db, writer):
        found = names.rename(Reader(db), writer, old, new, kind)
    return pyarrow.Table.from_pylist(
        [{"kind": v.kind, "name": new, "version": v.number, "old_name": old} for v in found]
    )


def hide(path: Path, name: str, undo: bool, kind: str | None) -> pyarrow.Table:
    check_exists(path)
    with in_one_transaction(path) as (db, writer):
        found = names.hide(Reader(db), writer, name, not undo, kind)
    return pyarrow.Table.from_pylist(
        [
            {"kind": v.kind, "name": v.name, "version": v.number}
            | {"is_hidden": not undo, "was_hidden": v.is_hidden}
            for v in found
        ]
    )


def reprice(path: Path, sweep: Sweep | str | os.PathLike[str]) -> pyarrow.Table:
    spec, _ = unpack(sweep)
    check_exists(path)
    with in_one_transaction(path) as (db, writer):
        return pyarrow.Table.from_pylist(repricing.reprice(Reader(db), writer, spec))


def merge(
    path: Path,
    others: Sequence[str | os.PathLike[str]],
    rename: Mapping[str, str],
    as_versions: bool,
) -> pyarrow.Table:
    if not all(isinstance(other, str | os.PathLike) for other in others):
        raise InputError("merge takes each database as an argument of its own: merge(*files).")
    files = {Path(other).expanduser().resolve(): Path(other).expanduser() for other in others}
    if not files:
        raise InputError("there is nothing to merge. Name another database.")
    for new in rename.values():
        names.check_name(new)
    with ExitStack() as stack:
        opened = {file: stack.enter_context(open_to_merge(file, path)) for file in files.values()}
        if not path.exists():  # A merge that is refused must leave no empty database behind.
            with open_or_empty(path) as empty:
                catalogs = [merging.read_catalog(*each) for each in opened.items()]
                match(merging.read_catalog(path, empty), catalogs, rename, as_versions)
            make_folder_for(path)
        with in_one_transaction(path) as (db, writer):
            rows = merging.merge(merging.read_catalog(path, db), db, opened, rename, as_versions)
            writer.change("merging.join_as_written")
            renew_ratings(Reader(db), writer)
    return pyarrow.Table.from_pylist(rows)


@contextmanager
def in_one_transaction(path: Path) -> Iterator[tuple[Connection, Writer]]:
    if process := running_process(path):
        raise Error(f"{path}: a run (process {process}) is using it. Try again when that ends.")
    try:
        with held_to_write(path, Progress(quiet=False).notice) as db:
            writer = Writer(db)
            with writer.transaction():
                yield db, writer
    except WriteError as error:
        raise Error(f"{path}: cannot be written, so nothing was changed: {error.cause}") from None
