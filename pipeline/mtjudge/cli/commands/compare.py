"""The commands that compare models and examine judges."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument

import mtjudge
from mtjudge.cli import options
from mtjudge.cli.options import Exit, Format, flag
from mtjudge.cli.signals import leaving_when_interrupted
from mtjudge.display import ASK_ABOVE_USD
from mtjudge.errors import InputError

By = Literal["category", "turn"]
Basis = Literal["grades", "matches"]
Audit = Literal["position", "verbosity", "self-preference", "agreement", "contamination"]
On = Annotated[Basis | None, flag("--on", "What to compare. Default: grades, if there are any.")]
_EXITS = {"fail": Exit.GATE_FAILED, "too little coverage": Exit.RESULTS_MISSING}


def compare(
    old: Annotated[str, Argument(help="The model to compare with: NAME or NAME@vN.")],
    new: Annotated[str, Argument(help="The new model: NAME or NAME@vN.")],
    max_drop: Annotated[
        float | None,
        flag("--max-drop X", "Exit 100 if the new model is worse by more than X, beyond chance."),
    ] = None,
    per_category: Annotated[
        bool, flag("--per-category", "With --max-drop: apply the gate to each category too.")
    ] = False,
    min_coverage: Annotated[
        float,
        flag(
            "--min-coverage SHARE",
            "With --max-drop: exit 3 if the two have less than this share of turns in common.",
        ),
    ] = 0.9,
    by: Annotated[By, flag("--by", "Break the difference down by category or turn.")] = "category",
    on: On = None,
    bench: options.Bench = None,
    judge: options.Judge = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Compare two models, paired by question. With --max-drop it is a gate for CI."""
    from mtjudge.cli.render.comparison import print_comparison

    rows = mtjudge.connect(db).compare(
        old,
        new,
        by=by,
        max_drop=max_drop,
        per_category=per_category,
        min_coverage=min_coverage,
        on=on,
        bench=bench,
        judge=judge,
    )
    print_comparison(rows, max_drop, form)
    raise typer.Exit(_EXITS.get(rows[0]["gate"], 0))


def diff_judges(
    old: Annotated[str, Argument(help="The earlier judge: NAME or NAME@vN.")],
    new: Annotated[str, Argument(help="The new judge: NAME or NAME@vN.")],
    on: On = None,
    bench: options.Bench = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Show what a change of judge moved."""
    from mtjudge.cli.render.comparison import print_judge_diff

    rows = mtjudge.connect(db).diff_judges(old, new, on=on, bench=bench)
    print_judge_diff(rows, form)


def audit(
    kind: Annotated[Audit, Argument(case_sensitive=False, help="What to examine.")],
    sweep: Annotated[
        Path | None,
        Argument(
            help="For contamination: the sweep to probe. "
            "With --probe: a sweep file for the providers, by default the judge's last."
        ),
    ] = None,
    judges: Annotated[
        list[str] | None, flag("--judge -j NAME...", "Only these judges or groups of voters.")
    ] = None,
    by_gap: Annotated[
        bool, flag("--by-gap", "For agreement: break it down by the gap in win rate, not by turn.")
    ] = False,
    probe: Annotated[
        bool,
        flag(
            "--probe",
            "For verbosity: pad some answers, and see if the judge prefers them. Makes calls.",
        ),
    ] = False,
    rewriter: Annotated[
        str | None,
        flag("--rewriter MODEL", "For contamination: the model that rewords the questions."),
    ] = None,
    checker: Annotated[
        str | None,
        flag("--checker MODEL", "The model that checks each rewording. Default: the first judge."),
    ] = None,
    controls: Annotated[
        list[str] | None,
        flag("--control NAME...", "The sweep's models that you trust not to know the questions."),
    ] = None,
    plan: Annotated[
        bool, flag("--plan", "For contamination: show the calls and the cost, and make no call.")
    ] = False,
    retry: options.Retry = None,
    max_tokens: options.MaxTokens = None,
    yes: options.Yes = False,
    budget: options.Budget = None,
    bench: options.Bench = None,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Show how far a judge can be trusted, or whether a model has memorised the questions."""
    from mtjudge.api.reading.audits import why_no_matches
    from mtjudge.cli.render.audits import print_audit
    from mtjudge.cli.render.contamination import print_contamination, print_stages

    if kind == "contamination":
        if not (sweep and rewriter) or judges or by_gap or probe or bench:
            raise InputError(
                "the audit 'contamination' needs a sweep file and --rewriter, and takes its bench "
                "and judges from that file:\n"
                "  mtjudge audit contamination SWEEP --rewriter MODEL --control NAME..."
            )
        with leaving_when_interrupted():
            found = mtjudge.probe_contamination(
                sweep,
                db,
                rewriter=rewriter,
                controls=controls or (),
                checker=checker,
                plan=plan,
                workers=workers,
                ray_address=ray_address,
                retry=[status for each in retry or () for status in each.split(",")],
                max_tokens=max_tokens,
                budget_usd=budget,
                ask_above_usd=None if yes else ASK_ABOVE_USD,
            )
        (print_stages if plan else print_contamination)(found, form)
        options.exit_if_missing("complete" if plan else found[0]["outcome"])
        return
    if rewriter or checker or controls or plan or retry or max_tokens is not None:
        raise InputError(
            "--rewriter, --checker, --control, --plan, --retry and --max-tokens go with the audit "
            "'contamination'."
        )
    if (probe and kind != "verbosity") or (not probe and (sweep or budget is not None)):
        raise InputError(
            "--probe goes with the audit 'verbosity', and a sweep file or --budget with --probe."
        )
    rows = mtjudge.connect(db).audit(kind, bench=bench, judge=judges or (), by_gap=by_gap)
    probed = []
    if probe:
        from mtjudge.api.probes.verbosity import probe_each

        how = {"bench": bench, "workers": workers, "ray_address": ray_address}
        with leaving_when_interrupted():
            probed = [*probe_each(judges or (), budget, sweep=sweep, db=db, **how)]
    why_none = None if rows or probed else why_no_matches(mtjudge.connect(db).path, bench)
    print_audit(kind, [*rows, *probed], form, why_none)
    if any(row["budget_reached"] for row in probed):
        raise typer.Exit(Exit.BUDGET_REACHED)
    if any(row["results"] < row["questions"] for row in probed):
        raise typer.Exit(Exit.RESULTS_MISSING)
