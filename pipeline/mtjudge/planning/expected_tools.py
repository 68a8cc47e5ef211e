"""Finds where `check: tool-call` expects a call that a chat model cannot make."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import cast

from mtjudge.checks import expected_of
from mtjudge.config.definitions import BenchDefaults, JudgeDefinition, ModelDefinition, Question
from mtjudge.errors import some, suggest
from mtjudge.judging.overrides import Finding
from mtjudge.judging.steps import names_in, offered
from mtjudge.judging.tool_calls import Called
from mtjudge.planning.where import fits

Ids = defaultdict[str, list[str]]


def unoffered(
    bench: BenchDefaults,
    judge: JudgeDefinition,
    models: Mapping[str, ModelDefinition],
    questions: Collection[Question],
) -> Iterator[Finding]:
    """A tool that only some models lack gives a notice, since that may be what is compared."""
    chat = {name: model for name, model in models.items() if not (model.source or model.http)}
    bare, unknown, lacking = Ids(list), Ids(list), Ids(list)
    known: set[str] = set()
    for question in (each for each in questions if fits(each, judge.where or {})):
        if not (expected := _expected_names(bench, judge, question)):
            continue
        tools = {name: offered(model, question) for name, model in chat.items()}
        for name in (name for name, own in tools.items() if not own):
            bare[name].append(question.id)
        # A tool in a provider's own form may hide its names.
        names = {
            n: names_in(own) if len(names_in(own)) == len(own) else expected
            for n, own in tools.items()
            if own
        }
        known.update(*names.values())
        for tool in expected:
            without = [name for name, own in names.items() if tool not in own]
            if without and len(without) == len(names):
                unknown[tool].append(question.id)
            elif without:
                lacking[f"'{tool}', which {some(without)} is not offered"].append(question.id)
    for name, ids in bare.items():
        yield Finding(
            f"question {some(ids)} expects a tool call, but {name} is offered no tools. "
            "Give the model or the questions 'tools', or limit the check with 'where'."
        )
    for tool, ids in unknown.items():
        yield Finding(
            f"question {some(ids)} expects a call of '{tool}', which is not offered. "
            f"{suggest(tool, sorted(known - {tool}))}"
        )
    for said, ids in lacking.items():
        yield Finding(f"question {some(ids)} expects a call of {said}.", is_problem=False)


def _expected_names(bench: BenchDefaults, judge: JudgeDefinition, question: Question) -> list[str]:
    calls = []
    for turn in question.asked_turns:
        with suppress(ValueError):  # The plan refuses a reference that cannot be read.
            calls += cast(list[Called], expected_of(bench, judge, question, turn))
    return sorted({call.name for call in calls})
