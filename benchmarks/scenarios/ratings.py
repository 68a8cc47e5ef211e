"""Ratings with their bootstrap, for 36 models in all pairs."""

import json
import random
import subprocess
import sys
import time
from collections.abc import Iterable
from itertools import combinations, product
from pathlib import Path

import duckdb

import mtjudge
from benchmarks.setting import QUESTIONS, Setting
from benchmarks.tables import Figure, Table

_MODELS = [f"m{n:02}" for n in range(36)]


def _write(path: Path, rows: Iterable[object]) -> Path:
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def measure(setting: Setting) -> Table:
    folder, rng = setting.new_folder("ratings"), random.Random(0)
    questions, database = range(setting.scaled(QUESTIONS)), folder / "results.duckdb"

    def answer() -> str:
        return "# Title\n" * rng.randint(0, 2) + "- **A** point.\n" * rng.randint(9, 90)

    def match(question: int, turn: int, one: str, other: str) -> object:
        winner = "model_1" if rng.gauss(int(one[1:]) - int(other[1:]), 12) > 0 else "model_2"
        key = {"question_id": question, "turn": turn, "model_1": one, "model_2": other}
        return key | {"judge": "judge", "g1_winner": winner, "g2_winner": winner}

    answers = (
        {"question_id": question, "model_id": model, "choices": [{"turns": [answer(), answer()]}]}
        for question, model in product(questions, _MODELS)
    )
    pairs = product(questions, (1, 2), combinations(_MODELS, 2))
    matches = [match(question, turn, *pair) for question, turn, pair in pairs]
    files = _write(folder / "answers.jsonl", answers), _write(folder / "pair.jsonl", matches)
    mtjudge.connect(database).import_files(*files, bench="made-up")
    with duckdb.connect(database) as connection:
        connection.execute("delete from _store.ratings")

    def seconds(*flags: str) -> float:
        words = [sys.executable, "-m", "mtjudge", "results", "--db", str(database), *flags]
        started = time.monotonic()
        subprocess.run(words, check=True, capture_output=True)
        return time.monotonic() - started

    fitted, stored, styled = seconds(), seconds(), seconds("--style-control")
    return Table(
        f"Ratings: {len(_MODELS)} models, {len(matches):,} matches, 1,000 rounds",
        "The whole of `mtjudge results`, start-up included.",
        [
            Figure("With the ratings stored", f"{stored:.1f} s"),
            Figure(
                "With a new fit",
                f"{fitted:.1f} s ({fitted / stored:.1f} times that)",
                "under 10 s",
                fitted < 10,
            ),
            Figure("With style control", f"{styled:.1f} s ({styled / stored:.1f} times)"),
        ],
    )
