"""Requests and their ids. They are built from what is stored, so they need not be stored too."""

import hashlib
import json
from typing import NamedTuple

from mtjudge.config.definitions import BenchDefaults, CallerDefinition, ModelDefinition, Question
from mtjudge.config.schema import Params
from mtjudge.judging import templates
from mtjudge.providers.parameters import layered
from mtjudge.providers.values import Message, Messages


class Request(NamedTuple):
    """What a model is asked, before it is adapted to a protocol or a provider."""

    messages: Messages
    params: Params

    def in_openai_form(self) -> list[dict[str, str]]:
        return [{"role": message.role, "content": message.text} for message in self.messages]


def answer_request(
    bench: BenchDefaults,
    model: ModelDefinition,
    question: Question,
    earlier: templates.Answers,
    sample: int = 1,
) -> Request:
    """Ask the turn that follows the `earlier` replies."""
    system = "\n\n".join(filter(None, (model.system, question.system)))
    messages = [Message("system", system)] if system else []
    *before, last = templates.user_messages(question, len(earlier) + 1)
    for asked, answer in zip(before, earlier, strict=True):
        messages += [Message("user", asked), Message("assistant", answer)]
    messages.append(Message("user", last))
    return Request(tuple(messages), answer_params(bench, model, question))


def answer_params(bench: BenchDefaults, model: ModelDefinition, question: Question) -> Params:
    sampling = dict(bench.answer_params)
    if (category := question.category.lower()) in bench.category_temperatures:
        sampling["temperature"] = bench.category_temperatures[category]
    if question.required_temperature is not None:
        sampling["temperature"] = question.required_temperature
    return layered(sampling, model.defaults, model.params)


class CallIds:
    """The ids that one caller's calls are paid under. Any change makes every user pay again."""

    def __init__(self, name: str, caller: CallerDefinition) -> None:
        self._caller = [name, caller.revision, caller.model]
        self._params: Params | None = None
        self._head = ""

    def of(self, request: Request, sample: int = 1) -> str:
        if request.params is not self._params:  # A judge's requests all share theirs.
            params = {key: _whole(value) for key, value in request.params.items()}
            self._head = json.dumps([*self._caller, params], sort_keys=True)
            self._params = request.params
        messages = [f"\n{each.role} {len(each.text)}\n{each.text}" for each in request.messages]
        head = self._head if sample == 1 else f"{self._head} sample {sample}"
        return hashlib.sha256((head + "".join(messages)).encode()).hexdigest()[:32]


def _whole(value: object) -> object:
    """Write 0.0 as 0, since the two make the same request."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
