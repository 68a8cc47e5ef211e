"""Faults, throttling, killed actors and killed drivers at once. The test suite runs it small."""

import json
import random
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.processes import Process, Program
from benchmarks.server import Server, serve
from benchmarks.setting import Setting
from benchmarks.sweep import ENDED, PROTOCOLS, Sweep
from benchmarks.tables import Figure, Table, exactly

# A simulated answer ends in its own hexadecimal id, and that of the answer before it.
_MIXED_ANSWERS = r"""
    with signed as (
        select model, question_id, turn, regexp_extract_all(text, '\b[0-9a-f]{3,8}\b') as ids
        from answers
        where status = 'ok'
    )
    select count(*)
    from signed as earlier
    join signed as later using (model, question_id)
    where later.turn = earlier.turn + 1 and not list_has_any(earlier.ids, later.ids)
"""


@dataclass(frozen=True)
class Faults:
    models: int
    questions: int
    actor_kills: int
    driver_kills: int
    flags: str


class Kill(NamedTuple):
    billed: int
    """It happens when the server has billed this many calls."""
    target: str


def measure(setting: Setting) -> Table:
    faults = Faults(
        models=4,
        questions=setting.scaled(60, least=10),
        actor_kills=setting.scaled(6),
        driver_kills=setting.scaled(5),
        flags="--faults 0.1 --rpm 2400 --no-headers --latency 0.2",
    )
    return measure_under(faults, setting)


def measure_under(faults: Faults, setting: Setting) -> Table:
    with serve(setting) as server:
        undisturbed = _sweep(faults, setting, server)
        with undisturbed.start(workers=0) as run:
            run.finish()
    with serve(setting, faults.flags) as server:
        sweep = _sweep(faults, setting, server)
        killed = _run_with_kills(sweep, server, faults, random.Random(setting.seed))
        ledger = server.read()
    results = sweep.results()
    keys, expected_keys = (
        Counter(key for key, _ in results),
        Counter(key for key, _ in undisturbed.results()),
    )
    differing = (keys - expected_keys).total() + (expected_keys - keys).total()
    return Table(
        f"Chaos: `{faults.flags}`",
        f"{sweep.calls:,} calls on three protocols, with seed {setting.seed}. The sweep is started "
        "again only after its driver is killed: a run must outlive its actors by itself.",
        [
            exactly("Keys that differ from an undisturbed run's", differing, 0),
            exactly("Results that are ok", sum(s == "ok" for _, s in results), sweep.calls),
            exactly("Mixed conversations shown to a judge", ledger["broken_conversations"], 0),
            exactly("Mixed conversations stored", sweep.count(_MIXED_ANSWERS), 0),
            exactly("Actors killed", killed["actor"], faults.actor_kills),
            exactly("Drivers killed", killed["driver"], faults.driver_kills),
            Figure("Faults met", f"{ledger['faults']:,}", "some", ledger["faults"] > 0),
            Figure("429s met", f"{ledger['throttled']:,}", "some", ledger["throttled"] > 0),
            Figure("Calls paid again", f"{ledger['billed'] - sweep.calls:,}"),
        ],
    )


def _sweep(faults: Faults, setting: Setting, server: Server) -> Sweep:
    folder = setting.new_folder("chaos")
    # Questions of no category are sampled above temperature 0, so that attempts differ.
    questions = (
        {"question_id": n, "turns": [f"Invent riddle {n}.", "Now solve it."]}
        for n in range(faults.questions)
    )
    (folder / "riddles.jsonl").write_text("".join(json.dumps(row) + "\n" for row in questions))
    return Sweep(
        folder,
        server,
        models=faults.models,
        questions=faults.questions,
        protocols=PROTOCOLS,
        bench="riddles.jsonl",
    )


def _run_with_kills(
    sweep: Sweep, server: Server, faults: Faults, rng: random.Random
) -> Counter[str]:
    """Run the sweep to its end, and count the actors and drivers that were killed."""
    targets = ["actor"] * faults.actor_kills + ["driver"] * faults.driver_kills
    rng.shuffle(targets)
    # They crowd towards the start, where conversations are half done and could be mixed.
    shares = (0.7 * ((n + rng.uniform(0.5, 1)) / len(targets)) ** 2 for n in range(len(targets)))
    kills = [Kill(1 + int(s * sweep.calls), v) for s, v in zip(shares, targets, strict=True)]
    killed: Counter[str] = Counter()
    while True:
        with sweep.start(workers=2) as run:
            while kills and _wait_for(kills[0], run, server):
                target = kills.pop(0).target
                if target == "driver":
                    run.kill()
                    killed[target] += 1
                    break
                if actors := _actors(run):
                    rng.choice(actors).kill()
                    killed[target] += 1
            else:
                run.finish(ENDED)
                return killed


def _wait_for(kill: Kill, run: Program, server: Server) -> bool:
    # Each kill waits for a new call, so that it meets a run that is at work again.
    billed = max(kill.billed, server.read()["billed"] + 1)
    return run.watch(lambda: server.read()["billed"] >= billed and _actors(run))


def _actors(run: Program) -> list[Process]:
    titled = ((process, process.title) for process in sorted(run.descendants()))
    return [p for p, title in titled if title.startswith("ray::") and "Worker" in title]
