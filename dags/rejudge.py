"""Try a new judge on a sample, see what it moves, and only then pay for the rest.

python dags/rejudge.py sweep.yaml --old gpt-6.2-sol --new anthropic/claude-sonnet-5-6
"""

import argparse
import sys
from pathlib import Path

import mtjudge


def rejudge(
    sweep: Path,
    db: Path | None,
    old: str,
    new: str,
    sample: int,
    min_kappa: float,
    workers: int | None = None,
) -> int:
    trial = mtjudge.rejudge(new, sweep, db, old=old, sample=sample, workers=workers)
    if not trial.complete:
        print(f"The sample is incomplete ({trial.outcome}). See `mtjudge status`.")
        return 3
    database = mtjudge.connect(trial.db)
    bench, name = trial.results[0]["bench"], trial.results[0]["judge"]

    kappa = show(database.diff_judges(old, name, bench=bench))
    if kappa is None or kappa < min_kappa:
        print(f"The two do not reach a kappa of {min_kappa}, so the rest is not judged.")
        return 100

    whole = mtjudge.rejudge(new, sweep, db, old=old, workers=workers)
    show(database.diff_judges(old, name, bench=bench))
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
    parser.add_argument("--min-kappa", type=float, default=0.5)
    parser.add_argument("--workers", type=int, help="Ray actors; 0 does without Ray")
    try:
        sys.exit(rejudge(**vars(parser.parse_args())))
    except mtjudge.Error as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, mtjudge.InputError) else 1)
