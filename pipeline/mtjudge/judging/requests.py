"""Requests and their ids. They are built from what is stored, so they need not be stored too."""

import hashlib
import json
from typing import NamedTuple

from mtjudge.config import slots
from mtjudge.config.columns import cell_of
from mtjudge.config.definitions import (
    BenchDefaults,
    CallerDefinition,
    ModelDefinition,
    Question,
    digest,
)
from mtjudge.config.value_types import Params
from mtjudge.judging import steps, templates
from mtjudge.providers.parameters import layered
from mtjudge.providers.values import Message, Messages

BODY_NAMES = "question", "messages", "session", "system", "context"
"""A web service's body may name these, beside the row's columns."""


class Request(NamedTuple):
    """What a model is asked, before it is adapted to a protocol or a provider."""

    messages: Messages
    params: Params

    def as_text(self) -> list[dict[str, str]]:
        """Return the messages for a person to read, with a line in place of each image."""
        return [
            {"role": m.role, "content": m.text + "".join(f"\n[image: {i.label}]" for i in m.images)}
            for m in self.messages
        ]


def answer_request(
    bench: BenchDefaults,
    model: ModelDefinition,
    question: Question,
    earlier: templates.Answers,
    sample: int = 1,
    measurement: str | None = None,
) -> Request:
    """Ask the turn that follows the `earlier` replies."""
    system = "\n\n".join(filter(None, (model.system, question.system)))
    messages = [Message("system", system)] if system else []
    *before, last = templates.user_messages(question, len(earlier) + 1)
    for turn, (asked, answer) in enumerate(zip(before, earlier, strict=True), 1):
        is_own = model.source or model.http  # Such a system keeps its tool calls to itself.
        said = [Message("assistant", answer)] if is_own else steps.replayed(answer)
        messages += [Message("user", asked, question.images_at(turn)), *said]
    messages.append(Message("user", last, question.images_at(len(earlier) + 1)))
    params = answer_params(bench, model, question)
    if model.http:
        shown: Params = {"question": question.turns[len(earlier)], "system": system or None}
        repeat = [sample, measurement] if measurement else sample
        params |= {"values": _body_values(model, question, repeat, shown)}
    return Request(tuple(messages), params)


def _body_values(
    model: ModelDefinition, question: Question, repeat: object, shown: Params
) -> Params:
    """Return what fills a service's body, but for the messages, which the request holds anyway."""
    assert model.http
    names = slots.names_of(model.http["body"])
    cells = {name: cell_of(question, name) for name in names if name not in BODY_NAMES}
    version = model.revision, model.system, model.http
    session = digest([version, question.id, question.wording, cells, repeat])
    ours: Params = shown | {"session": session, "context": [*question.context]}
    return cells | {name: ours[name] for name in names if name in ours}


def answer_params(bench: BenchDefaults, model: ModelDefinition, question: Question) -> Params:
    """A function or a service takes no parameters. What defines it stands in, for the call's id."""
    if model.source or model.http:
        return {**(model.http or {"source": model.source})}
    sampling = dict(bench.answer_params)
    if (category := question.category.lower()) in bench.category_temperatures:
        sampling["temperature"] = bench.category_temperatures[category]
    if question.required_temperature is not None:
        sampling["temperature"] = question.required_temperature
    tools = steps.offered(model, question) if model.tools or question.tools else None
    return layered(sampling, model.defaults, model.params, {"tools": tools} if tools else {})


class CallIds:
    """The ids that one caller's calls are paid under. Any change makes every user pay again."""

    def __init__(self, name: str, caller: CallerDefinition, measurement: str | None = None) -> None:
        self._caller = [name, caller.revision, caller.model, *filter(None, [measurement])]
        self._params: Params | None = None
        self._head = ""

    def of(self, request: Request, sample: int = 1) -> str:
        if request.params is not self._params:  # A judge's requests all share theirs.
            params = {key: _whole(value) for key, value in request.params.items()}
            self._head = json.dumps([*self._caller, params], sort_keys=True)
            self._params = request.params
        messages = map(_as_hashed, request.messages)
        head = self._head if sample == 1 else f"{self._head} sample {sample}"
        return hashlib.sha256((head + "".join(messages)).encode()).hexdigest()[:32]


def _as_hashed(message: Message) -> str:
    """The native turn is left out, so that a task may go on over another protocol."""
    text = f"\n{message.role} {len(message.text)}\n{message.text}"
    if message.images or message.tool_calls:
        text += "\n" + json.dumps([[each.digest for each in message.images], message.tool_calls])
    return text


def _whole(value: object) -> object:
    """Write 0.0 as 0, since the two make the same request."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
