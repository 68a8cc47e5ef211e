"""A sweep's model or judge as a definition, with the files that it names read in."""

from collections.abc import Iterable, Sequence
from typing import Any

from mtjudge.benches.cells import InUse
from mtjudge.benches.judge_files import read_prompts, read_references
from mtjudge.config.definitions import Definition, JudgeDefinition, ModelDefinition, Question
from mtjudge.config.files import MEGABYTE, read_text
from mtjudge.config.schema import CallerSpec, JudgeSpec, ModelSpec, Unit
from mtjudge.config.sweep import Origin
from mtjudge.config.yaml_file import KeyPath
from mtjudge.errors import InputError
from mtjudge.judging.rubrics import is_built_in, make_rubric
from mtjudge.planning.own_systems import define_own
from mtjudge.providers.known_models import defaults_for


def define(
    caller: CallerSpec,
    origin: Origin,
    keys: KeyPath,
    in_use: InUse,
    questions: Sequence[Question] = (),
    unit: Unit = "turn",
) -> ModelDefinition | JudgeDefinition | None:
    """Return the definition, or None for a model that only names stored answers."""
    if not caller.model:
        return define_own(caller, origin, keys, questions) if caller.ways else None
    shared = caller.model_dump(include={"model", "revision", "params"})
    shared["defaults"] = defaults_for(caller.model)
    if isinstance(caller, JudgeSpec):
        prompts, references = caller.prompts, caller.references
        return JudgeDefinition(
            **shared,
            **_rubric(caller, origin.at(*keys, "rubric")),
            parser=caller.parser,
            unit=unit if unit == "conversation" else None,
            where=caller.where or None,
            columns=tuple(caller.where) or None,
            prompts=read_prompts(origin.path(prompts)) if prompts else {},
            references=read_references(origin.path(references), in_use) if references else None,
        )
    assert isinstance(caller, ModelSpec)
    file = caller.system_file
    system = read_text(origin.path(file), 4 * MEGABYTE) if file else caller.system
    # Whether a file or a YAML block ends in a newline is an accident, and must start no version.
    return ModelDefinition(**shared, system=(system or "").strip() or None)


def following(
    earlier: Definition, judge: ModelDefinition | JudgeDefinition | None, spec: JudgeSpec
) -> JudgeDefinition:
    """Return the judge with an earlier one's method, wherever it states none of its own."""
    assert isinstance(judge, JudgeDefinition)
    if not isinstance(earlier, JudgeDefinition):
        return judge
    fields = {"references", "parser"} - spec.model_fields_set
    if spec.rubric is None and not spec.prompts:
        fields |= {"prompts", "rubric", "rubric_prompts", "scale"}
    judge = judge.model_copy(update={field: getattr(earlier, field) for field in fields})
    return as_stored(judge, [earlier])


def as_stored(judge: JudgeDefinition, earlier: Iterable[Definition]) -> JudgeDefinition:
    """Give a judge the scale that its rubric was stored with, however that was read then."""
    if not judge.rubric or judge.scale_is_set or is_built_in(judge.rubric):
        return judge
    for old in earlier:
        if isinstance(old, JudgeDefinition) and old.rubric == judge.rubric and not old.scale_is_set:
            kept = {"scale": old.scale, "rubric_prompts": old.rubric_prompts}
            return judge.model_copy(update=kept)
    return judge


def _rubric(judge: JudgeSpec, where: str) -> dict[str, Any]:
    if judge.rubric is None:
        return {"scale": judge.scale}
    try:
        text, scale, prompts = make_rubric(judge.rubric, judge.scale)
    except InputError as problem:
        raise InputError(f"{where}: {problem}") from None
    is_set = judge.scale is not None
    return {"rubric": text, "scale": scale, "scale_is_set": is_set, "rubric_prompts": prompts}
