"""AlpacaEval 2 (Li et al., 2023; Dubois et al., 2024): one game against a baseline, by one token.

Each question's `meta` holds the constants of the length-controlled rate, which is fitted in SQL.
"""

import csv
import gzip
import hashlib
import json
import math
import re
from pathlib import Path
from typing import Any

from mtjudge.benches.bench import Bench, PublicBench
from mtjudge.benches.fetch import PinnedFile, fetch, find_copy
from mtjudge.benches.prompts import GENERAL_PROMPTS
from mtjudge.config.definitions import BenchDefaults, Prompt, Question, digest
from mtjudge.config.value_types import Params

NAME, BASELINE, LABELS = "alpaca-eval-2", "gpt4_1106_preview", ("m", "M")
_UPSTREAM = (
    "https://raw.githubusercontent.com/tatsu-lab/alpaca_eval/"
    "cd543a149df89434d8a54582c0151c0b945c3d20"
)
_WHEEL = "alpaca-eval==0.6.6"
_ANNOTATOR = "weighted_alpaca_eval_gpt4_turbo"
# These are the weights of the published fit from whose predictions the difficulties are recovered.
_INTERCEPT, _SLOPE = -3.0486680859, 1.1135907866


def question_id(instruction: str) -> str:
    """AlpacaEval's files have no ids, and their rows may be missing or in any order."""
    return hashlib.sha256(instruction.encode()).hexdigest()[:12]


def _lengths(rows: Any) -> dict[str, int]:
    return {question_id(row["instruction"]): len(row["output"]) for row in rows}


class _PinnedLengths(PinnedFile):
    """Only the lengths of these answers are used, so the pin is a digest of those."""

    def matches(self, content: bytes) -> bool:
        try:
            return digest(_lengths(json.loads(content))) == self.sha256
        except (ValueError, LookupError, TypeError):
            return False


def _outputs(model: str, sha256: str, kind: type[PinnedFile] = PinnedFile) -> PinnedFile:
    url = f"{_UPSTREAM}/results/{model}/model_outputs.json"
    return kind(f"alpaca_eval/{model}.model_outputs.json", sha256, url)


_QUESTIONS = _outputs(BASELINE, "83db546b872ddebee8965fd05fa48461ee3c32bc695c62fb57f2d214ff741ec4")
_PROMPT = PinnedFile(
    "alpaca_eval/alpaca_eval_clf.txt",
    "784227e6dc2832fc08c43d2c8ea3a308e7523780187a1aaad2f85e30bac85f62",
    f"{_UPSTREAM}/src/alpaca_eval/evaluators_configs/alpaca_eval_clf_gpt4_turbo/"
    "alpaca_eval_clf.txt",
)
_SOURCES_OF_CONSTANTS = (
    PinnedFile(
        "alpaca_eval/vicuna-13b-v1.5.annotations.json",
        "006353d44b04662232ff463ad4cf1de4ec73901a0544a521e2eb89905166f212",
        f"{_UPSTREAM}/results/vicuna-13b-v1.5/{_ANNOTATOR}/{_ANNOTATOR}/annotations.json",
    ),
    _outputs(f"{BASELINE}_concise", "3f53d3de948af7a6c4ec122cf816636b", _PinnedLengths),
    _outputs(f"{BASELINE}_verbose", "10bd8de85ea67b654f6779ae1e4edb19", _PinnedLengths),
)
_CONSTANTS = PinnedFile(
    "alpaca_eval/lc_constants.csv",
    "64d6026670b7da719d410327c1a2928388e59a07c509892e0f95eead1b842f36",
    url="",  # It is not published. Where MTJUDGE_DATA has it, it stands for the three above.
)


def _text(path: Path) -> str:
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode()


def _constants() -> dict[str, Params]:
    """Return each instruction's difficulty, and the lengths of the baseline's gamed answers."""
    if table := find_copy(_CONSTANTS):
        names = "difficulty", "concise_length", "verbose_length"
        return {
            row["instruction_sha256_12"]: {name: json.loads(row[name]) for name in names}
            for row in csv.DictReader(_text(table).splitlines())
        }
    fitted, *gamed = (json.loads(_text(path)) for path in fetch(_SOURCES_OF_CONSTANTS))
    concise, verbose = map(_lengths, gamed)
    chances = {question_id(row["instruction"]): row["glm_preference"] for row in fitted}
    return {
        id_: {
            "difficulty": round((math.log(chance / (1 - chance)) - _INTERCEPT) / _SLOPE, 8),
            "concise_length": concise[id_],
            "verbose_length": verbose[id_],
        }
        for id_, chance in chances.items()
    }


def _prompt(chatml: str) -> Prompt:
    system, user = map(str.strip, re.findall(r"(?s)<\|im_start\|>\w+\n(.*?)<\|im_end\|>", chatml))
    template = user.replace("{", "{{").replace("}", "}}")
    names = {"instruction": "question", "output_1": "answer_a", "output_2": "answer_b"}
    for theirs, ours in names.items():
        template = template.replace("{{" + theirs + "}}", "{" + ours + "}")
    return Prompt(system=system, template=template)


def _load() -> Bench:
    [outputs], [chatml] = fetch([_QUESTIONS]), fetch([_PROMPT], _WHEEL)
    rows = {question_id(row["instruction"]): row for row in json.loads(_text(outputs))}
    answers, constants = {id_: row["output"] for id_, row in rows.items()}, _constants()
    questions = [
        Question(
            id_,
            row["dataset"],
            (row["instruction"],),
            meta=constants[id_] | {"baseline_length": len(answers[id_])},
        )
        for id_, row in rows.items()
    ]
    defaults = BenchDefaults(
        prompts={"single": GENERAL_PROMPTS["single-v1"], "pair": _prompt(_text(chatml))},
        scale=(1, 10),
        answer_params={"temperature": 0.7, "max_tokens": 2048},
        category_temperatures={},
        judge_params={"temperature": 0, "max_tokens": 2048},
        modes=("pairwise-baseline",),
        baselines={question.category: BASELINE for question in questions},
        orders="one",
        labels=LABELS,
    )
    return Bench(NAME, NAME, questions, defaults, published={BASELINE: lambda: answers})


BENCHES = {NAME: PublicBench(_load, _QUESTIONS, headline="lc_win_rate")}
