"""A provider whose replies a test shapes at will, and which keeps books of its own."""

from aiohttp import web

from support import APIS

TRUE = object()
WHOLE = {"openai": "stop", "anthropic": "end_turn", "gemini": "STOP"}


def body_of(api, text, finish=TRUE, tokens_in=None, tokens_out=None):
    finish = WHOLE[api] if finish is TRUE else finish
    if api == "anthropic":
        usage = {"input_tokens": tokens_in, "output_tokens": tokens_out}
        return {"content": [{"type": "text", "text": text}], "stop_reason": finish, "usage": usage}
    if api == "gemini":
        usage = {"promptTokenCount": tokens_in, "candidatesTokenCount": tokens_out}
        candidate = {"content": {"parts": [{"text": text}]}, "finishReason": finish}
        return {"candidates": [candidate], "usageMetadata": usage}
    usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}
    return {"choices": [{"message": {"content": text}, "finish_reason": finish}], "usage": usage}


def reply(prompt, text, finish=TRUE, **counts):
    return web.json_response(body_of(prompt.api, text, finish, **counts))


class Gateway:
    """It bills $1 for a million tokens in and $10 out, at four characters to a token."""

    def __init__(self, lab, respond):
        self.prices = {f"sim-{api}": {"input": 1, "output": 10} for api in APIS}
        self.spent, self._batches = 0, lab.simulator.batches
        lab.simulator.script = respond

    def bill(self, prompt, tokens_out):
        """Gives the tokens in and out."""
        tokens_in, share = len(prompt.text) // 4 + 1, 0.5 if self._batches.all else 1
        self.spent += share * (tokens_in + 10 * tokens_out) / 1e6
        return tokens_in, tokens_out

    def reply(self, prompt, text, finish=TRUE, hidden=0, usage=TRUE):
        """`usage` is reported in place of the true one."""
        body = body_of(prompt.api, text, finish, *self.bill(prompt, len(text) // 4 + hidden))
        return web.json_response(body if usage is TRUE else body | {"usage": usage})
