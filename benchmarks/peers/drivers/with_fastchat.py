"""FastChat's gen_judgment, in pairwise-all mode."""

import builtins
import json
import os
import runpy
import sys
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import harness

BENCH = Path("data/mt_bench")


def write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_bench(job: dict[str, Any]) -> None:
    questions = (
        {"question_id": number, "category": "writing", "turns": turns}
        for number, turns in enumerate(job["questions"])
    )
    write_lines(BENCH / "question.jsonl", questions)
    for model, answers in job["answers"].items():
        rows = ({"question_id": n, "choices": [{"turns": t}]} for n, t in enumerate(answers))
        write_lines(BENCH / "model_answer" / f"{model}.jsonl", rows)
    shared = {"type": "pairwise", "system_prompt": job["system"], "output_format": "[[A]]"}
    prompts = (
        shared | {"name": stem + suffix, "prompt_template": template}
        for stem in ("pair-v2", "pair-math-v1")
        for suffix, template in zip(("", "-multi-turn"), job["templates"], strict=True)
    )
    write_lines(Path("data/judge_prompts.jsonl"), prompts)


def do_without_torch() -> None:
    """The judge imports the module that loads local models, only to look up a chat template."""
    from fastchat.conversation import get_conv_template

    adapter = types.ModuleType("fastchat.model.model_adapter")
    adapter.get_conversation_template = lambda _: get_conv_template("chatgpt")
    adapter.OPENAI_MODEL_LIST = (harness.JUDGE,)
    adapter.ANTHROPIC_MODEL_LIST = ()
    sys.modules["fastchat.model"] = types.ModuleType("fastchat.model")
    sys.modules[adapter.__name__] = adapter


def main() -> None:
    options, job = harness.begin()
    write_bench(job)
    os.environ |= {"OPENAI_API_BASE": options.base_url, "OPENAI_API_KEY": "unused"}
    do_without_torch()
    builtins.input = lambda _: ""  # It waits for a confirmation.
    flags = f"--mode pairwise-all --judge-model {harness.JUDGE} --parallel {options.in_flight}"
    sys.argv = ["gen_judgment", *flags.split()]
    runpy.run_module("fastchat.llm_judge.gen_judgment", run_name="__main__")
    # A second run appends to the first one's lines, so a match may be there twice.
    lines = (BENCH / f"model_judgment/{harness.JUDGE}_pair.jsonl").read_text().splitlines()
    matches = {
        (row["question_id"], row["turn"], *sorted([row["model_1"], row["model_2"]])): row
        for row in map(json.loads, lines)
    }
    harness.end(row[f"g{game}_judgment"] for row in matches.values() for game in (1, 2))


if __name__ == "__main__":
    main()
