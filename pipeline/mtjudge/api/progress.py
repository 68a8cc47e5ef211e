"""Progress on stderr: a live display on a terminal, and a plain line now and then elsewhere."""

import asyncio
import time
from collections.abc import Sequence
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from mtjudge.display import bill, counted, inert
from mtjudge.engine.monitor import Tally

LINE_SECONDS = 10
FRAME_SECONDS = 0.25


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False)
        self._started = time.monotonic()

    def notice(self, message: str) -> None:
        self._console.print(Text(inert(message), style="yellow"), soft_wrap=True)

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


def _troubles(tallies: Sequence[Tally]) -> list[str]:
    counts = {"failed": sum(t.failed for t in tallies), "retried": sum(t.retries for t in tallies)}
    counts["paused"] = sum(t.paused for t in tallies)
    return [f"{count:,} {what}" for what, count in counts.items() if count]
