"""A checked sweep, tied to the versions in its database."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from mtjudge.config.definitions import (
    BenchDefinition,
    JudgeDefinition,
    ModelDefinition,
    Question,
    digest,
)
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import CallerSpec, Params
from mtjudge.config.versions import Version
from mtjudge.judging.reading import Reading, read_answer, read_judgment
from mtjudge.judging.requests import Request, answer_request, call_id, judge_request
from mtjudge.planning.adaptive.tournament import Tournament
from mtjudge.planning.checks import CheckedSweep
from mtjudge.planning.lineups import Lineups
from mtjudge.planning.work_graph import Task
from mtjudge.providers.parameters import layered
from mtjudge.providers.values import Reply
from mtjudge.store.records import Use

Answers = Mapping[tuple[int, int], Mapping[int, str]]
"""A model's own answers by turn, for each (question key, model id)."""


@dataclass(frozen=True)
class Caller:
    """A model or judge that this sweep may call."""

    version: Version[ModelDefinition | JudgeDefinition]
    spec: CallerSpec
    endpoint: Endpoint
    lineage: tuple[int, ...]
    """The versions of this name that claim the same weights: the same model and revision."""

    @property
    def name(self) -> str:
        return self.version.name

    @property
    def role(self) -> str:
        return "judge" if self.version.kind == "judge" else "candidate"

    @property
    def url_digest(self) -> str | None:
        if not self.endpoint.base_url:
            return None
        # A query often holds a key, and a new key is not a new server.
        return digest(self.endpoint.base_url.partition("?")[0])


class Call(NamedTuple):
    """The request that a task needs, and the answers that it shows."""

    id: str
    task: Task
    request: Request
    shown: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Job:
    sweep: CheckedSweep
    bench: Version[BenchDefinition]
    callers: Mapping[int, Caller]
    stored_models: Mapping[int, str]
    """Those that the sweep names only for their stored answers."""
    published: Mapping[int, Mapping[str, str]]
    """Of those, the bench's own baselines, with their answers by question id."""
    lineups: Lineups
    picks: Set[Task]
    """Single judgments that are wanted, beyond the lineups' categories."""
    tournaments: Sequence[Tournament]
    """For each judge, where pairing is adaptive."""
    uses: Sequence[Use]
    notices: Sequence[str]

    @property
    def questions(self) -> Mapping[int, Question]:
        return self.sweep.questions

    def usual_params(self, caller: int) -> Params:
        """Those of each of its calls, but for the temperature."""
        own, bench = self.callers[caller].version.definition, self.bench.definition.defaults
        usual = bench.judge_params if isinstance(own, JudgeDefinition) else bench.answer_params
        return layered(usual, own.defaults, own.params)

    def needs_answer_to(self, task: Task) -> int:
        """The last of its models' own turns that a task shows; 0 for none."""
        if task.lineup.judge_id:
            return task.turn
        return 0 if self.questions[task.question].history else task.turn - 1

    def call_for(self, task: Task, answers: Answers) -> Call:
        version = self.callers[task.lineup.caller_id].version
        bench, question = self.bench.definition.defaults, self.questions[task.question]
        own = [answers[key] for key in task.conversations]
        shown: Sequence[Sequence[str]]
        if isinstance(version.definition, JudgeDefinition):
            shown = [question.conversation(said, task.turn) for said in own]
            request = judge_request(bench, version.definition, question, shown)
        else:
            shown = [question.before(own[0], task.turn)]
            request = answer_request(bench, version.definition, question, shown[0])
        return Call(call_id(version.name, version.definition, request), task, request, shown)

    def read(self, call: Call, reply: Reply) -> Reading:
        caller = self.callers[call.task.lineup.caller_id].version.definition
        if isinstance(caller, JudgeDefinition):
            scale = caller.scale or self.bench.definition.defaults.scale
            return read_judgment(reply, call.request.messages, call.shown, scale, caller.parser)
        return read_answer(reply, call.request.messages)
