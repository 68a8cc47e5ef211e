"""Installing a peer, and starting it on a job."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import Program
from benchmarks.server import Server
from benchmarks.setting import Failed, say
from benchmarks.workload import judging_job

_HERE = Path(__file__).resolve().parent
_ENVIRONMENTS = _HERE.parent / ".peers"


class Job:
    """A folder with the work in it. A peer that is started there again resumes, if it can."""

    def __init__(self, folder: Path, models: int, questions: int) -> None:
        job = judging_job(models, questions)
        self.folder, self.calls = folder, len(job["prompts"])
        (folder / "job.json").write_text(json.dumps(job))

    def finish(self, run: Program) -> None:
        run.finish()
        verdicts = int((self.folder / "verdicts.txt").read_text())
        if verdicts != self.calls:
            raise Failed(f"{verdicts:,} verdicts of {self.calls:,}")


@dataclass(frozen=True)
class Peer:
    name: str
    title: str
    package: str
    under_quota: int = 0
    """It has this many calls in flight under a quota. 0 leaves that to the peer."""

    @property
    def version(self) -> str:
        pins = self._pins.read_text()
        return str(re.findall(rf"(?m)^{self.package}==(.+)$", pins)[0])

    def install(self) -> None:
        folder = _ENVIRONMENTS / self.name
        receipt = folder / "installed.txt"
        if receipt.is_file() and receipt.read_text() == self._pins.read_text():
            return
        say(f"  Installing {self.title} in {folder}")
        for words in (
            [sys.executable, "-m", "venv", "--clear", str(folder)],
            [self._python, "-m", "pip", "install", "--quiet", "--no-deps", "-r", str(self._pins)],
        ):
            done = subprocess.run(words, capture_output=True, text=True, check=False)
            if done.returncode:
                say(done.stderr[-2000:])
                raise Failed(f"{words[2]} exited {done.returncode}")
        receipt.write_text(self._pins.read_text())

    def start(self, job: Job, server: Server, in_flight: int, unlimited: bool = False) -> Program:
        """Start the peer. `unlimited` tells it to assume no rate limit."""
        driver = _HERE / "drivers" / f"with_{self.name}.py"
        words = [self._python, str(driver), f"{server.url}/v1", str(in_flight)]
        # It inherits no keys, proxies or settings, and its caches stay with the job.
        environment = {"PATH": os.defpath, "HOME": str(job.folder), "LANG": "C.UTF-8"}
        return Program(words + ["--unlimited"] * unlimited, job.folder, environment)

    @property
    def _pins(self) -> Path:
        return _HERE / "pins" / f"{self.name}.txt"

    @property
    def _python(self) -> str:
        return str(_ENVIRONMENTS / self.name / "bin/python")


PEERS = {
    peer.name: peer
    for peer in (
        # 40 calls a second that take half a second each. One 429 stops a thread for 10 s.
        Peer("fastchat", "FastChat", "fschat", under_quota=20),
        Peer("inspect", "Inspect", "inspect[-_]ai"),
        Peer("curator", "Curator", "bespokelabs[-_]curator"),
    )
}
