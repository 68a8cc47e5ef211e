"""Flags and exit statuses that several commands share."""

from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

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
    Option(metavar="STATUS", help="Ask again for: unparsed, blocked, empty or exhausted."),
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


def taking_lists(*flags: str) -> type[TyperCommand]:
    """A command that reads `-m a b` as `-m a -m b`, for these flags."""

    class ListsCommand(TyperCommand):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            spelled_out: list[str] = []
            for word in args:
                flag = spelled_out[-2] if len(spelled_out) > 1 else ""
                spelled_out += [flag, word] if flag in flags and word[:1] != "-" else [word]
            return super().parse_args(ctx, spelled_out)

    return ListsCommand
