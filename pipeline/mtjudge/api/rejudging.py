"""One judge's work, done again by another. No candidate is called."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from mtjudge.analysis.selection import the_one
from mtjudge.api.launching import PathLike, options_for, resume_command, wait_for, with_budget
from mtjudge.api.progress import Progress
from mtjudge.api.rows import Rows
from mtjudge.api.running import Rejudged, Run, plan_checked, run_checked
from mtjudge.benches import load_bench
from mtjudge.benches.bench import select
from mtjudge.config.definitions import Definition
from mtjudge.config.schema import SweepSpec
from mtjudge.config.sweep import Origin, Sweep, derive, pack, unpack
from mtjudge.config.value_types import model_key
from mtjudge.config.versions import Version, Versions, differences
from mtjudge.display import counted
from mtjudge.engine.job import JobOptions
from mtjudge.errors import InputError, some
from mtjudge.planning.checked_sweep import CheckedSweep, EarlierJudge, check
from mtjudge.planning.definitions import define, following
from mtjudge.store.keys import NOBODY
from mtjudge.store.reader import Reader, reading

Stored = Version[Definition]
Judged = tuple[int, int, int]
"""A model, its opponent and the sample."""


class _Request(NamedTuple):
    """The arguments that say which work is to be repeated."""

    judge: str | Mapping[str, Any]
    sweep: Sweep | None
    old: str | None
    bench: str | None
    sample: int | None
    voted: bool


def plan_rejudge(
    judge: str | Mapping[str, Any],
    sweep: Sweep | PathLike | None = None,
    db: PathLike | None = None,
    *,
    old: str | None = None,
    bench: str | None = None,
    sample: int | None = None,
    voted: bool = False,
    retry: str | Collection[str] = (),
    budget_usd: float | None = None,
    job_budget_usd: float | None = None,
    quiet: bool = False,
) -> Rows:
    """Return the estimate of what `rejudge` would do with these arguments. It makes no call."""
    options = options_for(db, None, None, retry)
    request = _Request(judge, _read(sweep), old, bench, sample, voted)
    with reading(options.database) as reader:
        checked, _ = _prepare(reader, request, (budget_usd, job_budget_usd), will_call=False)
    return plan_checked(checked, options.database, Progress(quiet), options.retry)


def rejudge(
    judge: str | Mapping[str, Any],
    sweep: Sweep | PathLike | None = None,
    db: PathLike | None = None,
    *,
    old: str | None = None,
    bench: str | None = None,
    sample: int | None = None,
    voted: bool = False,
    workers: int | None = None,
    ray_address: str | None = None,
    retry: str | Collection[str] = (),
    max_tokens: int | None = None,
    budget_usd: float | None = None,
    job_budget_usd: float | None = None,
    detach: bool = False,
    ask_above_usd: float | None = None,
    quiet: bool = False,
) -> Run:
    """Have `judge` repeat the work of `old`, with its prompts, references, `pass` and `where`.

    `judge` is as in a sweep, or the name of one of `sweep`'s. That also gives the providers, and
    limits the work to its bench, questions and models. `sample` is a number of questions, and
    `voted` keeps only what people have voted on.
    """
    job, budgets = JobOptions(job_budget_usd), (budget_usd, job_budget_usd)
    options = options_for(db, workers, ray_address, retry, max_tokens, detach=detach, job=job)
    request = _Request(judge, sweep := _read(sweep), old, bench, sample, voted)
    with reading(options.database) as reader:
        checked, earlier = _prepare(reader, request, budgets, will_call=True)
    new = checked.spec.judges[0].label
    was = f"{earlier.name}@v{earlier.number}" if earlier.name == new else earlier.label
    where = _flags(bench=bench, db=db)
    if isinstance(judge, str):
        words = ["-j", judge, "--from", was, *_flags(sample=sample), *["--voted"] * voted]
        words += [] if job_budget_usd is None else ["--job-budget", str(job_budget_usd)]
        origin = unpack(sweep)[1] if sweep else None
        options = replace(options, command=resume_command("rejudge", origin, [*words, *where]))
    run = wait_for(run_checked(checked, options, Progress(quiet, ask_above_usd)))
    return Rejudged(run.run_id, run.db, run.outcome, ("diff-judges", was, new, *where))


def _flags(**values: object) -> list[str]:
    return [word for name, value in values.items() if value for word in (f"--{name}", str(value))]


def _read(sweep: Sweep | PathLike | None) -> Sweep | None:
    return None if sweep is None else pack(*unpack(sweep))


def _prepare(
    reader: Reader, request: _Request, budgets: tuple[float | None, float | None], will_call: bool
) -> tuple[CheckedSweep, Stored]:
    judge, sweep, old, bench, sample, voted = request
    if sample is not None and sample < 1:
        raise InputError("--sample is a number of questions. Give 1 or more.")
    versions, keys, labels = reader.versions(), None, None
    if sweep:
        spec, origin = unpack(sweep)
        own = load_bench(spec.bench, origin.path(spec.bench), origin.at("bench"), reader.bench)
        keys = select(own.keyed_questions(), spec.questions, origin.at("questions")).keys()
        bench = bench or own.name
        if not spec.conversations:  # A log names its own models.
            labels = [*(model.label for model in spec.models), *own.defaults.baselines.values()]
        named = (j for j in spec.judges if judge == j.label or model_key(str(judge)) == j.model)
        judge = next((j.model_dump(exclude_unset=True) for j in named), judge)
    itself = _stored_as(versions, *derive(sweep, models=[{"name": "any"}], judges=[judge]))
    on_bench, earlier = _find_work(reader, versions, bench, old, itself)
    models = {
        id_: version
        for id_, version in versions.by_id.items()
        if not version.is_hidden
        and (not version.is_earlier if labels is None else any(map(version.is_known_as, labels)))
    }
    work, lacking = defaultdict[tuple[int, int], list[Judged]](list), []
    pairs: dict[Judged, Judged] = {}  # Millions of results share a few of these.
    samples = Counter[int]()
    known = {*models, NOBODY}
    rows = reader.rows("rejudging.work", bench=on_bench.id, judge=earlier.id, voted=voted)
    for key, turn, model, opponent, sample_, shown, unanswered in rows:
        if (keys is None or key in keys) and model in known and opponent in known:
            if unanswered:
                lacking.append(models[unanswered].label)
            else:
                work[key, turn].append(pairs.setdefault(pair := (model, opponent, sample_), pair))
                samples[model] = max(samples[model], shown)
    if voted and not work and not lacking:
        raise InputError(f"nothing that '{earlier.label}' judged has a vote. Leave out --voted.")
    if not work:
        raise InputError(
            f"none of the answers that '{earlier.label}' judged is stored"
            f"{' for this sweep' * bool(sweep)}. Import the answer files, and try again."
        )
    questions = reader.questions(on_bench.id)
    spec, origin = derive(
        sweep,
        bench=f"{on_bench.name}@v{on_bench.number}",
        questions={"ids": [*{questions[key].id for key, _ in work}], "limit": sample},
        modes=sorted({"pairwise-all" if opponent else "single" for _, opponent, _ in pairs}),
        models=[{"name": models[id_].label, "samples": samples[id_]} for id_ in sorted(samples)],
        judges=[judge],
    )
    spec = with_budget(spec, *budgets)
    earlier_judge = EarlierJudge(earlier.definition, work)
    checked = check(
        spec, origin, reader.bench, will_call=will_call, judging=True, earlier_judge=earlier_judge
    )
    notices = [f"Repeating the work of {earlier.label} on {on_bench.label}.", *checked.notices]
    if lacking:
        names = [name for name, _ in Counter(sorted(lacking)).most_common()]
        notices.append(
            f"Left out for want of a stored answer: {counted(len(lacking), 'result')} "
            f"({some(names)})."
        )
    return replace(checked, notices=notices), earlier


def _find_work(
    reader: Reader, versions: Versions, bench: str | None, old: str | None, itself: Stored | None
) -> tuple[Stored, Stored]:
    """Return the bench and the earlier judge."""
    named = versions.find("judge", old) if old else None
    if named and named is itself:
        others = [v.label for v in versions.named("judge", named.name) if v is not named]
        raise InputError(
            f"'{old}' is the new judge itself. Name the earlier one with --from"
            f"{f', such as {others[-1]}' if others else ''}."
        )
    if named and _is_a_check(named):
        raise InputError(
            f"'{old}' is a check, so it has no prompt for another judge to repeat. "
            "Name another with --from, or add the new judge to the sweep and run that."
        )
    benches = [version.id for version in versions.benches(bench)]
    found = [
        (versions.by_id[bench_id], versions.by_id[judge_id])
        for bench_id, judge_id in reader.rows("rejudging.judges", benches=benches)
        if (judge_id == named.id if named else versions.by_id[judge_id] is not itself)
    ]
    checks = {judge.label for _, judge in found if _is_a_check(judge)}
    if not (found := [(each, judge) for each, judge in found if not _is_a_check(judge)]):
        but = f", but for the check {some(sorted(checks))}," if checks else ""
        lack = f"'{old}' has no" if old else f"no other judge{but} has"
        raise InputError(
            f"{lack} results to repeat. "
            "To judge stored answers for the first time, list their models by name in a sweep."
        )
    earlier = the_one((judge for _, judge in found), "--from")
    return the_one((each for each, judge in found if judge is earlier), "--bench"), earlier


def _is_a_check(judge: Stored) -> bool:
    return bool(getattr(judge.definition, "check", None))


def _stored_as(versions: Versions, spec: SweepSpec, origin: Origin) -> Stored | None:
    """Find the new judge if it has run, so that the same command resumes its work."""
    [new] = spec.judges
    if new.check:
        raise InputError(
            f"'{new.label}' is a check, which cannot follow another judge's prompts. "
            "Add it to the sweep and run that, which costs nothing."
        )
    stated = define(new, origin, ("judges", 0), lambda _: None)
    for stored in versions.named("judge", new.label):
        own = stored.definition
        if stored.is_current and not differences(own, following(own, stated, new)):
            return stored
    return None
