"""A job's budget holds although its runs are killed with calls in flight."""

import multiprocessing

import mtjudge
from mtjudge.simulator import Completion
from mtjudge.timing import TIMING
from support import PRICES, QUICK

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["mtjudge.api.running", "pyarrow.dataset"])
CAP = 0.2


def run_under_the_cap(file):
    TIMING.set(QUICK)
    return mtjudge.run(file, workers=0, job_budget_usd=CAP)


def test_what_a_killed_run_was_billed_and_never_stored_still_counts(lab):
    lab.many_questions(100)
    models = [{"model": "sim-openai/weak", "params": {"max_tokens": 600}}]
    file = lab.file(models=models, prices=PRICES)
    longest = Completion("x", "length", reasoning_tokens=599)
    for killed_at in (4, 9):
        process = FORKS.Process(target=run_under_the_cap, args=[file], daemon=True)

        def reply(_, process=process, killed_at=killed_at):
            if len(lab.simulator.received) >= killed_at:
                process.kill()
            return longest

        lab.simulator.script = reply
        process.start()
        process.join(60)
        assert process.exitcode == -9
    lab.simulator.script = lambda _: longest

    assert run_under_the_cap(file).outcome == "budget"

    assert lab.value("select sum(cost_usd) from calls") < lab.spent() <= CAP
    assert lab.spent() > CAP / 2
