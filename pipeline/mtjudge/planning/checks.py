"""Everything about a sweep that can be checked before its database is written to."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from mtjudge.benches import load_bench
from mtjudge.benches.bench import Bench, select
from mtjudge.config import endpoints
from mtjudge.config.definitions import Definition, JudgeDefinition, ModelDefinition, Question
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import CallerSpec, JudgeSpec, Mode, SweepSpec
from mtjudge.config.sweep import Origin, callers
from mtjudge.config.yaml_file import KeyPath
from mtjudge.errors import InputError, refuse, suggest
from mtjudge.judging.overrides import review
from mtjudge.planning.definitions import define, following
from mtjudge.planning.lineups import Baseline, find_baselines
from mtjudge.providers import wire_for
from mtjudge.providers.parameters import layered
from mtjudge.providers.prices import cost_of
from mtjudge.providers.values import Usage

_GIVE_A_CAP = "Give 'max_tokens' a number above 0, under each name that it has in params."


@dataclass(frozen=True)
class Entry:
    """A model or judge of the sweep. One that only names stored answers has no definition."""

    keys: KeyPath
    spec: CallerSpec
    definition: ModelDefinition | JudgeDefinition | None
    endpoint: Endpoint | None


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
    origin: Origin
    bench: Bench
    bench_questions: Mapping[int, Question]
    questions: Mapping[int, Question]
    modes: tuple[Mode, ...]
    baselines: list[Baseline]
    entries: list[Entry]
    notices: list[str]
    earlier_judge: EarlierJudge | None


def check(
    spec: SweepSpec,
    origin: Origin,
    find_stored_bench: Callable[[str], Bench | None],
    *,
    will_call: bool,
    judging: bool,
    earlier_judge: EarlierJudge | None = None,
) -> CheckedSweep:
    """Raise every problem at once. Where nothing will be called, a missing key is only a notice."""
    bench = load_bench(spec.bench, origin.path(spec.bench), origin.at("bench"), find_stored_bench)
    bench_questions = bench.keyed_questions()
    questions = select(bench_questions, spec.questions, origin.at("questions"))
    ids = {question.id for question in bench.questions}
    modes = spec.modes or bench.defaults.modes
    baselines = _baselines(spec, origin, bench, questions.values(), modes)
    environment = endpoints.read_environment(origin.folder)
    entries, problems, notices = [], [], [*bench.notices, *_unused_keys(spec, origin, modes)]
    for keys, caller in callers(spec):
        if isinstance(caller, JudgeSpec) and not judging:
            continue
        definition = endpoint = None
        try:
            definition = define(caller, origin, keys, ids.__contains__)
            if earlier_judge and isinstance(caller, JudgeSpec):
                definition = following(earlier_judge.judge, definition, caller)
        except InputError as problem:
            problems.append(str(problem))
        try:
            if caller.model:
                endpoint = endpoints.find_endpoint(spec, caller.model, caller.base_url, environment)
        except InputError as problem:
            (problems if will_call else notices).append(f"{origin.at(*keys)}: {problem}")
            endpoint = endpoints.describe_endpoint(spec, str(caller.model))
        for key, (text, is_problem) in review(modes, bench, definition, questions.values()):
            (problems if is_problem else notices).append(f"{origin.at(*keys, key)}: {text}")
        for key, cause in _spending_problems(spec, caller, endpoint) if endpoint else ():
            is_fatal = will_call or key != "model"
            (problems if is_fatal else notices).append(f"{origin.at(*keys, key)}: {cause}")
        entries.append(Entry(keys, caller, definition, endpoint))
    refuse(problems)
    asked = bench, bench_questions, questions, modes, baselines
    return CheckedSweep(spec, origin, *asked, entries, notices, earlier_judge)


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
    has_cap = wire.output_cap(layered({"max_tokens": 1}, caller.params))
    if wire.requires_output_cap and not has_cap:
        yield "params", f"{endpoint.api.title()}'s API requires 'max_tokens'. {_GIVE_A_CAP}"
    if caller.batch and not wire.has_batches:
        yield "batch", f"'batch' needs OpenAI's or Anthropic's API. Remove it from {caller.label}."
    if spec.budget_usd is None:
        return
    cost = cost_of(Usage(1, 1), endpoint, caller.params, batched=False)
    if cost is None:
        yield (
            "model",
            f"a budget needs the price of {caller.label}. Add it under 'prices', in dollars for a "
            f"million tokens:\n  {caller.model}: {{input: PRICE, output: PRICE}}",
        )
    elif cost and not has_cap:
        yield "params", f"a budget needs an output cap. {_GIVE_A_CAP}"


def _unused_keys(spec: SweepSpec, origin: Origin, modes: Collection[Mode]) -> Iterator[str]:
    models = {caller.model for _, caller in callers(spec) if caller.model}
    for section, keys in (("limits", spec.limits), ("prices", spec.prices)):
        for key in keys:
            if "/" in key and key not in models:
                where = origin.at(section, key)
                yield f"{where}: '{key}' under {section} is not in use. {suggest(key, models)}"
    if spec.baseline and "pairwise-baseline" not in modes:
        yield f"{origin.at('baseline')}: 'baseline' is used only by the mode 'pairwise-baseline'."
    if spec.adaptive.model_fields_set and "pairwise-adaptive" not in modes:
        yield f"{origin.at('adaptive')}: 'adaptive' is used only by the mode 'pairwise-adaptive'."
