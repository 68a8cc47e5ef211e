"""A task with tools is killed at each point where something has just been stored."""

import multiprocessing
import os
import signal
from pathlib import Path

from mtjudge.store.writer import Writer
from support import run_quickly
from tool_tasks import CODE, RUNS, agent, three_steps, tool_runs

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["mtjudge.api.running", "pyarrow.dataset"])
# The tool kills its process as it first starts on a step, and so only the reply can be stored.
KILLING = """
import os, signal
work = run

def run(name, arguments):
    mark = Path(__file__).with_name(f"killed at {arguments['n']}")
    if arguments["n"] != 10 and not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return work(name, arguments)
"""


def run_until_a_tool_result_is_stored(file):
    store = Writer.add_tool_results

    def store_and_die(writer, results):
        store(writer, results)
        os.kill(os.getpid(), signal.SIGKILL)

    Writer.add_tool_results = store_and_die
    run_quickly(file)


def test_every_call_and_every_tool_runs_once(lab):
    Path("shop.py").write_text(CODE + KILLING)
    lab.one_question()
    lab.script("good", three_steps)
    file = lab.file(models=[agent()], judges=[{"name": "has", "check": "contains", "value": "20"}])
    seen = []
    for _ in range(6):
        process = FORKS.Process(target=run_until_a_tool_result_is_stored, args=[file], daemon=True)
        process.start()
        process.join(60)
        seen.append((process.exitcode, len(lab.simulator.bills), len(tool_runs())))

    assert seen == [(-9, 1, 0), (-9, 1, 1), (-9, 1, 2), (-9, 2, 2), (-9, 2, 3), (0, 3, 3)]
    assert tool_runs() == RUNS
    assert lab.sql("select len(step_call_ids) from answers") == [(3,)]
    assert lab.sql("select score from grades") == [(1,)]
