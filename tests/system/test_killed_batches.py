"""A run that is killed while it submits or fetches a batch."""

import multiprocessing

import pytest

from batching import assert_paid_once, keys, once_at, submitted
from support import error, run_quickly

# Each run is forked from a process that has done the imports, which take longer than the run.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["mtjudge.api.running", "pyarrow.dataset"])


@pytest.mark.parametrize("api", ["openai", "anthropic", "gemini"])
def test_killed_at_each_step_in_turn_it_submits_nothing_twice(lab, api):
    batches = lab.simulator.batches
    batches.page_size = 1
    steps = ("upload",) * (api == "openai") + ("create", "created", "poll")
    for step in steps + ("results",) * (api != "gemini"):  # Its results come with the poll.
        process = FORKS.Process(target=run_quickly, args=[lab.file(**keys(api))], daemon=True)
        once_at(lab, step, lambda process=process: process.kill() or error(500))
        process.start()
        process.join(60)
        assert process.exitcode == -9
        # A newer batch of the same size, which must be paged past and told from ours.
        batches.end(batches.plant(api, 4))

    assert lab.run(**keys(api)).complete

    assert_paid_once(lab)
    assert set(submitted(lab).values()) == {1}
