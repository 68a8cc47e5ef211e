"""The commands that plan and run a sweep."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import mtjudge
from mtjudge.api.streams import stdout_to_stderr
from mtjudge.cli import options
from mtjudge.cli.options import Format, exit_if_missing, flag
from mtjudge.cli.signals import leaving_when_interrupted
from mtjudge.display import ASK_ABOVE_USD
from mtjudge.errors import InputError


def plan(
    sweep: Annotated[Path, Argument(help="The sweep file.")],
    only: options.Only = None,
    skip: options.Skip = None,
    limit: options.Limit = None,
    answers_only: options.AnswersOnly = False,
    fresh: options.Fresh = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Check a sweep, and estimate its calls, cost and hours. Makes no call."""
    part = {"only": only or (), "skip": skip or (), "limit": limit, "fresh": fresh}
    _print_plan(mtjudge.Sweep.from_file(sweep), db, form, answers_only=answers_only, **part)


def _print_plan(sweep: "mtjudge.Sweep", db: Path | None, form: Format, **part: Any) -> None:
    from mtjudge.cli.render.plan import print_plan
    from mtjudge.config.sweep import unpack

    print_plan(mtjudge.plan(sweep, db, **part), form, unpack(sweep)[0], part["limit"])


def run(
    sweep: Annotated[
        Path | None, Argument(help="The sweep file. Without one, use -m and -j.")
    ] = None,
    models: Annotated[
        list[str] | None,
        flag("--model -m PROVIDER/MODEL...", "The models to evaluate, without a sweep file."),
    ] = None,
    judges: Annotated[
        list[str] | None, flag("--judge -j PROVIDER/MODEL...", "The judges, without a sweep file.")
    ] = None,
    bench: Annotated[
        str | None,
        flag("--bench NAME", "With -m: a public bench, or a file of questions. Default: mt-bench."),
    ] = None,
    modes: Annotated[
        list[str] | None,
        flag(
            "--mode MODE",
            "With -m: single, pairwise-baseline, pairwise-all or pairwise-adaptive. "
            "May be repeated. Default: the bench's own.",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        flag("--baseline NAME", "With -m: the model that the others play in pairwise-baseline."),
    ] = None,
    only: options.Only = None,
    skip: options.Skip = None,
    limit: options.Limit = None,
    labels: Annotated[
        list[str] | None,
        flag("--label KEY=VALUE", "A note to keep with the run, in runs.labels. May be repeated."),
    ] = None,
    fresh: options.Fresh = None,
    answers_only: options.AnswersOnly = False,
    retry: options.Retry = None,
    max_tokens: options.MaxTokens = None,
    budget: options.Budget = None,
    job_budget: options.JobBudget = None,
    detach: options.Detach = False,
    yes: options.Yes = False,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Make the calls that a sweep needs and the database lacks, then print a summary."""
    keys: dict[str, object] = {"bench": bench, "modes": modes, "baseline": baseline}
    if sweep and (models or judges or any(keys.values())):
        raise InputError(
            f"{sweep}: a sweep file does not go with -m, -j, --bench, --mode or --baseline. "
            "Set them in the file."
        )
    if not sweep and not (models and judges):
        raise InputError(
            "Name a sweep file, or models and a judge: mtjudge run -m PROVIDER/MODEL "
            "-j PROVIDER/MODEL. `mtjudge init` writes a sweep file."
        )
    # Without a file the limit belongs to the sweep, so that its run can complete a job.
    keys["questions"] = {"limit": limit}
    source = sweep or mtjudge.Sweep(models=split(models), judges=split(judges), **keys)
    how = how_to_call(retry, yes, max_tokens=max_tokens, budget_usd=budget, detach=detach)
    how |= {"workers": workers, "ray_address": ray_address, "job_budget_usd": job_budget}
    how |= {"only": only or (), "skip": skip or (), "limit": limit, "labels": _labels(labels)}
    with leaving_when_interrupted(), stdout_to_stderr():
        finished = mtjudge.run(source, db, answers_only=answers_only, fresh=fresh, **how)
    _finish(finished, form, db, answers_only)


def grade(
    logs: Annotated[
        list[str], Argument(metavar="LOG...", help="Files of conversations, folders or globs.")
    ],
    judge: Annotated[str, flag("--judge -j PROVIDER/MODEL", "The judge.")],
    rubric: Annotated[
        str | None,
        flag("--rubric TEXT", "A built-in rubric, or your own words. Default: general quality."),
    ] = None,
    scale: Annotated[
        str | None, flag("--scale RANGE", "The range of the rubric's scores, as 1-5, or pass-fail.")
    ] = None,
    unit: Annotated[
        str, flag("--unit UNIT", "With turn each reply is graded, and with conversation the whole.")
    ] = "turn",
    model: Annotated[
        str | None, flag("--model -m NAME", "The name of the model, for the rows that name none.")
    ] = None,
    allow_missing: Annotated[
        float,
        flag(
            "--allow-missing SHARE",
            "The share of unreadable rows, or of missing grades, above which it exits 3.",
            min=0,
            max=1,
        ),
    ] = 0,
    only_plan: Annotated[
        bool, flag("--plan", "Read the logs and estimate the cost, but make no call.")
    ] = False,
    limit: options.Limit = None,
    retry: options.Retry = None,
    max_tokens: options.MaxTokens = None,
    budget: options.Budget = None,
    job_budget: options.JobBudget = None,
    yes: options.Yes = False,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Grade the replies in logs of conversations. Only the judge is called."""
    # Under one name the two units would be versions, and the later would hide the earlier.
    name = f"{judge.split('/', 1)[-1]}-whole" if unit == "conversation" else None
    sweep = mtjudge.Sweep(
        conversations=logs,
        judges=[{"name": name, "model": judge, "rubric": rubric, "scale": scale}],
        unit=unit,
        model_name=model,
        allow_missing=allow_missing,
        questions={"limit": limit},
    )
    if only_plan:
        _print_plan(sweep, db, form, limit=limit)
        return
    how = how_to_call(
        retry, yes, max_tokens=max_tokens, budget_usd=budget, job_budget_usd=job_budget
    )
    with leaving_when_interrupted():
        finished = mtjudge.run(sweep, db, workers=workers, ray_address=ray_address, **how)
    _finish(finished, form, db)


def rejudge(
    judge: Annotated[
        str,
        flag(
            "--judge -j PROVIDER/MODEL",
            "The new judge: provider/model, or the name of one in the sweep file.",
        ),
    ],
    sweep: Annotated[
        Path | None,
        Argument(help="A sweep file. It gives the providers, and limits the work to its own."),
    ] = None,
    old: Annotated[
        str | None,
        flag("--from OLD", "The judge whose work is repeated. Needed where there are several."),
    ] = None,
    sample: Annotated[
        int | None, flag("--sample N", "Judge only N questions, to try the new judge.")
    ] = None,
    voted: Annotated[
        bool, flag("--voted", "Judge only what people have voted on, for compare-judges.")
    ] = False,
    only_plan: Annotated[
        bool, flag("--plan", "Show the calls and the cost, and make no call.")
    ] = False,
    bench: options.Bench = None,
    retry: options.Retry = None,
    max_tokens: options.MaxTokens = None,
    budget: options.Budget = None,
    job_budget: options.JobBudget = None,
    detach: options.Detach = False,
    yes: options.Yes = False,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Have a new judge repeat another's work. No candidate is called."""
    what: dict[str, Any] = {"old": old, "bench": bench, "sample": sample, "voted": voted}
    what |= {"budget_usd": budget, "job_budget_usd": job_budget}
    if only_plan:
        from mtjudge.cli.render.plan import print_plan

        print_plan(mtjudge.plan_rejudge(judge, sweep, db, retry=split(retry), **what), form)
        return
    how = how_to_call(retry, yes, max_tokens=max_tokens, detach=detach, workers=workers)
    with leaving_when_interrupted():
        finished = mtjudge.rejudge(judge, sweep, db, ray_address=ray_address, **what, **how)
    _finish(finished, form, db)


def how_to_call(retry: list[str] | None, yes: bool, **same: object) -> dict[str, Any]:
    """Return the API's arguments for the flags that say how calls are made."""
    return same | {"retry": split(retry), "ask_above_usd": None if yes else ASK_ABOVE_USD}


def _labels(words: list[str] | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for word in words or ():
        key, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"--label takes KEY=VALUE, such as commit=3f2a, and not '{word}'.")
        if labels.setdefault(key, value) != value:
            raise InputError(f"--label gives '{key}' two values. Keep one of them.")
    return labels


def split(values: list[str] | None) -> list[str]:
    return [item for value in values or () for item in value.split(",") if item]


def _finish(
    finished: "mtjudge.Run", form: Format, db: Path | None, answers_only: bool = False
) -> None:
    from mtjudge.cli.render.summary import print_next_steps, print_summary

    print_summary(finished, form)
    print_next_steps(finished, form, db, answers_only)
    exit_if_missing(finished.outcome)


def report_spend(finished: "mtjudge.Run") -> None:
    """End a command with what is missing and the cost, but no leaderboard."""
    from mtjudge.cli.render.summary import print_outcome

    print_outcome(finished, Format.TABLE)
    exit_if_missing(finished.outcome)
