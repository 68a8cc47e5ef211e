"""Running a sweep as a gate: the base if there is one, the sweep, and what the old side lacks."""

import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import pyarrow

from mtjudge.analysis.gate.findings import Held, Inspection, JudgeRules, Stored
from mtjudge.analysis.gate.result import Difference, Finding, GateResult, Outcome
from mtjudge.analysis.gate.rules import worst
from mtjudge.api.gate.sides import sides as both_sides
from mtjudge.api.launching import (
    PathLike,
    check_fresh,
    options_for,
    part_for,
    wait_for,
    with_budget,
)
from mtjudge.api.progress import Progress
from mtjudge.api.rows import Row, Rows
from mtjudge.api.running import Run, run, run_checked
from mtjudge.config.sweep import Sweep, unpack
from mtjudge.errors import InputError, refuse
from mtjudge.planning.binding import bind
from mtjudge.planning.checked_sweep import CheckedSweep, check
from mtjudge.planning.gate import answered_by, basis_of, gated_names, judging_again, rules_by_judge
from mtjudge.planning.plan import make_plan
from mtjudge.report.gate.comment import comment
from mtjudge.report.gate.junit import junit
from mtjudge.report.gate.text import text
from mtjudge.store.connections import open_or_empty
from mtjudge.store.reader import Reader, reading, stored_bench
from mtjudge.store.unlocked import repeated_if_changed

_EXITS = {"fail": 100, "missing results": 3, "nothing accepted": 101, "inconclusive": 101}
_BUDGET_REACHED = 4
_NUMBER, _TEXT = pyarrow.float64(), pyarrow.string()
_DIFFERENCE = {
    **dict.fromkeys(("old_value", "new_value", "delta", "ci_low", "ci_high"), _NUMBER),
    "questions": pyarrow.int64(),
}
_CATEGORY = {"category": _TEXT, **_DIFFERENCE, "is_sure_drop": pyarrow.bool_()}
_COLUMNS = {
    **dict.fromkeys(("bench", "model", "judge", "against", "verdict", "basis"), _TEXT),
    "score": _NUMBER,
    **_DIFFERENCE,
    "rules": pyarrow.list_(pyarrow.struct(dict.fromkeys(("name", "outcome", "why"), _TEXT))),
    "categories": pyarrow.list_(pyarrow.struct(_CATEGORY)),
    **dict.fromkeys(("changes", "warnings"), pyarrow.list_(_TEXT)),
}


@dataclass(frozen=True)
class Gated:
    """What a gate found. A failure does not raise: see `verdict`."""

    run: Run
    """The run of the sweep itself."""
    _result: GateResult = field(repr=False)
    _is_budget_reached: bool = field(repr=False)

    @property
    def verdict(self) -> Outcome:
        """pass, fail or inconclusive, or else not measured, missing results or nothing accepted."""
        return self._result.outcome

    def exit_status(self, allow_inconclusive: bool = False) -> int:
        """Return the status that `mtjudge gate` exits with."""
        if self._is_budget_reached and self.verdict != "fail":
            return _BUDGET_REACHED
        if allow_inconclusive and self.verdict == "inconclusive":
            return 0
        return _EXITS.get(self.verdict, 0)

    @cached_property
    def rows(self) -> Rows:
        """A row for each model and judge."""
        rows = [_row(each) | {"bench": self._result.bench} for each in self._result.findings]
        return Rows(pyarrow.Table.from_pylist(rows, pyarrow.schema(_COLUMNS.items())))

    def text(self) -> str:
        """Return what `mtjudge gate` prints."""
        return text(self._result)

    def comment(self) -> str:
        """Return Markdown for a pull request."""
        return comment(self._result)

    def junit(self) -> str:
        """Return JUnit XML, with a test case for each rule."""
        return junit(self._result)


def _row(finding: Finding) -> Row:
    lists = {
        "rules": [rule._asdict() for rule in finding.rules],
        "categories": [*map(Difference._asdict, finding.categories)],
    }
    overall = finding.overall._asdict() if finding.overall else {}
    return vars(finding) | overall | lists | {"verdict": finding.outcome}


def gate(
    sweep: Sweep | PathLike,
    db: PathLike | None = None,
    *,
    base: Sweep | PathLike | None = None,
    base_ref: str | None = None,
    fresh: str | None = None,
    only: str | Collection[str] = (),
    skip: str | Collection[str] = (),
    workers: int | None = None,
    ray_address: str | None = None,
    budget_usd: float | None = None,
    ask_above_usd: float | None = None,
    quiet: bool = False,
) -> Gated:
    """Run what is missing, and hold each model against its accepted results under every judge.

    With `base`, another sweep, or `base_ref`, a commit of this one, the models are held against
    those. `budget_usd` caps all of the gate's runs together. The rest is as in `run`.
    """
    options = options_for(db, workers, ray_address)
    path, sides = options.database, None
    fresh, progress = check_fresh(fresh), partial(Progress, quiet, ask_above_usd)
    with ExitStack() as stack:
        if base is not None or base_ref is not None:
            sides = stack.enter_context(both_sides(sweep, base, base_ref, db))
            sweep = sides.sweep
        # The file is read once, so that an edit during the run cannot change what is gated.
        sweep = sweep if isinstance(sweep, Sweep) else Sweep.from_file(sweep)
        checked = _checked(sweep, path, budget_usd, only, skip)
        rules, standard = _prepare(checked, path, db, has_base=bool(sides))
        runs = _Runs(path, checked.spec.budget_usd)
        if sides:
            base_run, labels = sides.run_base(checked, options, fresh, progress())
            runs.made.append(base_run)
            standard = _Standard(sides.standard, labels, [*sides.notes], base_run.run_id, None)
        own = run(
            sweep,
            db,
            fresh=fresh,
            only=only,
            skip=skip,
            workers=workers,
            ray_address=ray_address,
            budget_usd=runs.budget_left(),
            ask_above_usd=ask_above_usd,
            quiet=quiet,
        )
        runs.made.append(own)
    gating = _Gating(checked, rules, standard, own)
    for lacking in gating.left_to_judge() if not runs.is_budget_reached else ():
        lacking = replace(lacking, spec=with_budget(lacking.spec, runs.budget_left()))
        runs.made.append(wait_for(run_checked(lacking, options, progress())))
        if runs.is_budget_reached:
            break
    return Gated(own, gating.result(runs), runs.is_budget_reached)


class _Standard(NamedTuple):
    """What the models are held against."""

    words: str
    labels: Mapping[str, str]
    """The lasting label of each model's old side."""
    notes: list[str]
    base_run: int | None
    accept_flags: list[str] | None
    """What `accept` needs to find the database. It cannot move a base, so there it is None."""

    def held(self, label: str, new: Stored, stored: Mapping[str, Stored]) -> Held:
        flags = self.accept_flags
        command = None if flags is None else shlex.join(["mtjudge", "accept", new.label, *flags])
        return Held(new, stored.get(self.labels.get(label, "")), command)


@dataclass
class _Runs:
    """The runs that a gate has made. They share one budget."""

    path: Path
    budget_usd: float | None
    made: list[Run] = field(default_factory=list)

    @property
    def is_budget_reached(self) -> bool:
        return any(each.outcome == "budget" for each in self.made)

    def budget_left(self) -> float | None:
        if self.budget_usd is None or not self.made:
            return self.budget_usd
        return max(0, self.budget_usd - (self.spend()[1] or 0))

    @repeated_if_changed
    def spend(self) -> tuple[int, float | None, int]:
        """Return the calls, the cost of the priced ones, and the number of the others."""
        ids = [each.run_id for each in self.made]
        with reading(self.path) as reader:
            [(calls, cost, unpriced)] = reader.rows("gate.spend", first=ids[0], runs=ids)
        return calls, cost, unpriced


def _checked(
    sweep: Sweep,
    path: Path,
    budget_usd: float | None,
    only: str | Collection[str],
    skip: str | Collection[str],
) -> CheckedSweep:
    spec, origin = unpack(sweep)
    if spec.conversations:
        raise InputError(
            f"{origin.at('conversations')}: a gate compares answers to the same questions, which "
            "logs do not have. To grade them, use `mtjudge run`."
        )
    spec, part = with_budget(spec, budget_usd), part_for(only, skip, None)
    find_bench = partial(stored_bench, path)
    return check(spec, origin, find_bench, will_call=True, judging=True, part=part)


@repeated_if_changed
def _prepare(
    sweep: CheckedSweep, path: Path, db: PathLike | None, has_base: bool
) -> tuple[dict[str, JudgeRules], _Standard]:
    """Find the rules and the accepted results, and refuse what is wrong before anything is paid."""
    with open_or_empty(path) as connection:
        stored = (reader := Reader(connection)).versions().by_id
        rows = () if has_base else reader.dicts("gate.accepted", bench_name=sweep.bench.name)
        by_name = {stored[row["model_id"]].name: row for row in rows}
        found = {name: by_name[name] for name in gated_names(sweep) if name in by_name}
        accepted = {label: stored[row["model_id"]] for label, row in found.items()}
        refuse(
            [
                f"the accepted results of '{label}' are hidden, so nothing can be held against "
                f"them. Accept others, or leave the model out with --skip. {old.how_to_show}"
                for label, old in accepted.items()
                if old.is_hidden
            ]
        )
        rules = rules_by_judge(bind(sweep, reader))
    labels = {label: old.lasting_label for label, old in accepted.items()}
    notes = [
        f"{row['accepted_by']} accepted {labels[label]} on {row['accepted_at']:%Y-%m-%d %H:%M} UTC"
        + (f": {row['note']}" if row["note"] else ".")
        for label, row in found.items()
    ]
    flags = ["--db", str(db)] if db else []
    return rules, _Standard("the accepted results", labels, notes, None, flags)


@dataclass(frozen=True)
class _Gating:
    """A sweep that has been run, and what it is held against."""

    sweep: CheckedSweep
    rules: Mapping[str, JudgeRules]
    standard: _Standard
    own: Run

    @repeated_if_changed
    def left_to_judge(self) -> list[CheckedSweep]:
        """Return a sweep for each old side that this sweep's judges have not judged in full."""
        with reading(self.own.db) as reader:
            inspection, ran, models = self._read(reader)
            sweeps = self._for_old_sides(inspection, ran, models)
            planned = ((s, make_plan(replace(s, will_call=False), reader)) for s in sweeps)
            return [sweep for sweep, plan in planned if not plan.has_nothing_to_do]

    def _for_old_sides(
        self, inspection: Inspection, ran: Mapping[str, Stored], models: list[Held]
    ) -> Iterator[CheckedSweep]:
        for new, old, _ in models:
            if not old or old.id == new.id:
                continue
            keys = answered_by(old, self.sweep, inspection.reader)
            if keys and not inspection.has_met_enough(old, new, keys):
                yield judging_again(self.sweep, old, new, ran, keys)

    @repeated_if_changed
    def result(self, runs: _Runs) -> GateResult:
        with reading(self.own.db) as reader:
            inspection, ran, models = self._read(reader)
            if runs.is_budget_reached:
                inspection = replace(inspection, allow_missing=0)
            findings = [each for held in models for each in inspection.findings(held)]
            notes = [*self.standard.notes, *self._on_age(reader, [held.new for held in models])]
            if hidden := [name for name in gated_names(self.sweep) if name not in ran]:
                notes.append(f"Hidden, and so not gated: {', '.join(hidden)}.")
            if hidden := self._hidden_judges(reader):
                notes.append(f"Hidden, and so left out as judges: {', '.join(hidden)}.")
        outcomes: list[Outcome] = [each.outcome for each in findings]
        if runs.is_budget_reached:
            notes.append("The budget was reached. Run the gate again to go on from here.")
        if runs.is_budget_reached or not self.own.complete:
            outcomes.append("missing results")
        bench, outcome = inspection.bench.name, worst(outcomes or ["inconclusive"])
        calls, cost, unpriced = runs.spend()
        return GateResult(
            bench, self.standard.words, outcome, findings, notes, calls, cost, unpriced
        )

    def _on_age(self, reader: Reader, models: list[Stored]) -> Iterator[str]:
        days = dict(reader.rows("gate.older", run=self.own.run_id, models=[m.id for m in models]))
        for model in models:
            if day := days.get(model.id):
                yield f"The measurement of {model.name} that was judged began on {day}, not today."
            if model.is_earlier:
                yield f"{model.label} was judged, which is not the latest measurement."

    def _hidden_judges(self, reader: Reader) -> list[str]:
        stored = reader.versions().by_id.values()
        hidden = {each.name for each in stored if each.kind == "judge" and each.is_hidden}
        listed = (each.spec.label for each in self.sweep.entries if each.keys[0] == "judges")
        return [name for name in listed if name in hidden and name not in self.rules]

    def _read(self, reader: Reader) -> tuple[Inspection, dict[str, Stored], list[Held]]:
        """Also return the run's models by their labels in the sweep, and those that are gated."""
        stored, spec = reader.versions().by_id, self.sweep.spec
        [(bench, judge_ids, model_ids)] = reader.rows("gate.cast", run=self.own.run_id)
        judges = {stored[id_].name: stored[id_] for id_ in judge_ids or ()}
        models = [stored[id_] for id_ in model_ids]
        # A run under an old `--fresh` label is of an earlier measurement, which has no bare name.
        ran = {m.name: m for m in models if m.is_earlier}
        ran |= {each.label: m for each in spec.models for m in models if m.is_known_as(each.label)}
        inspection = Inspection(
            reader,
            self.own.run_id,
            stored[bench],
            self.sweep.questions,
            basis_of(self.sweep),
            [(judges[name], own) for name, own in self.rules.items() if name in judges],
            spec.gate.per_category,
            spec.allow_missing,
            self.standard.base_run,
        )
        by_label = {each.lasting_label: each for each in stored.values() if each.kind == "model"}
        gated = (label for label in gated_names(self.sweep) if label in ran)
        return inspection, ran, [self.standard.held(each, ran[each], by_label) for each in gated]
