"""A program under test, with the processes that it starts. Reads /proc, so Linux only."""

import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from benchmarks.setting import Failed

POLL_SECONDS = 0.05
_LONGEST_RUN_SECONDS = 3000
# Reading PSS walks page tables, which takes time from the run.
SAMPLE_SECONDS = 1


class Process(NamedTuple):
    pid: int
    born: str
    """Its start time tells it from a later process with the same id."""

    @property
    def title(self) -> str:
        return _read(self.pid, "cmdline").partition("\0")[0].strip()

    @property
    def pss_bytes(self) -> int:
        found = re.search(r"^Pss: +(\d+) kB", _read(self.pid, "smaps_rollup"), re.MULTILINE)
        return 1024 * int(found[1]) if found else 0

    @property
    def cpu_seconds(self) -> float:
        """It counts all of its threads, and none of its children."""
        ticks = _read(self.pid, "stat").rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def kill(self) -> None:
        if (stat := _stat(self.pid)) and stat.born == self.born:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


class Use(NamedTuple):
    """What a program used, as last sampled."""

    peak_bytes: int
    """The PSS of all of its processes."""
    own_cpu_seconds: float
    all_cpu_seconds: float


class Program:
    """A program that starts at once. After the `with` block, none of its processes is left."""

    def __init__(self, words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
        self._log = folder / "output.txt"
        # A killed Ray leaves its files behind. The path must be short, since sockets go there.
        self._temp = tempfile.mkdtemp(prefix="b", dir="/tmp")
        self._seen: set[Process] = set()
        self._started = time.monotonic()
        self.seconds = 0.0
        """It had run this long when it was last seen alive, or when it ended."""
        with self._log.open("a") as log:
            self._child = subprocess.Popen(
                words,
                cwd=folder,
                env={**environment, "TMPDIR": self._temp},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        for process in self._seen:
            process.kill()
        shutil.rmtree(self._temp, ignore_errors=True)

    def descendants(self) -> list[Process]:
        """Return the program's own process and its descendants, including orphaned ones."""
        stats = {int(p.name): s for p in Path("/proc").glob("[0-9]*") if (s := _stat(int(p.name)))}
        children = defaultdict(list)
        for pid, stat in stats.items():
            children[stat.parent].append(pid)
        pids = [pid for pid, stat in stats.items() if stat.leader == self._child.pid]
        for pid in pids:
            pids.extend(child for child in children[pid] if child not in pids)
        descendants = [Process(pid, stats[pid].born) for pid in pids]
        self._seen.update(descendants)
        return descendants

    def watch(self, until: Callable[[], object] = lambda: False) -> bool:
        """Return True as soon as `until` holds, or False if the program ends first."""
        while True:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(POLL_SECONDS)
            self.seconds = time.monotonic() - self._started
            if self._child.returncode is not None:
                return False
            if self.seconds > _LONGEST_RUN_SECONDS:
                raise Failed(f"still running after {_LONGEST_RUN_SECONDS} s")
            if until():
                return True

    def follow(self, observe: Callable[[], object]) -> None:
        """Call `observe` again and again until the program ends."""
        while self.watch(lambda: True):
            observe()

    def measure(self, interval: float = SAMPLE_SECONDS) -> Use:
        """Watch the program to its end, which must be a success."""
        samples: list[int] = []
        cpu: dict[int, float] = {}
        members = self.descendants()
        while self.watch(lambda: True):
            if self.seconds >= len(samples) * interval:
                members = self.descendants()
                samples.append(sum(process.pss_bytes for process in members))
            cpu |= {
                process.pid: process.cpu_seconds or cpu.get(process.pid, 0) for process in members
            }
        self.finish()
        return Use(max(samples), cpu[self._child.pid], sum(cpu.values()))

    def finish(self, accept: Sequence[int] = (0,)) -> None:
        self.watch()
        if self._child.returncode not in accept:
            last_output = " ".join(self._log.read_text(errors="replace").split())[-300:]
            raise Failed(f"exit status {self._child.returncode}: ...{last_output}")

    def kill(self) -> float:
        """`kill -9` the program alone, and return the Unix time. Its children are left to cope."""
        self.descendants()
        self._child.kill()
        moment = time.time()
        self._child.wait()
        self.descendants()
        return moment


def children_cpu_seconds() -> float:
    """Return the CPU that the programs which this one has waited for have used so far."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


class _Stat(NamedTuple):
    parent: int
    leader: int
    born: str


def _stat(pid: int) -> _Stat | None:
    fields = _read(pid, "stat").rpartition(")")[2].split()
    return _Stat(int(fields[1]), int(fields[3]), fields[19]) if fields else None


def _read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:  # It has ended.
        return ""
