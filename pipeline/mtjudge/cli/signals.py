"""What a command that makes calls does on Ctrl-C, SIGTERM or a hang-up."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from mtjudge.cli.options import Exit

# `timeout` and other wrappers signal the process and then its group. That is one interruption.
_REPEAT_SECONDS = 0.05
_GO_ON = "Interrupted. What was received is stored; run again to go on."


@contextmanager
def leaving_when_interrupted(farewell: str = _GO_ON) -> Iterator[None]:
    """Exit 130 on a signal: the first lets the calls in flight end, and a second does not."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        before, last = last, time.monotonic()
        if last - before > _REPEAT_SECONDS:
            raise KeyboardInterrupt

    def hang_up(*_: object) -> None:
        # Only the first counts: the shell and the kernel each send one as a terminal closes.
        if last == -math.inf:
            interrupt()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under `nohup`.
        signal.signal(signal.SIGHUP, hang_up)
    try:
        yield
    except KeyboardInterrupt:
        typer.echo(farewell, err=True)
        if any(thread.name == "mtjudge-run" for thread in threading.enumerate()):
            os._exit(Exit.INTERRUPTED)  # It is the second signal, so we do not wait for Ray.
        raise typer.Exit(Exit.INTERRUPTED) from None
