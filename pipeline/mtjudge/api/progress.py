"""Progress on stderr: a live display on a terminal, and a plain line now and then elsewhere."""

import asyncio
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event, Thread

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from mtjudge.api.streams import for_messages
from mtjudge.display import bill, counted, dollars, inert
from mtjudge.engine.monitor import Counts
from mtjudge.errors import Error
from mtjudge.planning.estimate import Estimate, describe
from mtjudge.timing import TIMING

FRAME_SECONDS = 0.25
USUAL_USD_FOR_A_CALL = 0.005


class Progress:
    def __init__(self, quiet: bool, ask_above_usd: float | None = None) -> None:
        self._ask_above_usd = ask_above_usd
        self._stderr = for_messages(sys.stderr)
        self._console = Console(file=self._stderr, quiet=quiet, highlight=False)
        self._started = time.monotonic()

    def notice(self, message: str) -> None:
        self._console.print(Text(inert(message), style="yellow"), soft_wrap=True)

    @contextmanager
    def step(self, what: str) -> Iterator[None]:
        timing, is_done = TIMING.get(), Event()

        def show() -> None:
            if is_done.wait(timing.slow_step):
                return
            if self._console.is_terminal:
                line = Spinner("line", Text(what))
                with Live(line, console=self._console, transient=True, redirect_stdout=False):
                    is_done.wait()
            while not is_done.is_set():
                self._say(f"{self._elapsed} {what} ...")
                is_done.wait(timing.progress_line)

        (thread := Thread(target=show, name="mtjudge-progress")).start()
        try:
            yield
        finally:
            is_done.set()
            thread.join()

    async def announce(self, estimates: Sequence[Estimate], budget: float | None) -> None:
        if not any(each.calls for each in estimates):
            return
        capped = "" if budget is None else f" The budget is {dollars(budget)}."
        self._say(inert(f"To do: {describe(estimates)}.{capped}"))
        reason = self._ask_above_usd is not None and reason_to_ask(
            estimates, budget, self._ask_above_usd
        )
        if not reason or not _has_terminal():
            return
        print(f"{reason} Go on? [y/N] ", end="", file=self._stderr, flush=True)
        if (await _next_line()).strip().lower() not in ("y", "yes"):
            raise Error("Nothing was spent. To run without the question, add --yes.")

    async def watch(self, counts: Sequence[Counts]) -> None:
        try:
            await (self._live(counts) if self._console.is_terminal else self._lines(counts))
        finally:
            self._say(self._summary(counts))

    async def _lines(self, counts: Sequence[Counts]) -> None:
        while True:
            await asyncio.sleep(TIMING.get().progress_line)
            self._say(self._summary(counts))

    async def _live(self, counts: Sequence[Counts]) -> None:
        with Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        ) as live:
            while True:
                live.update(self._frame(counts), refresh=True)
                await asyncio.sleep(FRAME_SECONDS)

    def _frame(self, counts: Sequence[Counts]) -> Table:
        table = Table(
            box=None, show_header=False, caption=self._summary(counts), caption_justify="left"
        )
        # Where they do not all fit, the judges and the models with most left to do are shown.
        urgent = sorted(counts, key=lambda t: (t.role != "judge", t.ok - t.wanted))
        shown = urgent[: max(1, self._console.height - 4)]
        for each in (each for each in counts if each in shown):
            table.add_row(
                Text(each.name, no_wrap=True),
                ProgressBar(each.wanted, each.ok + each.failed, width=24),
                f"{each.ok:,}/{each.wanted:,}",
                Text(", ".join(_troubles([each])), style="yellow"),
            )
        return table

    def _summary(self, counts: Sequence[Counts]) -> str:
        calls, unpriced = sum(t.calls for t in counts), sum(t.unpriced_calls for t in counts)
        parts = [
            f"{sum(t.ok for t in counts):,} of {sum(t.wanted for t in counts):,} results",
            *_troubles(counts),
            counted(calls, "call"),
            bill(sum(t.cost_usd for t in counts), calls, unpriced),
        ]
        return f"{self._elapsed} {', '.join(parts)}"

    @property
    def _elapsed(self) -> str:
        return f"[{timedelta(seconds=round(time.monotonic() - self._started))}]"

    def _say(self, line: str) -> None:
        self._console.print(Text(line), soft_wrap=True)


def reason_to_ask(estimates: Sequence[Estimate], budget: float | None, limit: float) -> str | None:
    most = sum(each.cost_high or 0 for each in estimates)
    if most > limit and (budget is None or budget > limit):
        return f"That may cost more than {dollars(limit)}."
    # An unknown price is not a price of nothing.
    unpriced = sum(each.calls for each in estimates if each.cost_high is None)
    if most + unpriced * USUAL_USD_FOR_A_CALL > limit and budget is None:
        return f"With the unpriced calls, that may cost more than {dollars(limit)}."
    return None


def _has_terminal() -> bool:
    """A job in the background has none, since it would be stopped for reading."""
    with suppress(OSError, ValueError, AttributeError):
        return sys.stderr.isatty() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return False


async def _next_line() -> str:
    """Read on the loop and not in a thread, so that Ctrl-C ends the wait."""
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    with suppress(OSError):  # The terminal has hung up.
        return sys.stdin.readline()
    return ""


def _troubles(counts: Sequence[Counts]) -> list[str]:
    troubles = {
        "failed": sum(each.failed for each in counts),
        "retried": sum(each.retries for each in counts),
        "paused": sum(each.paused for each in counts),
    }
    return [f"{number:,} {what}" for what, number in troubles.items() if number]
