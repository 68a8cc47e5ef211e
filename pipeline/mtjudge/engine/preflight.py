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
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.judging import templates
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
    """Raise every problem at once. A missing key is only a notice where no call will need it."""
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
            at_references, at_prompts = origin.at(*keys, "references"), origin.at(*keys, "prompts")
            gaps = _reference_problems(bench, definition, questions)
            problems += [f"{at_references}: {gap}" for gap in gaps]
            faults = _prompt_problems(spec, bench, definition, questions)
            problems += [f"{at_prompts}: {fault}" for fault in faults]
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


def _reference_problems(
    bench: Bench, judge: JudgeDefinition, questions: Mapping[int, Question]
) -> Iterator[str]:
    """A judge's own references must cover every turn that the bench's do."""
    if judge.references is None:
        return
    missing = []
    for question in questions.values():
        own = templates.reference_for(bench.defaults, judge, question)
        for turn in range(len(question.turns)):
            needed = any(question.reference[turn : turn + 1]) or 0 < len(own) <= turn
            if needed and not any(own[turn : turn + 1]):
                missing.append(f"{question.id} (turn {turn + 1})")
    if missing:
        yield f"the references lack question {some(missing)}. Add them, or leave those out."
    elif not judge.references.keys() & {question.id for question in bench.questions}:
        yield "no id in the references is a question of this bench. Check the file."


def _prompt_problems(
    spec: SweepSpec, bench: Bench, judge: JudgeDefinition, questions: Mapping[int, Question]
) -> Iterator[str]:
    tried = set()
    for question in questions.values() if judge.prompts else ():
        reference = templates.reference_for(bench.defaults, judge, question)
        for turn in range(1, len(question.turns) + 1):
            for pairwise in {mode != "single" for mode in spec.modes}:
                name, prompt = templates.choose(bench.defaults, judge, reference, turn, pairwise)
                if (name, turn) not in tried:
                    tried.add((name, turn))
                    referenced = any(reference[turn - 1 : turn])
                    for problem in templates.problems(prompt, turn, pairwise, referenced):
                        yield f"the prompt '{name}' {problem}"
    if judge.prompts and not judge.prompts.keys() & (used := {name for name, _ in tried}):
        yield f"this sweep would use none of these prompts. It uses {some(sorted(used))}."


def _unused_keys(spec: SweepSpec, origin: Origin) -> Iterator[str]:
    models = {caller.model for _, caller in callers(spec) if caller.model}
    for section, keys in (("limits", spec.limits), ("prices", spec.prices)):
        for key in keys:
            if "/" in key and key not in models:
                where = origin.at(section, key)
                yield f"{where}: '{key}' under {section} is not in use. {suggest(key, models)}"
    if spec.baseline and "pairwise-baseline" not in spec.modes:
        yield f"{origin.at('baseline')}: 'baseline' is used only by the mode 'pairwise-baseline'."
