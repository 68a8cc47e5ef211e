"""A function that never returns, in a process of its own."""

import json
from pathlib import Path

from support import cli

BOT = """
import asyncio, os, time
os.system("echo loading")

def chatter():
    while True:
        print("still here", flush=True)
        time.sleep(0.01)

async def answer(messages):
    return "Yes." if "Q0" in messages[0]["content"] else await asyncio.to_thread(chatter)
"""


def test_the_process_exits_and_its_output_is_still_json(lab):
    Path("bot.py").write_text(BOT)
    lab.many_questions(2)
    models = [{"name": "bot", "python": "bot.py:answer", "timeout": 0.5}]
    sweep = lab.file(models=models, judges=[{"name": "yes", "check": "equals", "value": "Yes."}])
    done = cli("run", sweep, "--format", "json")
    assert done.returncode == 3, done.stderr
    assert [row["model"] for row in json.loads(done.stdout)] == ["bot"]
    assert "still here" in done.stderr
