"""Plan, run under a budget, hold each model against its accepted results, and write the report.

    python dags/nightly.py sweep.yaml --budget 50

A model with nothing accepted is compared with last night's version or measurement of it.
"""

import argparse
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import mtjudge

# What each of tonight's models was in the last complete run that had it, if it was something else.
# A retry would find tonight's own measurement there, so it looks past that.
LAST_NIGHT = r"""
select before.name as old, tonight.name as new
from progress as tonight
join progress as before on regexp_replace(before.name, '@v\d+(#\d+)?$', '') = tonight.name
where tonight.run_id = $run and tonight.role = 'candidate' and before.role = 'candidate'
    and before.run_id in (select run_id from runs where run_id < $run and status = 'complete')
    and not (old = new and new in (select model from score_history where measurement is not null))
qualify before.run_id = max(before.run_id) over (partition by tonight.name) and old <> new
order by new
"""
EXITS = {"complete": 0, "incomplete": 3, "budget": 4}
FAILED, UNDECIDED = 100, 101
USUAL_MAX_DROP = 0.3


def nightly(
    sweep: Path,
    db: Path | None,
    budget: float,
    max_drop: float | None,
    report: Path,
    fresh: str | None = None,
    workers: int | None = None,
) -> int:
    tonight = mtjudge.Sweep.from_file(sweep)
    tonight = tonight if max_drop is None else tonight.with_gate(max_drop=max_drop)
    plan = mtjudge.plan(tonight, db, fresh=fresh, quiet=True)
    calls, cost = (sum(row[field] or 0 for row in plan) for field in ("calls", "cost_usd"))
    print(f"Planned: {calls:,} calls, about ${cost:.2f} of a budget of ${budget:.2f}.")

    options: dict[str, Any] = {"fresh": fresh, "workers": workers, "budget_usd": budget}
    gated = None if tonight.grades_logs else mtjudge.gate(tonight, db, **options)
    run = gated.run if gated else mtjudge.run(tonight, db, **options)
    print(f"Run {run.run_id}: {run.outcome}.")

    status, held = EXITS[run.outcome], set()
    if gated:
        print(gated.text(), end="")
        held = {row["model"] for row in gated.rows if row["against"]}
        if gated.exit_status() not in (0, UNDECIDED):
            status = gated.exit_status()
    if fell_since_last_night(run, held, USUAL_MAX_DROP if max_drop is None else max_drop):
        status = FAILED

    dated = report.with_stem(f"{report.stem}-{datetime.now(UTC):%Y-%m-%d}")
    shutil.copyfile(mtjudge.connect(run.db).report(report), dated)
    print(f"Report: {report}, and a copy that stays: {dated}")
    return status


def fell_since_last_night(run: mtjudge.Run, held: set[str], max_drop: float) -> bool:
    """Compare the models that are not `held` against accepted results."""
    database, verdicts = mtjudge.connect(run.db), []
    boards = dict.fromkeys((row["bench"], row["judge"]) for row in run.results)
    for model in database.sql(LAST_NIGHT, {"run": run.run_id}):
        for bench, judge in () if model["new"] in held else boards:
            try:
                row = database.compare(**model, bench=bench, judge=judge, max_drop=max_drop)[0]
            except mtjudge.InputError as nothing_shared:
                print(f"{model['new']}: {nothing_shared}")
                continue
            verdicts.append(verdict := row["verdict"])
            print(f"{row['new']} against {row['old']}, by {judge}: {change(row)}: {verdict}")
            for warning in row["warnings"]:
                print(warning)
    return "fail" in verdicts


def change(row: dict[str, Any]) -> str:
    if not row["questions"]:
        return "nothing in common yet"
    if row["questions"] == 1:
        return f"{row['delta']:+.2f} on 1 question"
    interval = f"{row['ci_low']:+.2f} to {row['ci_high']:+.2f}"
    return f"{row['delta']:+.2f} ({interval}) on {row['questions']} questions"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("--db", type=Path)
    parser.add_argument("--budget", type=float, required=True, help="in dollars")
    parser.add_argument("--max-drop", type=float, help="in place of the sweep's max_drop")
    parser.add_argument("--fresh", help="a label to ask all the models afresh under")
    parser.add_argument("--report", type=Path, default=Path("report.html"))
    parser.add_argument("--workers", type=int, help="Ray actors; 0 does without Ray")
    try:
        sys.exit(nightly(**vars(parser.parse_args())))
    except mtjudge.Error as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, mtjudge.InputError) else 1)
