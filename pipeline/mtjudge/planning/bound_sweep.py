"""`BoundSweep`: a checked sweep with each name tied to a version, and the calls that it asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mtjudge.benches.conversations import replies_in
from mtjudge.checks.environments import Environment
from mtjudge.config.columns import columns_digest
from mtjudge.config.definitions import (
    PROBE,
    BenchDefinition,
    JudgeDefinition,
    ModelDefinition,
    Question,
    digest,
    orders_of,
)
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import CallerSpec, SweepSpec
from mtjudge.config.value_types import Params
from mtjudge.config.versions import Version, Versions
from mtjudge.judging import Methods, read_reply
from mtjudge.judging.method import Shown
from mtjudge.judging.reading import Reading
from mtjudge.judging.requests import CallIds, Request, answer_request
from mtjudge.planning.adaptive.tournament import Tournament
from mtjudge.planning.checked_sweep import CheckedSweep, Picks
from mtjudge.planning.lineups import Lineups
from mtjudge.planning.samples import Samples
from mtjudge.planning.where import fits
from mtjudge.providers import wire_for
from mtjudge.providers.image_tokens import image_tokens
from mtjudge.providers.parameters import LOGPROBS, Adaptations, layered
from mtjudge.providers.tokens import json_tokens, rough_tokens
from mtjudge.providers.values import Answer, Reply
from mtjudge.providers.wire import Wire
from mtjudge.store.keys import Conversation, ResultKey
from mtjudge.store.records import Use

Answers = Mapping[Conversation, Mapping[int, str]]
"""A model's own answers by turn, in each conversation."""
# An image weighs less than text of its size, since the calls that show it share one copy.
_IMAGE_BYTES_PER_TOKEN = 16


@dataclass(frozen=True)
class Caller:
    """A model or judge that this sweep may call."""

    version: Version[ModelDefinition | JudgeDefinition]
    spec: CallerSpec
    endpoint: Endpoint
    lineage: tuple[int, ...]
    """The versions of this name that claim the same weights: the same model and revision."""
    environment: Environment | None = None
    """What carries out a model's tool calls, on a bench that does so itself."""

    @property
    def name(self) -> str:
        return self.version.name

    @property
    def role(self) -> str:
        return "judge" if self.version.kind == "judge" else "candidate"

    @property
    def tool_function(self) -> str | None:
        """The name of the function that carries out its tool calls, with the digest of its file."""
        if self.environment:
            return self.environment.name
        return getattr(self.version.definition, "run_tools", None)

    @property
    def max_steps(self) -> int:
        if self.environment:
            return self.environment.max_steps
        return getattr(self.version.definition, "max_steps", None) or 1

    @property
    def needs_logprobs(self) -> bool:
        return getattr(self.version.definition, "output", None) == "logprobs"

    @property
    def chosen_params(self) -> Params:
        """The parameters that the user asked for, which are never dropped or renamed."""
        return self.version.definition.params | ({LOGPROBS: True} if self.needs_logprobs else {})

    @cached_property
    def wire(self) -> Wire:
        return wire_for(self.endpoint)

    @cached_property
    def call_ids(self) -> CallIds:
        return CallIds(
            self.version.name_in_calls, self.version.definition, self.version.measurement
        )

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
    rough_tokens: int
    overrides: Adaptations = {}  # noqa: RUF012
    """Changes for this call alone, which are not part of its id: the cap that a retry raises."""
    earlier_steps: tuple[str, ...] = ()
    """The ids of the calls that led to this one, by calling tools."""

    @property
    def bulk(self) -> int:
        """The memory that sending it takes, as so many tokens of text."""
        sizes = [len(image.base64) for each in self.request.messages for image in each.images]
        return self.rough_tokens + sum(sizes) // _IMAGE_BYTES_PER_TOKEN


@dataclass(frozen=True)
class BoundSweep:
    checked: CheckedSweep
    versions: Versions
    bench: Version[BenchDefinition]
    callers: Mapping[int, Caller]
    stored_models: Mapping[int, str]
    """The models that the sweep names only for their stored answers."""
    published: Mapping[int, Mapping[str, str]]
    """The answers, by question id, of those stored models that are the bench's own baselines."""
    samples: Samples
    lineups: Lineups
    picks: Picks
    """Single judgments that are wanted of the one judge, beyond the lineups' categories."""
    tournaments: Sequence[Tournament]
    """One for each judge, where pairing is adaptive."""
    uses: Sequence[Use]
    notices: Sequence[str]
    own_questions: Mapping[int, set[int]]
    """On a bench of logs, the keys of each model's own conversations."""

    @property
    def spec(self) -> SweepSpec:
        return self.checked.spec

    @property
    def questions(self) -> Mapping[int, Question]:
        return self.checked.questions

    @property
    def orders(self) -> str:
        return self.bench.definition.defaults.orders

    @cached_property
    def one_order_judges(self) -> set[int]:
        """An audit's own bench is played in both orders, whoever judges it."""
        return {
            id_
            for id_, caller in self.callers.items()
            if orders_of(caller.version.definition) == "one"
            and self.bench.definition.source != PROBE
        }

    @property
    def model_ids(self) -> list[int]:
        return list(self.samples)

    @property
    def judge_ids(self) -> list[int]:
        return [id_ for id_, caller in self.callers.items() if caller.role == "judge"]

    @cached_property
    def methods(self) -> dict[int, Methods]:
        """Each judge's ways of judging."""
        own = {id_: caller.version.definition for id_, caller in self.callers.items()}
        bench = self.bench.definition.defaults
        return {id_: Methods(bench, d) for id_, d in own.items() if isinstance(d, JudgeDefinition)}

    @cached_property
    def limited_to(self) -> dict[int, set[int]]:
        """The keys of the questions for each version that is not for all of them."""
        asked = self.questions.keys()
        return {id_: own for id_, own in self.own_questions.items() if not asked <= own} | {
            id_: {key for key, question in self.questions.items() if fits(question, where)}
            for id_, caller in self.callers.items()
            if (where := getattr(caller.version.definition, "where", None))
        }

    @cached_property
    def columns_digests(self) -> dict[int, dict[int, int]]:
        """For each caller that reads columns, a digest of them by question key."""
        return {
            id_: self.digests_of(names)
            for id_, caller in self.callers.items()
            if (names := caller.version.definition.columns)
        }

    def digests_of(self, columns: tuple[str, ...]) -> dict[int, int]:
        return {key: columns_digest(q, columns) for key, q in self.checked.bench_questions.items()}

    def usual_params(self, caller: Caller) -> Params:
        """Return the parameters that all of a caller's calls share."""
        own, bench = caller.version.definition, self.bench.definition.defaults
        usual = bench.judge_params if isinstance(own, JudgeDefinition) else bench.answer_params
        return layered(usual, own.defaults, own.params)

    def last_turn_shown(self, key: ResultKey) -> int:
        """Return the last of the stored answers that a result's request needs, or 0."""
        if key.judge_id:
            return 0 if self.own_questions else key.turn
        return 0 if self.questions[key.question_key].history else key.turn - 1

    def call_for(self, key: ResultKey, answers: Answers) -> Call:
        caller, question = self.callers[key.caller_id], self.questions[key.question_key]
        definition, conversations = caller.version.definition, self.samples.conversations(key)
        shown: Shown
        if not key.judge_id:
            assert isinstance(definition, ModelDefinition)
            shown = [question.before(answers[conversations[0]], key.turn)]
            bench, measurement = self.bench.definition.defaults, caller.version.measurement
            request = answer_request(bench, definition, question, shown[0], key.sample, measurement)
        else:
            if self.own_questions:  # A log holds its replies, so the database is not searched.
                shown = [[Answer.of(*each) for each in replies_in(question)[: key.turn]]]
            else:
                shown = [question.conversation(answers[each], key.turn) for each in conversations]
            models = [self.versions.by_id[id_].definition for id_ in key.model_ids]
            request = self.methods[key.judge_id][len(shown)].request(question, shown, models)
        id_ = caller.call_ids.of(request, key.sample)
        tokens = rough_tokens(request.messages)
        if question.images:
            tokens += image_tokens(request.messages, caller.endpoint.model)
        if tools := request.params.get("tools"):
            tokens += json_tokens(tools)
        return Call(id_, key, request, shown, tokens)

    def read(self, call: Call, reply: Reply) -> Reading:
        methods = self.methods.get(call.key.judge_id)
        return read_reply(methods, reply, call.request.messages, call.shown)
