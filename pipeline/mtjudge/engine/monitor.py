"""What a run has done so far: running counts for the display, and events for the JSON log."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import TextIO

import structlog

from mtjudge.display import dollars
from mtjudge.engine.limits.gate import Gate
from mtjudge.judging.reading import Reading
from mtjudge.planning.bound_sweep import Call, Caller, Job
from mtjudge.planning.work_graph import WorkGraph
from mtjudge.providers.limits import Amounts
from mtjudge.providers.values import Failure, Reply


@dataclass
class Tally:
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
    def __init__(
        self, job: Job, graph: WorkGraph, run_id: int, log: TextIO, tell: Callable[[str], None]
    ) -> None:
        self.tallies = {
            id_: Tally(
                c.role, c.name, graph.wanted[id_], graph.stored_ok[id_], graph.stored_unusable[id_]
            )
            for id_, c in job.callers.items()
        }
        self._job, self._tell = job, tell
        self._limits: dict[int, Amounts] = {}
        self._unknown_reasons: set[str | None] = set()
        self.log = structlog.wrap_logger(
            structlog.WriteLogger(log),
            processors=[
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.JSONRenderer(),
            ],
            wrapper_class=structlog.make_filtering_bound_logger("info"),
        ).bind(run_id=run_id)

    def notice(self, message: str) -> None:
        self.log.warning("notice", message=message)
        self._tell(message)

    def billed(self, caller: Caller, reply: Reply) -> None:
        tally = self.tallies[caller.version.id]
        tally.calls += 1
        tally.cost_usd += reply.cost_usd or 0
        tally.unpriced_calls += reply.cost_usd is None
        if reply.ending == "unknown" and reply.finish_reason not in self._unknown_reasons:
            self._unknown_reasons.add(reason := reply.finish_reason)
            given = f"the unknown finish reason '{reason[:80]}'" if reason else "no finish reason"
            self.notice(
                f"{caller.name} gave {given}. Such a reply may not be whole, so it is flagged and "
                "read as one that was cut off."
            )

    def overran(self, caller: Caller, excess_usd: float) -> None:
        self.notice(
            f"{caller.name} was billed above its worst case, as where reasoning does not count "
            f"against the output cap. Each of its calls now reserves {dollars(excess_usd)} more."
        )

    def endpoint(self, caller: Caller, gate: Gate, outcome: Reply | Failure) -> None:
        """Tell what has changed at a caller's endpoint since its last attempt."""
        tally, is_down = self.tallies[caller.version.id], gate.health.down_since is not None
        if is_down and not tally.paused and isinstance(outcome, Failure):
            tally.paused = True
            patience = timedelta(seconds=round(gate.health.patience(outcome)))
            self.notice(
                f"{caller.name} is paused, and probed for up to {patience}: {outcome.message}"
            )
        elif tally.paused and not is_down:
            tally.paused = False
            self.notice(f"{caller.name} answers again.")
        if gate.limits and gate.limits is not self._limits.get(caller.version.id):
            self._limits[caller.version.id] = gate.limits
            self.log.info("limits", name=caller.name, per_minute=gate.limits)

    def retrying(self, caller: Caller, call: Call, failure: Failure) -> None:
        self.tallies[caller.version.id].retries += 1
        self.log.info("retry", **self._about(call), cause=failure.cause, message=failure.message)

    def settled(self, call: Call, reading: Reading) -> None:
        tally = self.tallies[call.task.lineup.caller_id]
        if reading.status == "ok":
            tally.ok += 1
            return
        tally.failed += 1
        self.log.warning(
            "no_result",
            **self._about(call),
            status=reading.status,
            cause=reading.cause,
            message=reading.message,
        )

    def _about(self, call: Call) -> dict[str, object]:
        question, turn, lineup = call.task
        return {
            "name": self._job.callers[lineup.caller_id].name,
            "question_id": self._job.questions[question].id,
            "turn": turn,
            "call_id": call.id,
        }
