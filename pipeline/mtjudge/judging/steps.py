"""A chat model's use of tools: what it is offered, its steps, and the answer that they make.

Any change to these messages makes users pay again for the steps that follow them.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from pydantic import JsonValue

from mtjudge.config.definitions import ModelDefinition, Question
from mtjudge.judging.reading import Reading, read_answer
from mtjudge.judging.reasoning import split_reasoning
from mtjudge.judging.tool_calls import calls_made
from mtjudge.providers.own import as_json
from mtjudge.providers.turns import fields_of
from mtjudge.providers.values import Answer, Message, Messages, NativeTurn, Reply, ToolCall

NOT_RUN = "The tool was not run."
"""Every protocol demands a result for each call, so a later turn gives this where there is none."""


def names_in(tools: JsonValue) -> list[str]:
    """A provider's own tool, which `params` may hold, can lack a name."""
    listed = tools if isinstance(tools, list) else ()
    functions = map(fields_of, listed)
    return [str(function["name"]) for function in functions if "name" in function]


def offered(model: ModelDefinition, question: Question) -> list[JsonValue]:
    """Return the tools for a question. Its own replace the model's of the same name."""
    in_params = model.params.get("tools")
    tools = in_params if isinstance(in_params, list) else []
    for layer in (model.tools or [], json.loads(question.tools or "[]")):
        names = set(names_in(layer))
        tools = [tool for tool in tools if names.isdisjoint(names_in([tool]))] + layer
    return tools


def stated_names(question: Question, models: Iterable[object]) -> frozenset[str]:
    """Name the `tools` of a question and of these models, without any in `params`."""
    lists = (
        question.tools and json.loads(question.tools),
        *(getattr(each, "tools", None) for each in models),
    )
    return frozenset(name for tools in lists for name in names_in(tools))


def read_step(reply: Reply, prompt: Messages) -> Reading:
    """Read a model's reply as its answer, together with the steps that led to it in this turn."""
    reading = read_answer(reply, prompt)
    if reading.status == "empty" and calls_made(Answer.of("", reply.details)):
        return Reading("ok", text="", details=reply.details)  # A user's function made these.
    if reply.tool_calls and reading.status in ("ok", "empty", "exhausted"):
        prompt += (said := _calling(reply),)
        reading = Reading("ok", text=said.text, truncated=reply.ending != "tool_call")
    return with_steps(reading, prompt)


def with_steps(reading: Reading, messages: Messages) -> Reading:
    """Keep the steps of the last turn with its result, even if that is a failure."""
    steps = [*takewhile(lambda message: message.role != "user", reversed(messages))][::-1]
    if not steps:
        return reading
    written = [step.in_openai_form() for step in steps]
    details = {"messages": written, "native": [step.native for step in steps]}
    return reading._replace(details=as_json(details))


def with_results(reply: Reply, results: Sequence[str]) -> Messages:
    """Return the messages that a step adds: the model's calls, and the results that are in."""
    pairs = zip(reply.tool_calls, results, strict=False)
    return _calling(reply), *(Message("tool", text, tool_calls=(call,)) for call, text in pairs)


def replayed(answer: str) -> Iterator[Message]:
    """Yield a chat model's answer as its next turn is shown it, with any steps."""
    details = json.loads(answer.details) if isinstance(answer, Answer) else {}
    unanswered: list[ToolCall] = []
    for step, native in zip(details.get("messages", ()), details.get("native", ()), strict=True):
        if step["role"] == "tool":
            yield Message("tool", step["content"], tool_calls=(unanswered.pop(0),))
        else:
            unanswered = [*map(_call_in, step["tool_calls"])]
            text, turn = step["content"] or "", native and NativeTurn(*native)
            yield Message("assistant", text, tool_calls=tuple(unanswered), native=turn)
    yield from (Message("tool", NOT_RUN, tool_calls=(call,)) for call in unanswered)
    if not unanswered:
        yield Message("assistant", answer)


def _calling(reply: Reply) -> Message:
    text = split_reasoning(reply.content, reply.ending == "tool_call").text
    return Message("assistant", text, tool_calls=reply.tool_calls, native=reply.native)


def _call_in(written: object) -> ToolCall:
    return ToolCall._make(fields_of(written)[name] for name in ToolCall._fields)
