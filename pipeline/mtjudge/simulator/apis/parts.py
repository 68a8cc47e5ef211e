"""What the protocols share: content blocks, images, signed reasoning and log-probabilities."""

import hashlib
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable

from mtjudge.simulator.protocols import Bill, Body, RefusalError, new_id

# A call's id says whether reasoning came with it, so that the server need remember nothing.
_REASONED = "_reasoned_"


def blocks_in(content: str | list[Body] | None) -> list[Body]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def image(media_type: str, base64: str) -> tuple[str, bytes]:
    return media_type, b64decode(base64, altchars=b"-_")


def image_at(url: str) -> tuple[str, bytes]:
    if not (found := re.fullmatch(r"data:(image/\w+);base64,(.+)", url)):
        raise RefusalError(400, "An image must be given as a data URL.")
    return image(found[1], found[2])


def identified_calls(bill: Bill, prefix: str) -> list[tuple[str, str, Body]]:
    """Return each tool call's id, name and arguments."""
    prefix += _REASONED if bill.completion.reasoning else "_"
    return [(new_id(prefix)[:40], *call) for call in bill.completion.tool_calls]


def signature(reasoning: str) -> str:
    return b64encode(hashlib.sha256(ascii(reasoning).encode()).digest()).decode()


def check_signed(calls: Iterable[tuple[str, str]], signed: list[tuple[str, str]]) -> None:
    """Refuse a turn of ours that comes back without its reasoning, or with that changed."""
    if any(signature(reasoning) != given for reasoning, given in signed):
        raise RefusalError(400, "The signature does not fit the reasoning.")
    if not signed and any(_REASONED in id_ for id_, _ in calls):
        raise RefusalError(400, "A tool call was sent back without the reasoning that led to it.")


def logprobs(bill: Bill) -> list[Body] | None:
    """Return them in OpenAI's form, if they were asked for and the model has any."""
    if (wanted := bill.prompt.top_logprobs) is None or not bill.completion.logprobs:
        return None

    def entry(token: str, logprob: float) -> Body:
        return {"token": token, "logprob": logprob, "bytes": list(token.encode())}

    def likeliest(rivals: dict[str, float]) -> list[Body]:
        return [entry(*each) for each in sorted(rivals.items(), key=lambda e: -e[1])[:wanted]]

    return [
        entry(token, rivals.get(token, 0)) | {"top_logprobs": likeliest(rivals)}
        for token, rivals in bill.completion.logprobs
    ]


def halves(text: str) -> list[str]:
    """Return the pieces in which a text is streamed."""
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]
