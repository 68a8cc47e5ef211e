"""Compare a new system prompt with the old one, for CI. Markdown goes to stdout.

    python dags/gate.py old.txt new.txt --model openai/gpt-6-luna --judge openai/gpt-6.2-sol

With the database kept between runs, only a prompt that has not been seen is paid for.
"""

import argparse
import sys
from pathlib import Path

import mtjudge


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
        return mtjudge.Sweep(bench=bench, models=models, judges=[judge]).with_gate(
            max_drop=max_drop
        )

    gated = mtjudge.gate(sweep(new), db, base=sweep(old), workers=workers)
    print(gated.comment(), end="")
    return gated.exit_status(allow_inconclusive=True)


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
