"""Plan, run under a budget, compare each changed model with last night's, and write the report.

python dags/nightly.py sweep.yaml --budget 50
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import mtjudge

# Tonight's models whose version differs from that in the last complete run that had them.
CHANGED = """
select before.label as old, tonight.name as new
from progress as tonight
join models as before on before.name = tonight.name
join progress as last_night on last_night.name = before.label and last_night.role = 'candidate'
where tonight.run_id = $run and tonight.role = 'candidate'
    and last_night.run_id in (select run_id from runs where run_id < $run and status = 'complete')
qualify last_night.run_id = max(last_night.run_id) over (partition by tonight.name)
    and not before.is_current
order by new
"""
EXITS = {"complete": 0, "incomplete": 3, "budget": 4}


def nightly(sweep: Path, db: Path | None, budget: float, max_drop: float, report: Path) -> int:
    plan = mtjudge.plan(sweep, db, quiet=True)
    calls, cost = (sum(row[field] or 0 for row in plan) for field in ("calls", "cost_usd"))
    print(f"Planned: {calls:,} calls, about ${cost:.2f} of a budget of ${budget:.2f}.")

    run = mtjudge.run(sweep, db, budget_usd=budget)
    print(f"Run {run.run_id}: {run.outcome}.")

    database, status = mtjudge.connect(run.db), EXITS[run.outcome]
    boards = dict.fromkeys((row["bench"], row["judge"]) for row in run.results)
    for model in database.sql(CHANGED, {"run": run.run_id}):
        for bench, judge in boards:
            try:
                row = database.compare(**model, bench=bench, judge=judge, max_drop=max_drop)[0]
            except mtjudge.InputError as nothing_shared:
                print(f"{model['new']}: {nothing_shared}")
                continue
            print(f"{row['new']} against {row['old']}, by {judge}: {change(row)}: {row['gate']}")
            for warning in row["warnings"]:
                print(warning)
            status = 100 if row["gate"] == "fail" else status

    database.report(report)
    print(f"Report: {report}")
    return status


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
    parser.add_argument("--max-drop", type=float, default=0.3, help="exit 100 for a larger one")
    parser.add_argument("--report", type=Path, default=Path("report.html"))
    try:
        sys.exit(nightly(**vars(parser.parse_args())))
    except mtjudge.Error as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, mtjudge.InputError) else 1)
