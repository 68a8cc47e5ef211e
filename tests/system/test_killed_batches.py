"""A run that is killed while it submits or fetches a batch."""

import subprocess
import sys

import pytest

from batching import assert_paid_once, keys, once_at, submitted
from support import error

KILLED = """
import sys, mtjudge
from mtjudge.timing import TIMING, Timing
TIMING.set(Timing(first_batch_poll=0.01, batch_listing_delay=0.1))
mtjudge.run(sys.argv[1], workers=0)
"""


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_killed_at_each_step_in_turn_it_submits_nothing_twice(lab, api):
    batches = lab.simulator.batches
    batches.page_size = 1
    for step in ("upload",) * (api == "openai") + ("create", "created", "poll", "results"):
        with subprocess.Popen([sys.executable, "-c", KILLED, lab.file(**keys(api))]) as process:
            once_at(lab, step, lambda: process.kill() or error(500))
            assert process.wait(60) == -9
        # A newer batch of the same size, which must be paged past and told from ours.
        batches.end(batches.plant(api, 4))

    assert lab.run(**keys(api)).complete

    assert_paid_once(lab)
    assert set(submitted(lab).values()) == {1}
