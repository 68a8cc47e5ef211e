"""A sweep's model or judge as a definition, with the files that it names read in."""

from collections.abc import Iterable, Sequence
from typing import Any

from mtjudge.benches.files.cells import InUse
from mtjudge.benches.files.judge_files import read_prompts, read_references
from mtjudge.config.definitions import (
    Definition,
    JudgeDefinition,
    ModelDefinition,
    Question,
)
from mtjudge.config.schema import CallerSpec, JudgeSpec, ModelSpec
from mtjudge.config.sweep import Origin
from mtjudge.config.value_types import PASS_FAIL, Unit
from mtjudge.config.yaml_file import KeyPath
from mtjudge.errors import InputError
from mtjudge.judging.placeholders import columns_in
from mtjudge.judging.rubrics import ZERO_TO_ONE, is_built_in, make_rubric, prompts_for
from mtjudge.planning.model_tools import tool_fields
from mtjudge.planning.own_systems import define_own, system_prompt
from mtjudge.providers.known_models import defaults_for

_METHOD = {"prompts", "rubric", "filled", "criteria", "rubric_prompts", "scale", "pass_fail"}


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
        judge = JudgeDefinition(
            **shared,
            **_standard(caller, origin, keys),
            parser=caller.parser,
            output=None if caller.output == "text" else caller.output,
            unit=unit if unit == "conversation" else None,
            where=caller.where or None,
            prompts=read_prompts(origin.path(prompts)) if prompts else {},
            references=read_references(origin.path(references), in_use) if references else None,
        )
        return _with_columns(judge.model_copy(update={"rubric_prompts": prompts_for(judge)}))
    assert isinstance(caller, ModelSpec)
    shared |= tool_fields(caller, origin, keys, questions)
    return ModelDefinition(**shared, system=system_prompt(caller, origin))


def in_orders(judge: JudgeDefinition, orders: str) -> JudgeDefinition:
    """The sweep's `orders` is nothing to a judge that only grades."""
    if orders == "both" or judge.check or judge.criteria:
        return judge
    return judge.model_copy(update={"orders": "one"})


def following(
    earlier: Definition, judge: ModelDefinition | JudgeDefinition | None, spec: JudgeSpec
) -> JudgeDefinition:
    """Return the judge with an earlier one's method, wherever it states none of its own."""
    assert isinstance(judge, JudgeDefinition)
    if not isinstance(earlier, JudgeDefinition):
        return judge
    fields = {"references", "parser", "output", "where", "pass_mark", "unit", "orders"}
    fields -= spec.model_fields_set
    if spec.rubric is None and not spec.prompts and not spec.criteria:
        fields |= _METHOD
    else:
        if (judge.scale, judge.pass_fail) != (earlier.scale, earlier.pass_fail):
            fields -= {"pass_mark"}  # It would mean something else on another scale.
        prompts = prompts_for(judge.model_copy(update={"unit": earlier.unit}))
        judge = judge.model_copy(update={"rubric_prompts": prompts})
    carried = {field: getattr(earlier, field) for field in fields}
    judge = judge.model_copy(update={k: v for k, v in carried.items() if v is not None})
    return as_stored(_with_columns(judge), [earlier])


def as_stored(judge: JudgeDefinition, earlier: Iterable[Definition]) -> JudgeDefinition:
    """Read a rubric as it was read when it was stored: its scale, and its braces."""
    if not judge.rubric or is_built_in(judge.rubric):
        return judge
    alike = [e for e in earlier if isinstance(e, JudgeDefinition) and e.rubric == judge.rubric]
    guessed = next((old for old in alike if not old.scale_is_set), None)
    if guessed and not judge.scale_is_set and guessed.unit == judge.unit:
        kept = {"scale": guessed.scale, "rubric_prompts": guessed.rubric_prompts}
        judge = judge.model_copy(update=kept)
    # With another model or revision every call is new anyway, so nothing is saved by the old way.
    same = (old for old in alike if (old.model, old.revision) == (judge.model, judge.revision))
    if judge.filled and not next(same, judge).filled:
        judge = _with_columns(judge.model_copy(update={"filled": None}))
    return judge


def _with_columns(judge: JudgeDefinition) -> JudgeDefinition:
    texts = [judge.rubric] if judge.rubric and judge.filled else judge.criteria or ()
    names = dict.fromkeys([*(judge.where or ()), *columns_in(*texts)])
    return judge.model_copy(update={"columns": tuple(names) or None})


def _standard(judge: JudgeSpec, origin: Origin, keys: KeyPath) -> dict[str, Any]:
    """Return the fields that say what the judge looks for, and on what scale."""
    fields: dict[str, Any] = {"scale": judge.scale, "pass_mark": judge.pass_mark}
    is_pass_fail = fields["scale"] == PASS_FAIL
    if is_pass_fail or judge.criteria:
        mark = 1 if judge.pass_mark is None else judge.pass_mark
        fields = {"scale": ZERO_TO_ONE, "pass_mark": mark, "pass_fail": is_pass_fail or None}
    if judge.criteria:
        fields["criteria"] = tuple(each.strip() for each in judge.criteria)
        if not all(fields["criteria"]):
            raise InputError(f"{origin.at(*keys, 'criteria')}: one is blank. Remove it.")
    elif judge.rubric is not None:
        try:
            text, scale = make_rubric(judge.rubric, fields["scale"])
        except InputError as problem:
            raise InputError(f"{origin.at(*keys, 'rubric')}: {problem}") from None
        fields |= {"rubric": text, "scale": scale, "scale_is_set": judge.scale is not None}
        fields["filled"] = bool(columns_in(text)) or None
    return fields
