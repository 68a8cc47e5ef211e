"""The commands `import` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import mtjudge
from mtjudge.cli.options import FOR_PROGRAMS, Db, Format, FormatFlag
from mtjudge.display import counted, name_lines
from mtjudge.interop.formats import writable

_FORMATS = "; ".join(f"{name}: {writes}" for name, writes in writable().items())


def import_(
    paths: Annotated[list[Path], Argument(help="Files, or FastChat's or Arena-Hard's folders.")],
    bench: Annotated[
        str | None,
        Option(metavar="NAME", help="A bench, a file of questions, or a name for a new bench."),
    ] = None,
    scale: Annotated[
        str | None, Option(metavar="LOW-HIGH", help="The range of the scores. Default: 1-10.")
    ] = None,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="The model that gave the answers. Default: the file's name."),
    ] = None,
    random_votes: Annotated[
        bool,
        Option(
            "--random-votes", help="Declare that the votes were drawn at random from all matches."
        ),
    ] = False,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Take answers, judgments and votes from other tools' files, or a sheet of answers."""
    from mtjudge.cli.render.formats import print_rows, print_text

    files = mtjudge.connect(db).import_files(
        *paths, bench=bench, scale=scale, model=model, random_votes=random_votes
    )
    if form in FOR_PROGRAMS:
        print_rows(files.columns, files, form)
        return
    for file in files:
        print_text(
            f"{file['file']}: took {file['taken']:,} of {counted(file['rows'], 'row')} into "
            f"{file['bench']}: {counted(file['results'], file['kind'].removesuffix('s'))}, "
            f"{file['ok']:,} ok, {file['new']:,} new",
            form,
        )
        for note in file["notes"]:
            rows, lines = counted(note["rows"], "row"), name_lines(note["lines"])
            print_text(f"  - {note['effect']}, {rows}: {note['cause']} ({lines})", form)


def export(
    folder: Annotated[Path, Argument(help="Where to write.")],
    form: Annotated[
        str, Option("--format", metavar=f"[{'|'.join(writable())}]", help=f"{_FORMATS}.")
    ] = "fastchat",
    bench: Annotated[str | None, Option(metavar="NAME", help="Only this bench.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that differ.")] = False,
    db: Db = None,
) -> None:
    """Write the results as files for other tools."""
    from mtjudge.cli.render.formats import print_text

    for file in mtjudge.connect(db).export(folder, form.lower(), bench=bench, overwrite=overwrite):
        print_text(f"{file['file']}: {counted(file['rows'], 'row')}")
