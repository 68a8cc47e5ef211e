"""From a reply to a result: a value, or a status that says why there is none."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from mtjudge.config.schema import Parser
from mtjudge.judging.markers import Choice, Context, read_score, read_verdict
from mtjudge.judging.reasoning import Split, split_reasoning
from mtjudge.providers.values import Failure, Messages, Reply

Status = Literal["ok", "failed", "blocked", "empty", "exhausted", "unparsed"]
UNUSABLE: tuple[Status, ...] = ("blocked", "empty", "exhausted", "unparsed")
"""These stay until they are asked for again. 'failed' never got a reply, and is always retried."""


class Reading(NamedTuple):
    status: Status
    cause: str | None = None
    message: str | None = None
    text: str | None = None
    score: float | None = None
    choice: Choice | None = None
    weight: int | None = None


def read_failure(failure: Failure) -> Reading:
    status: Status = "blocked" if failure.cause == "content_filter" else "failed"
    return Reading(status, failure.cause, failure.message)


def read_answer(reply: Reply) -> Reading:
    split = split_reasoning(reply.content)
    return _unusable(reply, split) or Reading("ok", text=split.text)


def read_judgment(
    reply: Reply,
    prompt: Messages,
    shown: Sequence[Sequence[str]],
    scale: tuple[float, float],
    parser: Parser,
) -> Reading:
    if unusable := _unusable(reply, split_reasoning(reply.content)):
        return unusable
    answers = [answer for conversation in shown for answer in conversation]
    context = Context(answers, "\n".join(text for _, text in prompt), reply.ending == "cut_off")
    if len(shown) == 2:
        if verdict := read_verdict(reply.content, context, parser):
            return Reading("ok", choice=verdict.choice, weight=verdict.weight)
    elif (score := read_score(reply.content, context, scale, parser)) is not None:
        return Reading("ok", score=score)
    if context.cut_off:
        return Reading("unparsed", "cut_off", "the judge reached its output cap before a verdict")
    return Reading("unparsed", "no_verdict", "the judge's reply holds no usable verdict")


def _unusable(reply: Reply, split: Split) -> Reading | None:
    if reply.ending == "blocked":
        return Reading("blocked", "content_filter", f"the reply ended with '{reply.finish_reason}'")
    if split.text.strip():
        return None
    if split.unclosed or reply.ending == "cut_off":
        return Reading("exhausted", "cut_off", "reasoning used the whole output cap")
    return Reading("empty", "no_text", "the reply holds no text")
