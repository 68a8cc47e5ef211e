"""The provider that a scenario runs against: the simulator, or a program with its interface."""

import json
import select
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any

from benchmarks.setting import Failed, Setting

JUDGE = "judge"
_START_SECONDS = 60
# This only matters if the benchmark is killed and cannot stop it.
_LIFETIME_SECONDS = 3600


@dataclass(frozen=True)
class Ledger:
    """What the server had billed at one moment, in all or for one model."""

    at: float
    figures: Mapping[str, Any]

    def __getitem__(self, name: str) -> int:
        return int(self.figures.get(name, 0))

    def of(self, model: str) -> "Ledger":
        return Ledger(self.at, self.figures["models"].get(model, {}))

    @property
    def requests(self) -> int:
        return self["billed"] + self["throttled"] + self["faults"]

    @property
    def busy_seconds(self) -> float:
        """Return the time from the first request to the last reply."""
        if not self.figures["busy_seconds"]:
            raise Failed("the server sent no reply")
        return float(self.figures["busy_seconds"])

    @property
    def first_request_at(self) -> float | None:
        moment: float | None = self.figures.get("first_request_at")
        return moment


class Server:
    def __init__(self, url: str) -> None:
        self.url = url
        self.readings: list[Ledger] = []

    def read(self) -> Ledger:
        with closing(HTTPConnection(self.url.removeprefix("http://"), timeout=60)) as connection:
            connection.request("GET", "/ledger")
            figures = json.load(connection.getresponse())
        self.readings.append(Ledger(time.time(), figures))
        return self.readings[-1]

    def judge_seconds(self) -> float:
        """Return the time from the judge's first request to the last reply, which is its own."""
        last = self.read()
        first = last.first_request_at or 0
        # Where a server does not time each model, the last reading without the judge must do.
        idle = [reading.at for reading in self.readings if not reading.of(JUDGE).requests]
        began = last.of(JUDGE).first_request_at or max([first, *idle])
        return first + last.busy_seconds - began


@contextmanager
def serve(setting: Setting, flags: str = "") -> Iterator[Server]:
    usual = ["--seed", str(setting.seed), "--lifetime", str(_LIFETIME_SECONDS)]
    words = [*setting.server, *flags.split(), *usual]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            spoke, _, _ = select.select([process.stdout], [], [], _START_SECONDS)
            url = process.stdout.readline().strip() if spoke else ""
            if not url.startswith("http://127.0.0.1:"):
                raise Failed(f"the server printed {url!r}, not a URL on 127.0.0.1")
            yield Server(url)
        finally:
            process.kill()
