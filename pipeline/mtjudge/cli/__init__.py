"""The `mtjudge` command. Each subcommand imports what it needs itself, to keep `--help` quick."""

import atexit
import gc
import io
import os
import sys

import typer

from mtjudge.api.streams import for_data, for_messages
from mtjudge.cli.commands import (
    ballots,
    compare,
    doctor,
    exchange,
    fastchat,
    gate,
    housekeeping,
    judges,
    qualify,
    results,
    run,
    start,
    verify,
)
from mtjudge.cli.options import Exit, check_flags, taking_lists
from mtjudge.display import inert
from mtjudge.errors import Error, InputError

app = typer.Typer(
    help="Judge chat models with other models, and query the results with SQL.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, keys among them.
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(start.demo)
app.command()(start.init)
app.command()(start.simulate)
app.command()(run.plan)
app.command()(doctor.doctor)
app.command(cls=taking_lists("-m", "--model", "-j", "--judge"))(run.run)
app.command()(run.grade)
app.command()(run.rejudge)
app.command(cls=taking_lists("-j", "--judge"))(qualify.qualify)
app.command()(results.status)
app.command(cls=taking_lists("-m", "--model"))(results.results)
app.command()(results.show)
app.command()(results.sql)
app.command()(results.snapshot)
app.command()(verify.verify)
app.command()(compare.compare)
app.command()(gate.gate)
app.command()(gate.accept)
app.command()(compare.diff_judges)
app.command(cls=taking_lists("--against"))(judges.compare_judges)
app.command(cls=taking_lists("-j", "--judge", "--control"))(compare.audit)
app.command(cls=taking_lists("-m", "--model"))(results.report)
app.command()(results.serve)
app.command()(ballots.ballots)
app.command("import")(exchange.import_)
app.command()(exchange.export)
app.command()(housekeeping.rename)
app.command()(housekeeping.hide)
app.command()(housekeeping.reprice)
app.command()(housekeeping.merge)
app.add_typer(fastchat.app, name="fastchat")
check_flags(app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mtjudge {version('mtjudge')}")
        raise typer.Exit


@app.callback()
def _root(
    _: bool = typer.Option(False, "--version", callback=_print_version, help="Show the version."),
) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # The last collection would take a fifth of a short command's time.
    _prepare_streams()
    try:
        try:
            app(prog_name="mtjudge")
        finally:
            sys.stdout.flush()  # At exit, a full disk could no longer be reported.
    except (Error, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename or 'mtjudge'}: {error.strerror}."
        print(inert(message), file=sys.stderr)
        sys.exit(Exit.BAD_INPUT if isinstance(error, InputError) else Exit.ERROR)


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # The number of a closed stream would go to the next file opened, such as the database.
        if getattr(sys, name) is None:
            os.set_inheritable(descriptor := os.open(os.devnull, os.O_RDWR), True)
            setattr(sys, name, os.fdopen(descriptor, mode))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Under cron the locale is often plain ASCII.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.stdout, sys.stderr = for_data(sys.stdout), for_messages(sys.stderr)
