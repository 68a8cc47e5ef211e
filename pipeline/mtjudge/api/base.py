"""The two sides of `gate --base` and `gate --base-ref`.

The base supplies its models. The head's bench, questions, judges and rules serve for both.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from mtjudge.api.git import Repository
from mtjudge.api.launching import (
    PathLike,
    check_fresh,
    options_for,
    part_for,
    wait_for,
    with_budget,
)
from mtjudge.api.outputs import is_no_source
from mtjudge.api.progress import Progress
from mtjudge.api.running import Run, run_checked
from mtjudge.config.locations import Checkout
from mtjudge.config.sides import Side, base_in_place_of_head, pair, what_else_differs
from mtjudge.config.sweep import Sweep, pack, unpack
from mtjudge.errors import InputError
from mtjudge.planning.checks import CheckedSweep, check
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
        self,
        db: PathLike | None,
        *,
        fresh: str | None = None,
        only: str | Collection[str] = (),
        skip: str | Collection[str] = (),
        workers: int | None = None,
        ray_address: str | None = None,
        budget_usd: float | None = None,
        ask_above_usd: float | None = None,
        quiet: bool = False,
    ) -> tuple[Run, dict[str, str]]:
        """Run the base. Also return the lasting label of each head model's counterpart, by name."""
        options = replace(options_for(db, workers, ray_address), labels={"side": "base"})
        checked = partial(
            check,
            find_stored_bench=partial(stored_bench, options.database),
            will_call=True,
            judging=True,
            is_first_run=not options.database.exists(),
            fresh=check_fresh(fresh),
        )
        # The head is checked first, so that no fault of its own is found after the base is paid.
        spec = with_budget(self._head.spec, budget_usd)
        head = checked(spec, self._head.origin, part=part_for(only, skip, None))
        base, pairs, part = self._base_for(head)
        sweep = _with_the_heads_if_equal(checked(base.spec, base.origin, part=part), head)
        progress = Progress(quiet, ask_above_usd)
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
    if base is not None:
        old = Side(*unpack(base))
        old = old.isolated(_checkout_of(old.origin.folder.resolve(), head.origin.folder.resolve()))
        standard = str(old.origin.file or "the base")
        yield Sides(head, old, standard, [*what_else_differs(head, old)])
        return
    with TemporaryDirectory(prefix="mtjudge-", ignore_cleanup_errors=True) as scratch:
        yield _from_git(head, str(base_ref), database_path(database), Path(scratch).resolve())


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
    base = base.isolated(checkout, tree)
    if any(model.python for model in head.spec.models):
        head = head.isolated(Checkout(git.root, git.root), git.working_tree(is_left_out))
    return Sides(head, base, ref, [*what_else_differs(head, base)])


def _share_surroundings(checkout: Checkout, folders: list[Path]) -> None:
    """Give the base these folders and each `.env` above them. A link writes no key anywhere."""
    for folder in {each for start in folders for each in (start, *start.parents)}:
        if own := checkout.counterpart(folder):
            own.mkdir(parents=True, exist_ok=True)
            if (folder / ".env").is_file():
                (own / ".env").unlink(missing_ok=True)
                (own / ".env").symlink_to(folder / ".env")


def _with_the_heads_if_equal(base: CheckedSweep, head: CheckedSweep) -> CheckedSweep:
    """Equal definitions are one version, which later runs take for the head's. So it answers."""
    heads = {(entry.keys[0], entry.spec.label): entry for entry in head.entries}
    entries = []
    for entry in base.entries:
        twin = heads.get((entry.keys[0], entry.spec.label))
        is_equal = twin and twin.definition == entry.definition
        entries.append(replace(twin, keys=entry.keys) if twin and is_equal else entry)
    return replace(base, entries=entries)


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
