"""Limits, stated and learned, against a model of a provider. Time is virtual."""

import asyncio
import itertools
import math
import random
import selectors
from dataclasses import dataclass, field

import pytest

from mtjudge.config.endpoints import Endpoint
from mtjudge.engine.limits.gate import Gate
from mtjudge.engine.limits.health import Demand
from mtjudge.engine.limits.quota import BURST_SECONDS, Pacer
from mtjudge.providers import wire_for
from mtjudge.providers.values import Failure, Reply, Usage
from mtjudge.timing import Timing

SEEDS = range(2)


class _Impatient(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and nothing will wake them"
        self.now += timeout and timeout + 0.0005  # Real timers are late too.
        return []


def in_virtual_time(coroutine):
    selector = _Impatient()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


def now():
    return asyncio.get_running_loop().time()


@dataclass
class Provider:
    seed: int = 0
    per_second: float = math.inf
    unit: str = "requests"
    burst: float = 1
    headers: bool = False
    slots: float = math.inf
    """Beyond these it answers 429."""
    servers: int = 10**6
    """Beyond these it queues."""
    seconds: float = 0.5
    spread: float = 0.3
    timeout: float = 600
    later_per_second: float | None = None
    refuses_at_random: float = 0
    throttled: int = 0
    timeouts: int = 0
    charged: list = field(default_factory=list)

    async def answer(self, tokens):
        rate = self.later_per_second if self.later_per_second and now() > 60 else self.per_second
        amount = 1 if self.unit == "requests" else tokens
        if rate < math.inf:
            size = max(amount, rate * self.burst)
            self.level = min(size, self.level + (now() - self.filled_at) * rate)
            self.filled_at = now()
        unlucky = self.refuses_at_random and self.dice.random() < self.refuses_at_random
        if self.level < amount or self.active >= self.slots or unlucky:
            self.throttled += 1
            wait = math.ceil((amount - self.level) / rate) if self.level < amount else 1
            return Failure("throttled", "", wait_seconds=wait, busy=True)
        self.level -= amount
        self.charged.append((now(), amount))
        self.active += 1
        try:
            async with asyncio.timeout(self.timeout), self.queue:
                await asyncio.sleep(self.seconds * self.dice.lognormvariate(0, self.spread))
        except TimeoutError:
            self.timeouts += 1
            return Failure("timeout", "")
        finally:
            self.active -= 1
        return Reply("", usage=Usage(tokens, self.dice.randint(100, 300)))

    def serve(self, calls):
        """Send the calls through a gate that is told nothing. Returns the seconds taken."""
        self.dice, self.queue = random.Random(self.seed), asyncio.Semaphore(self.servers)
        self.level, self.filled_at, self.active = math.inf, 0, 0
        limits = {self.unit: 60 * self.per_second} if self.headers else {}

        async def clear():
            pass

        async def call(gate, number):
            # As in a sweep: runs of short prompts and of long ones. We undercount their tokens.
            tokens = self.dice.randint(600, 1100) * (1 + number // 20 % 2)
            demand, outcome = Demand(str(number), number // 40, int(tokens / 1.3), 2048), None
            while not isinstance(outcome, Reply):
                permit = await gate.enter(demand)
                await asyncio.sleep(self.dice.uniform(0.002, 0.015))
                started, outcome = now(), await self.answer(tokens)
                seconds = now() - started
                await asyncio.sleep(self.dice.uniform(0.002, 0.025))
                gate.leave(permit, outcome, limits, seconds)

        async def main():
            wire = wire_for(Endpoint("p", "m", "anthropic", "", timeout=self.timeout))
            gate = Gate(wire, [], None, clear, Timing())
            admitting = asyncio.create_task(gate.keep_admitting())
            await asyncio.gather(*(call(gate, number) for number in range(calls)))
            admitting.cancel()
            return now()

        return in_virtual_time(main())

    def share_used(self, calls):
        seconds = self.serve(calls)
        return sum(amount for _, amount in self.charged) / (self.per_second * seconds)


LIMITS = [(40, "requests"), (40_000, "input_tokens")]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("per_second", "unit"), LIMITS)
@pytest.mark.parametrize(
    ("headers", "share", "refused"), [(True, 0.97, 0.005), (False, 0.94, 0.02)]
)
def test_the_quota_is_found_and_used(seed, per_second, unit, headers, share, refused):
    provider = Provider(seed, per_second, unit, headers=headers)
    assert provider.share_used(3200) >= share
    assert provider.throttled <= refused * 3200


@pytest.mark.parametrize(
    "provider",
    [
        Provider(per_second=1 / 6, burst=60, seconds=5),
        Provider(per_second=10, burst=60, seconds=20),
        Provider(per_second=5, seconds=0.05),
        Provider(per_second=40, spread=0),
        Provider(per_second=20, spread=1),
    ],
    ids=["ten a minute", "slow replies", "quick replies", "even replies", "uneven replies"],
)
def test_other_unstated_limits_are_used_too(provider):
    calls = max(2000, 300 * provider.seconds)  # Slow replies take longer to get going.
    assert provider.share_used(calls) >= 0.85
    assert provider.throttled <= 0.15 * calls


@pytest.mark.parametrize("later", [10, 120])
def test_a_limit_that_changes_is_followed(later):
    provider = Provider(per_second=40, later_per_second=later)
    provider.serve(2400 + 150 * later)
    assert sum(120 < at < 180 for at, _ in provider.charged) >= 0.9 * 60 * later
    assert provider.throttled <= 0.02 * len(provider.charged)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("share", [0.02, 0.1, 0.2])
def test_refusals_that_slowing_down_does_not_cure_do_not_slow_it_to_a_halt(seed, share):
    pauses = 2000 * share / (1 - share)  # A second for each, which no client may skip.
    assert Provider(seed, refuses_at_random=share, seconds=1).serve(2000) <= 12 * pauses


@pytest.mark.parametrize("slots", [1, 2, 8, 50])
def test_a_limit_on_concurrency_is_found_from_429s(slots):
    provider = Provider(slots=slots, seconds=1)
    calls = 300 * slots
    assert provider.serve(calls) <= calls * 1.05 / slots / 0.8
    assert provider.throttled <= 10 + 0.03 * calls


@pytest.mark.parametrize(("servers", "timeout"), [(2, 10), (1, 10), (16, 10), (64, 600)])
def test_a_server_that_queues_is_kept_busy_and_nothing_times_out(servers, timeout):
    provider = Provider(servers=servers, seconds=1, spread=0.1, timeout=timeout)
    assert provider.serve(100 * servers) <= 110
    assert provider.timeouts == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_with_no_limit_the_calls_in_flight_keep_doubling(seed):
    assert Provider(seed, seconds=30, spread=0.6).serve(3000) <= 30 * 25


@pytest.mark.parametrize("seed", range(12))
def test_a_pacer_neither_passes_its_limit_nor_wastes_it(seed):
    dice = random.Random(seed)
    per_second = 10 ** dice.uniform(-1, 4)
    amounts = [dice.randint(1, 1 + int(per_second * dice.choice([0.01, 2]))) for _ in range(120)]

    async def admitted_at():
        pacer, times = Pacer(60 * per_second), []
        for amount in amounts:
            await pacer.acquire(amount)
            times.append(now())
        return times

    times = in_virtual_time(admitted_at())
    for first, last in itertools.combinations(range(len(times)), 2):
        allowed = per_second * (times[last] - times[first] + BURST_SECONDS) + 1
        assert sum(amounts[first:last]) <= allowed * 1.001
    assert times[-1] <= 1.02 * sum(amounts) / per_second
