"""Flags and exit statuses that several commands share."""

from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Annotated, Any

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


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


Db = Annotated[
    Path | None,
    Option("--db", metavar="PATH", help="The database. Default: MTJUDGE_DB, else results.duckdb."),
]
FormatFlag = Annotated[Format, Option("--format", case_sensitive=False, help="How to print rows.")]
Bench = Annotated[str | None, Option("--bench", metavar="NAME", help="Only this bench.")]
Judge = Annotated[str | None, Option("--judge", "-j", metavar="NAME", help="Only this judge.")]
Workers = Annotated[
    int | None,
    Option(metavar="N", help="Ray actors; 0 does without Ray. Default: half the cores, up to 4."),
]
RayAddress = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Join this Ray cluster, and start none.")
]
Retry = Annotated[
    list[str] | None,
    Option(
        metavar="STATUS", help="Ask again for: unparsed, blocked, empty, exhausted or shortened."
    ),
]
MaxTokens = Annotated[
    int | None, Option(metavar="N", help="The output cap for what --retry asks again.")
]
Budget = Annotated[float | None, Option(metavar="USD", help="The most that this run may spend.")]
Detach = Annotated[bool, Option("--detach", help="Submit the batches, and leave them running.")]
Yes = Annotated[
    bool, Option("--yes", "-y", help=f"Do not ask, on a terminal, above ${ASK_ABOVE_USD}.")
]
AnswersOnly = Annotated[bool, Option("--answers-only", help="Leave the judging for later.")]


class _Command(TyperCommand):
    """Typer would keep the last of two values for one flag, and say nothing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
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
        return super().parse_args(ctx, args)


def refuse_repeated_flags(app: Typer) -> None:
    """In each of its commands, and of the groups within it."""
    for command in app.registered_commands:
        if command.cls is TyperCommand:
            command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            refuse_repeated_flags(group.typer_instance)


def taking_lists(*flags: str) -> type[TyperCommand]:
    """A command that reads `-m a b` as `-m a -m b`, for these flags."""

    class ListsCommand(_Command):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            spelled_out: list[str] = []
            for word in args:
                flag = spelled_out[-2] if len(spelled_out) > 1 else ""
                spelled_out += [flag, word] if flag in flags and word[:1] != "-" else [word]
            return super().parse_args(ctx, spelled_out)

    return ListsCommand
