"""Flags and exit statuses that several commands share."""

import re
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option, Typer
from typer.core import TyperCommand, TyperOption

from mtjudge.display import ASK_ABOVE_USD


class Exit(IntEnum):
    ERROR = 1
    BAD_INPUT = 2
    RESULTS_MISSING = 3
    BUDGET_REACHED = 4
    GATE_FAILED = 100
    INTERRUPTED = 130


def exit_if_missing(outcome: str) -> None:
    """Exit with the status that says why, if a run with this outcome lacks results."""
    if status := {"incomplete": Exit.RESULTS_MISSING, "budget": Exit.BUDGET_REACHED}.get(outcome):
        raise typer.Exit(status)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


Db = Annotated[
    Path | None,
    Option("--db", metavar="PATH", help="The database. Default: MTJUDGE_DB, else results.duckdb."),
]
FormatFlag = Annotated[
    Format,
    Option("--format", case_sensitive=False, help="A table for people, or JSON, CSV or Markdown."),
]
Bench = Annotated[
    str | None, Option("--bench", metavar="NAME", help="Only this bench: NAME or NAME@vN.")
]
Judge = Annotated[
    str | None, Option("--judge", "-j", metavar="NAME", help="Only this judge: NAME or NAME@vN.")
]
Workers = Annotated[
    int | None,
    Option(
        metavar="N",
        help="The number of Ray actors that make the calls; 0 does without Ray. "
        "Default: half the cores, up to 4.",
    ),
]
RayAddress = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Join this Ray cluster, and start none.")
]
Retry = Annotated[
    list[str] | None,
    Option(
        metavar="STATUS",
        help="Ask again for the results with this status: unparsed, blocked, empty, exhausted "
        "or shortened. With lost-batch, give up a batch that cannot be fetched. May be repeated.",
    ),
]
MaxTokens = Annotated[
    int | None, Option(metavar="N", help="The output cap for what --retry asks again.")
]
Budget = Annotated[
    float | None, Option(metavar="USD", help="The most that this run may spend, in US dollars.")
]
Detach = Annotated[
    bool,
    Option("--detach", help="Submit the batches and exit. The same command fetches them later."),
]
Yes = Annotated[
    bool,
    Option(
        "--yes", "-y", help=f"Do not ask before a run that may cost more than ${ASK_ABOVE_USD}."
    ),
]
AnswersOnly = Annotated[
    bool, Option("--answers-only", help="Get the answers, and leave the judging for a later run.")
]


# Typer passes on pydantic's words for a bad value. These are ours, by a pattern of theirs.
_PLAINER = {
    r"^Value error, ": "",
    r"^Input should be a valid integer.*": "it must be a whole number.",
    r"^Input should be a (valid|finite) number.*": "it must be a number.",
    r"^Input should be greater than or equal to (.*)": r"it must be \1 or more.",
    r"^Input should be less than or equal to (.*)": r"it must be \1 or less.",
    r"^Input should": "it must",
}


class _Command(TyperCommand):
    """A command that says plainly what is wrong with its flags."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            self._refuse_repeats(ctx, args)
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:
            for theirs, ours in _PLAINER.items():
                error.message = re.sub(theirs, ours, error.message)
            raise

    def _refuse_repeats(self, ctx: Any, args: list[str]) -> None:
        """Refuse two values for one flag, of which Typer would silently keep the last."""
        options = [each for each in self.params if isinstance(each, TyperOption)]
        flags = {each.name: each for each in options if not (each.multiple or each.is_flag)}
        parser = self.make_parser(ctx)
        for name, flag in flags.items():
            parser.add_option(flag, flag.opts, name, action="append", nargs=flag.nargs)
        given, _, _ = parser.parse_args([*args])
        for name, flag in flags.items():
            values = given.get(name or "", ())
            if len(values) > 1 and len({flag.process_value(ctx, each) for each in values}) > 1:
                ctx.fail(f"{flag.opts[0]} is given twice, with different values. Keep one of them.")


def check_flags(app: Typer) -> None:
    """Make each command of the app, and of the groups within it, a `_Command`."""
    for command in app.registered_commands:
        if command.cls is TyperCommand:
            command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            check_flags(group.typer_instance)


def taking_lists(*flags: str) -> type[TyperCommand]:
    """Return a command class that reads `-m a b` as `-m a -m b`, for these flags."""

    class ListsCommand(_Command):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            spelled_out: list[str] = []
            for word in args:
                flag = spelled_out[-2] if len(spelled_out) > 1 else ""
                spelled_out += [flag, word] if flag in flags and word[:1] != "-" else [word]
            return super().parse_args(ctx, spelled_out)

    return ListsCommand
