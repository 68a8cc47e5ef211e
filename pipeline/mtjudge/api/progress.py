"""Progress on stderr: a live display on a terminal, and a plain line now and then elsewhere."""

import asyncio
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from mtjudge.api.streams import for_messages
from mtjudge.display import bill, counted, dollars, inert
from mtjudge.engine.monitor import Tally
from mtjudge.errors import Error
from mtjudge.planning.estimate import Forecast, describe

LINE_SECONDS = 10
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

    async def announce(self, forecasts: Sequence[Forecast], budget: float | None) -> None:
        if not any(each.calls for each in forecasts):
            return
        capped = "" if budget is None else f" The budget is {dollars(budget)}."
        self._say(inert(f"To do: {describe(forecasts)}.{capped}"))
        worry = self._ask_above_usd is not None and _worry(forecasts, budget, self._ask_above_usd)
        if not worry or not _has_terminal():
            return
        print(f"{worry} Go on? [y/N] ", end="", file=self._stderr, flush=True)
        if (await _next_line()).strip().lower() not in ("y", "yes"):
            raise Error("Nothing was spent. To run without the question, add --yes.")

    async def watch(self, tallies: Sequence[Tally]) -> None:
        try:
            await (self._live(tallies) if self._console.is_terminal else self._lines(tallies))
        finally:
            self._say(self._summary(tallies))

    async def _lines(self, tallies: Sequence[Tally]) -> None:
        while True:
            await asyncio.sleep(LINE_SECONDS)
            self._say(self._summary(tallies))

    async def _live(self, tallies: Sequence[Tally]) -> None:
        with Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        ) as live:
            while True:
                live.update(self._frame(tallies), refresh=True)
                await asyncio.sleep(FRAME_SECONDS)

    def _frame(self, tallies: Sequence[Tally]) -> Table:
        table = Table(
            box=None, show_header=False, caption=self._summary(tallies), caption_justify="left"
        )
        # Where they do not all fit, the judges and the models with most left to do are shown.
        urgent = sorted(tallies, key=lambda t: (t.role != "judge", t.ok - t.wanted))
        shown = urgent[: max(1, self._console.height - 4)]
        for tally in (tally for tally in tallies if tally in shown):
            table.add_row(
                Text(tally.name, no_wrap=True),
                ProgressBar(tally.wanted, tally.ok + tally.failed, width=24),
                f"{tally.ok:,}/{tally.wanted:,}",
                Text(", ".join(_troubles([tally])), style="yellow"),
            )
        return table

    def _summary(self, tallies: Sequence[Tally]) -> str:
        calls, unpriced = sum(t.calls for t in tallies), sum(t.unpriced_calls for t in tallies)
        parts = [
            f"{sum(t.ok for t in tallies):,} of {sum(t.wanted for t in tallies):,} results",
            *_troubles(tallies),
            counted(calls, "call"),
            bill(sum(t.cost_usd for t in tallies), calls, unpriced),
        ]
        return f"[{timedelta(seconds=round(time.monotonic() - self._started))}] {', '.join(parts)}"

    def _say(self, line: str) -> None:
        self._console.print(Text(line), soft_wrap=True)


def _worry(forecasts: Sequence[Forecast], budget: float | None, limit: float) -> str | None:
    most = sum(each.cost_high or 0 for each in forecasts)
    if most > limit and (budget is None or budget > limit):
        return f"That may cost more than {dollars(limit)}."
    # An unknown price is not a price of nothing.
    unpriced = sum(each.calls for each in forecasts if each.cost_high is None)
    if most + unpriced * USUAL_USD_FOR_A_CALL > limit and budget is None:
        return f"With the unpriced calls, that may cost more than {dollars(limit)}."
    return None


def _has_terminal() -> bool:
    """And the use of it: a job in the background would be stopped for reading."""
    with suppress(OSError, ValueError, AttributeError):
        return sys.stderr.isatty() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return False


async def _next_line() -> str:
    """On no thread of its own, so that Ctrl-C ends the wait."""
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    with suppress(OSError):  # The terminal has hung up.
        return sys.stdin.readline()
    return ""


def _troubles(tallies: Sequence[Tally]) -> list[str]:
    counts = {"failed": sum(t.failed for t in tallies), "retried": sum(t.retries for t in tallies)}
    counts["paused"] = sum(t.paused for t in tallies)
    return [f"{count:,} {what}" for what, count in counts.items() if count]
