"""A task of three steps, with a tool that keeps a log of its runs."""

from pathlib import Path

from mtjudge.simulator import Completion

TOOLS = [{"name": "double", "parameters": {"properties": {"n": {"type": "integer"}}}}]
CODE = """
from pathlib import Path

def run(name, arguments):
    with Path(__file__).with_name("tools.log").open("a") as log:
        print(arguments["n"], file=log)
    return {"doubled": 2 * arguments["n"]}
"""
RUNS = ["1", "10", "2"]


def agent(api="openai", **more):
    usual = {"name": api, "model": f"sim-{api}/good", "tools": TOOLS, "run_tools": "shop.py:run"}
    return usual | more


def three_steps(prompt):
    """Call the tool twice at once, then once, and then answer from the results."""
    results = [text for _, text in prompt.tool_results]
    if len(results) == 3:
        return Completion(" ".join(results))
    calls = tuple(("double", {"n": n}) for n in ([2] if results else [1, 10]))
    return Completion("", reasoning="Let me see.", tool_calls=calls)


def tool_runs():
    log = Path("tools.log")
    return log.read_text().split() if log.exists() else []
