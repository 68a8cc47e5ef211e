"""The command that tries judges on answers whose right verdicts or grades are known."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import mtjudge
from mtjudge.cli import options
from mtjudge.cli.commands.run import how_to_call, split
from mtjudge.cli.options import Format, exit_if_missing, flag
from mtjudge.cli.signals import leaving_when_interrupted


def qualify(
    labelled: Annotated[
        str, flag("--set SET", "judgebench, llmbar, or a file of labelled pairs or grades.")
    ],
    sweep: Annotated[
        Path | None,
        Argument(
            help="A sweep file, for its providers and judges. Default: a stored judge's last."
        ),
    ] = None,
    judges: Annotated[
        list[str] | None,
        flag(
            "--judge -j JUDGE...",
            "The judges, by name or as provider/model. Each is compared with the first. "
            "Default: the sweep's.",
        ),
    ] = None,
    only_plan: Annotated[bool, flag("--plan", "Estimate the cost, but make no call.")] = False,
    limit: options.Limit = None,
    retry: options.Retry = None,
    max_tokens: options.MaxTokens = None,
    budget: options.Budget = None,
    yes: options.Yes = False,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Find how often judges are right, on labelled pairs or grades. No leaderboard changes."""
    from mtjudge.api.probes.qualifying import Qualified
    from mtjudge.cli.render.qualify import print_estimate, print_qualifications

    how = how_to_call(retry, yes, max_tokens=max_tokens, budget_usd=budget, limit=limit)
    how |= {"workers": workers, "ray_address": ray_address, "plan": only_plan}
    with leaving_when_interrupted():
        rows = mtjudge.qualify(split(judges), sweep, db, set=labelled, **how)
    if isinstance(rows, Qualified):
        print_qualifications(rows, form)
        exit_if_missing(rows.outcome)
    else:
        print_estimate(rows, form)
