"""Files into a database, and out of it."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal

import duckdb
import pyarrow

from mtjudge.analysis.ratings import renew_ratings
from mtjudge.api.launching import PathLike
from mtjudge.api.progress import Progress
from mtjudge.config.schema import Scale
from mtjudge.errors import Error, InputError, suggest
from mtjudge.interop import exporter
from mtjudge.interop.importer import Import
from mtjudge.interop.inputs import Batch, gather
from mtjudge.interop.result_file import BOOKKEEPING
from mtjudge.interop.scales import stated_scale
from mtjudge.store.connections import held_to_write, make_folder_for
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader, stored_bench
from mtjudge.store.writer import Writer

Layout = Literal["fastchat", "parquet"]

_WRITERS = {"fastchat": exporter.write_fastchat, "parquet": exporter.write_parquet}


def import_files(
    database: Path,
    paths: Iterable[PathLike],
    bench: PathLike | None,
    scale: Scale | str | None,
    progress: Progress,
) -> pyarrow.Table:
    ends = stated_scale(scale)
    files = [Path(path).expanduser() for path in paths]
    if not files:
        raise InputError("there is nothing to import. Name a file or a folder.")
    named = None if bench is None else os.fspath(bench)
    batches = gather(files, named, ends, partial(stored_bench, database), progress.notice)
    for notice in dict.fromkeys(notice for batch in batches for notice in batch.bench.notices):
        progress.notice(notice)
    report = store(database, batches, progress)
    items = (item for batch in batches for file in batch.files for item in file.items)
    if unstored := {field for item in items for field in item.left_out & BOOKKEEPING}:
        progress.notice(f"These fields are not stored: {', '.join(sorted(unstored))}.")
    return report


def store(database: Path, batches: list[Batch], progress: Progress) -> pyarrow.Table:
    if process := running_process(database):
        raise Error(f"{database}: a run (process {process}) is using it. Import when that ends.")
    make_folder_for(database)
    try:
        with held_to_write(database, progress.notice) as connection:
            reader, writer = Reader(connection), Writer(connection)
            work = Import(reader, writer, batches)
            files = work.run()
            renew_ratings(reader, writer)
    except (duckdb.OperationalError, duckdb.FatalException) as error:
        raise Error(f"{database}: cannot be written, so nothing was imported: {error}") from None
    for notice in work.notices:
        progress.notice(notice)
    return pyarrow.Table.from_pylist([file.report(bench) for file, bench in files])


def export(
    reader: Reader, folder: Path, layout: Layout, bench: str | None, overwrite: bool
) -> pyarrow.Table:
    if layout not in _WRITERS:
        raise InputError(f"cannot export as '{layout}'. {suggest(layout, _WRITERS)}")
    if folder.is_file():
        raise InputError(f"{folder}: is a file. Name a folder.")
    # FastChat's scripts look for data/BENCH under the folder that they are run in.
    if layout == "fastchat" and folder.absolute().name != "data":
        folder /= "data"
    if bench:
        reader.versions().find("bench", bench)  # Before a folder is made.
    try:
        written = exporter.export(reader, _WRITERS[layout], bench, folder, overwrite)
    except OSError as error:
        cause = error.strerror or error
        raise Error(f"{folder}: cannot be written: {cause}. Name another folder.") from None
    return pyarrow.table({"file": list(map(str, written)), "rows": list(written.values())})
