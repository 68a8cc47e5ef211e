"""Reports of 36 and of 200 models in all pairs: their size, and the time to write and use them."""

import json
import random
import shutil
import string
import subprocess
import sys
import time
from importlib.util import find_spec
from itertools import accumulate, combinations, product
from pathlib import Path

import mtjudge
from benchmarks.setting import QUESTIONS, Setting
from benchmarks.tables import Figure, Table

_MODELS, _MANY_MODELS = 36, 200
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


class _TextMaker:
    """Made-up words at the frequencies of real ones, so that texts compress no better."""

    def __init__(self, rng: random.Random) -> None:
        self._dice = rng
        self._words = [
            "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(8000)
        ]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def prose(self, characters: int) -> str:
        words = self._dice.choices(self._words, cum_weights=self._weights, k=characters // 4)
        return " ".join(words)[:characters]

    def answer(self) -> str:
        points = "".join(f"- **{self.prose(12).strip()}**: {self.prose(150)}\n" for _ in range(5))
        code = "```python\n" + "for n in range(10):\n    print(f(n))\n" * 6 + "```\n"
        extra = self._dice.choice([code, "$x^2 + \\frac{1}{n}$\n", "", "", "", ""])
        return f"{self.prose(self._dice.randint(100, 700))}\n\n{points}\n{extra}"


def _build(folder: Path, questions: range, count: int) -> Path:
    models = [f"m{n:02}" for n in range(count)]
    rng = random.Random(0)
    maker = _TextMaker(rng)

    def match(question: int, turn: int, one: str, other: str) -> object:
        row = {"question_id": question, "turn": turn, "model_1": one, "model_2": other}
        lead = rng.gauss(int(one[1:]) - int(other[1:]), 12)
        for game, names in (("g1", "AB"), ("g2", "BA")):
            lost = rng.gauss(lead, 5) < 0
            row[f"{game}_winner"] = "model_2" if lost else "model_1"
            row[f"{game}_judgment"] = f"{maker.prose(694)} [[{names[lost]}]]"
        return row | {"judge": "judge"}

    files = {
        "questions": (
            {"question_id": n, "category": f"c{n % 8}", "turns": [maker.prose(300), "And then?"]}
            for n in questions
        ),
        "answers": (
            {"question_id": n, "model_id": model, "choices": [{"turns": turns}]}
            for n, model in product(questions, models)
            if (turns := [maker.answer(), maker.answer()])
        ),
        "pair": (
            match(n, turn, *pair)
            for n, turn, pair in product(questions, (1, 2), combinations(models, 2))
        ),
    }
    paths = [folder / f"{name}.jsonl" for name in files]
    for path, rows in zip(paths, files.values(), strict=True):
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    database = mtjudge.connect(folder / "results.duckdb")
    database.import_files(*paths[1:], bench=paths[0], quiet=True)
    return database.path


def _in_a_browser(file: Path) -> list[Figure]:
    opening = "To open it, until the leaderboard is drawn"
    if not (chromium := shutil.which("chromium")) or not find_spec("playwright"):
        return [Figure(opening, "not measured: needs chromium, and the dev extra", "under 2 s")]
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        started = time.monotonic()
        page.goto(file.as_uri())
        page.wait_for_selector("#leaderboard a")
        page.evaluate(_PAINTED)
        opened = time.monotonic()
        page.select_option("#choose-sort", "worst")
        page.wait_for_selector("#leaderboard td.text small")
        page.evaluate(_PAINTED)
        sorted_ = time.monotonic()
        page.click("#leaderboard a")
        page.wait_for_selector(".result")
        page.evaluate(_PAINTED)
        listed = time.monotonic()
        kept = page.evaluate("Object.keys(loaded.transcripts.opinions).length")
    return [
        Figure(opening, f"{opened - started:.1f} s", "under 2 s", opened - started < 2),
        Figure("To sort every section", f"{sorted_ - opened:.1f} s"),
        Figure("From a figure to its evidence, the first time", f"{listed - sorted_:.1f} s"),
        Figure("Matches whose transcripts it keeps", f"{kept:,}"),
    ]


def _report(folder: Path, questions: int, models: int) -> tuple[int, list[Figure]]:
    """Return the number of verdicts, and the figures."""
    database, file = _build(folder, range(questions), models), folder / "report.html"
    [row] = mtjudge.connect(database).sql("select count(text) as verdicts from verdicts")
    words = [sys.executable, "-m", "mtjudge", "report", "--db", str(database), "-o", str(file)]
    started = time.monotonic()
    subprocess.run(words, check=True, capture_output=True)
    seconds, megabytes = time.monotonic() - started, file.stat().st_size / 1e6
    return row["verdicts"], [
        Figure("To write it", f"{seconds:.1f} s", "under 30 s", seconds < 30),
        Figure("Its size", f"{megabytes:.1f} MB", "under 15 MB", megabytes < 15),
        *_in_a_browser(file),
    ]


def measure(setting: Setting) -> Table:
    verdicts, figures = _report(setting.new_folder("report"), setting.scaled(QUESTIONS), _MODELS)
    many = setting.scaled(_MANY_MODELS, least=3)
    more_verdicts, more = _report(setting.new_folder("report-of-many"), 2, many)
    return Table(
        f"Report: {_MODELS} models, {verdicts:,} verdicts of 700 characters",
        "The whole of `mtjudge report`, start-up included; then headless Chromium. "
        f"The last rows are of {many} models in all pairs, with {more_verdicts:,} verdicts.",
        [*figures, *(Figure(f"{many} models: {f.what.lower()}", f.measured) for f in more)],
    )
