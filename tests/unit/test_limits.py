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
from mtjudge.engine.limits.quota import BURST_SECONDS, Pacer, Quota
from mtjudge.providers import wire_for
from mtjudge.providers.limits import Announced
from mtjudge.providers.values import Failure, Reply, Usage
from mtjudge.timing import Timing

SEEDS = range(2)
CAP = 16_384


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
    counts: str = "prompt"
    """What it takes from a limit on tokens: the prompt, all that is used, or the cap."""
    hides_the_cap: bool = False
    stated_rpm: float | None = None
    throttled: int = 0
    timeouts: int = 0
    charged: list = field(default_factory=list)

    async def answer(self, tokens):
        rate = self.later_per_second if self.later_per_second and now() > 60 else self.per_second
        amount = {"prompt": tokens, "used": tokens + 600, "cap": CAP}[self.counts]
        amount = 1 if self.unit == "requests" else amount
        if rate < math.inf:
            size = max(amount, rate * self.burst)
            self.level = min(size, self.level + (now() - self.filled_at) * rate)
            self.filled_at = now()
        unlucky = self.refuses_at_random and self.dice.random() < self.refuses_at_random
        if self.level < amount or self.active >= self.slots or unlucky:
            self.throttled += 1
            wait = math.ceil((amount - self.level) / rate) if self.level < amount else 1
            return Failure("throttled", "", wait_seconds=wait, busy=True), self.announce()
        self.level -= amount
        limits = self.announce(tokens if self.hides_the_cap else None)
        self.charged.append((now(), amount))
        self.active += 1
        try:
            async with asyncio.timeout(self.timeout), self.queue:
                await asyncio.sleep(self.seconds * self.dice.lognormvariate(0, self.spread))
        except TimeoutError:
            self.timeouts += 1
            return Failure("timeout", ""), None
        finally:
            self.active -= 1
        written = 600 if self.counts == "used" else self.dice.randint(100, 300)
        return Reply("", usage=Usage(tokens, written)), limits

    def announce(self, in_use=None):
        if not self.headers:
            return None
        in_use = in_use or self.per_second * self.burst - self.level
        limits = {self.unit: 60 * self.per_second}, {self.unit: self.level}
        return Announced(*limits, in_use if self.unit == "tokens" else None)

    def serve(self, calls):
        """Send the calls through a gate. Returns the seconds taken."""
        self.dice, self.queue = random.Random(self.seed), asyncio.Semaphore(self.servers)
        self.level, self.filled_at, self.active = math.inf, 0, 0

        async def clear():
            pass

        async def call(gate, number):
            # As in a sweep: runs of short prompts and of long ones. We undercount their tokens.
            tokens = self.dice.randint(600, 1100) * (1 + number // 20 % 2)
            rough = tokens if self.unit == "tokens" else int(tokens / 1.3)
            demand, outcome = Demand(str(number), number // 40, rough, CAP), None
            while not isinstance(outcome, Reply):
                permit = await gate.enter(demand)
                await asyncio.sleep(self.dice.uniform(0.002, 0.015))
                started, (outcome, limits) = now(), await self.answer(tokens)
                seconds = now() - started
                await asyncio.sleep(self.dice.uniform(0.002, 0.025))
                gate.leave(permit, outcome, limits, seconds)
                if isinstance(outcome, Failure):
                    await asyncio.sleep(outcome.wait_seconds or 0)

        async def main():
            api = "openai" if self.unit == "tokens" else "anthropic"
            wire = wire_for(Endpoint("p", "m", api, "", timeout=self.timeout))
            stated = [Quota({"requests": self.stated_rpm})] if self.stated_rpm else []
            gate = Gate(wire, stated, None, clear, Timing())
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
@pytest.mark.parametrize("share", [0.01, 0.05, 0.1])
def test_stray_refusals_do_not_lower_the_rate(seed, share):
    usual = Provider(seed, servers=32).serve(1200)
    assert Provider(seed, servers=32, refuses_at_random=share).serve(1200) <= usual / 0.85


@pytest.mark.parametrize("seed", SEEDS)
def test_strays_that_were_taken_for_a_limit_do_not_slow_it_to_a_halt(seed):
    pauses = 1000 * 0.2 / 0.8
    assert Provider(seed, refuses_at_random=0.2).serve(1000) <= pauses / 2


@pytest.mark.parametrize("seed", SEEDS)
def test_a_limit_is_found_among_stray_refusals(seed):
    provider = Provider(seed, per_second=40, refuses_at_random=0.05)
    assert provider.share_used(2000) >= 0.92
    assert provider.throttled <= (0.05 + 0.07) * 2000


@pytest.mark.parametrize("counts", ["prompt", "used", "cap"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_token_quota_is_used_however_the_provider_counts_a_large_cap(seed, counts):
    provider = Provider(seed, 40_000, "tokens", headers=True, counts=counts)
    assert provider.share_used(800 if counts != "cap" else 100) >= 0.9
    assert provider.throttled <= 8


def test_strays_do_not_bring_back_a_cap_that_the_headers_showed_to_be_free():
    provider = Provider(0, 15_000, "tokens", headers=True, refuses_at_random=0.05)
    assert provider.share_used(600) >= 0.8


@pytest.mark.parametrize("seed", SEEDS)
def test_a_stated_limit_above_the_real_one_does_not_pass_for_strays(seed):
    provider = Provider(seed, per_second=5, stated_rpm=480)
    assert provider.share_used(600) >= 0.8
    assert provider.throttled <= 0.15 * 600


def test_headers_that_hide_what_the_cap_takes_are_soon_disbelieved():
    provider = Provider(0, 40_000, "tokens", headers=True, counts="cap", hides_the_cap=True)
    assert provider.share_used(400) >= 0.8
    assert provider.throttled <= 40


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
