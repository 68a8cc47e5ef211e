"""The contamination probe: four sweeps, on benches that no figure counts."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import pyarrow

from mtjudge.analysis.probes import rewording
from mtjudge.analysis.probes.contamination import gaps
from mtjudge.api.launching import PathLike, options_for, wait_for, with_budget
from mtjudge.api.progress import Progress
from mtjudge.api.rows import Row, Rows
from mtjudge.benches.bench import Bench
from mtjudge.config.catalog import BUILT_IN_PROVIDERS
from mtjudge.config.definitions import PROBE, BenchDefaults, Question
from mtjudge.config.schema import Adaptive, CallerSpec, ModelSpec, Selection, SweepSpec
from mtjudge.config.sweep import Origin, Sweep, callers, unpack
from mtjudge.display import dollars
from mtjudge.engine.context import RunOptions
from mtjudge.engine.run import NOTHING_NEW, execute
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.housekeeping.names import PROBE_PREFIX
from mtjudge.planning.binding import bind
from mtjudge.planning.checked_sweep import CheckedSweep, check
from mtjudge.planning.estimate import Estimate, describe
from mtjudge.planning.plan import make_plan
from mtjudge.planning.where import fits
from mtjudge.store.connections import open_or_empty
from mtjudge.store.reader import Reader, stored_bench
from mtjudge.store.unlocked import repeated_if_changed

_FATES = "kept", "near_copies", "changed", "unusable", "pending"
_COLUMNS = (
    *("bench", "judge", "model", "gap", "excess", "ci_low", "ci_high", "flagged", "is_control"),
    *("p_value", "detectable", "original", "reworded", "gap_low", "gap_high"),
    *("questions", "compared", "expected", *_FATES, "rewriter", "checker"),
    *("warning", "outcome", "budget_used_usd"),
)
_HOW_TO_REACH = {"model", "revision", "base_url", "api", "tier", "system_role", "allow_drift"}
_PLAIN = BenchDefaults(
    prompts={},
    scale=(0, 1),
    answer_params={"temperature": 0, "max_tokens": 4096},
    category_temperatures={},
    judge_params={},
)


def probe_contamination(
    sweep: Sweep | PathLike,
    db: PathLike | None = None,
    *,
    rewriter: str,
    controls: str | Collection[str] = (),
    checker: str | None = None,
    plan: bool = False,
    workers: int | None = None,
    ray_address: str | None = None,
    retry: str | Collection[str] = (),
    max_tokens: int | None = None,
    budget_usd: float | None = None,
    ask_above_usd: float | None = None,
    quiet: bool = False,
) -> Rows:
    """Find the models that lose more than the `controls` do on reworded questions. It makes calls.

    `rewriter` and `checker` are each a `provider/model`, or a name in the sweep. There is a row
    for each judge and model. With `plan` no call is made, and the rows are those of `plan`, for
    each `stage`. `budget_usd`, or else the sweep's, caps all the stages together. The other
    arguments are as in `run`.
    """
    options, progress = options_for(db, workers, ray_address, retry, max_tokens), _Progress(quiet)
    spec, origin = unpack(sweep)
    controls = [controls] if isinstance(controls, str) else [*controls]
    graded = _graded(with_budget(spec, budget_usd), origin, options.database, will_call=not plan)
    _check_controls(graded, controls)
    helpers = _helpers(graded, rewriter, checker)
    probe = _Probe(graded, *helpers, options, progress)
    for notice in _caveats(spec, graded.bench, controls, *helpers):
        progress.notice(notice)
    # What would stop a later stage must show before the rewording is paid for.
    estimates = probe.plan()
    if plan:
        rows = [{"stage": stage} | asdict(each) for stage, each in estimates]
        return Rows(pyarrow.Table.from_pylist(rows))
    budget = graded.spec.budget_usd
    wait_for(Progress(quiet, ask_above_usd).announce([each for _, each in estimates], budget))
    ending = probe.run()
    rows = [row | ending for row in probe.results(controls)]
    if ending["outcome"] == "budget":
        rest = describe([each for _, each in probe.plan()])
        progress.notice(f"The probe's budget of {dollars(budget)} is reached. To finish: {rest}.")
    return Rows(pyarrow.table({column: [row[column] for row in rows] for column in _COLUMNS}))


class _Progress(Progress):
    """It gives each notice once, and leaves the totals to the probe, which knows every stage."""

    def __init__(self, quiet: bool) -> None:
        super().__init__(quiet)
        self._said: set[str] = set()

    def notice(self, message: str) -> None:
        if message not in self._said and not message.startswith((NOTHING_NEW, "The budget of")):
            self._said.add(message)
            super().notice(message)

    async def announce(self, estimates: Sequence[Estimate], budget: float | None) -> None:
        pass


@dataclass(frozen=True)
class _Flag(Origin):
    """The origin of a model that a flag names, and no line of the file."""

    name: str = ""

    def at(self, *keys: str | int) -> str:
        return self.name


@dataclass
class _Probe:
    graded: CheckedSweep
    rewriter: CallerSpec
    checker: CallerSpec
    options: RunOptions
    progress: Progress
    fates: Counter[str] = field(default_factory=Counter)
    wordings: dict[str, CheckedSweep] = field(default_factory=dict)

    @repeated_if_changed
    def plan(self) -> list[tuple[str, Estimate]]:
        estimates = []
        for stage, sweep in self._stages(planning=True):
            with open_or_empty(self.options.database) as connection:
                made = make_plan(sweep, Reader(connection), self.options.retry)
            for notice in made.notices:
                self.progress.notice(notice)
            estimates += [(stage, each) for each in made.estimates]
        return estimates

    def run(self) -> Row:
        statuses, used, budget = dict[str, str](), 0.0, self.graded.spec.budget_usd
        for stage, sweep in self._stages(planning=False):
            if "budget" not in statuses.values():
                capped = replace(
                    sweep, spec=with_budget(sweep.spec, budget and max(0, budget - used))
                )
                run, statuses[stage], spent = wait_for(execute(capped, self.options, self.progress))
                used += spent
                if statuses[stage] == "incomplete":
                    why = f"`mtjudge status --run {run}` says why"
                    self.progress.notice(f"The stage '{stage}' lacks results, and {why}.")
        # An unusable rewording is discarded, and so is not missing.
        is_complete = all(statuses.get(stage) == "complete" for stage in self.wordings)
        is_complete &= self.fates["pending"] <= self.graded.spec.allow_missing * self.fates.total()
        outcome = "complete" if is_complete else "incomplete"
        return {
            "outcome": "budget" if "budget" in statuses.values() else outcome,
            "budget_used_usd": used,
        }

    @repeated_if_changed
    def results(self, controls: Collection[str]) -> list[Row]:
        original, reworded = (each.questions for each in self.wordings.values())
        with open_or_empty(self.options.database) as connection:
            bound = bind(self.graded, reader := Reader(connection))
            versions = [caller.version for caller in bound.callers.values()]
            rows = gaps(reader, bound.bench, versions, controls, original, reworded)
        expected = {
            judge.name: sum(
                fits(q, getattr(judge.definition, "where", None) or {}) for q in original.values()
            )
            for judge in versions
            if judge.kind == "judge"
        }
        about: Row = {"bench": self.graded.bench.name} | {fate: self.fates[fate] for fate in _FATES}
        about |= {"rewriter": self.rewriter.model, "checker": self.checker.model}
        return [row | about | {"expected": expected[row["judge"]]} for row in rows]

    def _stages(self, planning: bool) -> Iterator[tuple[str, CheckedSweep]]:
        """Yield each stage, made from what is stored by then of the one before.

        For a plan, a question that has yet to be reworded or checked is taken to be kept.
        """
        asked = {question.id: question for question in self.graded.questions.values()}
        fates, reworded = dict.fromkeys(asked, "pending"), dict[str, Question]()

        requests = {id_: rewording.rewording_request(each) for id_, each in asked.items()}
        sweep = self._asking("rewriter", self.rewriter, rewording.REWRITER, requests)
        yield "rewording", sweep
        replies = self._replies(sweep)
        for id_, question in asked.items():
            if id_ not in replies:
                stand_in = replace(question, turns=tuple(f"{t} (reworded)" for t in question.turns))
                reworded |= {id_: stand_in} if planning else {}
            elif not (found := rewording.read_rewording(question, replies[id_])):
                fates[id_] = "unusable"
            elif rewording.is_near_copy(question, found):
                fates[id_] = "near_copies"
            else:
                reworded[id_] = found

        if requests := {
            i: rewording.checking_request(asked[i], new) for i, new in reworded.items()
        }:
            sweep = self._asking("checker", self.checker, rewording.CHECKER, requests)
            yield "checking", sweep
            for id_, reply in self._replies(sweep).items():
                fates[id_] = {True: "kept", False: "changed", None: "unusable"}[
                    rewording.read_check(reply)
                ]

        kept = [i for i in reworded if fates[i] == "kept" or (planning and fates[i] == "pending")]
        self.fates = Counter(fates.values())
        self.wordings = {
            stage: _on_own_bench(self.graded, stage, [questions[id_] for id_ in kept])
            for stage, questions in (("original", asked), ("reworded", reworded))
        }
        yield from self.wordings.items() if kept else ()

    def _asking(
        self, role: str, caller: CallerSpec, system: str, requests: Mapping[str, str]
    ) -> CheckedSweep:
        """Return the sweep that puts these requests to one model, with no judge."""
        graded = self.graded
        questions = [Question(id_, "", (text,)) for id_, text in requests.items()]
        bench = Bench(f"{PROBE_PREFIX}{role} {graded.bench.name}", PROBE, questions, _PLAIN)
        model = caller.model_dump(include=_HOW_TO_REACH)
        model |= {"name": f"{PROBE_PREFIX}{role} {caller.model}", "system": system}
        work = {"bench": bench.name, "questions": Selection(), "samples": 1}
        spec = graded.spec.model_copy(update=work | {"models": (ModelSpec(**model),)})
        origin = _Flag(graded.origin.folder, name=f"--{role}")
        checked = check(spec, origin, lambda _: bench, will_call=graded.will_call, judging=False)
        return replace(checked, notices=[])

    def _replies(self, sweep: CheckedSweep) -> dict[str, str]:
        with open_or_empty(self.options.database) as connection:
            [model] = bind(sweep, reader := Reader(connection)).model_ids
            return dict(reader.rows("probing.replies", model=model, questions=[*sweep.questions]))


@repeated_if_changed
def _graded(spec: SweepSpec, origin: Origin, database: Path, will_call: bool) -> CheckedSweep:
    """Return the sweep with only the models that can be asked, each graded alone."""
    if spec.conversations:
        raise InputError(
            f"{origin.at('conversations')}: a log cannot answer reworded questions. "
            "Give the probe a sweep with 'bench' and 'models'."
        )
    # A new measurement would take the place of the one on the boards.
    models = tuple(model.model_copy(update={"refresh": None}) for model in spec.models)
    keys = {"models": models, "modes": ("single",), "baseline": {}, "adaptive": Adaptive()}
    find_bench = partial(stored_bench, database)
    sweep = check(
        spec.model_copy(update=keys), origin, find_bench, will_call=will_call, judging=True
    )
    if not sweep.spec.judges:
        raise InputError(
            f"{origin.at('bench')}: the probe compares scores, and this bench is never scored. "
            "Choose one whose right answers are known."
        )
    if not any(model.ways for model in models):
        raise InputError(
            f"{origin.at('models')}: stored answers cannot answer reworded questions. "
            "Add 'model: provider/model' to each model that is to be probed."
        )
    sweep = replace(sweep, entries=[entry for entry in sweep.entries if entry.spec.ways])
    with open_or_empty(database) as connection:
        bound = bind(sweep, Reader(connection))
    # With the defaults that the bench was stored with, the originals' calls are the stored ones.
    bench = replace(sweep.bench, defaults=bound.bench.definition.defaults)
    return replace(bound.checked, bench=bench)


def _on_own_bench(sweep: CheckedSweep, wording: str, questions: Sequence[Question]) -> CheckedSweep:
    name = f"{PROBE_PREFIX}{wording} {sweep.bench.name}"
    bench = replace(sweep.bench, name=name, source=PROBE, questions=questions)
    keyed = bench.keyed_questions()
    return replace(sweep, bench=bench, bench_questions=keyed, questions=keyed)


def _check_controls(sweep: CheckedSweep, controls: Collection[str]) -> None:
    names = [entry.spec.label for entry in sweep.entries if entry.keys[0] == "models"]
    refuse(
        [
            f"--control '{name}' is not a model that the sweep calls. {suggest(name, names)}"
            for name in controls
            if name not in names
        ]
    )


def _helpers(
    sweep: CheckedSweep, rewriter: str, checker: str | None
) -> tuple[CallerSpec, CallerSpec]:
    """Return the rewriter and the checker. One that the sweep lists is reached as it is there."""
    listed = [caller for _, caller in callers(sweep.spec) if caller.model]

    def named(flag: str, name: str) -> CallerSpec:
        if found := next((each for each in listed if name in (each.label, each.model)), None):
            return found
        try:
            caller = CallerSpec(model=name)
        except ValueError:
            advice = suggest(name, [each.label for each in listed])
            raise InputError(
                f"{flag}: '{name}' is not 'provider/model', or a chat model of the sweep. {advice}"
            ) from None
        known = [*sweep.spec.providers, *BUILT_IN_PROVIDERS]
        if (provider := str(caller.model).partition("/")[0]) not in known:
            raise InputError(f"{flag}: unknown provider '{provider}'. {suggest(provider, known)}")
        return caller

    first = named("--rewriter", rewriter)
    judges = (judge for judge in sweep.spec.judges if judge.model)
    return first, next(judges, first) if checker is None else named("--checker", checker)


def _caveats(
    spec: SweepSpec,
    bench: Bench,
    controls: Collection[str],
    rewriter: CallerSpec,
    checker: CallerSpec,
) -> Iterator[str]:
    if "single" not in (spec.modes or bench.defaults.modes):
        yield "The probe grades each answer alone, so its scores are not the sweep's win rates."
    if not controls:
        yield "Without --control no model can be flagged, since rewording may cost any model."
    if checker.model == rewriter.model:
        yield f"{rewriter.label} checks its own rewordings. Name another model with --checker."
    if any(model.model == rewriter.model for model in spec.models):
        yield f"{rewriter.label} answers its own rewordings, which may hide its gap."
    if stored := [model.label for model in spec.models if not model.ways]:
        yield f"Left out, since stored answers cannot answer a rewording: {some(stored)}."
