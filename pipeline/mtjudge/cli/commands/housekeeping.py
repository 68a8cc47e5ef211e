"""The commands `rename`, `hide`, `reprice` and `merge`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

import mtjudge
from mtjudge.cli.options import FOR_PROGRAMS, Db, Format, FormatFlag, flag
from mtjudge.display import counted
from mtjudge.errors import InputError

Kind = Annotated[
    Literal["model", "judge"] | None, flag("--kind", "Which is meant, where a name is both.")
]


def rename(
    old: Annotated[str, Argument(help="The name of a stored model or judge.")],
    new: Annotated[str, Argument(help="Its new name.")],
    kind: Kind = None,
    db: Db = None,
) -> None:
    """Rename a model or judge, so that a sweep under the new name pays nothing."""
    from mtjudge.cli.render.formats import print_text

    versions = mtjudge.connect(db).rename(old, new, kind=kind)
    print_text(
        f"The {versions[0]['kind']} '{old}' is now '{new}' ({counted(len(versions), 'version')}). "
        "Change the name in your sweep files too."
    )


def hide(
    name: Annotated[str, Argument(help="A model or judge: NAME, or NAME@vN for one version.")],
    undo: Annotated[bool, flag("--undo", "Bring it back.")] = False,
    kind: Kind = None,
    db: Db = None,
) -> None:
    """Leave a model or judge out of every table, rating and report."""
    from mtjudge.cli.render.formats import print_text

    versions = mtjudge.connect(db).hide(name, undo=undo, kind=kind)
    if changed := sum(each["is_hidden"] != each["was_hidden"] for each in versions):
        state = f"is {'back' if undo else 'hidden'} ({counted(changed, 'version')})"
    else:
        state = "was not hidden" if undo else "was hidden already"
    rest = "" if undo else " Its results and its spend stay stored, and --undo brings it back."
    print_text(f"The {versions[0]['kind']} '{name}' {state}.{rest}")


def reprice(
    sweep: Annotated[Path, Argument(help="The sweep file that has the right prices.")],
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Cost the stored calls again, from their tokens and a sweep's prices."""
    from mtjudge.cli.render.formats import print_rows
    from mtjudge.cli.render.housekeeping import print_repriced

    rows = mtjudge.connect(db).reprice(sweep)
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
    else:
        print_repriced(rows, form)


def merge(
    others: Annotated[list[Path], Argument(help="The databases to take in. They are not changed.")],
    rename: Annotated[
        list[str] | None,
        flag("--rename OLD=NEW", "Store their model, judge or bench OLD as NEW. May be repeated."),
    ] = None,
    as_versions: Annotated[
        bool, flag("--as-versions", "Store what they define otherwise as more versions of ours.")
    ] = False,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Take other databases' results and bills into this one."""
    from mtjudge.cli.render.formats import print_rows
    from mtjudge.cli.render.housekeeping import print_merged

    new_names = _new_names(rename or [])
    rows = mtjudge.connect(db).merge(*others, rename=new_names, as_versions=as_versions)
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
    else:
        print_merged(rows, form)


def _new_names(pairs: list[str]) -> dict[str, str]:
    new_names: dict[str, str] = {}
    for pair in pairs:
        # A name may hold '=', as lr=3e-4 does. The middle one then divides two such names.
        parts = pair.split("=")
        middle = (len(parts) + 1) // 2
        old, new = "=".join(parts[:middle]), "=".join(parts[middle:])
        if not old or not new:
            raise InputError(f"--rename takes OLD=NEW, such as base=their-base, and not '{pair}'.")
        if new_names.setdefault(old, new) != new:
            raise InputError(f"--rename gives '{old}' two new names. Keep one of them.")
    return new_names
