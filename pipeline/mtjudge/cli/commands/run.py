"""The commands that set up and run a sweep."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import mtjudge
from mtjudge.cli.options import (
    AnswersOnly,
    Bench,
    Budget,
    Db,
    Detach,
    Exit,
    Format,
    FormatFlag,
    MaxTokens,
    RayAddress,
    Retry,
    Workers,
    Yes,
)
from mtjudge.cli.signals import leaving_when_interrupted
from mtjudge.display import ASK_ABOVE_USD
from mtjudge.errors import InputError


def demo(
    db: Annotated[Path, Option(metavar="PATH", help="Its database.")] = Path("demo.duckdb"),
    workers: Workers = 2,
) -> None:
    """Run MT-Bench against simulated models. Needs no key."""
    from mtjudge.cli.commands.demo import print_next_steps, run_demo

    with leaving_when_interrupted():
        finished = run_demo(db, workers)
    _report(finished, Format.TABLE)
    print_next_steps(db)


def init(
    path: Annotated[Path, Argument(help="Where to write it.")] = Path("sweep.yaml"),
) -> None:
    """Write a commented sweep file to start from."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(files("mtjudge.cli").joinpath("starter.yaml").read_text("utf-8"))
    except FileExistsError:
        raise InputError(f"{path}: exists already. Edit it, or name another file.") from None
    typer.echo(f"Wrote {path}. Name your models in it, then: mtjudge run {path}", err=True)


def plan(
    sweep: Annotated[Path, Argument(help="The sweep file.")],
    answers_only: AnswersOnly = False,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Check a sweep, and estimate its calls, cost and hours. Makes no call."""
    from mtjudge.cli.render.plan import print_plan

    print_plan(mtjudge.plan(sweep, db, answers_only=answers_only), form)


def run(
    sweep: Annotated[Path | None, Argument(help="The sweep file, or else use -m and -j.")] = None,
    models: Annotated[
        list[str] | None, Option("--model", "-m", metavar="PROVIDER/MODEL...", help="Candidates.")
    ] = None,
    judges: Annotated[
        list[str] | None, Option("--judge", "-j", metavar="PROVIDER/MODEL...", help="Judges.")
    ] = None,
    bench: Annotated[
        str | None, Option(metavar="NAME", help="With -m: a bench or a file. Default: mt-bench.")
    ] = None,
    modes: Annotated[
        list[str] | None,
        Option(
            "--mode",
            metavar="MODE",
            help="With -m: single, or pairwise-baseline, -all or -adaptive.",
        ),
    ] = None,
    baseline: Annotated[str | None, Option(metavar="NAME", help="With -m: the baseline.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="With -m: only N questions.")] = None,
    answers_only: AnswersOnly = False,
    retry: Retry = None,
    max_tokens: MaxTokens = None,
    budget: Budget = None,
    detach: Detach = False,
    yes: Yes = False,
    workers: Workers = None,
    ray_address: RayAddress = None,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Do what a sweep wants and the database lacks, then print its results."""
    questions = None if limit is None else {"limit": limit}
    keys = {"bench": bench, "modes": modes, "baseline": baseline, "questions": questions}
    if sweep and (models or judges or any(keys.values())):
        raise InputError(
            f"{sweep}: a sweep file does not go with -m, -j, --bench, --mode, --baseline or "
            "--limit. Set them in the file."
        )
    if not sweep and not (models and judges):
        raise InputError(
            "Name a sweep file, or models and a judge: mtjudge run -m PROVIDER/MODEL "
            "-j PROVIDER/MODEL. `mtjudge init` writes a sweep file."
        )
    with leaving_when_interrupted():
        finished = mtjudge.run(
            sweep or mtjudge.Sweep(models=_split(models), judges=_split(judges), **keys),
            db,
            workers=workers,
            ray_address=ray_address,
            answers_only=answers_only,
            retry=_split(retry),
            max_tokens=max_tokens,
            budget_usd=budget,
            detach=detach,
            ask_above_usd=None if yes else ASK_ABOVE_USD,
        )
    _report(finished, form)


def rejudge(
    judge: Annotated[
        str, Option("--judge", "-j", metavar="PROVIDER/MODEL", help="Or a name in the sweep.")
    ],
    sweep: Annotated[
        Path | None, Argument(help="Gives the providers, and limits the work to its own.")
    ] = None,
    old: Annotated[
        str | None, Option("--from", metavar="OLD", help="Needed where there are several judges.")
    ] = None,
    sample: Annotated[int | None, Option(metavar="N", help="Only N questions, to try it.")] = None,
    bench: Bench = None,
    retry: Retry = None,
    max_tokens: MaxTokens = None,
    budget: Budget = None,
    detach: Detach = False,
    yes: Yes = False,
    workers: Workers = None,
    ray_address: RayAddress = None,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Have a new judge repeat another's work. No candidate is called."""
    with leaving_when_interrupted():
        finished = mtjudge.rejudge(
            judge,
            sweep,
            db,
            old=old,
            bench=bench,
            sample=sample,
            workers=workers,
            ray_address=ray_address,
            retry=_split(retry),
            max_tokens=max_tokens,
            budget_usd=budget,
            detach=detach,
            ask_above_usd=None if yes else ASK_ABOVE_USD,
        )
    _report(finished, form)


def _split(values: list[str] | None) -> list[str]:
    return [item for value in values or () for item in value.split(",") if item]


def _report(finished: "mtjudge.Run", form: Format) -> None:
    from mtjudge.cli.render.leaderboard import print_results

    print_results(finished.results, form)
    report_spend(finished, form)


def report_spend(finished: "mtjudge.Run", form: Format = Format.TABLE) -> None:
    """And what is missing, with the exit status to match."""
    from mtjudge.cli.render.formats import warn
    from mtjudge.cli.render.status import describe_failures, print_status

    if form in (Format.TABLE, Format.MARKDOWN):
        print_status(finished.status, form)
    for line in describe_failures(finished.status):
        warn(line)
    if finished.outcome == "detached":
        warn("\nThe batches are running. Run the same command later to fetch them and go on.")
    elif not finished.complete:
        warn("\nResults are missing. The figures rest only on those that are counted beside them.")
        raise typer.Exit(
            Exit.BUDGET_REACHED if finished.outcome == "budget" else Exit.RESULTS_MISSING
        )
