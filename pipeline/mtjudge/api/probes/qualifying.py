"""How often judges match known labels: one sweep, on a bench that no figure counts."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow

from mtjudge.api.launching import (
    PathLike,
    options_for,
    part_for,
    resume_command,
    wait_for,
    with_budget,
)
from mtjudge.api.probes.stored_judge import last_sweep_of, refuse_another_url
from mtjudge.api.progress import Progress
from mtjudge.api.rows import Rows
from mtjudge.api.running import Run, plan_checked, run_checked
from mtjudge.benches.files.labelled_files import LabelledSet
from mtjudge.benches.labelled_sets import load_set
from mtjudge.config.sweep import Sweep, needing_no_models, unpack
from mtjudge.config.versions import Version
from mtjudge.planning.binding import bind
from mtjudge.planning.checked_sweep import CheckedSweep
from mtjudge.planning.part import Part
from mtjudge.planning.qualifying import check_with_methods, choose_judges, spec_for
from mtjudge.store.connections import open_or_empty
from mtjudge.store.reader import Reader
from mtjudge.store.unlocked import repeated_if_changed


class Qualified(Rows):
    """A row for each judge and subset, and the run that made their calls."""

    def __init__(self, table: pyarrow.Table, run: Run) -> None:
        super().__init__(table)
        self.run = run

    @property
    def outcome(self) -> str:
        """As a run's, but an unread reply is a finding, and so leaves it complete."""
        if self.run.outcome in ("complete", "incomplete"):
            return "complete" if self.run.all_replied else "incomplete"
        return self.run.outcome


def qualify(
    judges: str | Sequence[str] = (),
    sweep: Sweep | PathLike | None = None,
    db: PathLike | None = None,
    *,
    set: PathLike,
    plan: bool = False,
    limit: int | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    retry: str | Collection[str] = (),
    max_tokens: int | None = None,
    budget_usd: float | None = None,
    ask_above_usd: float | None = None,
    quiet: bool = False,
) -> Rows:
    """Have judges decide labelled pairs, in both orders, or grade labelled answers.

    `set` is `judgebench`, `llmbar` or a file. A judge is one of `sweep`'s, a stored one or
    `provider/model`; by default, all of the sweep's. Each is compared with the first.
    The rows also have `outcome` and `run`. With `plan` they are the estimate, and no call is made.
    """
    names = [judges] if isinstance(judges, str) else [*judges]
    options = options_for(db, workers, ray_address, retry, max_tokens)
    labelled, part = load_set(os.fspath(set)), part_for((), (), limit)
    given = None if sweep is None else needing_no_models(sweep)
    checked = _checked(options.database, labelled, names, given, part, budget_usd, not plan)
    progress = Progress(quiet, ask_above_usd)
    if plan:
        return plan_checked(checked, options.database, progress, options.retry)
    words = [*(word for name in names for word in ("-j", name)), "--set", os.fspath(set)]
    words += [*part.flags, *(["--db", str(db)] if db else [])]
    command = resume_command("qualify", unpack(given)[1] if given else None, words)
    run = wait_for(run_checked(checked, replace(options, command=command), progress))
    return Qualified(_figures(run.db, checked, labelled), run)


@repeated_if_changed
def _checked(
    database: Path,
    labelled: LabelledSet,
    names: Sequence[str],
    given: Sweep | None,
    part: Part,
    budget_usd: float | None,
    will_call: bool,
) -> CheckedSweep:
    with open_or_empty(database) as connection:
        reader = Reader(connection)
        judges = choose_judges(names, given, versions := reader.versions())
        stored = [] if given else [judge for judge in judges if isinstance(judge, Version)]
        last = next(filter(None, (last_sweep_of(reader, judge) for judge in stored)), None)
        sweep = given or last
        spec, origin = spec_for(labelled, judges, sweep)
        spec = with_budget(spec, budget_usd)
        checked = check_with_methods(
            spec, origin, labelled, judges, sweep, versions, part, will_call
        )
        on_boards = {id_ for (id_,) in reader.rows("qualifying.on_boards")}
        kept = {v.name for v in versions.by_id.values() if v.is_current and v.id in on_boards}
        file = last and unpack(last)[1].file
        notices = [f"The providers, prices and budget come from {file}."] if file else []
        checked = replace(checked, keeps_current=kept, notices=[*notices, *checked.notices])
        callers = bind(checked, reader).callers
    for judge in (judge for judge in stored if judge.id in callers):
        refuse_another_url(judge, {callers[judge.id].url_digest}, "qualify SWEEP -j NAME --set SET")
    return checked


@repeated_if_changed
def _figures(database: Path, sweep: CheckedSweep, labelled: LabelledSet) -> pyarrow.Table:
    subsets = [*dict.fromkeys(item.question.category for item in labelled.items)]
    with open_or_empty(database) as connection:
        judges = bind(sweep, reader := Reader(connection)).judge_ids
        return reader.table("qualifying.rows", set=labelled.name, judges=judges, subsets=subsets)
