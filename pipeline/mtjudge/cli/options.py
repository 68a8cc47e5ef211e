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
    LATEX = "latex"


FOR_PROGRAMS = (Format.JSON, Format.CSV)


def flag(usage: str, help: str, **bounds: Any) -> Any:
    """Declare a flag as its help shows it: its names, then any placeholder for its value."""
    names = [word for word in usage.split() if word.startswith("-")]
    placeholder = next((word for word in usage.split() if word not in names), None)
    return Option(*names, metavar=placeholder, help=help, case_sensitive=False, **bounds)


Db = Annotated[
    Path | None, flag("--db PATH", "The database. Default: MTJUDGE_DB, else results.duckdb.")
]
FormatFlag = Annotated[
    Format, flag("--format", "A table for people, or JSON, CSV, Markdown or LaTeX.")
]
Fresh = Annotated[
    str | None,
    flag("--fresh LABEL", "Ask the models afresh, once for each label. It starts no version."),
]
Bench = Annotated[str | None, flag("--bench NAME", "Only this bench: NAME or NAME@vN.")]
Judge = Annotated[str | None, flag("--judge -j NAME", "Only this judge: NAME or NAME@vN.")]
Port = Annotated[int, flag("--port N", "A port on loopback; 0 for any free one.", min=0, max=65535)]
WORKERS = "The number of Ray actors that make the calls; 0 does without Ray."
Workers = Annotated[int | None, flag("--workers N", f"{WORKERS} Default: half the cores, up to 4.")]
RayAddress = Annotated[
    str | None, flag("--ray-address HOST:PORT", "Join this Ray cluster, and start none.")
]
Retry = Annotated[
    list[str] | None,
    flag(
        "--retry STATUS",
        "Ask again for the results with this status: unparsed, blocked, empty, exhausted "
        "or shortened. With lost-batch, give up a batch that cannot be fetched. May be repeated.",
    ),
]
MaxTokens = Annotated[
    int | None, flag("--max-tokens N", "The output cap for what --retry asks again.")
]
Budget = Annotated[
    float | None, flag("--budget USD", "The most that this run may spend, in US dollars.")
]
JobBudget = Annotated[
    float | None,
    flag(
        "--job-budget USD",
        "The most that this sweep's runs may spend together, until it is complete. "
        "Give it to each of them.",
    ),
]
Detach = Annotated[
    bool, flag("--detach", "Submit the batches and exit. The same command fetches them later.")
]
Yes = Annotated[
    bool, flag("--yes -y", f"Do not ask before a run that may cost more than ${ASK_ABOVE_USD}.")
]
Only = Annotated[
    list[str] | None,
    flag("--only GLOB", "Only the models whose names match, and their baseline. May be repeated."),
]
Skip = Annotated[
    list[str] | None,
    flag(
        "--skip GLOB",
        "Leave out the models whose names match or, if none does, the judges. May be repeated.",
    ),
]
Limit = Annotated[
    int | None, flag("--limit N", "Ask only N of the questions, spread over the categories.", min=1)
]
AnswersOnly = Annotated[
    bool, flag("--answers-only", "Get the answers, and leave the judging for a later run.")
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
        single = {each.name: each for each in options if not (each.multiple or each.is_flag)}
        parser = self.make_parser(ctx)
        for name, option in single.items():
            parser.add_option(option, option.opts, name, action="append", nargs=option.nargs)
        given, _, _ = parser.parse_args([*args])
        for name, option in single.items():
            values = given.get(name or "", ())
            if len(values) > 1 and len({option.process_value(ctx, each) for each in values}) > 1:
                ctx.fail(
                    f"{option.opts[0]} is given twice, with different values. Keep one of them."
                )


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
