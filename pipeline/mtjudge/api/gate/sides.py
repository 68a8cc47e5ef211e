"""The two sides of `gate --base` and `gate --base-ref`.

The base supplies its models. The head's bench, questions, judges and rules serve for both.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from mtjudge.api.gate.folders import digest_of
from mtjudge.api.gate.git import Repository
from mtjudge.api.gate.outputs import is_no_source
from mtjudge.api.launching import PathLike, wait_for
from mtjudge.api.progress import Progress
from mtjudge.api.running import Run, run_checked
from mtjudge.config.functions import locate
from mtjudge.config.locations import Checkout
from mtjudge.config.schema import ModelSpec
from mtjudge.config.sides import (
    Side,
    base_in_place_of_head,
    not_told_apart,
    pair,
    told_apart_by_address,
    what_else_differs,
)
from mtjudge.config.sweep import Sweep, pack, unpack
from mtjudge.engine.context import RunOptions
from mtjudge.errors import InputError, refuse, some
from mtjudge.planning.checked_sweep import CheckedSweep, check
from mtjudge.planning.part import Part
from mtjudge.store.connections import database_path, open_to_read
from mtjudge.store.reader import Reader, stored_bench
from mtjudge.store.unlocked import repeated_if_changed


@dataclass(frozen=True)
class Sides:
    _head: Side
    _base: Side
    standard: str
    """What the head is held against, in words that can follow "against"."""
    notes: list[str]

    @property
    def sweep(self) -> Sweep:
        """The head, as it is to be run."""
        return pack(self._head.spec, self._head.origin)

    def run_base(
        self, head: CheckedSweep, options: RunOptions, fresh: str | None, progress: Progress
    ) -> tuple[Run, dict[str, str]]:
        """Run the base. Also return the lasting label of each head model's counterpart, by name.

        The head comes checked, so that no fault of its own is found after the base is paid for.
        """
        options = replace(options, labels={"side": "base"})
        base, pairs, part = self._base_for(head)
        sweep = check(
            base.spec,
            base.origin,
            partial(stored_bench, options.database),
            will_call=True,
            judging=True,
            is_first_run=not options.database.exists(),
            fresh=fresh,
            part=part,
        )
        refuse([*_taken_for_one_another(sweep, head)])
        progress.notice("First the base.")
        run = wait_for(run_checked(sweep, options, progress))
        labels = _lasting_labels(run, sweep)
        progress.notice("Now the head.")
        return run, {new: labels[old] for new, old in pairs.items() if old in labels}

    def _base_for(self, head: CheckedSweep) -> tuple[Side, dict[str, str], Part]:
        """Return the sweep to run, the pairs that it serves, and the part of it that they need."""
        chosen = {(entry.keys[0], entry.spec.label) for entry in head.entries}
        names = [name for kind, name in chosen if kind == "models"]
        pairs = {n: old for n, old in pair(head.spec, self._base.spec).items() if n in names}
        if not pairs:
            raise InputError(
                f"{self._base.origin.at('models')}: no model pairs with one of the head's, so "
                "there is nothing to compare. Give each model the same 'name' on both sides."
            )
        # A match counts only against an opponent that both sides meet.
        opponents = {each.name for each in head.baselines} & {*names}
        if set(head.modes) - {"single", "pairwise-baseline"}:
            opponents |= {*names} - {*pairs}
        pairs |= {name: name for name in opponents if name in pairs}
        side = base_in_place_of_head(Side(head.spec, head.origin), self._base, pairs, opponents)
        skipped = [each.label for each in head.spec.judges if ("judges", each.label) not in chosen]
        return side, pairs, Part(skip=skipped)


@contextmanager
def sides(
    sweep: Sweep | PathLike,
    base: Sweep | PathLike | None,
    base_ref: str | None,
    database: PathLike | None,
) -> Iterator[Sides]:
    """Give one of `base` and `base_ref`. Run both sides within the block, the base first."""
    if (base is None) == (base_ref is None):
        raise InputError("give either --base or --base-ref, and not both.")
    head = Side(*unpack(sweep))
    if head.spec.conversations:
        raise InputError(
            f"{head.origin.at('conversations')}: logs have no models for a base to supply. "
            "Leave out --base and --base-ref."
        )
    path = database_path(database)
    if base is not None:
        yield _from_file(head, Side(*unpack(base)), path)
        return
    with TemporaryDirectory(prefix="mtjudge-", ignore_cleanup_errors=True) as scratch:
        yield _from_git(head, str(base_ref), path, Path(scratch).resolve())


def _sides(head: Side, base: Side, standard: str, notes: list[str]) -> Sides:
    head, base, moved = told_apart_by_address(head, base)
    return Sides(head, base, standard, [*what_else_differs(head, base), *moved, *notes])


def _from_file(head: Side, base: Side, database: Path) -> Sides:
    """Functions in different folders may import different code, so each folder is a revision."""
    checkout = _checkout_of(base.origin.folder.resolve(), head.origin.folder.resolve())
    base = base.isolated(checkout)
    sweeps = {side.origin.file.resolve() for side in (head, base) if side.origin.file}

    @cache
    def files_in(folder: Path, other: Path) -> str:
        return digest_of(folder, lambda p: p == other or p in sweeps or is_no_source(p, database))

    news, olds = {}, {}
    for new, old in not_told_apart(head, base):
        if not (new.function and old.function):
            continue
        near = _checkout_of(_folder_of(old, base), _folder_of(new, head))
        apart = [each for each in dict.fromkeys([checkout, near]) if each.root != each.head]
        here = "+".join(files_in(each.head, each.root) for each in apart)
        there = "+".join(files_in(each.root, each.head) for each in apart)
        if here != there:
            news[new.label], olds[old.label] = here, there
    notes = []
    if news:
        head = head.isolated(Checkout(checkout.head, checkout.head))
        notes = [f"The revision of {some([*news])} is a digest of the files in each side's folder."]
    standard = str(base.origin.file or "the base")
    return _sides(head.revised(news), base.revised(olds), standard, notes)


def _folder_of(model: ModelSpec, side: Side) -> Path:
    with suppress(InputError):  # It was given as an object, or else the run says what is wrong.
        return locate(model.function, side.origin).file.resolve().parent
    return side.origin.folder.resolve()


def _checkout_of(base: Path, head: Path) -> Checkout:
    """Of `old/evals` and `new/evals`, the roots are `old` and `new`."""
    while base != head and base.name == head.name:
        base, head = base.parent, head.parent
    return Checkout(base, head)


def _from_git(head: Side, ref: str, database: Path, scratch: Path) -> Sides:
    if not head.origin.file:
        raise InputError("base_ref needs a sweep that is a file in git. Use base for any other.")
    folder = head.origin.folder.resolve()
    git, is_left_out = Repository(folder, scratch), partial(is_no_source, database=database)
    root, tree = scratch / "base" / git.root.name, git.tree_at(ref)
    git.export(tree, root)
    added = frozenset(file for file in git.files_added(tree) if not is_left_out(file))
    checkout = Checkout(root, git.root, added)
    _share_surroundings(checkout, [folder, Path.cwd()])
    name = (folder / head.origin.file.name).relative_to(git.root)
    if not (root / name).is_file():
        raise InputError(
            f"{ref} has no {name}, so there is no base to hold it against. "
            "Commit the sweep there first, or name another with --base FILE."
        )
    try:
        base = Side(*unpack(root / name))
    except InputError as problem:
        raise InputError(str(problem).replace(f"{root}{os.sep}", f"{ref}:")) from None
    base = Side(base.spec, replace(base.origin, file=Path(f"{ref}:{name}")))
    base, notes = _at_tree(base, checkout, tree), []
    if any(model.function for model in head.spec.models):
        working = git.working_tree(is_left_out)
        head = _at_tree(head, Checkout(git.root, git.root), working)
        if files := git.uncommitted(working):
            notes = [
                f"The head's revision includes uncommitted changes to {some(files)}. "
                "Have git ignore any that a run writes, or each retry pays again."
            ]
    return _sides(head, base, ref, notes)


def _at_tree(side: Side, checkout: Checkout, tree: str) -> Side:
    marks = {model.label: tree for model in side.spec.models if model.function}
    return side.isolated(checkout, is_from_git=True).revised(marks)


def _share_surroundings(checkout: Checkout, folders: list[Path]) -> None:
    """Give the base these folders and each `.env` above them. A link writes no key anywhere."""
    for folder in {each for start in folders for each in (start, *start.parents)}:
        if own := checkout.counterpart(folder):
            own.mkdir(parents=True, exist_ok=True)
            if (folder / ".env").is_file():
                (own / ".env").unlink(missing_ok=True)
                (own / ".env").symlink_to(folder / ".env")


def _taken_for_one_another(base: CheckedSweep, head: CheckedSweep) -> Iterator[str]:
    """Two closures may be defined alike, and one's answers would pass for the other's."""
    heads = {e.spec.label: e for e in head.entries if isinstance(e.spec, ModelSpec)}
    for entry in (each for each in base.entries if isinstance(each.spec, ModelSpec)):
        twin = heads.get(entry.spec.label)
        if twin and twin.definition == entry.definition:
            old, new = (getattr(each.spec, "function", None) for each in (entry, twin))
            if callable(old) and callable(new) and old != new:
                yield (
                    f"{head.origin.at(*twin.keys)}: nothing tells the function of "
                    f"'{entry.spec.label}' from the base's. Give each side its own 'revision'."
                )


@repeated_if_changed
def _lasting_labels(run: Run, sweep: CheckedSweep) -> Mapping[str, str]:
    with open_to_read(run.db) as connection:
        reader = Reader(connection)
        versions = reader.versions()
        used = [versions.by_id[id_] for (id_,) in reader.rows("base.models_of", run=run.run_id)]
    return {
        model.label: version.lasting_label
        for model in sweep.spec.models
        for version in used
        if (version.name == model.label if model.ways else version.is_known_as(model.label))
    }
