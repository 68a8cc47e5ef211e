"""The provider's side of the story. Of each call, only a digest is kept."""

import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from mtjudge.simulator.dialects import Bill

_SUMMED = (
    "billed",
    "billed_twice",
    "batched",
    "throttled",
    "faults",
    "broken_conversations",
    "input_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "output_tokens",
    "in_flight",
    "peak_in_flight",
)


@dataclass
class Account:
    """One model's figures. Times are Unix times."""

    billed: int = 0
    billed_twice: int = 0
    """Calls whose messages this model had been paid for already."""
    batched: int = 0
    """Those of the billed calls that came in a batch."""
    throttled: int = 0
    faults: int = 0
    broken_conversations: int = 0
    """Prompts that showed an answer without the earlier one that it was written after."""
    input_tokens: int = 0
    """Includes the next two."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    in_flight: int = 0
    peak_in_flight: int = 0
    first_request_at: float | None = None
    last_reply_at: float | None = None


class Books:
    def __init__(self) -> None:
        self.accounts: defaultdict[str, Account] = defaultdict(Account)
        self._paid: set[bytes] = set()

    def bill(self, account: Account, bill: Bill) -> None:
        account.billed += 1
        account.billed_twice += bill.prompt.digest in self._paid
        account.batched += bill.batched
        account.input_tokens += bill.input_tokens
        account.cached_tokens += bill.cached_tokens
        account.cache_write_tokens += bill.cache_write_tokens
        account.output_tokens += bill.output_tokens
        self._paid.add(bill.prompt.digest)

    def ledger(self) -> dict[str, Any]:
        """Sums over the models (of their peaks too), and each one's own under `models`."""
        models = {name: dict(vars(account)) for name, account in list(self.accounts.items())}
        first = min(filter(None, (m["first_request_at"] for m in models.values())), default=None)
        last = max(filter(None, (m["last_reply_at"] for m in models.values())), default=None)
        return {
            **{figure: sum(model[figure] for model in models.values()) for figure in _SUMMED},
            "first_request_at": first,
            "busy_seconds": last - first if first and last else 0,
            "cpu_seconds": time.process_time(),
            "models": models,
        }
