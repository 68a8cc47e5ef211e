"""Everything about a sweep that can be checked before its database is opened."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mtjudge.benches import load_bench
from mtjudge.benches.bench import Bench, select
from mtjudge.benches.readers import read_prompts, read_references
from mtjudge.config.definitions import JudgeDefinition, ModelDefinition, Question
from mtjudge.config.endpoints import Endpoint, find_endpoint, provider_of, read_environment
from mtjudge.config.files import MEGABYTE, read_text
from mtjudge.config.schema import CallerSpec, JudgeSpec, ModelSpec, SweepSpec
from mtjudge.config.sweep import Origin, callers
from mtjudge.config.yaml_file import KeyPath
from mtjudge.errors import InputError, refuse, suggest
from mtjudge.judging.overrides import review_prompts, review_references
from mtjudge.providers.known_models import defaults_for
from mtjudge.providers.parameters import cap_name, layered


@dataclass(frozen=True)
class Entry:
    """A model or judge of the sweep. One that only names stored answers has no definition."""

    keys: KeyPath
    spec: CallerSpec
    definition: ModelDefinition | JudgeDefinition | None
    endpoint: Endpoint | None


@dataclass(frozen=True)
class CheckedSweep:
    spec: SweepSpec
    origin: Origin
    bench: Bench
    bench_questions: Mapping[int, Question]
    questions: Mapping[int, Question]
    entries: list[Entry]
    notices: list[str]


def check(spec: SweepSpec, origin: Origin, *, will_call: bool, judging: bool) -> CheckedSweep:
    """Raise every problem at once. Where nothing will be called, a missing key is only a notice."""
    bench = load_bench(spec.bench, origin.path(spec.bench), origin.at("bench"))
    bench_questions = bench.keyed_questions()
    questions = select(bench_questions, spec.questions, origin.at("questions"))
    environment = read_environment(origin.folder)
    entries, problems, notices = [], [], [*bench.notices, *_unused_keys(spec, origin)]
    for keys, caller in callers(spec):
        if isinstance(caller, JudgeSpec) and not judging:
            continue
        definition = endpoint = None
        try:
            definition = _define(caller, origin)
        except InputError as problem:
            problems.append(str(problem))
        try:
            if caller.model:
                endpoint = find_endpoint(spec, caller.model, caller.base_url, environment)
        except InputError as problem:
            (problems if will_call else notices).append(f"{origin.at(*keys)}: {problem}")
        if isinstance(definition, JudgeDefinition):
            for key, review in (("references", review_references), ("prompts", review_prompts)):
                found, where = (
                    review(spec, bench, definition, questions.values()),
                    origin.at(*keys, key),
                )
                problems += [f"{where}: {problem}" for problem in found.problems]
                notices += [f"{where}: {notice}" for notice in found.notices]
        if _lacks_required_cap(spec, caller):
            problems.append(
                f"{origin.at(*keys, 'params')}: Anthropic's API requires 'max_tokens'. "
                "Give a number in place of null."
            )
        entries.append(Entry(keys, caller, definition, endpoint))
    refuse(problems)
    return CheckedSweep(spec, origin, bench, bench_questions, questions, entries, notices)


def _define(caller: CallerSpec, origin: Origin) -> ModelDefinition | JudgeDefinition | None:
    if not caller.model:
        return None
    shared = caller.model_dump(include={"model", "revision", "params"})
    shared["defaults"] = defaults_for(caller.model)
    if isinstance(caller, JudgeSpec):
        prompts, references = caller.prompts, caller.references
        return JudgeDefinition(
            **shared,
            parser=caller.parser,
            prompts=read_prompts(origin.path(prompts)) if prompts else {},
            references=read_references(origin.path(references)) if references else None,
        )
    assert isinstance(caller, ModelSpec)
    file = caller.system_file
    system = read_text(origin.path(file), 4 * MEGABYTE) if file else caller.system
    # Whether a file or a YAML block ends in a newline is an accident, and must start no version.
    return ModelDefinition(**shared, system=(system or "").strip() or None)


def _lacks_required_cap(spec: SweepSpec, caller: CallerSpec) -> bool:
    params = layered({"max_tokens": 1}, caller.params)
    is_anthropic = caller.model and provider_of(spec, caller.model).api == "anthropic"
    return bool(is_anthropic) and cap_name(params) not in params


def _unused_keys(spec: SweepSpec, origin: Origin) -> Iterator[str]:
    models = {caller.model for _, caller in callers(spec) if caller.model}
    for section, keys in (("limits", spec.limits), ("prices", spec.prices)):
        for key in keys:
            if "/" in key and key not in models:
                where = origin.at(section, key)
                yield f"{where}: '{key}' under {section} is not in use. {suggest(key, models)}"
    if spec.baseline and "pairwise-baseline" not in spec.modes:
        yield f"{origin.at('baseline')}: 'baseline' is used only by the mode 'pairwise-baseline'."
