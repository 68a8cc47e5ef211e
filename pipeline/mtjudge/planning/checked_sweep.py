"""Everything about a sweep that can be checked before its database is written to."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mtjudge.benches import load_bench
from mtjudge.benches.bench import Bench, select
from mtjudge.benches.conversations import Logged, gather
from mtjudge.benches.files.log_files import Log, read_log
from mtjudge.checks import TOOL_CALL
from mtjudge.config import endpoints
from mtjudge.config.definitions import (
    FROM_LOGS,
    Definition,
    JudgeDefinition,
    ModelDefinition,
    Question,
)
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.matrix import Problem
from mtjudge.config.schema import CallerSpec, JudgeSpec, ModelSpec, SweepSpec
from mtjudge.config.sweep import NO_JUDGES, Origin, callers
from mtjudge.config.value_types import Mode
from mtjudge.config.yaml_file import KeyPath
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.judging.overrides import review
from mtjudge.planning import where
from mtjudge.planning.definitions import define, following, in_orders
from mtjudge.planning.endpoints import reach
from mtjudge.planning.expected_tools import unoffered
from mtjudge.planning.lineups import Baseline, find_baselines
from mtjudge.planning.part import WHOLE, Part, choose
from mtjudge.providers import wire_for
from mtjudge.providers.parameters import layered
from mtjudge.providers.prices import cost_of, lacks_rate
from mtjudge.providers.tiers import asked_tier, how_to_price, tier_problems
from mtjudge.providers.values import Usage

_WITH_BATCHES = "OpenAI's, Anthropic's or Gemini's own API"
_UNSCORED = (
    "this bench's right answers are withheld, so it is never scored here. "
    "Remove 'judges', and export the answers."
)
_GIVE_A_CAP = "Give 'max_tokens' a number above 0, under each name that it has in params."


@dataclass(frozen=True)
class Entry:
    """A model or judge of the sweep. One that only names stored answers has no definition."""

    keys: KeyPath
    spec: CallerSpec
    definition: ModelDefinition | JudgeDefinition | None
    endpoint: Endpoint | None
    unreachable: str | None = None
    """Why it cannot be called, such as a missing key. That matters only if it has calls to make."""


Picks = Mapping[tuple[int, int], Sequence[tuple[int, int, int]]]
"""For each question key and turn, the model, opponent and sample of each judgment to make."""


@dataclass(frozen=True)
class EarlierJudge:
    """A stored judge whose prompts and references the sweep's one judge takes over."""

    judge: Definition
    work: Picks | None = None
    """Its results that are to be repeated. With None, the sweep's modes decide."""


@dataclass(frozen=True)
class CheckedSweep:
    spec: SweepSpec
    """This is the whole sweep. The other fields hold only the part that is to be run."""
    origin: Origin
    bench: Bench
    bench_questions: Mapping[int, Question]
    questions: Mapping[int, Question]
    modes: tuple[Mode, ...]
    baselines: list[Baseline]
    entries: list[Entry]
    notices: list[str]
    earlier_judge: EarlierJudge | None
    will_call: bool
    is_whole: bool
    limit: int | None = None
    log: Log | None = None
    logged: Mapping[int, Logged] = field(default_factory=dict)
    """The log's conversations, by question key. Their ids are final once the sweep is bound."""
    fresh: str | None = None
    """The label of the measurement to make of every model that is called."""
    keeps_current: Collection[str] = ()
    """Whichever version of these judges is run, their bare names go on meaning what they did."""


def check(
    spec: SweepSpec,
    origin: Origin,
    find_stored_bench: Callable[[str], Bench | None],
    *,
    will_call: bool,
    judging: bool,
    earlier_judge: EarlierJudge | None = None,
    part: Part = WHOLE,
    is_first_run: bool = False,
    fresh: str | None = None,
) -> CheckedSweep:
    """Raise every problem at once.

    Only the plan knows who has calls to make and so needs a key, unless this `is_first_run`.
    """
    log, found = read_log(spec, origin) if spec.conversations else None, list[Logged]()
    if log:
        bench, found = gather(log.rows, log.unit)
        spec = spec.model_copy(update={"models": tuple(ModelSpec(name=n) for n in log.models)})
    else:
        path, place = origin.path(spec.bench), origin.at("bench")
        bench = load_bench(spec.bench, path, place, find_stored_bench)
    spec = _with_judges(spec, origin, bench)
    bench_questions = bench.keyed_questions()
    logged = dict(zip(bench_questions, found, strict=False))
    selected = select(bench_questions, spec.questions, origin.at("questions"))
    questions = dict(list(selected.items())[: part.limit])
    ids = {question.id for question in bench.questions}
    modes = spec.modes or bench.defaults.modes
    is_repeat = earlier_judge and earlier_judge.work
    refuse(origin.describe([*_other_opponents(spec, bench, () if is_repeat else modes)]))
    baselines = _baselines(spec, origin, bench, questions.values(), modes)
    names = choose(
        part, spec, [each.name for each in baselines], modes, judging and bool(spec.judges)
    )
    baselines = [each for each in baselines if each.name not in names.left_out]
    environment = endpoints.read_environment(origin.folder)
    entries, problems = [], list(_beyond_a_log(spec, origin, bench, modes))
    notices = [*(log or bench).notices, *_unused_keys(spec, origin, modes)]
    only_chat = bool(spec.models) and all(model.model for model in spec.models)
    has_tools = any(question.tools for question in bench.questions)
    faults = list(_outside_the_environment(spec, bench))
    remarks: list[Problem] = []
    for keys, caller in callers(spec):
        if not names.has(caller):
            continue
        definition = None
        try:
            caller = _with_revision(caller, environment, origin.at(*keys, "revision"))
            definition = define(caller, origin, keys, ids.__contains__, bench.questions, bench.unit)
            if isinstance(caller, JudgeSpec) and isinstance(definition, JudgeDefinition):
                definition = (
                    following(earlier_judge.judge, definition, caller)
                    if earlier_judge
                    else in_orders(definition, spec.orders)
                )
        except InputError as problem:
            problems.append(str(problem))
        endpoint, lack = reach(spec, caller, environment, has_tools)
        unreachable = lack and f"{origin.at(*keys)}: {lack}"
        problems += [unreachable] if unreachable and is_first_run else []
        asked = list(questions.values())
        if isinstance(definition, JudgeDefinition) and (rows := definition.where):
            unmet = [((*keys, "where"), text) for text in where.problems(rows, bench.questions)]
            # One day's log may well lack a value, and that must not stop the other judges.
            (remarks if log and not is_first_run else faults).extend(unmet)
            asked = [question for question in asked if where.fits(question, rows)]
        for key, (text, is_problem) in review(modes, bench, definition, asked, only_chat):
            (faults if is_problem else remarks).append(((*keys, key), text))
        for key, cause in _spending_problems(spec, caller, endpoint) if endpoint else ():
            is_fatal = will_call or key != "model"
            (faults if is_fatal else remarks).append(((*keys, key), cause))
        if endpoint and isinstance(definition, JudgeDefinition) and definition.output == "logprobs":
            faults += [((*keys, "output"), cause) for cause in _no_logprobs(caller, endpoint)]
        remarks += [(keys, text) for text in _tier_remarks(spec, caller, endpoint)]
        entries.append(Entry(keys, caller, definition, endpoint, unreachable))
    impossible, doubtful = _unoffered_tools(entries, bench, questions.values())
    # The base of a gate may lack the very tool that the head adds.
    (remarks if origin.of_models else faults).extend(impossible)
    faults += [(("judges",), _UNSCORED)] if bench.defaults.unscored and names.judges else []
    refuse([*problems, *origin.describe(faults)])
    notices += origin.describe([*remarks, *doubtful, *_twins(entries, origin)])
    notices += names.describe(len(questions), len(selected))
    is_whole = names.is_whole and len(questions) == len(selected)
    work = bench, bench_questions, questions, modes, baselines
    how = earlier_judge, will_call, is_whole, part.limit
    return CheckedSweep(spec, origin, *work, entries, notices, *how, log, logged, fresh)


def _with_judges(spec: SweepSpec, origin: Origin, bench: Bench) -> SweepSpec:
    if spec.judges or bench.defaults.unscored:
        return spec
    if not (own := bench.defaults.check):
        raise InputError(f"{origin.at('judges')}: {NO_JUDGES}")
    return spec.model_copy(update={"judges": (JudgeSpec(name=own, check=own),)})


def _outside_the_environment(spec: SweepSpec, bench: Bench) -> Iterator[Problem]:
    """A model that cannot reach the bench's tools would score 0 for no fault of its own."""
    for number, model in enumerate(spec.models if bench.defaults.environment else ()):
        for key in (k for k in ("python", "http", "tools", "run_tools") if getattr(model, k)):
            yield (
                ("models", number, key),
                f"'{bench.name}' gives its own tools to chat models, so '{key}' does not go with "
                "it. Give 'model: provider/model' without it.",
            )


def _with_revision(caller: CallerSpec, environment: Mapping[str, str], where: str) -> CallerSpec:
    if caller.revision is None:
        return caller
    try:
        revision = endpoints.expand_in_the_open(caller.revision, environment)
    except InputError as problem:
        raise InputError(f"{where}: {problem}") from None
    return caller.model_copy(update={"revision": revision})


def _beyond_a_log(
    spec: SweepSpec, origin: Origin, bench: Bench, modes: Collection[Mode]
) -> Iterator[str]:
    """A user's later messages answer the recorded replies, and would not fit another model's."""
    if bench.source in FROM_LOGS and (any(m.ways for m in spec.models) or {*modes} != {"single"}):
        yield (
            f"{origin.at('bench')}: '{bench.name}' holds logs, whose own replies can only be "
            "graded. List their models by 'name' alone, in the mode 'single'."
        )


def _other_opponents(spec: SweepSpec, bench: Bench, modes: Collection[Mode]) -> Iterator[Problem]:
    """Verdicts in one order make no matches, so no figure would come of any other pairing."""
    if bench.defaults.orders != "one":
        return
    own = {*bench.defaults.baselines.values()}
    why = f"{bench.name} has rates only against the published answers of {some(sorted(own))}."
    for mode in sorted({*modes} - {"single", "pairwise-baseline"}):
        yield ("modes",), f"{why} Remove '{mode}'."
    if spec.orders == "one":
        yield ("orders",), f"{bench.name} is always judged in one order. Remove 'orders'."
    if {*spec.baseline.values()} - own:
        yield ("baseline",), f"{why} Remove 'baseline'."
    for place, model in enumerate(spec.models):
        if model.label in own and (model.model or model.ways):
            yield ("models", place), f"{why} Give this model another name."


def _baselines(
    spec: SweepSpec,
    origin: Origin,
    bench: Bench,
    questions: Collection[Question],
    modes: Collection[Mode],
) -> list[Baseline]:
    wanted = "pairwise-baseline" in modes
    try:
        baselines = find_baselines(spec, bench, questions if wanted else ())
    except InputError as problem:
        key = "baseline" if spec.baseline else "modes" if spec.modes else "bench"
        raise InputError(f"{origin.at(key)}: {problem}") from None
    models = {*(model.label for model in spec.models), *(baseline.name for baseline in baselines)}
    if len(models) < 2 and set(modes) != {"single"}:
        raise InputError(
            f"{origin.at('modes')}: a pairwise mode needs two models. "
            "Add one, or use the mode 'single'."
        )
    return baselines


def _spending_problems(
    spec: SweepSpec, caller: CallerSpec, endpoint: Endpoint
) -> Iterator[tuple[str, str]]:
    """Yield each key that keeps a caller from being paid for as the sweep asks, with the cause."""
    wire = wire_for(endpoint)
    yield from wire.problems(caller.params)
    has_cap = wire.output_cap(layered({"max_tokens": 1}, caller.params))
    if wire.requires_output_cap and not has_cap:
        yield "params", f"{endpoint.api.title()}'s API requires 'max_tokens'. {_GIVE_A_CAP}"
    if caller.batch and not wire.has_batches:
        yield "batch", f"'batch' needs {_WITH_BATCHES}. Remove it from {caller.label}."
    if endpoint.tier in wire.tiers:  # Otherwise the wire has refused it.
        for cause in tier_problems(endpoint, caller.params, caller.batch):
            yield "tier", cause
    if spec.budget_usd is None:
        return
    cost = cost_of(Usage(1, 1), endpoint, batched=False)
    if lacks_rate(tier := asked_tier(endpoint), endpoint):
        lack = f"a budget needs the price of {caller.label} at the tier '{tier}'."
        yield "model", f"{lack} {how_to_price(tier, endpoint)}"
    elif cost is None:
        yield (
            "model",
            f"a budget needs the price of {caller.label}. Add it under 'prices', in dollars for a "
            f"million tokens:\n  {caller.model}: {{input: PRICE, output: PRICE}}",
        )
    elif cost and not has_cap:
        yield "params", f"a budget needs an output cap. {_GIVE_A_CAP}"


def _no_logprobs(judge: CallerSpec, endpoint: Endpoint) -> Iterator[str]:
    if not wire_for(endpoint).has_logprobs:
        yield (
            f"the protocol '{endpoint.api}' has no log-probabilities. Give {judge.label} "
            "'output: json' or 'output: text'."
        )
    elif judge.batch:
        yield (
            "'logprobs' does not go with 'batch': a whole batch would be paid for before it "
            f"showed whether {judge.label} gives them. Remove one of the two."
        )


def _unoffered_tools(
    entries: Sequence[Entry], bench: Bench, questions: Collection[Question]
) -> tuple[list[Problem], list[Problem]]:
    """Return the faults, and then the remarks."""
    models = {
        e.spec.label: e.definition for e in entries if isinstance(e.definition, ModelDefinition)
    }
    faults: list[Problem] = []
    remarks: list[Problem] = []
    for entry in entries:
        judge = entry.definition
        if isinstance(judge, JudgeDefinition) and judge.check == TOOL_CALL and not judge.source:
            for text, is_problem in unoffered(bench.defaults, judge, models, questions):
                (faults if is_problem else remarks).append(((*entry.keys, "check"), text))
    return faults, remarks


def _tier_remarks(spec: SweepSpec, caller: CallerSpec, endpoint: Endpoint | None) -> Iterator[str]:
    if not (endpoint and caller.model):
        return
    tier = asked_tier(endpoint)
    if endpoint.price != endpoints.describe_endpoint(spec, caller.model).price:
        yield (
            f"{caller.label} asks for the tier '{tier}' in 'params', so its 'prices' are taken to "
            f"be that tier's. If they are the standard ones, add tiers: {{{tier}: MULTIPLE}}."
        )
    elif spec.budget_usd is None and lacks_rate(tier, endpoint):
        lack = f"{caller.label} has no known price at the tier '{tier}', so its costs are unknown."
        yield f"{lack} {how_to_price(tier, endpoint)}"


def _twins(entries: Sequence[Entry], origin: Origin) -> Iterator[Problem]:
    """A placeholder that is mistyped or forgotten makes models that differ only in name."""
    seen: dict[tuple[object, ...], str] = {}
    for entry in entries:
        place, name = origin.written(entry.keys), entry.spec.label
        if entry.definition:
            same = place, entry.spec.base_url, entry.definition.model_dump_json()
            if (first := seen.setdefault(same, name)) != name:
                yield (
                    entry.keys,
                    f"{first} and {name} differ only in name, and each is paid for. "
                    "Check that every name in 'matrix' is used outside 'name'.",
                )


def _unused_keys(spec: SweepSpec, origin: Origin, modes: Collection[Mode]) -> Iterator[str]:
    models = {caller.model for _, caller in callers(spec) if caller.model}
    models |= {f"{way}/{each.label}" for each in spec.models for way in {*each.ways} - {"model"}}
    models |= {f"python/{each.label}" for each in spec.models if each.run_tools}
    for section, keys in (("limits", spec.limits), ("prices", spec.prices)):
        for key in keys:
            if "/" in key and key not in models:
                where = origin.at(section, key)
                yield f"{where}: '{key}' under {section} is not in use. {suggest(key, models)}"
    if spec.baseline and "pairwise-baseline" not in modes:
        yield f"{origin.at('baseline')}: 'baseline' is used only by the mode 'pairwise-baseline'."
    if spec.adaptive.model_fields_set and "pairwise-adaptive" not in modes:
        yield f"{origin.at('adaptive')}: 'adaptive' is used only by the mode 'pairwise-adaptive'."
