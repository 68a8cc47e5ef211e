"""The most that one model's or judge's call can cost, corrected by what its replies did cost."""

import json
import math
from collections.abc import Callable, Collection

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers import output_cap
from mtjudge.providers.prices import cost_of
from mtjudge.providers.tokens import is_too_few
from mtjudge.providers.values import Messages, Reply, Usage

_FRAMING_TOKENS = 64
# It stands in for the cap at a server that has refused every cap, or may not heed one.
_LONGEST_REPLY = 128_000
# Reasoning that is billed beside the cap varies from one reply to the next.
_MARGIN = 2


class WorstCase:
    def __init__(
        self, endpoint: Endpoint, share_usd: float, on_raise: Callable[[float], None]
    ) -> None:
        """`share_usd` is its even share of the budget."""
        self._endpoint, self._on_raise = endpoint, on_raise
        self.replies = 0
        self.excess_usd = 0.0
        """What is added to each call, since a reply was billed above its worst case."""
        self._longest = 0
        uncapped = self._cost(Usage(0, _LONGEST_REPLY), {}, batched=False)
        self._affordable = share_usd / uncapped if uncapped else math.inf

    def recall(self, replies: int, longest_output: int) -> None:
        """From earlier runs."""
        self.replies, self._longest = replies, longest_output

    def calls_at_once(self, batched: bool) -> float:
        """Few at first, unless the budget could bear it that the provider heeds no cap at all."""
        # Each batch may take a day, so one that has come back must be proof enough.
        proven = (math.inf if self.replies else 2) if batched else self.replies
        return max(1, proven, self._affordable)

    def of(self, messages: Messages, params: Params, batched: bool) -> float:
        """No tokenizer makes more than a token of a byte, and a reply should end at its cap."""
        usage = self._usage(messages, params)
        ways = usage, usage._replace(cache_write_tokens=usage.input_tokens or 0)
        return max(self._cost(each, params, batched) for each in ways) + self.excess_usd

    def charge(self, reply: Reply, messages: Messages, params: Params, worst: float) -> float:
        """What to count for a live reply, for which `worst` was set aside."""
        self.replies += 1
        if reply.cost_usd is None:
            return worst
        usage, cost = reply.usage, reply.cost_usd
        # A token count that its own text refutes is taken at its worst.
        if is_too_few(usage.input_tokens or 0, [text for _, text in messages]):
            usage = usage._replace(input_tokens=self._usage(messages, params).input_tokens)
        if _undercounts_output(reply):
            usage = usage._replace(output_tokens=self._usage(messages, params).output_tokens)
        if usage is not reply.usage and reply.price_source != "provider":
            cost = max(cost, self._cost(usage, params, batched=False))
        if cost > worst:  # Another reply may have raised it since this call was sent.
            self._raise_by(cost - self.of(messages, params, batched=False))
        return cost

    def charge_batch(self, replies: Collection[Reply], worst: float, in_doubt: bool) -> float:
        """Only the whole batch's `worst` is known, so that stands in where any bill is not."""
        self.replies += len(replies)
        known = sum(reply.cost_usd or 0 for reply in replies)
        self._raise_by((known - worst) / max(1, len(replies)))
        in_doubt |= any(reply.cost_usd is None or _undercounts_output(reply) for reply in replies)
        return max(known, worst) if in_doubt else known

    def _raise_by(self, overrun_usd: float) -> None:
        if overrun_usd > 1e-12:
            self.excess_usd = _MARGIN * (self.excess_usd + overrun_usd)
            self._on_raise(self.excess_usd)

    def _usage(self, messages: Messages, params: Params) -> Usage:
        # Parameters such as tools and schemas are read as input too.
        structured = [value for value in params.values() if isinstance(value, dict | list)]
        texts = [*(text for _, text in messages), *map(json.dumps, structured)]
        cap = output_cap(self._endpoint, params) or _LONGEST_REPLY
        return Usage(
            sum(len(text.encode()) + _FRAMING_TOKENS for text in texts),
            cap + _MARGIN * max(0, self._longest - cap),
        )

    def _cost(self, usage: Usage, params: Params, batched: bool) -> float:
        return cost_of(usage, self._endpoint, params, batched) or 0


def _undercounts_output(reply: Reply) -> bool:
    return is_too_few(reply.usage.output_tokens or 0, [reply.content, reply.reasoning or ""])
