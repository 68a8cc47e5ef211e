"""Imports other tools' files into a database, and exports a database as files."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import pyarrow

from mtjudge.analysis.ratings.stored import renew_ratings
from mtjudge.api.launching import PathLike
from mtjudge.api.progress import Progress
from mtjudge.config.value_types import Scale
from mtjudge.errors import Error, InputError
from mtjudge.interop.ballot_votes import take_back
from mtjudge.interop.file_reader import stated_model, stated_scale
from mtjudge.interop.importer import Importer
from mtjudge.interop.inputs import BenchFiles, read_inputs
from mtjudge.interop.result_file import BOOKKEEPING, ResultFile
from mtjudge.store.connections import check_exists, held_to_write, make_folder_for
from mtjudge.store.errors import WriteError
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader, stored_bench
from mtjudge.store.writer import Writer


def import_files(
    database: Path,
    paths: Iterable[PathLike],
    bench: PathLike | None,
    scale: Scale | str | None,
    progress: Progress,
    model: str | None = None,
    random_votes: bool = False,
) -> pyarrow.Table:
    ends, model = stated_scale(scale), stated_model(model)
    files = [Path(path).expanduser() for path in paths]
    if not files:
        raise InputError("there is nothing to import. Name a file or a folder.")
    named = None if bench is None else os.fspath(bench)
    find_stored = partial(stored_bench, database)
    sheets: list[ResultFile] = []
    inputs = read_inputs(files, named, ends, find_stored, progress.notice, model, sheets.append)
    items = [item for each in inputs for file in each.files for item in file.items]
    if sheets:
        check_exists(database)
    elif random_votes and not any(item.votes for item in items):
        raise InputError("--random-votes is about votes, and these files hold none. Leave it out.")
    for notice in dict.fromkeys(notice for each in inputs for notice in each.bench.notices):
        progress.notice(notice)
    report = store(database, inputs, progress, sheets, random_votes)
    if unstored := {field for item in items for field in item.left_out & BOOKKEEPING}:
        progress.notice(f"These fields are not stored: {', '.join(sorted(unstored))}.")
    return report


def store(
    database: Path,
    inputs: list[BenchFiles],
    progress: Progress,
    sheets: Sequence[ResultFile] = (),
    random_votes: bool = False,
) -> pyarrow.Table:
    """Write checked files into the database, and return a row of counts and notes for each."""
    if process := running_process(database):
        raise Error(f"{database}: a run (process {process}) is using it. Import when that ends.")
    make_folder_for(database)
    try:
        with held_to_write(database, progress.notice) as connection:
            reader, writer = Reader(connection), Writer(connection)
            importer = Importer(reader, writer, inputs, random_votes)
            with writer.transaction():
                files = importer.run()
                files += [(sheet, take_back(reader, writer, sheet)) for sheet in sheets]
            renew_ratings(reader, writer)
    except WriteError as error:
        message = f"{database}: cannot be written, so nothing was imported: {error.cause}"
        raise Error(message) from None
    for notice in importer.notices:
        progress.notice(notice)
    return pyarrow.Table.from_pylist([file.report(bench) for file, bench in files])
