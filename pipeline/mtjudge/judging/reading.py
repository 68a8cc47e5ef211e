"""From a reply to a result: a value, or a status that says why there is none."""

from typing import Literal, NamedTuple

from mtjudge.judging.markers import Choice
from mtjudge.judging.reasoning import split_reasoning
from mtjudge.providers.tokens import was_shortened
from mtjudge.providers.values import Answer, Failure, Messages, Reply

Status = Literal["ok", "failed", "blocked", "empty", "exhausted", "unparsed", "shortened"]
UNUSABLE: tuple[Status, ...] = ("blocked", "empty", "exhausted", "unparsed", "shortened")
"""These stay until they are asked for again. 'failed' never got a reply, and is always retried."""


class Reading(NamedTuple):
    """A stored result has these fields too, but for `stop`."""

    status: Status
    cause: str | None = None
    message: str | None = None
    text: str | None = None
    score: float | None = None
    choice: Choice | None = None
    weight: int | None = None
    details: str | None = None
    """As in `Answer`, or for a grade its criteria, as JSON."""
    probability: float | None = None
    """The judge's probability that the first answer is better, with half of that of a tie."""
    truncated: bool | None = None
    """This is set for a reply that calls tools. For any other, the way that it ended decides."""
    stop: Failure | None = None
    """Why the caller cannot go on, if its other replies are like this one."""

    @property
    def answer(self) -> str | None:
        return None if self.text is None else Answer.of(self.text, self.details)


def graded(passed: bool, reason: str) -> Reading:
    return Reading("ok", message=reason, score=float(passed))


def read_failure(failure: Failure) -> Reading:
    status: Status = "blocked" if failure.cause == "content_filter" else "failed"
    return Reading(status, failure.cause, failure.message)


def unparsed(why: str) -> Reading:
    return Reading("unparsed", "no_verdict", why)


def no_value(reply: Reply) -> Reading:
    """Say why a judge's reply, which has text, holds no score or verdict."""
    if reply.ending == "refused":
        return Reading("unparsed", "no_verdict", "the judge refused")
    if reply.ending == "cut_off":
        return Reading("unparsed", "cut_off", "the judge reached its output cap before deciding")
    doubt = f", and may not be whole: {_ended(reply)}" if reply.may_be_cut_off else ""
    return Reading("unparsed", "no_verdict", f"the judge's reply holds no score or verdict{doubt}")


def read_answer(reply: Reply, prompt: Messages) -> Reading:
    if reply.ending == "blocked":
        return Reading("blocked", "content_filter", _ended(reply))
    if was_shortened(prompt, reply.usage):
        size, counted = sum(len(each.text) for each in prompt), reply.usage.input_tokens
        message = f"the server cut the prompt: it read {counted:,} tokens of {size:,} characters"
        return Reading("shortened", "prompt_cut", message)
    split = split_reasoning(reply.content, not reply.may_be_cut_off)
    if split.text.strip():
        return Reading("ok", text=split.text, details=reply.details)
    if reply.ending == "tool_call":
        return Reading("empty", "tool_call", "the reply holds only a tool call")
    if split.unclosed or reply.ending == "cut_off":
        return Reading("exhausted", "cut_off", "reasoning used the whole output cap")
    return Reading("empty", "no_text", "the reply holds no text")


def _ended(reply: Reply) -> str:
    reason = reply.finish_reason
    if reply.block_category:
        return f"the reply ended with '{reason}', in the category '{reply.block_category}'"
    return f"the reply ended with '{reason}'" if reason else "the reply has no finish reason"
