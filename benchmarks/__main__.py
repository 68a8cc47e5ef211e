"""Run the benchmarks. Markdown goes to stdout. The exit status is 1 if a target was missed."""

import argparse
import os
import platform
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.peers.peer import PEERS
from benchmarks.scenarios import (
    adaptive,
    chaos,
    faults,
    history,
    kill,
    logs,
    long_answers,
    peers,
    plan,
    quota,
    ratings,
    readers,
    reads,
    report,
    volume,
    waits,
)
from benchmarks.setting import HISTORY, SIMULATOR, Failed, Setting, say
from benchmarks.tables import Figure, Table

SCENARIOS: dict[str, Callable[[Setting], Table]] = {
    "quota-rpm": partial(quota.measure, "rpm", True),
    "quota-tpm": partial(quota.measure, "tpm", True),
    "quota-rpm-no-headers": partial(quota.measure, "rpm", False),
    "quota-tpm-no-headers": partial(quota.measure, "tpm", False),
    "strays": waits.strays,
    "slow-model": waits.slow_model,
    "output-cap": waits.output_cap,
    "faults": faults.measure,
    "kill": kill.measure,
    "volume": volume.measure,
    "two-million": volume.measure_two_million,
    "long-answers": long_answers.measure,
    "plan": plan.measure,
    "logs": logs.measure,
    "chaos": chaos.measure,
    "readers": readers.measure,
    "history": history.measure,
    "reads": reads.measure,
    "ratings": ratings.measure,
    "adaptive": adaptive.measure,
    "report": report.measure,
    "peers": peers.measure,
}


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("scenarios", nargs="*", help=f"{', '.join(SCENARIOS)}; quota is all four; default: all")
    add("--scale", type=float, default=1, help="the share of the full size to run, up to 1")
    add("--no-peers", action="store_true", help="leave the peers out")
    add("--peer", action="append", choices=PEERS, help="only this peer; may be repeated")
    add("--server", type=shlex.split, metavar="COMMAND", help="in place of the simulator")
    add("--seed", type=int, default=0, help="for the server and the moments of the kills")
    add("--workers", type=int, help="actors in the volume scenario; default: mtjudge's")
    add("--history", type=int, default=HISTORY, metavar="CALLS", help="in the large database")
    add("--keep", type=Path, metavar="FOLDER", help="leave the databases and logs there")
    options = parser.parse_intermixed_args()
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, which needs Linux")
    if not 0 < options.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    asked = options.scenarios or list(SCENARIOS)
    if unknown := set(asked) - {"quota", *SCENARIOS}:
        parser.error(f"there is no scenario {min(unknown)}; choose from {', '.join(SCENARIOS)}")
    options.scenarios = [
        name
        for name in SCENARIOS
        if {name, name.partition("-")[0]} & set(asked)
        and not (name == "peers" and options.no_peers)
    ]
    return options


def heading(setting: Setting) -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    packages = ", ".join(f"{p} {version(p)}" for p in ("mtjudge", "ray", "duckdb", "aiohttp"))
    server = "the simulator" if setting.server == SIMULATOR else f"`{shlex.join(setting.server)}`"
    text = (
        f"# Benchmarks\n\n{len(os.sched_getaffinity(0))} {platform.machine()} cores, shared with "
        f"the server, and {memory:.0f} GiB. Python {platform.python_version()}, {packages}. "
        f"The server is {server}."
    )
    if setting.scale < 1:
        text += f"\n\n**At {setting.scale:g} of the full size.** The targets are for the full size."
    return text


def attempt(name: str, setting: Setting) -> Table:
    say(f"{name} ...")
    started = time.monotonic()
    try:
        table = SCENARIOS[name](setting)
    except (Failed, OSError, subprocess.TimeoutExpired) as error:
        table = Table(name, "", [Figure("The scenario", f"failed: {error}", "finishes", False)])
    say(f"{name} took {time.monotonic() - started:.0f} s")
    return table


def main() -> int:
    options = read_options()
    with tempfile.TemporaryDirectory(prefix="mtjudge-bench-") as scratch:
        setting = Setting(
            (options.keep or Path(scratch)).resolve(),
            tuple(options.server or SIMULATOR),
            options.scale,
            options.seed,
            tuple(options.peer or PEERS),
            options.workers,
            options.history,
        )
        setting.folder.mkdir(parents=True, exist_ok=True)
        print(heading(setting), flush=True)
        missed = 0
        for name in options.scenarios:
            table = attempt(name, setting)
            print(f"\n{table}", flush=True)
            missed += len(table.missed)
    print(f"\nTargets missed: {missed}.")
    return 1 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
