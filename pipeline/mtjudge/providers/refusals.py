"""How servers say that a model takes no system message, no schema or no log-probabilities."""

import re

from mtjudge.config.value_types import Params
from mtjudge.providers.parameters import LOGPROBS, NO_SYSTEM_ROLE, SCHEMA
from mtjudge.providers.values import Messages

# A chat template's complaint may come as the server's own fault, as from llama.cpp and LoRAX.
_FROM_A_TEMPLATE = (400, 422, 424, 500)
_NO_SYSTEM_MESSAGE = (
    r"system (role|message|prompt|instruction)s? (is |are )?(not (supported|allowed)|unsupported)",
    r"(not|n't) support (the |a )?'?(system|developer)\b",  # OpenAI, Bedrock
    r"(unsupported|invalid|unknown|unexpected) (message )?role\W+(system|developer)\b",
    r"developer instruction is not enabled",  # Gemma on Gemini's API
    r"(?<!system message, )conversation roles must alternate",  # Mistral's first templates
    r"only user(,| and) assistant (and tool )?roles are supported",
)
_WORDINGS = {
    NO_SYSTEM_ROLE: (_FROM_A_TEMPLATE, "|".join(_NO_SYSTEM_MESSAGE)),
    LOGPROBS: ((400, 403, 422), r"log_?probs|log.probabilities"),
    SCHEMA: (
        (400, 422),
        r"response.?(format|(json.?)?schema|mime.?type)|json.(schema|mode)|structured.outputs?"
        r"|output.?(config.)?format|text\.format",
    ),
}


def refused_feature(status: int, said: str) -> str | None:
    """Return our name for what an error refuses, if it is one of the three."""
    found = (
        name
        for name, (statuses, words) in _WORDINGS.items()
        if status in statuses and re.search(words, said, re.IGNORECASE)
    )
    return next(found, None)


def was_sent(refused: str | None, messages: Messages, params: Params) -> bool:
    """Say whether a request may have held what was refused, since errors also mislead."""
    if refused == NO_SYSTEM_ROLE:
        return messages[0].role == "system"
    return refused in params if refused in (SCHEMA, LOGPROBS) else bool(refused)
