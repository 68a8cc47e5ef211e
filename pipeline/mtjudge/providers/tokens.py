"""How many tokens a provider counts against its limit when a request arrives."""

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers.parameters import cap_name
from mtjudge.providers.values import Messages

_BYTES_PER_TOKEN = 4


def tokens_charged(endpoint: Endpoint, messages: Messages, params: Params) -> int:
    size = sum(len(text) if text.isascii() else len(text.encode()) for _, text in messages)
    prompt, cap = size // _BYTES_PER_TOKEN + 1, params.get(cap_name(params))
    if endpoint.api != "openai" or not isinstance(cap, int):
        return prompt
    return prompt + cap if endpoint.provider == "azure" else max(prompt, cap)
