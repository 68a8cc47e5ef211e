"""The commands that show what a database holds, in the terminal or in a browser."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument

import mtjudge
from mtjudge.cli.options import Bench, Db, Format, FormatFlag, Judge, Port, flag
from mtjudge.display import counted
from mtjudge.errors import InputError

Models = Annotated[
    list[str] | None,
    flag("--model -m GLOB", "Only the models that match, such as 'ck*-warm'. May be repeated."),
]
Meta = Annotated[
    list[str] | None,
    flag("--meta KEY", "Show this key of models' meta, or column of questions. May be repeated."),
]
Run = Annotated[int | None, flag("--run ID", "Only the models, judges and questions of this run.")]

_ONLY_QUALIFIED = "from qualifications where not exists (from models) limit 1"


def status(
    run: Annotated[int | None, flag("--run ID", "Show this run. Default: the last.")] = None,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Show progress, spend, and failures by cause."""
    from mtjudge.api.reading.status import status_and_total
    from mtjudge.cli.render.status import print_status

    print_status(*status_and_total(mtjudge.connect(db).path, run), form)


def results(
    by: Annotated[
        str | None,
        flag(
            "--by GROUP",
            "Give the figures for each category, turn, tag, ability or day. "
            "With question.KEY, for each value in that column of the questions. "
            "With meta.KEY, give a score for each value of that key in the models' meta.",
        ),
    ] = None,
    wide: Annotated[
        bool, flag("--wide", "Give a column to each category, or to each group of --by.")
    ] = False,
    against: Annotated[
        str | None,
        flag("--against BASE", "Compare every other model with this one, paired by question."),
    ] = None,
    top: Annotated[
        int | None, flag("--top N", "With --against: show only the N best.", min=1)
    ] = None,
    worst: Annotated[
        int | None,
        flag("--worst N", "List each judge's N lowest grades, with their reasons.", min=1),
    ] = None,
    history: Annotated[
        bool, flag("--history", "List the score of each measurement of a model, oldest first.")
    ] = False,
    across: Annotated[
        bool, flag("--across", "Put every bench's headline figure side by side, for each model.")
    ] = False,
    corrected: Annotated[
        bool, flag("--corrected", "Correct the judge's win rates by people's random votes.")
    ] = False,
    models: Models = None,
    run: Run = None,
    all_versions: Annotated[
        bool, flag("--all-versions", "Also show earlier versions of models, judges and benches.")
    ] = False,
    style_control: Annotated[
        bool,
        flag("--style-control", "Fit the ratings with the effects of length and Markdown removed."),
    ] = False,
    without_wrong_references: Annotated[
        bool,
        flag(
            "--without-wrong-references",
            "Leave out the questions whose reference is reported wrong, such as 13 of MT-Bench.",
        ),
    ] = False,
    bench: Bench = None,
    judge: Judge = None,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Show the leaderboard, with intervals and coverage."""
    from mtjudge.api.reading.across import across_benches
    from mtjudge.api.reading.audits import why_no_matches
    from mtjudge.api.reading.leaderboard import Options
    from mtjudge.cli.render.across import print_across
    from mtjudge.cli.render.corrected import print_corrected
    from mtjudge.cli.render.experiments import print_against, print_by_meta
    from mtjudge.cli.render.formats import warn
    from mtjudge.cli.render.history import print_history
    from mtjudge.cli.render.leaderboard import explain_empty, print_results
    from mtjudge.cli.render.wide import print_wide
    from mtjudge.cli.render.worst import print_worst

    if wide and any(
        (against, worst, history, across, corrected, style_control, without_wrong_references)
    ):
        raise InputError(
            "--wide goes only with --by, -m, --run, --bench, --judge and --all-versions."
        )
    by = by or ("category" if wide else None)
    grouping, dot, key = (by or "").partition(".")
    by = by and grouping.lower() + dot + key
    if across and not corrected:
        flags = all_versions, style_control, without_wrong_references
        asked = Options(by, bench, judge, run, *flags, models or (), against, top, worst)
        print_across(across_benches(mtjudge.connect(db).path, asked, history), form)
        return
    rows = mtjudge.connect(db).results(
        by,
        bench=bench,
        judge=judge,
        run=run,
        all_versions=all_versions,
        style_control=style_control,
        without_wrong_references=without_wrong_references,
        models=models or (),
        against=against,
        top=top,
        worst=worst,
        history=history,
        across=across,
        corrected=corrected,
    )
    if corrected:
        print_corrected(rows, form)
        return
    if history:
        others = not rows and mtjudge.connect(db).results(
            history=True, all_versions=True, bench=bench, judge=judge, run=run, models=models or ()
        )
        print_history(rows, form, has_others=bool(others))
        return
    if wide and by:
        overall = grouping.lower() != "meta" and mtjudge.connect(db).results(
            bench=bench, judge=judge, run=run, all_versions=all_versions, models=models or ()
        )
        print_wide(list(rows), list(overall or ()), by, form)
    elif worst or against:
        (print_worst if worst else print_against)(rows, form)
    else:
        (print_by_meta if grouping.lower() == "meta" else print_results)(rows, form)
    if not rows and mtjudge.connect(db).sql(_ONLY_QUALIFIED):
        warn(
            "No model is judged yet, and `mtjudge qualify` makes no leaderboard. "
            'For its figures, run it again at no cost, or: mtjudge sql "from qualifications"'
        )
        return
    lacks_matches = (by and not rows) or style_control
    if lacks_matches and (why := why_no_matches(mtjudge.connect(db).path, bench)):
        warn(f"{'No style control' if rows else 'Nothing to show'}. {why}")
        return
    explain_empty(rows, by, all_versions or bool(run), style_control, without_wrong_references)


def show(
    question_id: Annotated[
        str, Argument(help="The question's id in its bench. MT-Bench's run from 81 to 160.")
    ],
    model: Annotated[str, Argument(help="The model that answered: NAME or NAME@vN.")],
    opponent: Annotated[
        str | None, Argument(help="Show the verdicts against this model, in place of the grades.")
    ] = None,
    sample: Annotated[
        int | None, flag("--sample N", "Show only this sample. Default: all of them.", min=1)
    ] = None,
    bench: Bench = None,
    judge: Judge = None,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Show a conversation, the judge's exact prompt, and its reply."""
    from mtjudge.cli.render.status import print_transcript

    rows = mtjudge.connect(db).show(
        question_id, model, opponent, bench=bench, judge=judge, sample=sample
    )
    print_transcript(rows, form)


def sql(
    query: Annotated[str, Argument(help="DuckDB SQL, or - to read it from standard input.")],
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Run a read-only SQL query."""
    from mtjudge.cli.render.formats import print_rows, print_text

    rows = mtjudge.connect(db).sql(sys.stdin.read() if query == "-" else query)
    if form is Format.TABLE and rows.columns == ["explain_key", "explain_value"]:
        print_text("\n".join(str(row["explain_value"]).rstrip() for row in rows))
    else:
        print_rows(rows.columns, rows, form)


def snapshot(
    file: Annotated[Path, Argument(help="Where to write the copy.")], db: Db = None
) -> None:
    """Copy the database for other tools, also during a run."""
    mtjudge.connect(db).snapshot(file)


def report(
    output: Annotated[Path, flag("--output -o FILE", "The file to write.")] = Path("report.html"),
    models: Models = None,
    run: Run = None,
    meta: Meta = None,
    db: Db = None,
) -> None:
    """Write one HTML file that works offline, and print its path."""
    print(mtjudge.connect(db).report(output, run=run, models=models or (), meta=meta or ()))


def serve(
    port: Port = 0,
    voter: Annotated[
        str, flag("--voter NAME", "The name that your votes are stored under.")
    ] = "me",
    disputed: Annotated[
        tuple[str, str] | None,
        flag("--disputed JUDGES", "Vote only where these two judges differ, as in --disputed A B."),
    ] = None,
    meta: Meta = None,
    db: Db = None,
) -> None:
    """Show the whole database in a browser, live, with a SQL box and blind voting."""
    from mtjudge.api.reporting.figures import figures, last_run_figures
    from mtjudge.report import overview, server

    def announce(address: str) -> None:
        print(address, flush=True)
        print("Open that address. Ctrl-C stops the server.", file=sys.stderr)

    whole = partial(figures, meta=meta or ())
    makers = overview.Figures(whole, last_run_figures, meta or ())
    path = mtjudge.connect(db).path
    if waiting := server.serve(path, makers, port, voter, announce, disputed or ()):
        print(
            f"The database is in use, so it does not have {counted(waiting, 'vote')} yet. "
            "Nothing is lost: the next `mtjudge serve` stores what is waiting.",
            file=sys.stderr,
        )
