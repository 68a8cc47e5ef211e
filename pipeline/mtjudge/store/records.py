"""The rows that a run writes. Their fields are the tables' columns."""

from datetime import UTC, datetime
from typing import NamedTuple


def now() -> datetime:
    """In UTC, without a zone, as the tables keep it."""
    return datetime.now(UTC).replace(tzinfo=None)


class ReplyRecord(NamedTuple):
    call_id: str
    attempt: int
    run_id: int
    caller_id: int
    received_at: datetime
    content: str
    reasoning: str | None
    ending: str
    finish_reason: str | None
    served_model: str | None
    adaptations: str | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    cost_usd: float | None
    price_source: str | None


class ResultRecord(NamedTuple):
    question_key: int
    turn: int
    judge_id: int
    model_id: int
    opponent_id: int
    status: str
    cause: str | None
    message: str | None
    text: str | None
    score: float | None
    choice: str | None
    weight: int | None
    truncated: bool
    call_id: str
    attempt: int | None
