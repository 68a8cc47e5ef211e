"""What `kill -9` of the driver costs, again and again in one sweep."""

import math
import random
import time
from dataclasses import dataclass

from benchmarks.processes import POLL_SECONDS, Program
from benchmarks.server import Ledger, Server, serve
from benchmarks.setting import QUESTIONS, Failed, Setting
from benchmarks.sweep import ENDED, Sweep
from benchmarks.tables import Figure, Table, exactly, markdown

IN_FLIGHT = 64
_LATENCY, _SPREAD = 0.5, 0.3
FLAGS = f"--latency {_LATENCY} --spread {_SPREAD}"
_MEAN_LATENCY = _LATENCY * math.exp(_SPREAD**2 / 2)
_UNSAVED_SECONDS = 0.5
_QUIET_SECONDS = 3
_LATEST_CALL_SECONDS = 1
_KILLS = 7


@dataclass(frozen=True)
class Moment:
    billed: int = 0
    """The server has billed this many calls of the sweep."""
    seconds: float = 0
    """This run was started this long ago."""


@dataclass(frozen=True)
class Kill:
    in_flight: int
    allowed: int
    """These calls may be paid again: those in flight, plus half a second of replies."""
    late_calls: int
    latest_seconds: float


def kill(program: Program, server: Server) -> Kill:
    """Kill it now, and watch what its orphans do. The server must have been read all along."""
    moment = program.kill()
    at_kill = latest = server.read()
    while time.time() < latest.at + _QUIET_SECONDS:
        time.sleep(POLL_SECONDS)
        if (reading := server.read()).requests > latest.requests:
            latest = reading

    def billed_in_last(seconds: float) -> int:
        then = min(server.readings, key=lambda reading: abs(reading.at - (moment - seconds)))
        return at_kill["billed"] - then["billed"]

    late_calls = latest.requests - at_kill.requests
    # A call is billed on arrival, so those of the last mean latency are as many as are in flight.
    recent = billed_in_last(_MEAN_LATENCY)
    replies = billed_in_last(_MEAN_LATENCY + _UNSAVED_SECONDS) - recent
    in_flight = min(recent, IN_FLIGHT)
    return Kill(in_flight, in_flight + replies, late_calls, latest.at - moment if late_calls else 0)


def measure(setting: Setting) -> Table:
    rng = random.Random(setting.seed)
    kills: list[Kill] = []
    lost: list[int] = []
    with serve(setting, FLAGS) as server:
        sweep = Sweep(
            setting.new_folder("kill"),
            server,
            models=4,
            questions=setting.scaled(QUESTIONS, least=16),
            limits={"sim-openai": {"concurrency": IN_FLIGHT}},
        )
        count = setting.scaled(_KILLS, least=2)
        # One moment in each stretch of the sweep, so that every run gets up to speed.
        marks = [int(0.9 * sweep.calls * (n + rng.uniform(0.5, 1)) / count) for n in range(count)]
        moments = [Moment(billed=mark) for mark in marks]
        moments.insert(1, Moment(seconds=rng.uniform(0.5, 3)))
        for moment in moments:
            kills.append(_run_and_kill(sweep, server, moment, sum(lost)))
            stored = sweep.count("select count(*) from calls")
            lost.append(server.read()["billed"] - stored - sum(lost))
        with sweep.start(workers=2) as run:
            run.finish(ENDED)
        ledger = server.read()
    return _table(sweep, ledger, kills, lost)


def _run_and_kill(sweep: Sweep, server: Server, moment: Moment, lost: int) -> Kill:
    with sweep.start(workers=2) as run:

        def due() -> bool:
            return server.read()["billed"] - lost >= moment.billed and run.seconds >= moment.seconds

        if not run.watch(due):
            run.finish()
            raise Failed("the run ended before it could be killed")
        return kill(run, server)


def _table(sweep: Sweep, ledger: Ledger, kills: list[Kill], lost: list[int]) -> Table:
    again, allowed = ledger["billed"] - sweep.calls, sum(k.allowed for k in kills)
    over = sum(paid > k.allowed for k, paid in zip(kills, lost, strict=True))
    latest = max(k.latest_seconds for k in kills)
    return Table(
        f"`kill -9` of the driver: `{FLAGS}`",
        f"{sweep.calls:,} calls, at most {IN_FLIGHT} in flight, killed {len(kills)} times at "
        "seeded moments; the second falls in the first seconds of a run. Paid again is what the "
        "server billed and the database lacks. In flight is estimated, as the calls that arrived "
        "within one mean latency before the kill; allowed adds the half second before that.",
        [
            exactly("Results that are ok", sweep.ok_results(), sweep.calls),
            exactly("Replies stored", sweep.count("select count(*) from calls"), sweep.calls),
            Figure("Paid again in all", f"{again:,}", f"{allowed:,} or less", again <= allowed),
            exactly("Kills that cost more than allowed", over, 0),
            Figure("Calls that arrived after a kill", f"{sum(k.late_calls for k in kills):,}"),
            Figure(
                "The latest of them",
                f"{latest:.2f} s after",
                f"under {_LATEST_CALL_SECONDS} s",
                latest < _LATEST_CALL_SECONDS,
            ),
            exactly("Conversations mixed from two attempts", ledger["broken_conversations"], 0),
        ],
        markdown(
            ("Kill", "In flight", "Allowed", "Paid again", "Arrived after", "The latest, s"),
            [
                (n, k.in_flight, k.allowed, paid, k.late_calls, f"{k.latest_seconds:.2f}")
                for n, (k, paid) in enumerate(zip(kills, lost, strict=True), 1)
            ],
        ),
    )
