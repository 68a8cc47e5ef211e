"""Try tools, `output: json` and `output: logprobs` on a real server, and say what each did."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import mtjudge

QUESTION = {"question_id": 1, "turns": ["What is 17 + 25?"]}
NUMBERS = {"a": {"type": "integer"}, "b": {"type": "integer"}}
ADD = {
    "name": "add",
    "description": "Add two numbers.",
    "parameters": {"type": "object", "properties": NUMBERS, "required": [*NUMBERS]},
}
RUN_TOOLS = "def run(name, arguments):\n    return arguments['a'] + arguments['b']\n"
# The usual prompts are too long for a CPU, and too hard for so small a judge.
PROMPT = {
    "name": "single",
    "system_prompt": "You rate answers from 1 to 10. You always begin with 'Rating: [[n]]'.",
    "prompt_template": "Question: {question}\nAnswer: {answer}\n\nBegin with 'Rating: [[n]]'.",
}


def try_features(url: str, model_id: str, folder: Path) -> list[str]:
    (folder / "sums.jsonl").write_text(json.dumps(QUESTION))
    (folder / "prompts.jsonl").write_text(json.dumps(PROMPT))
    (folder / "tools.py").write_text(RUN_TOOLS)
    model, database = {"model": f"local/{model_id}"}, folder / "features.duckdb"
    usual: dict[str, Any] = {
        "bench": folder / "sums.jsonl",
        "providers": {"local": {"api": "openai", "base_url": url}},
        "limits": {"local": {"concurrency": 1}},
    }
    judge = model | {"prompts": folder / "prompts.jsonl", "params": {"max_tokens": 80}}
    usual["judges"] = [judge | {"name": each, "output": each} for each in ("json", "logprobs")]
    plain = model | {"name": "plain", "params": {"max_tokens": 16, "temperature": 0}}
    mtjudge.run(mtjudge.Sweep(models=[plain], **usual), database, workers=0, quiet=True)
    agent = model | {
        "name": "agent",
        "params": {"max_tokens": 64, "temperature": 0, "tool_choice": "required"},
        "tools": [{"type": "function", "function": ADD}],
        "run_tools": f"{folder / 'tools.py'}:run",
        "max_steps": 2,
    }
    sweep = mtjudge.Sweep(models=[agent], **usual)
    mtjudge.run(sweep, database, workers=0, answers_only=True, quiet=True)
    return findings(mtjudge.connect(database))


def findings(db: mtjudge.Database) -> list[str]:
    [answer] = db.sql("select message, messages from answers where model = 'agent'")
    results = [m["content"] for m in json.loads(answer["messages"] or "[]") if m["role"] == "tool"]
    lack = answer["message"] or "the reply holds no tool call"
    lines = [f"tools: {f'ran, and gave {results[0]}' if results else f'did not run: {lack}'}."]
    for row in db.sql("select judge, score, message from grades order by judge"):
        has_score = row["score"] is not None
        what = f"ran, and gave {row['score']:.3g}" if has_score else f"no score: {row['message']}"
        lines.append(f"output: {row['judge']}: {what}.")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="a server of OpenAI's protocol, as http://127.0.0.1:8080/v1")
    parser.add_argument("model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(*try_features(arguments.url, arguments.model, Path(folder)), sep="\n")


if __name__ == "__main__":
    main()
