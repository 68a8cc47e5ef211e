"""A checked sweep whose names are tied to stored versions, and the call for each of its results."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mtjudge.config.definitions import (
    BenchDefinition,
    JudgeDefinition,
    ModelDefinition,
    Question,
    digest,
)
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import CallerSpec, Params, SweepSpec
from mtjudge.config.versions import Version
from mtjudge.judging import method_for
from mtjudge.judging.method import Shown
from mtjudge.judging.reading import Reading, read_answer
from mtjudge.judging.requests import Request, answer_request, call_id
from mtjudge.planning.adaptive.tournament import Tournament
from mtjudge.planning.checks import CheckedSweep
from mtjudge.planning.lineups import Lineups
from mtjudge.providers import wire_for
from mtjudge.providers.parameters import Adaptations, layered
from mtjudge.providers.values import Reply
from mtjudge.providers.wire import Wire
from mtjudge.store.keys import ResultKey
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

    @cached_property
    def wire(self) -> Wire:
        return wire_for(self.endpoint)

    @property
    def url_digest(self) -> str | None:
        # A query often holds a key, and a new key is not a new server.
        url = self.endpoint.base_url
        return digest(url.partition("?")[0]) if url else None


class Call(NamedTuple):
    """The request that a result needs, and the answers that it shows."""

    id: str
    key: ResultKey
    request: Request
    shown: Shown
    overrides: Adaptations = {}  # noqa: RUF012
    """Changes for this call alone, which are not part of its id: the cap that a retry raises."""


@dataclass(frozen=True)
class BoundSweep:
    checked: CheckedSweep
    bench: Version[BenchDefinition]
    callers: Mapping[int, Caller]
    stored_models: Mapping[int, str]
    """The models that the sweep names only for their stored answers."""
    published: Mapping[int, Mapping[str, str]]
    """The answers, by question id, of those stored models that are the bench's own baselines."""
    lineups: Lineups
    picks: Set[ResultKey]
    """Single judgments that are wanted, beyond the lineups' categories."""
    tournaments: Sequence[Tournament]
    """One for each judge, where pairing is adaptive."""
    uses: Sequence[Use]
    notices: Sequence[str]

    @property
    def spec(self) -> SweepSpec:
        return self.checked.spec

    @property
    def questions(self) -> Mapping[int, Question]:
        return self.checked.questions

    @property
    def model_ids(self) -> list[int]:
        return [lineup.model_id for lineup in self.lineups if not lineup.judge_id]

    @property
    def judge_ids(self) -> list[int]:
        return [id_ for id_, caller in self.callers.items() if caller.role == "judge"]

    def usual_params(self, caller: Caller) -> Params:
        """Return the parameters that all of a caller's calls share."""
        own, bench = caller.version.definition, self.bench.definition.defaults
        usual = bench.judge_params if isinstance(own, JudgeDefinition) else bench.answer_params
        return layered(usual, own.defaults, own.params)

    def last_turn_shown(self, key: ResultKey) -> int:
        """Return the last of its models' own turns that a result's request shows, or 0."""
        if key.judge_id:
            return key.turn
        return 0 if self.questions[key.question_key].history else key.turn - 1

    def call_for(self, key: ResultKey, answers: Answers) -> Call:
        version = self.callers[key.caller_id].version
        bench, question = self.bench.definition.defaults, self.questions[key.question_key]
        own = [answers[conversation] for conversation in key.conversations]
        shown: Shown
        if isinstance(version.definition, JudgeDefinition):
            shown = [question.conversation(said, key.turn) for said in own]
            request = method_for(bench, version.definition, len(own)).request(question, shown)
        else:
            shown = [question.before(own[0], key.turn)]
            request = answer_request(bench, version.definition, question, shown[0])
        return Call(call_id(version.name, version.definition, request), key, request, shown)

    def read(self, call: Call, reply: Reply) -> Reading:
        caller = self.callers[call.key.caller_id].version.definition
        if isinstance(caller, JudgeDefinition):
            method = method_for(self.bench.definition.defaults, caller, len(call.shown))
            return method.read(reply, call.request.messages, call.shown)
        return read_answer(reply, call.request.messages)
