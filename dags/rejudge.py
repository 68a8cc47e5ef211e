"""Try a new judge on a sample, and pay for the rest only if it is as good as the old one.

Votes and qualifications decide, as in `mtjudge compare-judges`. With neither, kappa does. A judge
with a measured bias or many unread replies is never approved.

python dags/rejudge.py sweep.yaml --old gpt-6.2-sol --new anthropic/claude-sonnet-5-6
"""

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import mtjudge

FAULTS = ("worse", "biased", "often unread")


def rejudge(
    sweep: Path,
    db: Path | None,
    old: str,
    new: str,
    sample: int,
    min_kappa: float,
    workers: int | None = None,
    against: Sequence[str] = (),
    margin: float = 0.1,
) -> int:
    judge = partial(mtjudge.rejudge, new, sweep, db, old=old, workers=workers)
    trial = judge(sample=sample)
    if not trial.results:
        print(f"The sample gave no result ({trial.outcome}). See `mtjudge status`.")
        return 3
    database = mtjudge.connect(trial.db)
    bench, name = trial.results[0]["bench"], trial.results[0]["judge"]

    def compared() -> dict[str, Any]:
        return database.compare_judges(old, name, against=against, margin=margin, bench=bench)[1]

    found = compared()
    # A sample holds few of the votes, and what is left of them costs less than the whole.
    may_go_on = (trial.complete or trial.all_replied) and found["verdict"] not in FAULTS
    if may_go_on and found["votes"] < found["stored_votes"]:
        with suppress(mtjudge.InputError):  # The votes may all be on another sweep's models.
            trial = judge(voted=True)
        found = compared()
    print(*found["warnings"], found["reason"], sep="\n")
    if found["verdict"] in FAULTS:
        print("The rest is not judged.")
        return 100
    # A reply that could not be read is evidence about the judge, and the verdict has weighed it.
    if not (trial.complete or trial.all_replied):
        print(f"The sample is incomplete ({trial.outcome}). See `mtjudge status`.")
        return 3

    kappa = show(database.diff_judges(old, name, bench=bench))
    if found["verdict"] == "too little evidence":
        print("The rest is not judged. Add votes or qualify both judges, and run this again.")
        return 100
    if not found["approved"] and (kappa is None or kappa < min_kappa):
        print(f"The two do not reach a kappa of {min_kappa}, so the rest is not judged.")
        return 100

    whole = judge()
    show(database.diff_judges(old, name, bench=bench))
    if (found := compared())["verdict"] in FAULTS:  # The sample may have been too small to show it.
        print(found["reason"])
        return 100
    return 0 if whole.complete else 3


def show(shifts: mtjudge.Rows) -> float | None:
    for warning in shifts[0]["warnings"]:
        print(warning)
    for row in (row for row in shifts if row["questions"]):
        interval = f" ({row['ci_low']:+.2f} to {row['ci_high']:+.2f})"
        basis = (
            f"{interval} on {row['questions']} questions"
            if row["questions"] > 1
            else " on 1 question"
        )
        ranks = f"rank {row['old_rank']} to {row['new_rank']}"
        print(f"{row['model']}: {row['delta']:+.2f}{basis}; {ranks}")
    kappa: float | None = shifts[0]["kappa"]
    said = "undefined" if kappa is None else f"{kappa:.2f}"
    print(f"Kappa is {said}, on {shifts[0]['compared']:,} {shifts[0]['basis']}.\n")
    return kappa


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("--db", type=Path)
    parser.add_argument("--old", required=True, help="the stored judge's name")
    parser.add_argument("--new", required=True, help="PROVIDER/MODEL, under another name than OLD")
    parser.add_argument("--sample", type=int, default=16, help="questions")
    parser.add_argument("--min-kappa", type=float, default=0.5, help="if there is no evidence")
    parser.add_argument("--against", nargs="+", default=(), help="voters; by default all")
    parser.add_argument("--margin", type=float, default=0.1, help="as for compare-judges")
    parser.add_argument("--workers", type=int, help="Ray actors; 0 does without Ray")
    try:
        sys.exit(rejudge(**vars(parser.parse_args())))
    except mtjudge.Error as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, mtjudge.InputError) else 1)
