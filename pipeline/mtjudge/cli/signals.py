"""Ctrl-C, SIGTERM and a hang-up during a run."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from mtjudge.cli.options import Exit

# `timeout` and other wrappers signal the process and then its group, which is not asking twice.
_ECHO_SECONDS = 0.05


@contextmanager
def leaving_when_interrupted() -> Iterator[None]:
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        before, last = last, time.monotonic()
        if last - before > _ECHO_SECONDS:
            raise KeyboardInterrupt

    def hang_up(*_: object) -> None:
        # Never asking twice: the shell and the kernel each send one as a terminal closes.
        if last == -math.inf:
            interrupt()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under `nohup`.
        signal.signal(signal.SIGHUP, hang_up)
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Interrupted. What was received is stored; run again to go on.", err=True)
        if any(thread.name == "mtjudge-run" for thread in threading.enumerate()):
            os._exit(Exit.INTERRUPTED)  # Asked twice: not even for Ray to shut down do we wait.
        raise typer.Exit(Exit.INTERRUPTED) from None
