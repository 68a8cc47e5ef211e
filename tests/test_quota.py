"""The limits that a sweep states hold for all its calls together."""

import asyncio
import itertools
import random
import selectors

import pytest

from mtjudge.engine.quota import Pacer
from mtjudge.simulator import SimulatedModel
from support import error


class _Impatient(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += max(timeout or 0, 1e-9)
        return super().select(0)


def in_virtual_time(coroutine):
    """Run on a loop whose clock jumps to the next timer, so that hours pass at once."""
    selector = _Impatient()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


@pytest.mark.parametrize("seed", range(12))
def test_a_pacer_neither_passes_its_limit_nor_wastes_it(seed):
    dice = random.Random(seed)
    per_second = 10 ** dice.uniform(-1, 4)
    amounts = [dice.randint(1, 1 + int(per_second * dice.choice([0.01, 2]))) for _ in range(120)]

    async def admitted_at():
        pacer, times = Pacer(60 * per_second), []
        for amount in amounts:
            await pacer.acquire(amount)
            times.append(asyncio.get_running_loop().time())
        return times

    times = in_virtual_time(admitted_at())
    for first, last in itertools.combinations(range(len(times)), 2):
        allowed = per_second * (times[last] - times[first] + 0.1) + 1
        assert sum(amounts[first:last]) <= allowed * 1.001
    assert times[-1] <= 1.02 * sum(amounts) / per_second


def test_a_providers_concurrency_is_shared_by_its_models(lab):
    lab.simulator.models |= {name: SimulatedModel(5, seconds=0.05) for name in ("weak", "fair")}
    models = ["sim-gemini/weak", "sim-gemini/fair"]
    lab.run(models=models, limits={"sim-gemini": {"concurrency": 3}}, workers=2, answers_only=True)
    assert lab.simulator.most_in_flight == 3


def test_a_stated_rate_spaces_the_calls_and_their_retries(lab):
    tries = itertools.count()
    lab.script("weak", lambda _: error(500) if next(tries) % 2 else None)
    lab.run(limits={"sim-openai/weak": {"rpm": 600}}, answers_only=True)
    times = [prompt.at for prompt in lab.sent("weak")]
    assert times[-1] - times[0] >= (len(times) - 2) / 10
