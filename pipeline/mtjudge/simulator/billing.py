"""What the simulator has billed, for each model and in all."""

from collections import defaultdict
from dataclasses import dataclass, fields
from typing import Any

from mtjudge.simulator.models import mixes_attempts
from mtjudge.simulator.protocols import Bill


@dataclass
class Account:
    """What one model was asked and billed. Its times are Unix times."""

    billed: int = 0
    billed_twice: int = 0
    """This counts the calls whose messages this model had been paid for already."""
    batched: int = 0
    flex: int = 0
    priority: int = 0
    """These two count the calls that were served at that tier, whichever they asked for."""
    throttled: int = 0
    faults: int = 0
    broken_conversations: int = 0
    """This counts the prompts that showed an answer without the one that it was written after."""
    input_tokens: int = 0
    """This includes `cached_tokens` and `cache_write_tokens`."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    in_flight: int = 0
    peak_in_flight: int = 0
    first_request_at: float | None = None
    last_reply_at: float | None = None


class Billing:
    def __init__(self) -> None:
        self.accounts: defaultdict[str, Account] = defaultdict(Account)
        self._paid: set[bytes] = set()  # Of each call, only a digest is kept.

    def bill(self, bill: Bill) -> None:
        account = self.accounts[bill.prompt.model]
        account.billed += 1
        account.billed_twice += bill.prompt.digest in self._paid
        account.batched += bill.batched
        account.flex += bill.tier == "flex"
        account.priority += bill.tier == "priority"
        account.broken_conversations += mixes_attempts(bill.prompt.text)
        account.input_tokens += bill.input_tokens
        account.cached_tokens += bill.cached_tokens
        account.cache_write_tokens += bill.cache_write_tokens
        account.output_tokens += bill.output_tokens
        self._paid.add(bill.prompt.digest)

    def ledger(self) -> dict[str, Any]:
        """Return the sums over all models, peaks included, and each one's own under `models`."""
        models = {name: dict(vars(account)) for name, account in list(self.accounts.items())}
        first = min(filter(None, (m["first_request_at"] for m in models.values())), default=None)
        last = max(filter(None, (m["last_reply_at"] for m in models.values())), default=None)
        counts = [field.name for field in fields(Account) if field.type is int]
        return {
            **{count: sum(model[count] for model in models.values()) for count in counts},
            "first_request_at": first,
            "busy_seconds": last - first if first and last else 0,
            "models": models,
        }
