"""The simulator's token buckets and prompt cache, on a clock of the test's own."""

import pytest

from mtjudge.simulator import Limits
from mtjudge.simulator.caches import Breakpoint, Cache
from mtjudge.simulator.limits import RateLimiter


@pytest.mark.parametrize(
    ("limits", "admitted"),
    [(Limits(rpm=600), 10 + 600), (Limits(tpm=30_000), 5 + 300), (Limits(600, 30_000), 5 + 300)],
)
def test_a_greedy_minute_gets_the_tighter_limit_and_one_burst(limits, admitted):
    limiter = RateLimiter(limits)
    assert sum(not limiter.admit(100, 0, tick / 100) for tick in range(6001)) == admitted


def test_a_call_larger_than_the_bucket_passes_and_is_paid_off_before_the_next():
    limiter = RateLimiter(Limits(tpm=600))
    assert [limiter.admit(100, 0, now) for now in (0, 4, 10)] == [0, 6, 0]


def test_an_entry_runs_out():
    cache, marks = Cache(), [Breakpoint(b"key", 100, "5m")]
    cache.keep(marks, now=0)
    assert (cache.look_up(marks, 299), cache.look_up(marks, 301)) == ((100, 0, 0), (0, 100, 0))
