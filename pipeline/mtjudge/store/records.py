"""The rows that are written. Their fields are the tables' columns."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from mtjudge.config.definitions import Definition
from mtjudge.config.value_types import Params
from mtjudge.config.versions import Version
from mtjudge.providers.parameters import Adaptations
from mtjudge.providers.values import Reply
from mtjudge.store.keys import ResultKey


def now() -> datetime:
    """Return the time in UTC, without a zone, as the tables keep it."""
    return datetime.now(UTC).replace(tzinfo=None)


class Use(NamedTuple):
    """A version that a run or an import uses, with what may change from one to the next."""

    version: Version[Definition]
    meta: Params | None = None
    url_digest: str | None = None
    becomes_current: bool = True


class ReplyRecord(NamedTuple):
    call_id: str
    attempt: int
    run_id: int
    caller_id: int
    received_at: datetime
    adaptations: str | None
    rough_tokens: int
    seconds: float | None
    reply: Reply
    """Its fields are columns too, and so are those of its usage."""


class Unanswered(NamedTuple):
    """An attempt that got no reply, and may have been billed."""

    call_id: str
    run_id: int
    caller_id: int
    ended_at: datetime
    cause: str


class Sent(NamedTuple):
    """What is kept of a request."""

    rough_tokens: int
    adaptations: Adaptations


class BatchRecord(NamedTuple):
    batch_key: str
    run_id: int
    caller_id: int
    submitted_at: datetime
    provider_id: str | None
    size_bytes: int
    worst_usd: float
    calls: dict[str, Sent]
    upload_id: str | None = None
    counted_usd: float | None = None

    @property
    def api(self) -> str | None:
        """This is the protocol that can fetch it. An older key does not say, but the rest may."""
        if api := self.batch_key.rpartition("-")[0]:
            return api
        if self.upload_id:
            return "openai"
        return "anthropic" if (self.provider_id or "").startswith("msgbatch_") else None


def new_batch_key(api: str | None) -> str:
    return f"{api or ''}-{secrets.token_hex(16)}"


class JobRecord(NamedTuple):
    job_id: int | None
    file: str | None
    work: str
    question_ids: list[str]
    budget_usd: float


class ResultRecord(NamedTuple):
    key: ResultKey
    status: str
    cause: str | None = None
    message: str | None = None
    text: str | None = None
    score: float | None = None
    choice: str | None = None
    weight: int | None = None
    truncated: bool = False
    call_id: str | None = None
    attempt: int | None = None
    model_sample: int = 1
    opponent_sample: int = 1
    details: str | None = None
    columns_digest: int | None = None
    earlier_steps: Sequence[str] | None = None
    probability: float | None = None


class ToolKey(NamedTuple):
    call_id: str
    position: int
    tool_function: str
    tool_call: str


class ToolResult(NamedTuple):
    key: ToolKey
    run_id: int
    result: str


class SourceRecord(NamedTuple):
    """What a file held for an imported result."""

    key: ResultKey
    file: str
    line: int
    prompt_name: str | None
    prompt: str | None
    reply: str | None
    sha256: str | None


class VoteRecord(NamedTuple):
    vote_key: str
    question_key: int
    turn: int
    voter: str
    model_id: int
    opponent_id: int
    choice: str
    """This is first, second, tie or skip."""
    written: str
    drawn: str = "unknown"
    """This is random, disputed or unknown."""
    population_key: str | None = None
    file: str | None = None
    line: int | None = None
    sha256: str | None = None


class Population(NamedTuple):
    """The pairs of answers that a random draw could give."""

    key: str
    members: list[tuple[int, int, int, list[int]]]
    """Each has a turn, two models, and the keys of their questions."""


class BallotRecord(NamedTuple):
    ballot_key: str
    question_key: int
    turn: int
    model_id: int
    opponent_id: int
    population_key: str
    answers_digest: str


class Rater(NamedTuple):
    """A judge or a group of voters on one bench, and the way that its ratings are fitted."""

    bench_id: int
    judge_id: int
    voter_group: str
    style_control: bool
    evidence: int = 0


class Rating(NamedTuple):
    model_id: int
    group_number: int
    rating: float
    rating_low: float
    rating_high: float
    rank: int
    rank_best: int
    rank_worst: int
    note: str | None
    wins: int
    losses: int
    ties: int
    opponents: int
    questions: int
    resamples: list[float]
    own_evidence: int | None = None
