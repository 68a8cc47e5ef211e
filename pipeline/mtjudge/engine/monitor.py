"""What a run has done so far: running counts for the display, and events for the JSON log."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import TextIO

import structlog

from mtjudge.display import counted, dollars
from mtjudge.engine.limits.gate import Gate
from mtjudge.judging.reading import Reading
from mtjudge.planning.bound_sweep import Call, Caller
from mtjudge.planning.plan import Plan
from mtjudge.providers.limits import Amounts
from mtjudge.providers.prices import falls_back_to_standard
from mtjudge.providers.tiers import STANDARD, asked_tier, how_to_price
from mtjudge.providers.values import Failure, Reply


@dataclass
class Counts:
    """How far one model or judge has got."""

    role: str
    name: str
    wanted: int
    ok: int
    failed: int
    retries: int = 0
    calls: int = 0
    unpriced_calls: int = 0
    cost_usd: float = 0
    paused: bool = False


class Monitor:
    def __init__(self, plan: Plan, run_id: int, log: TextIO, tell: Callable[[str], None]) -> None:
        sweep, graph = plan.sweep, plan.history.graph
        self._sweep, self._tell = sweep, tell
        self.counts = {
            id_: Counts(
                c.role, c.name, graph.wanted[id_], graph.stored_ok[id_], graph.stored_unusable[id_]
            )
            for id_, c in self._sweep.callers.items()
        }
        self._limits: dict[int, Amounts] = {}
        self._unknown_reasons: set[str | None] = set()
        self._tiers_seen: set[tuple[int, str | None]] = set()
        self._tool_runs: Counter[str] = Counter()
        self._tool_errors: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.log = structlog.wrap_logger(
            structlog.WriteLogger(log),
            processors=[
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.JSONRenderer(),
            ],
            wrapper_class=structlog.make_filtering_bound_logger("info"),
        ).bind(run_id=run_id)
        self.log.info("run_started", bench=sweep.bench.name, questions=len(sweep.questions))
        for notice in plan.notices:
            self.log.warning("notice", message=notice)

    def finished(self, status: str) -> None:
        for name, errors in self._tool_errors.items():
            [(commonest, _)] = errors.most_common(1)
            self.notice(
                f"{errors.total():,} of {name}'s {counted(self._tool_runs[name], 'tool call')} "
                f"raised an exception, which the model got as the result. The commonest is "
                f"{commonest.rstrip('.')}. If the tool is at fault, edit its file or set a new "
                "'revision', and run again."
            )
        self.log.info("run_finished", status=status, tallies=[*map(vars, self.counts.values())])

    def notice(self, message: str) -> None:
        self.log.warning("notice", message=message)
        self._tell(message)

    def billed(self, caller: Caller, reply: Reply) -> None:
        counts = self.counts[caller.version.id]
        counts.calls += 1
        counts.cost_usd += reply.cost_usd or 0
        counts.unpriced_calls += reply.cost_usd is None
        if (seen := (caller.version.id, reply.service_tier)) not in self._tiers_seen:
            self._tiers_seen.add(seen)
            self._tell_of_tier(caller, reply)
        if reply.ending == "unknown" and reply.finish_reason not in self._unknown_reasons:
            self._unknown_reasons.add(reason := reply.finish_reason)
            given = f"the unknown finish reason '{reason[:80]}'" if reason else "no finish reason"
            self.notice(
                f"{caller.name} gave {given}. Such a reply may not be whole, so it is flagged and "
                "read as one that was cut off."
            )

    def _tell_of_tier(self, caller: Caller, reply: Reply) -> None:
        asked, tier = asked_tier(caller.endpoint), reply.service_tier
        if not tier or tier == asked or reply.batched:
            return
        if reply.price_source != "provider" and falls_back_to_standard(tier, caller.endpoint):
            self.notice(
                f"{caller.name} was served at the tier '{tier}', whose price is unknown, so such "
                f"calls count at the standard price. {how_to_price(tier, caller.endpoint)}"
            )
        elif asked != STANDARD:
            self.notice(
                f"{caller.name} asks for the tier '{asked}', but a reply does not report it. "
                f"Such calls are priced at the tier '{tier}'."
            )

    def overran(self, caller: Caller, excess_usd: float) -> None:
        if caller.endpoint.is_own:  # It has no worst case but what it has reported.
            return
        self.notice(
            f"{caller.name} was billed above its worst case, as where reasoning does not count "
            f"against the output cap. Each of its calls now reserves {dollars(excess_usd)} more."
        )

    def endpoint(self, caller: Caller, gate: Gate, outcome: Reply | Failure) -> None:
        """Tell what has changed at a caller's endpoint since its last attempt."""
        counts, is_down = self.counts[caller.version.id], gate.health.is_down
        if is_down and not counts.paused and isinstance(outcome, Failure):
            counts.paused = True
            patience = timedelta(seconds=round(gate.health.patience(outcome)))
            self.notice(
                f"{caller.name} is paused, and probed for up to {patience}: {outcome.message}"
            )
        elif counts.paused and not is_down:
            counts.paused = False
            self.notice(f"{caller.name} answers again.")
        if gate.limits and gate.limits is not self._limits.get(caller.version.id):
            self._limits[caller.version.id] = gate.limits
            self.log.info("limits", name=caller.name, per_minute=gate.limits)

    def tool_ran(self, caller: Caller, error: str | None = None) -> None:
        self._tool_runs[caller.name] += 1
        if error:
            self._tool_errors[caller.name][error] += 1

    def retrying(self, call: Call, failure: Failure) -> None:
        self.counts[call.key.caller_id].retries += 1
        self.log.info("retry", **self._about(call), cause=failure.cause, message=failure.message)

    def result(self, call: Call, reading: Reading) -> None:
        counts = self.counts[call.key.caller_id]
        if reading.status == "ok":
            counts.ok += 1
            return
        counts.failed += 1
        why = {"status": reading.status, "cause": reading.cause, "message": reading.message}
        self.log.warning("no_result", **self._about(call), **why)

    def _about(self, call: Call) -> dict[str, object]:
        return {
            "name": self._sweep.callers[call.key.caller_id].name,
            "question_id": self._sweep.questions[call.key.question_key].id,
            "turn": call.key.turn,
            "sample": call.key.sample,
            "call_id": call.id,
        }
