"""The most that one model's or judge's call can cost, corrected by what its replies did cost."""

import json
import math
from collections.abc import Callable, Collection

from mtjudge.config.catalog import BUILT_IN_PROVIDERS
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers import output_cap
from mtjudge.providers.parameters import adapted
from mtjudge.providers.prices import cost_of
from mtjudge.providers.tokens import is_too_few
from mtjudge.providers.values import Messages, Reply, Usage
from mtjudge.store.records import Sent

_FRAMING_TOKENS = 64
# It stands in for the cap at a server that has refused every cap, or may not heed one.
_LONGEST_REPLY = 128_000
# Reasoning that is billed beside the cap varies from one reply to the next.
_MARGIN = 2
# A batch does not keep its prompts. A count this many times below our guess is not believed.
_ROUGHNESS = 4
_FIRST_CALLS = 2
# Each batch may take a day, so batches grow faster than live calls do.
_BATCH_GROWTH = 4
# These two document that all output, reasoning included, counts against the cap.
_HEED_THE_CAP = {BUILT_IN_PROVIDERS[name].base_url for name in ("openai", "anthropic")}


class WorstCase:
    def __init__(
        self, endpoint: Endpoint, usual: Params, share_usd: float, on_raise: Callable[[float], None]
    ) -> None:
        """`usual` are its calls' parameters, and `share_usd` its even share of the budget."""
        self._endpoint, self._usual, self._on_raise = endpoint, usual, on_raise
        self.share_usd = share_usd
        self.replies = 0
        self.excess_usd = 0.0
        """What is added to each call, since a reply was billed above its worst case."""
        self._dearest_usd = 0.0
        uncapped = self._cost(Usage(0, _LONGEST_REPLY), {}, batched=False)
        self._affordable = share_usd / uncapped if uncapped else math.inf

    def recall(self, replies: int, longest: int, dearest_usd: float | None) -> None:
        """From stored replies: their most output tokens, and the provider's highest own figure."""
        self.replies, self._dearest_usd = replies, dearest_usd or 0
        self._learn_from_length(longest, self._usual, batched=False)

    def calls_at_once(self, batched: bool) -> float:
        """Few at first, unless the budget could bear it that the provider heeds no cap at all."""
        if self._endpoint.base_url in _HEED_THE_CAP and not self.excess_usd:
            return math.inf
        proven = self.replies
        if batched:  # Nothing can be learned in mid-batch, so after an overrun none may be large.
            proven = 0 if self.excess_usd else _BATCH_GROWTH * self.replies
        return max(_FIRST_CALLS, proven, self._affordable)

    def of(self, messages: Messages, params: Params, batched: bool) -> float:
        """No tokenizer makes more than a token of a byte, and a reply should end at its cap."""
        usage = self._usage(messages, params)
        ways = usage, usage._replace(cache_write_tokens=usage.input_tokens or 0)
        costs = (self._cost(each, params, batched) for each in ways)
        return max(self._dearest_usd, *costs) + self.excess_usd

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

    def charge_batch(
        self, billed: Collection[tuple[Reply, Sent]], worst: float, in_doubt: bool
    ) -> float:
        """Only the whole batch's `worst` is known, so that stands in where any bill is not."""
        self.replies += len(billed)
        for reply, sent in billed:
            params = adapted(self._usual, sent.adaptations)
            self._learn_from_length(reply.usage.output_tokens or 0, params, batched=True)
            in_doubt |= reply.cost_usd is None or _undercounts_output(reply)
            in_doubt |= (reply.usage.input_tokens or 0) < sent.rough_tokens / _ROUGHNESS
        known = sum(reply.cost_usd or 0 for reply, _ in billed)
        if not self.excess_usd and billed:
            self._raise_by((known - worst) / len(billed))
        return max(known, worst) if in_doubt else known

    def _learn_from_length(self, tokens: int, params: Params, batched: bool) -> None:
        beyond = tokens - (output_cap(self._endpoint, params) or _LONGEST_REPLY)
        if beyond > _FRAMING_TOKENS:
            self._raise_by(self._cost(Usage(0, beyond), params, batched) - self.excess_usd)

    def _raise_by(self, overrun_usd: float) -> None:
        if overrun_usd > 1e-12:
            self.excess_usd = _MARGIN * (self.excess_usd + overrun_usd)
            self._on_raise(self.excess_usd)

    def _usage(self, messages: Messages, params: Params) -> Usage:
        # Parameters such as tools and schemas are read as input too.
        structured = [value for value in params.values() if isinstance(value, dict | list)]
        texts = [*(text for _, text in messages), *map(json.dumps, structured)]
        cap = output_cap(self._endpoint, params) or _LONGEST_REPLY
        return Usage(sum(len(text.encode()) + _FRAMING_TOKENS for text in texts), cap)

    def _cost(self, usage: Usage, params: Params, batched: bool) -> float:
        return cost_of(usage, self._endpoint, params, batched) or 0


def _undercounts_output(reply: Reply) -> bool:
    return is_too_few(reply.usage.output_tokens or 0, [reply.content, reply.reasoning or ""])
