"""Requests, built from definitions and stored answers alone, so that none needs to be stored."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

from mtjudge.config.definitions import (
    BenchDefaults,
    CallerDefinition,
    JudgeDefinition,
    ModelDefinition,
    Question,
)
from mtjudge.config.schema import Params
from mtjudge.judging import templates
from mtjudge.providers.parameters import layered
from mtjudge.providers.values import Messages, Role


class Request(NamedTuple):
    """As it is before any protocol or provider has had its say."""

    messages: Messages
    params: Params

    @property
    def last_text(self) -> str:
        return self.messages[-1][1]

    def in_openai_form(self) -> list[dict[str, str]]:
        return [{"role": role, "content": text} for role, text in self.messages]


def answer_request(
    bench: BenchDefaults, model: ModelDefinition, question: Question, earlier: templates.Answers
) -> Request:
    """Ask the turn that follows the `earlier` replies."""
    system = "\n\n".join(filter(None, (model.system, question.system)))
    messages: list[tuple[Role, str]] = [("system", system)] if system else []
    *before, last = templates.user_messages(question, len(earlier) + 1)
    for asked, answer in zip(before, earlier, strict=True):
        messages += [("user", asked), ("assistant", answer)]
    messages.append(("user", last))
    sampling = dict(bench.answer_params)
    if (category := question.category.lower()) in bench.category_temperatures:
        sampling["temperature"] = bench.category_temperatures[category]
    if question.required_temperature is not None:
        sampling["temperature"] = question.required_temperature
    return Request(tuple(messages), layered(sampling, model.defaults, model.params))


def judge_request(
    bench: BenchDefaults,
    judge: JudgeDefinition,
    question: Question,
    shown: Sequence[templates.Answers],
) -> Request:
    """Ask for a grade of one model's last answer, or a verdict between two."""
    reference = templates.reference_for(bench, judge, question)
    turn, pairwise = len(shown[0]), len(shown) == 2
    referenced = bool(templates.at_turn(reference, turn))
    _, prompt = templates.choose(bench, judge, question.category, pairwise, referenced, turn)
    text = prompt.template.format_map(templates.fields(question, reference, shown))
    system: Messages = (("system", prompt.system),) if prompt.system else ()
    params = layered(bench.judge_params, judge.defaults, judge.params)
    return Request((*system, ("user", text)), params)


def call_id(name: str, caller: CallerDefinition, request: Request) -> str:
    """What a call is paid under. Any change to this function makes every user pay again."""
    params = {key: _whole(value) for key, value in request.params.items()}
    head = json.dumps([name, caller.revision, caller.model, params], sort_keys=True)
    digest = hashlib.sha256(head.encode())
    for role, text in request.messages:
        digest.update(f"\n{role} {len(text)}\n{text}".encode())
    return digest.hexdigest()[:32]


def _whole(value: object) -> object:
    """0.0 and 0 are the same request."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
