"""Exports a database to a folder of files, in any format that can be written."""

import filecmp
from pathlib import Path
from tempfile import TemporaryDirectory

from mtjudge.errors import Error, InputError, some, suggest
from mtjudge.interop.formats import load_format, writable
from mtjudge.store.reader import Reader


def export(
    reader: Reader, folder: Path, format_name: str, bench: str | None, overwrite: bool
) -> dict[Path, int]:
    """Write one bench, or all of them, and return each file's number of rows."""
    if format_name not in writable():
        raise InputError(f"cannot export as '{format_name}'. {suggest(format_name, writable())}")
    if folder.is_file():
        raise InputError(f"{folder}: is a file. Name a folder.")
    form = load_format(format_name)
    if folder.absolute().name != form.subfolder:
        folder /= form.subfolder
    if bench:
        reader.versions().find("bench", bench)  # A wrong name must leave no folder behind.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Drafts come first, so that all of the files are written or none.
        with TemporaryDirectory(prefix=".mtjudge-", dir=folder) as drafts:
            written = form.write(reader, bench, Path(drafts))
            targets = {draft: folder / draft.relative_to(drafts) for draft in written}
            _put_in_place(targets, form.superseded(targets.values()), overwrite)
    except OSError as error:
        cause = error.strerror or error
        raise Error(f"{folder}: cannot be written: {cause}. Name another folder.") from None
    return {targets[draft]: rows for draft, rows in written.items()}


def _put_in_place(targets: dict[Path, Path], superseded: list[Path], overwrite: bool) -> None:
    existing = {draft: target for draft, target in targets.items() if target.exists()}
    differing = [old for new, old in existing.items() if not filecmp.cmp(new, old, shallow=False)]
    if (lost := list(map(str, differing + superseded))) and not overwrite:
        raise InputError(
            f"{some(lost, 3)}: exists already, with other contents. "
            "Name another folder, or add --overwrite."
        )
    for draft, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
    for path in superseded:
        path.unlink()
