"""AgentBench's database tasks (Liu et al., 2023): a model works on one table through two tools."""

import ast
import json
from functools import partial
from typing import Any

from mtjudge.benches.bench import Bench, PublicBench
from mtjudge.benches.fetch import PinnedFile, fetch
from mtjudge.benches.question_file import DEFAULTS
from mtjudge.config.definitions import Question
from mtjudge.config.tools import in_openai_form
from mtjudge.tables import read_rows

STANDARD, DEV = "agentbench-db", "agentbench-db-dev"
ON_SQLITE = "agentbench-sqlite"
"""This names both the environment and the check, and so stands beside every score."""
EXECUTE, COMMIT, ROUNDS = "execute_sql", "commit_final_answer", 15
READ = "SELECT"

_UPSTREAM = (
    "https://raw.githubusercontent.com/THUDM/AgentBench/"
    "578c5e9f706fc2dd96188ca6c8cf9095ca0c6528/data/dbbench"
)
_SPLITS = {
    STANDARD: ("standard", "cf8dec6fb8051f46e6171136824aaa8b8707c3affbb3185c0bad2b39bc6b71e2"),
    DEV: ("dev", "eb941c58a7a5651357b19e46aa05070f6cd5a7d83ce70cefd24aa3581e1e1130"),
}
# On SQLite, the bench's own statement does not give the expected table.
_DOUBTFUL = {STANDARD: ("164", "180", "206", "225", "242"), DEV: ()}

_SYSTEM = (
    f"You have a SQLite database with one table, and a task to carry out on it. Use {EXECUTE} to "
    "look at the table or to change it, one statement at a time. Every column is TEXT, so cast a "
    "cell before you compare or sort it as a number. Put names in backticks.\n\n"
    f"When you are done, call {COMMIT}, which ends the task. For a question, give just the values "
    "that answer it, written as the table writes them. For a change, make it first, and then "
    f"commit an empty list.\n\nYou have {ROUNDS} replies, and each must call a tool. The task is "
    "failed if a reply calls none, or if you never commit."
)


def _tool(name: str, description: str, **properties: object) -> dict[str, object]:
    parameters = {"properties": properties, "required": [*properties]}
    return {"name": name, "description": description, "parameters": parameters}


_TEXT = {"type": "string"}
_TOOLS = [
    _tool(EXECUTE, "Run one SQLite statement, and get its rows or its error.", query=_TEXT),
    _tool(COMMIT, "End the task with your answer.", answers={"type": "array", "items": _TEXT}),
]


def _load(name: str, file: PinnedFile) -> Bench:
    [path] = fetch([file])
    tools, doubtful = json.dumps(in_openai_form(_TOOLS)), _DOUBTFUL[name]
    rows = {str(number): row for number, (_, row) in enumerate(read_rows(path))}
    questions = [_task(id_, row, tools, id_ in doubtful) for id_, row in rows.items()]
    caveat = "These scores are SQLite's, under mtjudge's own prompt. AgentBench's are MySQL's."
    if doubtful:
        caveat += (
            f" Tasks {', '.join(doubtful)} are doubtful on SQLite, and "
            "--without-wrong-references leaves them out."
        )
    own = {
        "answer_params": {"temperature": 0, "max_tokens": 2048},
        "category_temperatures": {},
        "scoring": "category-mean",
        "wrong_references": doubtful,
        "caveat": caveat,
        "check": ON_SQLITE,
        "environment": ON_SQLITE,
    }
    return Bench(name, name, questions, DEFAULTS.model_copy(update=own))


def _task(id_: str, row: dict[str, Any], tools: str, is_doubtful: bool) -> Question:
    """The reference lists the values that answer a read, or the hash of the table after a write."""
    kind = row["type"][0] if row["type"][0] in ("INSERT", "UPDATE") else READ
    expected = row["label"] if kind == READ else ast.literal_eval(row["answer_md5"])[0]
    content = row["table"]["table_info"]
    table = {
        "name": row["table"]["table_name"],
        "columns": [column["name"] for column in content["columns"]],
        "rows": [[*map(str, cells)] for cells in content["rows"]],
    }
    return Question(
        id_,
        kind,
        (f"{row['description']}\n{row['add_description']}",),
        reference=(json.dumps(expected, ensure_ascii=False),),
        system=_SYSTEM,
        meta={"table": table, "doubtful": is_doubtful},
        tools=tools,
    )


def _public(name: str, split: str, sha256: str) -> PublicBench:
    file = PinnedFile(f"agentbench/{split}.jsonl", sha256, f"{_UPSTREAM}/{split}.jsonl")
    return PublicBench(partial(_load, name, file), file)


BENCHES = {name: _public(name, *split) for name, split in _SPLITS.items()}
