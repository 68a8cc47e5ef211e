"""Compare a new system prompt with the old one, for CI. Markdown goes to stdout.

    python dags/gate.py old.txt new.txt --model openai/gpt-6-luna --judge openai/gpt-6.2-sol

With the database kept between runs, only a prompt that has not been seen is paid for.
"""

import argparse
import sys
from pathlib import Path

import mtjudge

EXITS = {"pass": 0, "too little coverage": 3, "fail": 100}


def gate(
    old: Path, new: Path, model: str, judge: str, bench: str, max_drop: float, db: Path | None
) -> int:
    # Both are versions of one name, so that today's new prompt is tomorrow's old one for free.
    versions = []
    for prompt in (old, new):
        candidate = {"name": "gated", "model": model, "system_file": prompt}
        run = mtjudge.run(mtjudge.Sweep(bench=bench, models=[candidate], judges=[judge]), db)
        if not any(row["graded"] or row["matches"] for row in run.results):
            print("Nothing was judged. `mtjudge status` says why.")
            return EXITS["too little coverage"]
        database = mtjudge.connect(run.db)
        [current] = database.sql("select version from models where label = 'gated'")
        versions.append(f"gated@v{current['version']}")
    if versions[0] == versions[1]:
        print("The prompt has not changed.")
        return 0

    board = run.results[0]
    rows = database.compare(
        versions[0], versions[1], bench=board["bench"], judge=board["judge"], max_drop=max_drop
    )
    print(f"**{rows[0]['gate']}**, where a sure drop of more than {max_drop} fails.\n")
    for warning in rows[0]["warnings"]:
        print(f"{as_text(warning)}\n")
    print("| category | new less old | 95% interval | questions |\n| --- | --- | --- | --- |")
    for row in (row for row in rows if row["questions"]):
        category = as_text(row["category"])
        interval = f"{row['ci_low']:+.2f} to {row['ci_high']:+.2f}" if row["questions"] > 1 else "-"
        print(f"| {category} | {row['delta']:+.2f} | {interval} | {row['questions']} |")
    return EXITS[rows[0]["gate"]]


def as_text(words: str) -> str:
    """Escape the words so that Markdown shows them as they are."""
    return "".join(c if c.isalnum() or c in " -," else f"&#{ord(c)};" for c in words)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--model", required=True, help="PROVIDER/MODEL")
    parser.add_argument("--judge", required=True, help="PROVIDER/MODEL")
    parser.add_argument("--bench", default="mt-bench", help="a name, or a file of questions")
    parser.add_argument("--max-drop", type=float, default=0.3)
    parser.add_argument("--db", type=Path)
    try:
        sys.exit(gate(**vars(parser.parse_args())))
    except mtjudge.Error as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, mtjudge.InputError) else 1)
