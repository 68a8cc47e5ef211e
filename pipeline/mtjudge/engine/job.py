"""A checked sweep, tied to the versions in its database."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mtjudge.config.definitions import (
    BenchDefinition,
    JudgeDefinition,
    Kind,
    ModelDefinition,
    Question,
    digest,
)
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import CallerSpec, JudgeSpec
from mtjudge.config.sweep import baseline_position
from mtjudge.config.versions import Version, Versions
from mtjudge.engine.graph import Task
from mtjudge.engine.preflight import CheckedSweep, Entry
from mtjudge.errors import InputError, some
from mtjudge.judging.lineups import Lineup, lineups
from mtjudge.judging.reading import Reading, read_answer, read_judgment
from mtjudge.judging.requests import Request, answer_request, call_id, judge_request
from mtjudge.providers.values import Reply

Conversations = Mapping[tuple[int, int], Sequence[str]]
"""A model's answers so far, by (question key, model id)."""


@dataclass(frozen=True)
class Caller:
    """A model or judge that this sweep may call."""

    version: Version[ModelDefinition | JudgeDefinition]
    spec: CallerSpec
    endpoint: Endpoint | None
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
        if not self.endpoint:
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
    lineups: Sequence[Lineup]
    notices: Sequence[str]

    @property
    def questions(self) -> Mapping[int, Question]:
        return self.sweep.questions

    def call_for(self, task: Task, conversations: Conversations) -> Call:
        version = self.callers[task.lineup.caller].version
        bench, question = self.bench.definition.defaults, self.questions[task.question]
        shown = [conversations[key][: task.turns_shown] for key in task.conversations]
        if isinstance(version.definition, JudgeDefinition):
            request = judge_request(bench, version.definition, question, shown)
        else:
            request = answer_request(bench, version.definition, question, shown[0])
        return Call(call_id(version.name, version.definition, request), task, request, shown)

    def read(self, call: Call, reply: Reply) -> Reading:
        caller = self.callers[call.task.lineup.caller].version.definition
        if isinstance(caller, JudgeDefinition):
            scale = self.bench.definition.defaults.scale
            return read_judgment(reply, call.request.messages, call.shown, scale, caller.parser)
        return read_answer(reply)


def bind(sweep: CheckedSweep, versions: Versions) -> Job:
    definition = sweep.bench.definition(list(sweep.bench_questions))
    bench = versions.adopt("bench", sweep.bench.name, definition)
    callers: dict[int, Caller] = {}
    stored_models: dict[int, str] = {}
    ids: dict[Kind, list[int]] = {"model": [], "judge": []}
    for entry in sweep.entries:
        kind: Kind = "judge" if isinstance(entry.spec, JudgeSpec) else "model"
        if entry.definition:
            version = versions.adopt(kind, entry.spec.label, entry.definition)
            id_ = version.id
            callers[id_] = Caller(version, entry.spec, entry.endpoint, _lineage(version, versions))
        else:
            id_ = _stored_model(entry, sweep, versions)
            stored_models[id_] = entry.spec.label
        if id_ in ids[kind]:
            raise InputError(
                f"{sweep.origin.at(*entry.keys)}: '{entry.spec.label}' is the same version as an "
                "earlier entry. Remove one."
            )
        ids[kind].append(id_)
    position = baseline_position(sweep.spec)
    baseline = None if position is None else ids["model"][position]
    wanted = lineups(sweep.spec.modes, ids["judge"], ids["model"], baseline)
    notices = [*dict.fromkeys(sweep.notices), *versions.changes, *_moved(callers)]
    return Job(sweep, bench, callers, stored_models, wanted, notices)


def _stored_model(entry: Entry, sweep: CheckedSweep, versions: Versions) -> int:
    try:
        return versions.find("model", entry.spec.label).id
    except InputError as problem:
        raise InputError(
            f"{sweep.origin.at(*entry.keys)}: {problem} To call it, add 'model: provider/model'."
        ) from None


def _lineage(
    version: Version[ModelDefinition | JudgeDefinition], versions: Versions
) -> tuple[int, ...]:
    weights = {"model", "revision"}
    return tuple(
        other.id
        for other in versions.by_id.values()
        if (other.kind, other.name) == (version.kind, version.name)
        and other.definition.model_dump(include=weights)
        == version.definition.model_dump(include=weights)
    )


def _moved(callers: Mapping[int, Caller]) -> Iterator[str]:
    moved = [
        caller.name
        for caller in callers.values()
        if caller.url_digest and caller.version.url_digest not in (None, caller.url_digest)
    ]
    if moved:
        yield (
            f"The URL has changed for {some(moved)}. Stored results are being kept. "
            "If other weights are served there, set 'revision' to start a new version."
        )
