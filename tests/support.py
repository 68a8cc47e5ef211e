"""A small bench, a simulator and a database, ready to sweep."""

import gzip
import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import yaml
from aiohttp import web

import mtjudge
from mtjudge.timing import TIMING, Timing

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "tests/releases/format_1"
QUICK = Timing(
    longest_backoff=0.02,
    pause_after_429=0.05,
    first_probe=0.02,
    longest_probe=0.02,
    blame_one_question=0.3,
    blame_one_question_when_busy=0.3,
    first_batch_poll=0.01,
    batch_listing_delay=0.1,
    submit_interval=0.002,
    collect_interval=0.004,
    database_retry=0.05,
    slow_step=600,
)
APIS = ("openai", "anthropic", "gemini")
THREE = ["sim-openai/weak", "sim-anthropic/fair", "sim-gemini/good"]
PRICE = {"input": 3, "output": 15, "cached_input": 0.3, "cache_write": 3.75}
PRICES = {f"sim-{api}": PRICE for api in APIS}
QUESTIONS = [
    {"question_id": 1, "category": "writing", "turns": ["Describe a harbour.", "Now at night."]},
    {"question_id": 2, "category": "writing", "turns": ["Name a bakery.", "Add a slogan."]},
    {
        "question_id": 3,
        "category": "math",
        "turns": ["What is 17 + 25?", "Halve it."],
        "reference": ["forty-two", "twenty-one"],
    },
    {"question_id": 4, "category": "stem", "turns": ["Why is ice slippery?", "And snow?"]},
]


def timing(**changes):
    """Change some waits for the rest of this test."""
    TIMING.set(replace(TIMING.get(), **changes))


def run_quickly(sweep):
    """Run a sweep in a process that no fixture has set up."""
    TIMING.set(QUICK)
    mtjudge.run(sweep, workers=0)


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path(path)


def read_jsonl(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def answer_rows(word):
    """FastChat's answers to QUESTIONS."""
    return [
        {
            "question_id": id_,
            "model_id": "m",
            "choices": [{"index": 0, "turns": [f"{word}, {id_}, {turn}." for turn in (1, 2)]}],
        }
        for id_ in (question["question_id"] for question in QUESTIONS)
    ]


def grade_row(id_, score, judge="j", **more):
    usual = {"question_id": id_, "model": "m", "judge": [judge, "single-v1"], "turn": 1}
    return usual | {"score": score} | more


def match_row(id_, model, opponent, points=1, **more):
    winner = {1: "model_1", 0.5: "tie", 0: "model_2"}[points]
    return pair_row(id_, winner, winner, model_1=model, model_2=opponent, **more)


def pair_row(id_, g1, g2, **more):
    usual = {"question_id": id_, "model_1": "m", "model_2": "x", "judge": ["j", "pair-v2"]}
    return usual | {"g1_winner": g1, "g2_winner": g2, "turn": 1} | more


def command(*words):
    return [sys.executable, "-m", "mtjudge", *map(str, words)]


def cli(*words, **options):
    return subprocess.run(
        command(*words), capture_output=True, encoding="utf-8", timeout=180, check=False, **options
    )


def invoke(*words, **options):
    """Run a command in this process, which spares the second that Python takes to start."""
    from typer.testing import CliRunner

    from mtjudge.cli import app

    return CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False, **options)


def error(status, message="no", headers=None, **fields):
    body = {"error": {"message": message, **fields}}
    return web.json_response(body, status=status, headers=headers)


class Lab:
    def __init__(self, simulator, folder):
        self.simulator, self.folder = simulator, folder
        self.db = mtjudge.connect(folder / "results.duckdb")
        self.questions(QUESTIONS)
        self.billed = Counter()

    def questions(self, rows):
        write_jsonl(self.folder / "small.jsonl", rows)

    def one_question(self, *turns):
        self.questions([{"question_id": 1, "turns": turns or ["What is 2 + 2?"]}])

    def keys(self, **keys):
        usual = {"bench": "small.jsonl", "models": THREE[:1], "judges": ["sim-openai/judge"]}
        return usual | {"providers": self.simulator.providers()} | keys

    def file(self, **keys):
        path = self.folder / "sweep.yaml"
        path.write_text(yaml.safe_dump(self.keys(**keys), sort_keys=False))
        return path

    def run(
        self,
        *,
        workers=0,
        retry=(),
        max_tokens=None,
        answers_only=False,
        detach=False,
        job=None,
        **keys,
    ):
        """Afterwards `billed` counts what this run paid for, by the simulator's books."""
        before = len(self.simulator.bills)
        run = mtjudge.run(
            mtjudge.Sweep(**self.keys(**keys)),
            self.db.path,
            workers=workers,
            retry=retry,
            max_tokens=max_tokens,
            answers_only=answers_only,
            detach=detach,
            job_budget_usd=job,
        )
        self.billed = Counter(bill.prompt.model for bill in self.simulator.bills[before:])
        return run

    def plan(self, **keys):
        rows = mtjudge.plan(mtjudge.Sweep(**self.keys(**keys)), self.db.path)
        return Counter({row["name"]: row["calls"] for row in rows})

    def spent(self):
        """By the simulator's books, at PRICES."""
        return sum(
            (
                3 * (bill.input_tokens - 0.9 * bill.cached_tokens + 0.25 * bill.cache_write_tokens)
                + 15 * bill.output_tokens
            )
            * {"flex": 0.5, "priority": 2}.get(bill.tier, 1)
            / (2e6 if bill.batched else 1e6)
            for bill in self.simulator.bills
        )

    def take(self, rows, bench="planted"):
        self.db.import_files(write_jsonl(self.folder / "taken.jsonl", rows), bench=bench)

    def many_questions(self, count):
        rows = [{"id": n, "category": "ab"[n % 2], "question": f"Q{n}?"} for n in range(count)]
        self.questions(rows)

    def script(self, model, respond):
        """Let `respond` answer for one model. Where it returns None, the model does."""
        others = self.simulator.script
        self.simulator.script = lambda p: respond(p) if p.model == model else others(p)

    def unscript(self):
        self.simulator.script = lambda _: None

    def sent(self, model):
        return [prompt for prompt in self.simulator.received if prompt.model == model]

    def sql(self, query):
        return [tuple(row.values()) for row in self.db.sql(query)]

    def value(self, query):
        [(value,)] = self.sql(query)
        return value
