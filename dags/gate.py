"""Compare a new system prompt with the old one, for CI. Markdown goes to stdout.

    python dags/gate.py old.txt new.txt --model openai/gpt-6-luna --judge openai/gpt-6.2-sol

With the database kept between runs, only a prompt that has not been seen is paid for.
It exits 100 for a sure drop, and 3 if under 90% of the turns were compared.
"""

import argparse
import sys
from pathlib import Path

import mtjudge

EXITS = {"pass": 0, "too little coverage": 3, "fail": 100}
MAY_BE_MISSING = 0.1


def gate(
    old: Path,
    new: Path,
    model: str,
    judge: str,
    bench: str,
    max_drop: float,
    db: Path | None,
    workers: int | None = None,
) -> int:
    # Both are versions of one name, so that today's new prompt is tomorrow's old one for free.
    def sweep(prompt: Path) -> mtjudge.Sweep:
        models = [{"name": "gated", "model": model, "system_file": prompt}]
        rules = {"gate": {"max_drop": max_drop}, "allow_missing": MAY_BE_MISSING}
        return mtjudge.Sweep(bench=bench, models=models, judges=[judge], **rules)

    gated = mtjudge.gate(sweep(new), db, base=sweep(old), workers=workers)
    print(gated.comment(), end="")
    [row], database = gated.rows, mtjudge.connect(gated.run.db)
    [current] = database.sql("select version from models where label = 'gated'")
    if row["against"] == f"gated@v{current['version']}" and row["score"] is not None:
        print("\nThe prompt has not changed.")
        return EXITS["pass"]
    if gated.verdict == "fail":
        return EXITS["fail"]
    found = "too little coverage"
    if row["questions"]:
        where = {"bench": row["bench"], "judge": row["judge"]}
        found = database.compare(row["against"], "gated", max_drop=max_drop, **where)[0]["gate"]
    if found != "pass":
        print(f"\n**{found}**, by the rule of `mtjudge compare`, which sets the exit status.")
    return EXITS[found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--model", required=True, help="PROVIDER/MODEL")
    parser.add_argument("--judge", required=True, help="PROVIDER/MODEL")
    parser.add_argument("--bench", default="mt-bench", help="a name, or a file of questions")
    parser.add_argument("--max-drop", type=float, default=0.3)
    parser.add_argument("--db", type=Path)
    parser.add_argument("--workers", type=int, help="Ray actors; 0 does without Ray")
    try:
        sys.exit(gate(**vars(parser.parse_args())))
    except mtjudge.Error as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, mtjudge.InputError) else 1)
