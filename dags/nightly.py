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

# Tonight's models whose version differs from that in the last complete run that had them, and
# those whose version has an earlier measurement.
LAST_NIGHT = """
with tonight as (select name from progress where run_id = $run and role = 'candidate')
select before.label as old, name as new
from tonight
join models as before using (name)
join (select run_id, name as label from progress where role = 'candidate') using (label)
where run_id in (select run_id from runs where run_id < $run and status = 'complete')
qualify run_id = max(run_id) over (partition by name) and not before.is_current
union
select label, model from score_history
where model in (from tonight) and graded > 0
qualify dense_rank() over (partition by model order by measured_at desc) = 2
order by new, old
"""
EXITS = {"complete": 0, "incomplete": 3, "budget": 4}
FAILED, UNDECIDED = 100, 101
VERDICTS = {0: "no sure drop", 3: "missing results", 4: "the budget was reached", FAILED: "fail"}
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

    status = EXITS[run.outcome]
    if gated:
        # The gate's last line is its verdict, which is not yet the night's.
        print(*gated.text().splitlines()[:-1], sep="\n")
        if gated.exit_status() not in (0, UNDECIDED):
            status = gated.exit_status()
        unheld = [r for r in gated.rows if not r["against"] or r["verdict"] == "nothing accepted"]
        limit = USUAL_MAX_DROP if max_drop is None else max_drop
        if unheld and fell_since_last_night(run, unheld, limit):
            status = FAILED
    print(f"Tonight: {VERDICTS[status]}.")

    dated = report.with_stem(f"{report.stem}-{datetime.now(UTC):%Y-%m-%d}")
    shutil.copyfile(mtjudge.connect(run.db).report(report), dated)
    print(f"Report: {report}, and a copy that stays: {dated}")
    return status


def fell_since_last_night(run: mtjudge.Run, unheld: list[dict[str, Any]], max_drop: float) -> bool:
    """Compare each model and judge that the gate had no accepted results for."""
    database, verdicts = mtjudge.connect(run.db), []
    for model in database.sql(LAST_NIGHT, {"run": run.run_id}):
        for bench, judge in (
            (r["bench"], r["judge"]) for r in unheld if r["model"] == model["new"]
        ):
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
