"""The one tiny request that `doctor` sends to each model and judge."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from uuid import uuid4

from mtjudge.config.definitions import JudgeDefinition, Question
from mtjudge.config.value_types import Params, numbers_in, plain_name
from mtjudge.config.versions import Version
from mtjudge.judging import Methods, rubrics
from mtjudge.judging.method import Shown
from mtjudge.judging.requests import Request, answer_request
from mtjudge.planning.bound_sweep import Caller
from mtjudge.planning.checked_sweep import CheckedSweep, Entry
from mtjudge.planning.names import kind_of
from mtjudge.planning.where import fits
from mtjudge.providers.parameters import RAISED_CAP, adapted
from mtjudge.providers.wire import Wire

MODEL_CAP, JUDGE_CAP = 32, 256
SECONDS = 120
_ASKED, _ANSWER = "What is 2 + 2? Reply with the number alone.", "4"


@dataclass(frozen=True)
class Checkup:
    caller: Caller
    request: Request
    unreachable: str | None
    methods: Methods | None = None
    shown: Shown = ()

    @property
    def key(self) -> tuple[object, ...]:
        """Two that differ only in the words of their prompts share one call."""
        endpoint, spec = self.caller.endpoint, self.caller.spec
        where = endpoint.id, endpoint.api, endpoint.tier, endpoint.base_url, self.unreachable
        roles = self.caller.role, self.request.messages[0].role, spec.system_role
        tools = repr(getattr(spec, "run_tools", None))
        return *where, *roles, tools, json.dumps(self.request.params, sort_keys=True)


def checkups(sweep: CheckedSweep) -> Iterator[Checkup]:
    """Checks and stored answers have none, since nothing is called for them."""
    for entry in sweep.entries:
        if entry.definition and entry.endpoint and entry.endpoint.api != "check":
            yield _checkup(sweep, entry)


def _checkup(sweep: CheckedSweep, entry: Entry) -> Checkup:
    definition, endpoint, bench = entry.definition, entry.endpoint, sweep.bench.defaults
    assert definition
    assert endpoint
    if not endpoint.tier:  # A cheaper tier may well take minutes.
        endpoint = replace(endpoint, timeout=endpoint.timeout or SECONDS)
    version = Version(0, kind_of(entry), entry.spec.label, 1, definition)
    caller, questions = Caller(version, entry.spec, endpoint, ()), [*sweep.questions.values()]
    if isinstance(definition, JudgeDefinition):
        row = next((q for q in questions if fits(q, definition.where or {})), questions[0])
        documents = ("2 + 2 = 4.",) if definition.rubric == rubrics.GROUNDEDNESS else ()
        is_grader = "single" in sweep.modes or definition.criteria
        rival = "5" if bench.orders == "one" else _ANSWER  # There, twins tie without a call.
        shown = [[_ANSWER]] if is_grader else [[_ANSWER], [rival]]
        methods = Methods(bench, definition)
        request = methods[len(shown)].request(replace(_tiny(row), context=documents), shown)
        request = request._replace(params=_capped(caller.wire, request.params, JUDGE_CAP))
        return Checkup(caller, request, entry.unreachable, methods, shown)
    row = next((question for question in questions if question.tools), questions[0])
    # A service may remember a session, so this one is never a run's.
    request = answer_request(bench, definition, _tiny(row), (), measurement=uuid4().hex)
    if not endpoint.is_own:
        request = request._replace(params=_capped(caller.wire, request.params, MODEL_CAP))
    return Checkup(caller, request, entry.unreachable)


def _tiny(row: Question) -> Question:
    """Keep what else of a row a request may need: its system prompt, columns and tools."""
    asked = Question(row.id, row.category, (_ASKED,), (_ANSWER,), row.system)
    return replace(asked, tags=row.tags, meta=row.meta, tools=row.tools)


def _capped(wire: Wire, params: Params, cap: int) -> Params:
    """Anthropic refuses a cap below the budget for thinking."""
    cap += sum(int(n) for name, n in numbers_in(params) if plain_name(name) == "budgettokens")
    return adapted(params, {RAISED_CAP: min(cap, wire.output_cap(params) or cap)})
