"""A simulated model calls a tool that the question names, and then answers from its result."""

import re
from dataclasses import replace

from mtjudge.simulator.protocols import Body, Completion, Prompt


def with_tools(prompt: Prompt, answer: Completion) -> Completion:
    """The last word of a tool's name counts, so "Where is order 17?" calls `find_order`."""
    role, said = prompt.messages[-1]
    if prompt.tools.keys() == {"execute_sql", "commit_final_answer"}:
        return Completion("", tool_calls=(_database_step(role, said),))
    if role == "tool":
        signature = answer.text[answer.text.find("(simulated answer") :]
        return replace(answer, text=f"The tool says: {said} {signature}")
    for name, schema in prompt.tools.items():
        if name.rpartition("_")[2].lower() in said.lower():
            return Completion("", tool_calls=((name, _arguments(schema, said)),))
    return answer


def _database_step(role: str, said: str) -> tuple[str, Body]:
    """Count the rows of the task's table, and commit that number."""
    if role == "tool":
        return "commit_final_answer", {"answers": re.findall(r"\d+", said)[:1]}
    table = re.search(r"this table is (.+?), and the headers", said)
    return "execute_sql", {"query": f"select count(*) from `{table[1] if table else ''}`"}


def _arguments(schema: Body, question: str) -> Body:
    """A number is the question's first, and any other argument is its last word."""
    number, words = re.search(r"\d{1,9}", question), re.findall(r"\w+", question) or [""]
    return {
        name: int(number[0]) if number and _is_number(about) else words[-1]
        for name, about in schema.get("properties", {}).items()
    }


def _is_number(about: object) -> bool:
    return isinstance(about, dict) and about.get("type") in ("integer", "number")
